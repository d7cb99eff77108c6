{# The cross-database macros that Snowflake spells in its own way, and those that only its projects call. #}

{% macro snowflake__array_construct(inputs, data_type) %}array_construct({{ inputs | join(', ') }}){% endmacro %}
{% macro snowflake__bool_or(expression) %}boolor_agg({{ expression }}){% endmacro %}
{% macro snowflake__escape_single_quotes(expression) %}{{ expression | replace("'", "\\'") }}{% endmacro %}

{% macro snowflake__current_timestamp() %}convert_timezone('UTC', current_timestamp()){% endmacro %}
{% macro snowflake__snapshot_get_time() %}cast({{ current_timestamp() }} as timestamp_ntz){% endmacro %}
{% macro snowflake__snapshot_string_as_time(timestamp) %}to_timestamp_ntz('{{ timestamp }}'){% endmacro %}
{% macro snowflake__current_timestamp_in_utc_backcompat() %}
  cast(convert_timezone('UTC', {{ dbt.current_timestamp_backcompat() }}) as timestamp)
{% endmacro %}

{% macro snowflake__right(string_text, length_expression) %}
  iff({{ length_expression }} = 0, '', right({{ string_text }}, {{ length_expression }}))
{%- endmacro %}

{# Shapes are made by functions, not by casts. #}
{% macro snowflake__cast(field, type) %}
  {{ 'to_%s(%s)' % (type | lower, field) if type | lower in ['geography', 'geometry'] else 'cast(%s as %s)' % (field, type) }}
{% endmacro %}

{# `try_cast` reads only text, and never gives a variant. #}
{% macro snowflake__safe_cast(field, type) %}
  {%- if type | lower in ['geography', 'geometry'] %} try_to_{{ type | lower }}({{ field }})
  {%- elif type | lower == 'variant' %} cast({{ field }} as variant)
  {%- else %} try_cast({{ "'%s'" % field if field is number else field }} as {{ type }})
  {%- endif %}
{% endmacro %}

{% macro snowflake_dml_explicit_transaction(dml) %}{% do return('begin;\n' ~ dml ~ '\n;\ncommit;') %}{% endmacro %}

{% macro get_current_query_tag() %}
  {% do return(run_query("show parameters like 'query_tag' in session")[0]['value']) %}
{% endmacro %}

{# A node's `query_tag` goes with each of its statements, so a custom materialization has nothing to set or undo. #}
{% macro set_query_tag() %}{% do return(adapter.dispatch('set_query_tag', 'dbt')()) %}{% endmacro %}
{% macro unset_query_tag(original_query_tag) %}{% do adapter.dispatch('unset_query_tag', 'dbt')(original_query_tag) %}{% endmacro %}
{% macro snowflake__set_query_tag() %}{% do return(none) %}{% endmacro %}
{% macro snowflake__unset_query_tag(original_query_tag) %}{% endmacro %}

{# The language comes before the body, dollar quotes have no tag, and there is no `stable`. #}
{% macro snowflake__scalar_function_sql(target_relation) %}
  {%- set is_stable = config.get('volatility') == 'stable' %}
  {%- do unsupported_volatility_warning('stable' if is_stable else none) -%}
  create or replace function {{ target_relation.render() }}({{ formatted_scalar_function_args_sql() }})
  returns {{ model.returns.data_type }} language sql {{ '' if is_stable else scalar_function_volatility_sql() }}
  as $${{ '\n' ~ sql ~ '\n' }}$$
{%- endmacro %}
