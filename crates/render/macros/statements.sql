{# Running SQL from a template, and hooks. #}

{% macro statement(name=none, fetch_result=false, auto_begin=true, language='sql') %}
  {% if language != 'sql' %}
    {% do exceptions.raise_compiler_error('Only SQL statements are supported, and this one is in ' ~ language) %}
  {% endif %}
  {% if execute %}
    {% set text = caller() %}
    {% if name == 'main' %}{% do write(text) %}{% endif %}
    {% set response, table = adapter.execute(text, auto_begin=auto_begin, fetch=fetch_result) %}
    {% if name is not none %}{% do store_result(name, response, table) %}{% endif %}
  {% endif %}
  {% do return('') %}
{% endmacro %}

{# Reports a result as if its body had run. #}
{% macro noop_statement(name=none, message=none, code=none, rows_affected=none, res=none) %}
  {% set text = caller() %}
  {% if name == 'main' %}{% do write(text) %}{% endif %}
  {% if name is not none %}{% do store_raw_result(name, message, code, rows_affected, res) %}{% endif %}
  {% do return('') %}
{% endmacro %}

{% macro run_query(sql) %}
  {% do return(adapter.execute(sql | string, fetch=true)[1] if execute else none) %}
{% endmacro %}

{% macro run_hooks(hooks, inside_transaction=true) %}
  {% for hook in hooks if hook.transaction == inside_transaction %}
    {% if loop.first and not inside_transaction %}{% do adapter.commit() %}{% endif %}
    {% set text = render(hook.sql) | trim %}
    {% if text %}{% do adapter.execute(text, auto_begin=inside_transaction) %}{% endif %}
  {% endfor %}
  {% do return('') %}
{% endmacro %}

{% macro make_hook_config(sql, inside_transaction) %}{{ tojson({'sql': sql, 'transaction': inside_transaction}) }}{% endmacro %}
{% macro before_begin(sql) %}{{ make_hook_config(sql, false) }}{% endmacro %}
{% macro in_transaction(sql) %}{{ make_hook_config(sql, true) }}{% endmacro %}
{% macro after_commit(sql) %}{{ make_hook_config(sql, false) }}{% endmacro %}

{% macro set_sql_header(config) %}{{ config.set('sql_header', caller()) }}{% endmacro %}

{% macro default__validate_sql(sql) %}
  {% call statement('validate_sql') %}explain {{ sql }}{% endcall %}
  {% do return(load_result('validate_sql')) %}
{% endmacro %}

{% macro default__get_limit_sql(sql, limit) %}
{{ sql }}
{{ '' if limit is none else 'limit ' ~ limit }}
{% endmacro %}

{% macro get_limit_subquery_sql(sql, limit) %}{{ adapter.dispatch('get_limit_sql', 'dbt')(sql, limit) }}{% endmacro %}

{% macro get_show_sql(compiled_code, sql_header, limit) -%}
  {{ sql_header or '' }}{{ get_limit_subquery_sql(compiled_code, limit) }}
{%- endmacro %}

{% macro default__collect_freshness(source, loaded_at_field, filter) %}
  {% set query %}select max({{ loaded_at_field }}) from {{ source }} {{ 'where ' ~ filter if filter }}{% endset %}
  {% do return(default__collect_freshness_custom_sql(source, query)) %}
{% endmacro %}

{% macro default__collect_freshness_custom_sql(source, loaded_at_query) %}
  {% call statement('collect_freshness', fetch_result=true, auto_begin=false) %}
    select (
      {{ loaded_at_query }}
    ) as max_loaded_at, {{ current_timestamp() }} as snapshotted_at
  {% endcall %}
  {% do return(load_result('collect_freshness')) %}
{% endmacro %}

{% macro is_core_v2() %}{% do return(false) %}{% endmacro %}
