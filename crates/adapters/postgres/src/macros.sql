{# The cross-database macros that Postgres spells in its own way. #}

{% macro postgres__current_timestamp() %}now(){% endmacro %}

{% macro postgres__current_timestamp_backcompat() %} current_timestamp::{{ type_timestamp() }} {% endmacro %}

{% macro postgres__current_timestamp_in_utc_backcompat() %}
  (current_timestamp at time zone 'utc')::{{ type_timestamp() }}
{% endmacro %}

{% macro postgres__dateadd(datepart, interval, from_date_or_timestamp) %}
  {%- set unit = '3 months' if datepart | lower == 'quarter' else '1 ' ~ datepart %}
  ({{ from_date_or_timestamp }} + ({{ interval }}) * interval '{{ unit }}')
{% endmacro %}

{# Counts the boundaries that lie between two moments. A week begins on Sunday. #}
{% macro postgres__datediff(first_date, second_date, datepart) %}
  {%- set part = datepart | lower -%}
  {%- set first, second = '(' ~ first_date ~ ')::timestamp', '(' ~ second_date ~ ')::timestamp' -%}
  {%- set a_year = {'year': 1, 'quarter': 4, 'month': 12} -%}
  {%- set a_day = {'hour': 24, 'minute': 1440, 'second': 86400, 'millisecond': 86400000, 'microsecond': 86400000000} -%}
  {%- set days = '(' ~ second ~ '::date - ' ~ first ~ '::date)' -%}
  {%- if part in a_year %}
    ((date_part('year', {{ second }}) - date_part('year', {{ first }})) * {{ a_year[part] }}
    {%- if part != 'year' %} + date_part('{{ part }}', {{ second }}) - date_part('{{ part }}', {{ first }}){% endif %})
  {% elif part == 'week' %}
    (({{ days }} - date_part('dow', {{ second }})::int + date_part('dow', {{ first }})::int) / 7)
  {% elif part == 'day' %}
    {{ days }}
  {% elif part in a_day %}
    round(date_part('epoch', date_trunc('{{ part }}', {{ second }}) - date_trunc('{{ part }}', {{ first }}))
      * {{ a_day[part] }} / 86400)
  {% else -%}
    {%- do exceptions.raise_compiler_error("Unsupported datepart for macro datediff in postgres: '" ~ datepart ~ "'") -%}
  {%- endif -%}
{% endmacro %}

{% macro postgres__any_value(expression) %}min({{ expression }}){% endmacro %}

{% macro postgres__listagg(measure, delimiter_text, order_by_clause, limit_num) -%}
  {%- if limit_num -%}
    array_to_string((array_agg({{ measure }} {{ order_by_clause or '' }}))[:{{ limit_num }}], {{ delimiter_text }})
  {%- else -%}
    string_agg({{ measure }}, {{ delimiter_text }} {{ order_by_clause or '' }})
  {%- endif -%}
{%- endmacro %}

{# One row an index: its name, its method, whether it is unique, and its columns with commas between. #}
{% macro postgres__get_show_indexes_sql(relation) %}
  select
    class.relname as name,
    amname as method,
    indisunique as "unique",
    (select string_agg(attname, ',' order by attname) from pg_attribute where attrelid = indrelid and attnum = any(indkey)) as column_names
  from pg_index
  join pg_class as class on class.oid = indexrelid
  join pg_am on pg_am.oid = class.relam
  where indrelid = to_regclass('{{ escape_single_quotes(relation.render()) }}')
  order by 1
{% endmacro %}
