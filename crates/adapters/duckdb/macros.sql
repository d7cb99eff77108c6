{# The cross-database macros that DuckDB spells in its own way. #}

{% macro duckdb__current_timestamp() %}now(){% endmacro %}
{% macro duckdb__current_timestamp_in_utc_backcompat() %}cast(now() at time zone 'utc' as timestamp){% endmacro %}
{% macro duckdb__date(year, month, day) %}make_date({{ year }}, {{ month }}, {{ day }}){% endmacro %}
{% macro duckdb__safe_cast(field, type) %}try_cast({{ field }} as {{ type }}){% endmacro %}
{% macro duckdb__any_value(expression) %}arbitrary({{ expression }}){% endmacro %}

{# A bare `float` has four bytes here and eight elsewhere. #}
{% macro duckdb__type_float() %}{% do return('DOUBLE' if adapter.behavior.duckdb_float_as_double else 'float') %}{% endmacro %}

{# `interval` takes only a literal, so the amount multiplies one unit. #}
{% macro duckdb__dateadd(datepart, interval, from_date_or_timestamp) %}
  {%- set unit = {'quarter': '3 month', 'week': '7 day'}.get(datepart | lower, '1 ' ~ datepart) %}
  ({{ from_date_or_timestamp }} + cast({{ interval }} as bigint) * interval {{ unit }})
{%- endmacro %}

{# Weeks are counted as the Sundays crossed. The casts bind tightly, as projects written for dbt-duckdb expect. #}
{% macro duckdb__datediff(first_date, second_date, datepart) %}
  {%- if datepart == 'week' %}
    {%- set sunday = "cast(({0})::timestamp as date) - cast(dayofweek(({0})::timestamp) as integer)" %}
    (date_diff('day', {{ sunday.format(first_date) }}, {{ sunday.format(second_date) }}) // 7)
  {% else %}
    date_diff('{{ datepart }}', {{ first_date }}::timestamp, {{ second_date }}::timestamp)
  {% endif %}
{%- endmacro %}

{% macro duckdb__split_part(string_text, delimiter_text, part_number) %}
  string_split({{ string_text }}, {{ delimiter_text }})[{{ part_number }}]
{% endmacro %}

{% macro duckdb__listagg(measure, delimiter_text, order_by_clause, limit_num) %}
  {%- if limit_num %}
    list_aggregate(list({{ measure }} {{ order_by_clause or '' }})[1:{{ limit_num }}], 'string_agg', {{ delimiter_text }})
  {%- else %}
    string_agg({{ measure }}, {{ delimiter_text }} {{ order_by_clause or '' }})
  {%- endif %}
{%- endmacro %}

{% macro duckdb__generate_series(upper_bound) %}
  select generated_number from generate_series(1, {{ upper_bound }}) as series (generated_number)
{% endmacro %}

{# A function is a macro, which has no result type of its own. #}
{% macro duckdb__scalar_function_sql(target_relation) %}
  {%- do unsupported_volatility_warning(config.get('volatility')) -%}
  create or replace macro {{ target_relation.render() }}(
    {%- for argument in model.arguments %}
      {{- argument.name }} {{ argument.data_type }}
      {%- if argument.get('default_value') is not none %} := {{ argument.default_value }}{% endif %}
      {{- '' if loop.last else ', ' }}
    {%- endfor -%}
  ) as cast(({{ '\n' ~ sql.rstrip().rstrip(';') ~ '\n' }}) as {{ model.returns.data_type }})
{%- endmacro %}

{# For `on-run-start` with a database in memory: gives each external parent that is not in this run its view back. #}
{% macro register_upstream_external_models() %}
  {% set parents = [] %}
  {% for id in selected_resources if execute and id in graph.nodes %}
    {% do parents.extend(graph.nodes[id].depends_on.nodes) %}
  {% endfor %}
  {% for id in parents | unique | reject('in', selected_resources) if id in graph.nodes %}
    {% if graph.nodes[id].config.materialized == 'external' %}{% do _engine.materialize_node(id, 'external_view') %}{% endif %}
  {% endfor %}
{% endmacro %}

{# Where an external model's files go unless it gives a `location`. #}
{% macro external_location(relation, config) %}
  {% set options = {} %}
  {% for name, value in (config.get('options') or {}).items() %}{% do options.update({name | lower: value}) %}{% endfor %}
  {% set ending = '' if 'partition_by' in options else '.' ~ (config.get('format') or options.format or 'parquet') %}
  {% do return(target.external_root ~ '/' ~ relation.identifier ~ ending) %}
{% endmacro %}

{% macro location_exists(location) %}{% do return(adapter.location_exists(location)) %}{% endmacro %}

{# The methods that dbt-duckdb adds to `adapter`. #}

{% macro adapter__external_root() %}{% do return(target.external_root) %}{% endmacro %}
{% macro adapter__disable_transactions() %}{% do return(target.disable_transactions or false) %}{% endmacro %}
{% macro adapter__get_binding_char() %}?{% endmacro %}

{% macro adapter__is_motherduck() %}
  {% for database in [target] + (target.attach or []) if database.path.startswith(('md:', 'motherduck:')) %}
    {% do return(true) %}
  {% endfor %}
  {% do return(false) %}
{% endmacro %}

{% macro adapter__location_exists(location) %}
  {% set files = "select 1 from glob('" ~ adapter.escape_sql_string(location) ~ "') limit 1" %}
  {% do return(execute and adapter.execute(files, fetch=true)[1] | length > 0) %}
{% endmacro %}

{% macro adapter__get_seed_file_path(model) %}
  {% do return(model.root_path ~ '/' ~ model.original_file_path) %}
{% endmacro %}
