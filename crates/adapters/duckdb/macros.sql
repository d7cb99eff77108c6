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
