{# Finding, naming, renaming and dropping relations and schemas. #}

{% macro load_cached_relation(relation) %}
  {% do return(adapter.get_relation(relation.database, relation.schema, relation.identifier)) %}
{% endmacro %}

{% macro load_relation(relation) %}{% do return(load_cached_relation(relation)) %}{% endmacro %}

{% macro default__get_or_create_relation(database, schema, identifier, type) %}
  {% set found = adapter.get_relation(database, schema, identifier) %}
  {% do return([found is not none, found or api.Relation.create(database, schema, identifier, type)]) %}
{% endmacro %}

{# A temporary table lives as long as its connection, so each has the time in its name. #}
{% macro default__make_temp_relation(base_relation, suffix='__dbt_tmp') %}
  {% do return(_engine.scratch(base_relation, suffix ~ py_current_timestring(), temporary=true)) %}
{% endmacro %}

{% macro default__make_intermediate_relation(base_relation, suffix='__dbt_tmp') %}
  {% do return(_engine.scratch(base_relation, suffix)) %}
{% endmacro %}

{% macro default__make_backup_relation(base_relation, backup_relation_type, suffix='__dbt_backup') %}
  {% do return(_engine.scratch(base_relation, suffix).incorporate(type=backup_relation_type)) %}
{% endmacro %}

{% macro default__truncate_relation(relation) %}{% do adapter.truncate_relation(relation) %}{% endmacro %}
{% macro default__drop_relation(relation) %}{% do adapter.drop_relation(relation) %}{% endmacro %}
{% macro drop_relation_if_exists(relation) %}{% if relation %}{% do adapter.drop_relation(relation) %}{% endif %}{% endmacro %}
{% macro default__handle_existing_table(full_refresh, old_relation) %}{% do adapter.drop_relation(old_relation) %}{% endmacro %}

{% macro default__rename_relation(from_relation, to_relation) -%}
  {% do adapter.rename_relation(from_relation, to_relation) %}
{%- endmacro %}

{% macro default__get_drop_sql(relation) %}{{ _engine.drop_sql(relation) }}{% endmacro %}
{% macro default__drop_table(relation) %}{{ _engine.drop_sql(relation.incorporate(type='table')) }}{% endmacro %}
{% macro default__drop_view(relation) %}{{ _engine.drop_sql(relation.incorporate(type='view')) }}{% endmacro %}
{% macro default__get_rename_sql(relation, new_name) %}{{ _engine.rename_sql(relation, new_name) }}{% endmacro %}

{% macro default__drop_materialized_view(relation) -%}
  {{ _engine.drop_sql(relation.incorporate(type='materialized_view')) }}
{%- endmacro %}

{% macro default__get_rename_table_sql(relation, new_name) %}{{ get_rename_sql(relation.incorporate(type='table'), new_name) }}{% endmacro %}
{% macro default__get_rename_view_sql(relation, new_name) %}{{ get_rename_sql(relation.incorporate(type='view'), new_name) }}{% endmacro %}
{% macro default__get_drop_backup_sql(relation) %}{{ get_drop_sql(make_backup_relation(relation, relation.type)) }}{% endmacro %}

{% macro default__get_create_backup_sql(relation) %}
  {{ get_drop_backup_sql(relation) }};
  {{ get_rename_sql(relation, make_backup_relation(relation, relation.type).identifier) }}
{% endmacro %}

{% macro default__get_create_intermediate_sql(relation, sql) %}
  {{ get_drop_sql(make_intermediate_relation(relation)) }};
  {{ get_create_sql(make_intermediate_relation(relation), sql).rstrip().rstrip(';') }}
{% endmacro %}

{% macro default__get_rename_intermediate_sql(relation) %}{{ get_rename_sql(make_intermediate_relation(relation), relation.identifier) }}{% endmacro %}

{# Builds the new relation beside the old one, which goes only once the new one is whole. #}
{% macro default__get_replace_sql(existing_relation, target_relation, sql) %}
  {{ get_create_intermediate_sql(target_relation, sql) }};
  {{ get_drop_sql(existing_relation) }};
  {{ get_rename_intermediate_sql(target_relation) }}
{% endmacro %}

{# Schemas #}

{% macro default__create_schema(relation) %}{% do adapter.create_schema(relation) %}{% endmacro %}
{% macro default__drop_schema(relation) %}{% do adapter.drop_schema(relation) %}{% endmacro %}
{% macro default__drop_schema_named(schema_name) %}{% do adapter.drop_schema(api.Relation.create(schema=schema_name)) %}{% endmacro %}
{% macro default__information_schema_name(database) %}{{ database ~ '.' if database }}INFORMATION_SCHEMA{% endmacro %}

{% macro default__list_schemas(database) %}
  {% do return(_engine.table(['schema_name'], adapter.list_schemas(database) | batch(1))) %}
{% endmacro %}

{% macro default__check_schema_exists(information_schema, schema) %}
  {% do return(_engine.table(['count'], [[adapter.check_schema_exists(information_schema.database, schema) | int]])) %}
{% endmacro %}

{% macro default__list_relations_without_caching(schema_relation) %}
  {% set rows = [] %}
  {% for relation in adapter.list_relations_without_caching(schema_relation) %}
    {% do rows.append([relation.database, relation.identifier, relation.schema, relation.type]) %}
  {% endfor %}
  {% do return(_engine.table(['database', 'name', 'schema', 'type'], rows)) %}
{% endmacro %}
