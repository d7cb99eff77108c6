{# The cross-database macros that BigQuery spells in its own way. #}

{% macro bigquery__except() %} except distinct {% endmacro %}
{% macro bigquery__intersect() %} intersect distinct {% endmacro %}
{% macro bigquery__type_numeric() %}{% do return('numeric') %}{% endmacro %}

{# Nothing is cast from text to a struct or a shape, so a quoted expression of one is unquoted. #}
{% macro bigquery__safe_cast(field, type) %}
  {%- set kind = type | lower -%}
  {%- if kind.startswith('array<') and field is sequence and field is not string and field is not mapping %}
    [{% for item in field %}{{ bigquery__safe_cast(item | tojson if item is string and 'struct' not in kind else item, type[6:-1]) }}{{ ',' if not loop.last }}{% endfor %}]
  {%- elif kind == 'json' and field is mapping %} parse_json({{ tojson(field) | tojson }})
  {%- elif field is string and kind.startswith(('struct', 'geography')) %} safe_cast({{ field.strip('"\'') }} as {{ type }})
  {%- else %} safe_cast({{ field }} as {{ type }})
  {%- endif %}
{% endmacro %}

{# Text #}

{% macro bigquery__hash(field) %}to_hex(md5(cast({{ field }} as string))){% endmacro %}
{% macro bigquery__position(substring_text, string_text) %} strpos({{ string_text }}, {{ substring_text }}){% endmacro %}
{% macro bigquery__string_literal(value) %}'''{{ value }}'''{% endmacro %}
{% macro bigquery__escape_single_quotes(expression) %}{{ expression | replace("'", "\\'") }}{% endmacro %}

{% macro bigquery__split_part(string_text, delimiter_text, part_number) %}
  {%- set parts = 'split(%s, %s)' % (string_text, delimiter_text) %}
  {{ parts if part_number >= 0 else 'array_reverse(%s)' % parts }}[safe_offset({{ (part_number | abs) - 1 }})]
{% endmacro %}

{# Aggregates #}

{% macro bigquery__bool_or(expression) %}logical_or({{ expression }}){% endmacro %}

{% macro bigquery__listagg(measure, delimiter_text, order_by_clause, limit_num) %}
  string_agg({{ measure }}, {{ delimiter_text }} {{ order_by_clause or '' }}{{ ' limit %s' % limit_num if limit_num }})
{%- endmacro %}

{# Arrays #}

{% macro bigquery__array_append(array, new_element) %}array_concat({{ array }}, [{{ new_element }}]){% endmacro %}
{% macro bigquery__array_concat(array_1, array_2) %}array_concat({{ array_1 }}, {{ array_2 }}){% endmacro %}

{% macro bigquery__array_construct(inputs, data_type) -%}
  {{ '' if inputs else 'array<%s>' % data_type }}[{{ inputs | join(', ') }}]
{%- endmacro %}

{# Dates and times. As in dbt, sums are datetimes and truncations are timestamps. #}

{% macro bigquery__current_timestamp() %}current_timestamp(){% endmacro %}
{% macro bigquery__current_timestamp_backcompat() %}current_timestamp(){% endmacro %}
{% macro bigquery__snapshot_get_time() %}{{ current_timestamp() }}{% endmacro %}
{% macro bigquery__snapshot_string_as_time(timestamp) %}timestamp('{{ timestamp }}'){% endmacro %}
{% macro bigquery__date(year, month, day) %}date({{ year }}, {{ month }}, {{ day }}){% endmacro %}
{% macro bigquery__date_trunc(datepart, date) %}timestamp_trunc(cast({{ date }} as timestamp), {{ datepart }}){% endmacro %}

{% macro bigquery__dateadd(datepart, interval, from_date_or_timestamp) %}
  datetime_add(cast({{ from_date_or_timestamp }} as datetime), interval {{ interval }} {{ datepart }})
{% endmacro %}

{% macro bigquery__datediff(first_date, second_date, datepart) %}
  datetime_diff(cast({{ second_date }} as datetime), cast({{ first_date }} as datetime), {{ datepart }})
{%- endmacro %}

{% macro bigquery__scalar_function_volatility_sql() %}
  {%- do unsupported_volatility_warning(config.get('volatility')) %}
{%- endmacro %}
{% macro bigquery__scalar_function_body_sql() %}({{ '\n' ~ sql ~ '\n' }}){% endmacro %}
