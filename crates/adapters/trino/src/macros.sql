{# The cross-database macros that Trino spells in its own way. #}

{% macro trino__type_numeric() %}decimal(28, 6){% endmacro %}

{% macro trino__safe_cast(field, type) %} try_cast({{ field }} as {{ type }}) {% endmacro %}

{% macro trino__hash(field) %}lower(to_hex(md5(to_utf8(cast({{ field }} as varchar))))){% endmacro %}

{% macro trino__right(string_text, length_expression) %}
  substr({{ string_text }}, greatest(length({{ string_text }}) - ({{ length_expression }}), 0) + 1)
{% endmacro %}

{% macro trino__split_part(string_text, delimiter_text, part_number) %}
  element_at(split({{ string_text }}, {{ delimiter_text }}), {{ part_number }})
{% endmacro %}

{% macro trino__any_value(expression) %}min({{ expression }}){% endmacro %}

{% macro trino__listagg(measure, delimiter_text, order_by_clause, limit_num) -%}
  {%- set values = 'array_agg(' ~ measure ~ ' ' ~ (order_by_clause or '') ~ ')' -%}
  array_join({{ 'slice(' ~ values ~ ', 1, ' ~ limit_num ~ ')' if limit_num else values }}, {{ delimiter_text }})
{%- endmacro %}

{% macro trino__array_append(array, new_element) %}concat({{ array }}, array[{{ new_element }}]){% endmacro %}

{% macro trino__array_concat(array_1, array_2) %}concat({{ array_1 }}, {{ array_2 }}){% endmacro %}

{% macro trino__array_construct(inputs, data_type) -%}
  {%- if inputs %}array[{{ inputs | join(', ') }}]{% else %}cast(array[] as array({{ data_type }})){% endif -%}
{%- endmacro %}

{% macro trino__current_timestamp_backcompat() %} cast(current_timestamp as timestamp) {% endmacro %}

{% macro trino__current_timestamp_in_utc_backcompat() %} cast(current_timestamp at time zone 'UTC' as timestamp) {% endmacro %}

{% macro trino__date(year, month, day) %}date '{{ modules.datetime.date(year, month, day).isoformat() }}'{% endmacro %}

{% macro trino__dateadd(datepart, interval, from_date_or_timestamp) -%}
  date_add('{{ datepart }}', {{ interval }}, {{ from_date_or_timestamp }})
{%- endmacro %}

{# Counts the boundaries that lie between two moments, where date_diff counts whole periods. A week begins on Monday. #}
{% macro trino__datediff(first_date, second_date, datepart) -%}
  date_diff('{{ datepart }}'
  {%- for moment in [first_date, second_date] %}, date_trunc('{{ datepart }}', cast({{ moment }} as timestamp(6))){% endfor %})
{%- endmacro %}

{# Text does not become a date by itself here. #}
{% macro trino__date_spine(datepart, start_date, end_date) %}
  {%- set type = 'timestamp' if datepart in ['hour', 'minute', 'second'] else 'date' %}
  {{ dbt.default__date_spine(datepart, dbt.cast(start_date, type), dbt.cast(end_date, type)) }}
{% endmacro %}

{% macro trino__scalar_function_sql(target_relation) %}
  {% do exceptions.raise_compiler_error('User-defined functions are not supported on trino') %}
{% endmacro %}
