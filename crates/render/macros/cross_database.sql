{# SQL that warehouses spell differently. These are the standard spellings; a warehouse's crate holds its own. #}

{% macro default__type_string() %}{{ return(api.Column.translate_type('string')) }}{% endmacro %}
{% macro default__type_timestamp() %}{{ return(api.Column.translate_type('timestamp')) }}{% endmacro %}
{% macro default__type_float() %}{{ return(api.Column.translate_type('float')) }}{% endmacro %}
{% macro default__type_numeric() %}{{ return(api.Column.numeric_type('numeric', 28, 6)) }}{% endmacro %}
{% macro default__type_bigint() %}{{ return(api.Column.translate_type('bigint')) }}{% endmacro %}
{% macro default__type_int() %}{{ return(api.Column.translate_type('integer')) }}{% endmacro %}
{% macro default__type_boolean() %}{{ return(api.Column.translate_type('boolean')) }}{% endmacro %}

{# Packages write `select{{ dbt.cast(..) }}as x` and `a{{ dbt.except() }}b`, so these keep a space on each side. #}
{% macro default__cast(field, type) %} cast({{ field }} as {{ type }}) {% endmacro %}
{% macro default__safe_cast(field, type) %} cast({{ field }} as {{ type }}) {% endmacro %}
{% macro default__cast_bool_to_text(field) %} cast({{ field }} as {{ api.Column.translate_type('string') }}) {% endmacro %}
{% macro default__except() %} except {% endmacro %}
{% macro default__intersect() %} intersect {% endmacro %}

{% macro default__equals(expr1, expr2) -%}
  {%- if adapter.behavior.enable_truthy_nulls_equals_macro -%}
    coalesce(({{ expr1 }}) = ({{ expr2 }}), ({{ expr1 }}) is null and ({{ expr2 }}) is null)
  {%- else -%}
    ({{ expr1 }} = {{ expr2 }})
  {%- endif -%}
{%- endmacro %}

{# Text #}

{% macro default__concat(fields) %}{{ fields | join(' || ') }}{% endmacro %}
{% macro default__hash(field) %}md5(cast({{ field }} as {{ api.Column.translate_type('string') }})){% endmacro %}
{% macro default__length(expression) %} length({{ expression }}){% endmacro %}
{% macro default__position(substring_text, string_text) %} position({{ substring_text }} in {{ string_text }}){% endmacro %}
{% macro default__right(string_text, length_expression) %} right({{ string_text }}, {{ length_expression }}){% endmacro %}
{% macro default__string_literal(value) %}'{{ value }}'{% endmacro %}
{% macro default__escape_single_quotes(expression) %}{{ expression | replace("'", "''") }}{% endmacro %}

{% macro default__replace(field, old_chars, new_chars) %}
  replace({{ field }}, {{ old_chars }}, {{ new_chars }})
{% endmacro %}

{% macro default__split_part(string_text, delimiter_text, part_number) %}
  split_part({{ string_text }}, {{ delimiter_text }}, {{ part_number }})
{% endmacro %}

{# Counts from the end, for a warehouse whose split_part takes no negative number. #}
{% macro _split_part_negative(string_text, delimiter_text, part_number) %}
  {%- set removed = 'length(%s) - length(replace(%s, %s, \'\'))' % (string_text, string_text, delimiter_text) %}
  split_part({{ string_text }}, {{ delimiter_text }}, ({{ removed }}) / length({{ delimiter_text }}) + 2 + {{ part_number }})
{% endmacro %}

{# Aggregates #}

{% macro default__any_value(expression) %}any_value({{ expression }}){% endmacro %}
{% macro default__bool_or(expression) %}bool_or({{ expression }}){% endmacro %}

{% macro default__listagg(measure, delimiter_text="','", order_by_clause=none, limit_num=none) -%}
  {%- set ordered = ' within group (' ~ order_by_clause ~ ')' if order_by_clause else '' -%}
  {%- if limit_num -%}
    array_to_string(array_slice(array_agg({{ measure }}){{ ordered }}, 0, {{ limit_num }}), {{ delimiter_text }})
  {%- else -%}
    listagg({{ measure }}, {{ delimiter_text }}){{ ordered }}
  {%- endif -%}
{%- endmacro %}

{# Arrays #}

{% macro default__array_append(array, new_element) %}array_append({{ array }}, {{ new_element }}){% endmacro %}
{% macro default__array_concat(array_1, array_2) %}array_cat({{ array_1 }}, {{ array_2 }}){% endmacro %}

{% macro default__array_construct(inputs=[], data_type=api.Column.translate_type('integer')) -%}
  array[{{ inputs | join(', ') }}]{{ '' if inputs else '::' ~ data_type ~ '[]' }}
{%- endmacro %}

{# Dates and times #}

{% macro default__current_timestamp() %}current_timestamp{% endmacro %}
{% macro default__current_timestamp_backcompat() %} current_timestamp::timestamp {% endmacro %}
{% macro default__current_timestamp_in_utc_backcompat() %}{{ return(dbt.current_timestamp_backcompat()) }}{% endmacro %}
{% macro default__date_trunc(datepart, date) %}date_trunc('{{ datepart }}', {{ date }}){% endmacro %}

{% macro default__date(year, month, day) -%}
  to_date('{{ modules.datetime.date(year, month, day).isoformat() }}', 'YYYY-MM-DD')
{%- endmacro %}

{% macro default__dateadd(datepart, interval, from_date_or_timestamp) %}
  dateadd({{ datepart }}, {{ interval }}, {{ from_date_or_timestamp }})
{% endmacro %}

{% macro default__datediff(first_date, second_date, datepart) -%}
  datediff({{ datepart }}, {{ first_date }}, {{ second_date }})
{%- endmacro %}

{% macro default__last_day(date, datepart) %}{{ dbt.default_last_day(date, datepart) }}{% endmacro %}

{% macro default_last_day(date, datepart) -%}
  {%- set next_period = dbt.dateadd(datepart, '1', dbt.date_trunc(datepart, date)) -%}
  cast({{ dbt.dateadd('day', '-1', next_period) }} as date)
{%- endmacro %}

{# Series #}

{% macro default__get_powers_of_two(upper_bound) %}
  {% if upper_bound <= 0 %}{% do exceptions.raise_compiler_error('upper bound must be positive') %}{% endif %}
  {% for bits in range(1, 100) if 2 ** bits >= upper_bound %}{% do return(bits) %}{% endfor %}
{% endmacro %}

{# Each joined copy of the two digits is one bit of the number. #}
{% macro default__generate_series(upper_bound) %}
  {%- set bits = range(dbt.get_powers_of_two(upper_bound)) | list %}
  with digits as (select 0 as digit union all select 1),
  numbers as (
    select 1 {%- for bit in bits %} + bit_{{ bit }}.digit * {{ 2 ** bit }}{% endfor %} as generated_number
    from {% for bit in bits %}{{ ' cross join ' if bit }}digits as bit_{{ bit }}{% endfor %}
  )
  select generated_number from numbers where generated_number <= {{ upper_bound }} order by generated_number
{% endmacro %}

{% macro default__get_intervals_between(start_date, end_date, datepart) %}
  {% if not execute %}{% do return(1) %}{% endif %}
  {% do return(run_query('select ' ~ dbt.datediff(start_date, end_date, datepart))[0][0]) %}
{% endmacro %}

{% macro default__date_spine(datepart, start_date, end_date) %}
  with steps as ({{ dbt.generate_series(dbt.get_intervals_between(start_date, end_date, datepart)) }}),
  periods as (
    select ({{ dbt.dateadd(datepart, '(generated_number - 1)', start_date) }}) as date_{{ datepart }} from steps
  )
  select date_{{ datepart }} from periods where date_{{ datepart }} <= {{ end_date }}
{% endmacro %}
