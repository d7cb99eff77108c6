{# Reading, comparing and changing columns, and contracts. #}

{% macro default__get_columns_in_relation(relation) %}{% do return(adapter.get_columns_in_relation(relation)) %}{% endmacro %}
{% macro get_list_of_column_names(columns) %}{% do return(columns | map(attribute='name') | list) %}{% endmacro %}

{% macro get_quoted_csv(column_names) %}
  {%- for name in column_names %}{{ adapter.quote(name) }}{{ ', ' if not loop.last }}{% endfor -%}
{% endmacro %}

{% macro sql_convert_columns_in_relation(table) %}
  {% set columns = [] %}
  {% for description in table %}{% do columns.append(api.Column(*description)) %}{% endfor %}
  {% do return(columns) %}
{% endmacro %}

{% macro default__get_empty_subquery_sql(select_sql, select_sql_header=none) -%}
  {{ select_sql_header or '' }} select * from (
    {{ select_sql }}
  ) as __dbt_sbq where false limit 0
{%- endmacro %}

{% macro get_column_schema_from_query(select_sql, select_sql_header=none) %}
  {% do return(adapter.get_column_schema_from_query(get_empty_subquery_sql(select_sql, select_sql_header))) %}
{% endmacro %}

{% macro default__get_columns_in_query(select_sql) %}
  {% do return(get_list_of_column_names(get_column_schema_from_query(select_sql))) %}
{% endmacro %}

{# Schema changes #}

{% macro diff_columns(source_columns, target_columns) %}
  {% do return(source_columns | rejectattr('name', 'in', get_list_of_column_names(target_columns)) | list) %}
{% endmacro %}

{% macro default__diff_column_data_types(source_columns, target_columns) %}
  {% set changes = [] %}
  {% for new in source_columns %}
    {% for old in target_columns if old.name == new.name and old.data_type != new.data_type and not new.can_expand_to(old) %}
      {% do changes.append({'column_name': old.name, 'new_type': new.data_type}) %}
    {% endfor %}
  {% endfor %}
  {% do return(changes) %}
{% endmacro %}

{% macro default__check_for_schema_changes(source_relation, target_relation) %}
  {% set new, old = adapter.get_columns_in_relation(source_relation), adapter.get_columns_in_relation(target_relation) %}
  {% set changes = {
    'source_not_in_target': diff_columns(new, old),
    'target_not_in_source': diff_columns(old, new),
    'new_target_types': diff_column_data_types(new, old),
  } %}
  {% do changes.update(schema_changed=changes.values() | select | list != [], source_columns=new, target_columns=old) %}
  {% do return(changes) %}
{% endmacro %}

{% macro default__sync_column_schemas(on_schema_change, target_relation, schema_changes_dict) %}
  {% set is_full = on_schema_change == 'sync_all_columns' %}
  {% if is_full or on_schema_change == 'append_new_columns' %}
    {% set removed = schema_changes_dict.target_not_in_source if is_full else none %}
    {% do alter_relation_add_remove_columns(target_relation, schema_changes_dict.source_not_in_target, removed) %}
  {% endif %}
  {% for change in schema_changes_dict.new_target_types if is_full %}
    {% do alter_column_type(target_relation, change.column_name, change.new_type) %}
  {% endfor %}
{% endmacro %}

{% macro incremental_validate_on_schema_change(on_schema_change, default='ignore') %}
  {% do return(on_schema_change or default) %}
{% endmacro %}

{% macro default__process_schema_changes(on_schema_change, source_relation, target_relation) %}
  {% do return(_engine.process_schema_changes(on_schema_change, source_relation, target_relation)) %}
{% endmacro %}

{% macro default__alter_relation_add_remove_columns(relation, add_columns=none, remove_columns=none) %}
  {% do return(_engine.alter(relation, add=add_columns, drop=remove_columns)) %}
{% endmacro %}

{% macro default__alter_column_type(relation, column_name, new_column_type) %}
  {% do return(_engine.alter(relation, retype=[{'name': column_name, 'data_type': new_column_type}])) %}
{% endmacro %}

{# Contracts #}

{% macro assert_columns_equivalent(sql) %}{% do return(_engine.assert_columns(sql)) %}{% endmacro %}
{% macro default__get_assert_columns_equivalent(sql) %}{% do return(assert_columns_equivalent(sql)) %}{% endmacro %}
{% macro table_columns_and_constraints() %}{% do return(_engine.definition_sql()) %}{% endmacro %}
{% macro default__get_table_columns_and_constraints() %}{% do return(table_columns_and_constraints()) %}{% endmacro %}

{% macro _written_name(column) %}{{ adapter.quote(column.name) if column.quote else column.name }}{% endmacro %}

{% macro default__get_column_names() %}
  {%- for column in model.columns.values() %}{{ _written_name(column) }}{{ ', ' if not loop.last }}{% endfor -%}
{% endmacro %}

{% macro default__get_select_subquery(sql) %}
  select {{ get_column_names() }} from (
    {{ sql }}
  ) as model_subq
{% endmacro %}

{% macro default__get_empty_schema_sql(columns) %}
  {% set untyped = columns.values() | rejectattr('data_type') | map(attribute='name') | list %}
  {% if untyped %}{% do exceptions.column_type_missing(untyped) %}{% endif %}
  select {% for column in columns.values() -%}
    {{ dbt.cast('null', column.data_type) }} as {{ _written_name(column) }}{{ ', ' if not loop.last }}
  {%- endfor %}
{% endmacro %}

{% macro default__format_column(column) %}
  {% do return({'name': column.name, 'data_type': column.dtype, 'formatted': column.name | lower ~ ' ' ~ column.dtype}) %}
{% endmacro %}

{% macro format_columns(columns) %}
  {% set formatted = [] %}
  {% for column in columns %}{% do formatted.append(adapter.dispatch('format_column', 'dbt')(column)) %}{% endfor %}
  {% do return(formatted) %}
{% endmacro %}
