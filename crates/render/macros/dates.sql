{# Dates that a template works out for itself, with no warehouse. #}

{% macro py_current_timestring() %}{% do return(modules.datetime.datetime.now().strftime('%Y%m%d%H%M%S%f')) %}{% endmacro %}

{% macro convert_datetime(date_str, date_fmt) %}
  {% set complaint = "The date '%s' is not written as '%s'" % (date_str, date_fmt) %}
  {% do return(try_or_compiler_error(complaint, modules.datetime.datetime.strptime, date_str | trim, date_fmt)) %}
{% endmacro %}

{% macro dates_in_range(start_date_str, end_date_str=none, in_fmt='%Y%m%d', out_fmt='%Y%m%d') %}
  {% set first = convert_datetime(start_date_str, in_fmt) %}
  {% set last = first if end_date_str is none else convert_datetime(end_date_str, in_fmt) %}
  {% if last < first %}
    {% do exceptions.raise_compiler_error('The range of dates starts on %s, after its end on %s' % (first, last)) %}
  {% endif %}
  {% set dates = [] %}
  {% for offset in range((last - first).days + 1) %}
    {% set day = first + modules.datetime.timedelta(days=offset) %}
    {% do dates.append(day.strftime(out_fmt) if out_fmt else day) %}
  {% endfor %}
  {% do return(dates) %}
{% endmacro %}

{% macro partition_range(raw_partition_date, date_fmt='%Y%m%d') %}
  {% set ends = (raw_partition_date | string).split(',') %}
  {% if ends | length > 2 %}
    {% do exceptions.raise_compiler_error("A partition range is one date or 'first,last', not " ~ raw_partition_date) %}
  {% endif %}
  {% do return(dates_in_range(ends[0], ends[-1], in_fmt=date_fmt)) %}
{% endmacro %}
