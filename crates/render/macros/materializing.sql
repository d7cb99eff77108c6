{# What a project's own materializations and strategies are built from. The SQL itself is written in Rust. #}

{% macro is_incremental() %}{% do return(_engine.is_incremental()) %}{% endmacro %}

{% macro should_full_refresh() %}
  {% set configured = config.get('full_refresh') %}
  {% do return(flags.FULL_REFRESH if configured is none else configured) %}
{% endmacro %}

{# Tables and views #}

{% macro create_table_as(temporary, relation, compiled_code, language='sql') %}
  {% do return(adapter.dispatch('create_table_as', 'dbt')(temporary, relation, compiled_code)) %}
{% endmacro %}

{% macro default__create_table_as(temporary, relation, sql, language='sql') %}
  {% do return(_engine.create_table_sql(temporary, relation, sql)) %}
{% endmacro %}

{% macro default__create_view_as(relation, sql) %}{% do return(_engine.create_view_sql(relation, sql)) %}{% endmacro %}
{% macro default__get_create_view_as_sql(relation, sql) %}{% do return(create_view_as(relation, sql)) %}{% endmacro %}

{% macro default__get_create_table_as_sql(temporary, relation, sql) %}
  {% do return(create_table_as(temporary, relation, sql)) %}
{% endmacro %}

{% macro default__get_create_sql(relation, sql) %}
  {% if relation.is_view %}{% do return(get_create_view_as_sql(relation, sql)) %}{% endif %}
  {% if relation.is_table %}{% do return(get_create_table_as_sql(false, relation, sql)) %}{% endif %}
  {% if relation.is_materialized_view %}{% do return(get_create_materialized_view_as_sql(relation, sql)) %}{% endif %}
  {% do exceptions.raise_compiler_error('get_create_sql needs a table or a view, and %s is of type %s' % (relation, relation.type)) %}
{% endmacro %}

{% macro default__get_create_materialized_view_as_sql(relation, sql) %}{{ _engine.materialized_view_sql(relation, sql) }}{% endmacro %}
{% macro default__refresh_materialized_view(relation) %}{{ _engine.refresh_sql(relation) }}{% endmacro %}
{% macro create_or_replace_view() %}{% do return(_engine.materialize('view')) %}{% endmacro %}

{% macro default__get_create_index_sql(relation, index_dict) %}{% do return(_engine.index_sql(relation, index_dict)) %}{% endmacro %}

{% macro default__get_drop_index_sql(relation, index_name) -%}
  drop index if exists {{ relation.incorporate(path={'identifier': index_name}).include(database=false).render() }}
{%- endmacro %}

{% macro default__get_show_indexes_sql(relation) %}
  {% do exceptions.raise_not_implemented('get_show_indexes_sql is not supported on ' ~ adapter.type()) %}
{% endmacro %}

{% macro default__create_indexes(relation) %}
  {% for index in config.get('indexes') or [] %}
    {% set statement_text = get_create_index_sql(relation, index) %}
    {% if statement_text %}{% do adapter.execute(statement_text) %}{% endif %}
  {% endfor %}
{% endmacro %}

{# Strategies. Each takes target_relation, temp_relation, unique_key, dest_columns and incremental_predicates. #}

{% macro default__get_incremental_default_sql(arg_dict) %}
  {% do return(adapter.get_incremental_strategy_macro(context, _engine.default_strategy())(arg_dict)) %}
{% endmacro %}

{% macro default__get_incremental_append_sql(arg_dict) %}
  {% do return(get_insert_into_sql(arg_dict.target_relation, arg_dict.temp_relation, arg_dict.dest_columns)) %}
{% endmacro %}

{% macro default__get_incremental_delete_insert_sql(arg_dict) %}
  {% do return(_load_by_key(get_delete_insert_merge_sql, arg_dict)) %}
{% endmacro %}

{% macro default__get_incremental_merge_sql(arg_dict) %}{% do return(_load_by_key(get_merge_sql, arg_dict)) %}{% endmacro %}

{% macro _load_by_key(sql_for, load) %}
  {% do return(sql_for(load.target_relation, load.temp_relation, load.unique_key, load.dest_columns, load.incremental_predicates)) %}
{% endmacro %}

{% macro default__get_incremental_insert_overwrite_sql(arg_dict) %}
  {% do return(get_insert_overwrite_merge_sql(
    arg_dict.target_relation, arg_dict.temp_relation, arg_dict.dest_columns, arg_dict.incremental_predicates
  )) %}
{% endmacro %}

{% macro get_insert_into_sql(target_relation, temp_relation, dest_columns) %}
  {% do return(_engine.load_sql('append', target_relation, temp_relation, none, dest_columns)) %}
{% endmacro %}

{% macro default__get_delete_insert_merge_sql(target, source, unique_key, dest_columns, incremental_predicates=none) %}
  {% do return(_engine.load_sql('delete+insert', target, source, unique_key, dest_columns, incremental_predicates)) %}
{% endmacro %}

{% macro get_merge_sql(target, source, unique_key, dest_columns, incremental_predicates=none, predicates=none) %}
  {% set merge = adapter.dispatch('get_merge_sql', 'dbt') %}
  {% do return(merge(target, source, unique_key, dest_columns, predicates or incremental_predicates)) %}
{% endmacro %}

{% macro default__get_merge_sql(target, source, unique_key, dest_columns, incremental_predicates=none) %}
  {% do return(_engine.load_sql('merge', target, source, unique_key, dest_columns, incremental_predicates)) %}
{% endmacro %}

{% macro default__get_insert_overwrite_merge_sql(target, source, dest_columns, predicates, include_sql_header=false) -%}
  {{ config.get('sql_header') or '' if include_sql_header }}
  {{ _engine.load_sql('insert_overwrite', target, source, none, dest_columns, predicates) }}
{%- endmacro %}

{% macro default__get_merge_unique_key_match(source_unique_key, target_unique_key) -%}
  {{ dbt.equals(source_unique_key, target_unique_key) }}
{%- endmacro %}

{% macro default__get_merge_update_columns(merge_update_columns, merge_exclude_columns, dest_columns) %}
  {% if merge_update_columns and merge_exclude_columns %}
    {% do exceptions.raise_compiler_error('Model cannot specify merge_update_columns and merge_exclude_columns') %}
  {% endif %}
  {% set excluded = (merge_exclude_columns or []) | map('lower') | list %}
  {% set updated = [] %}
  {% for column in dest_columns if column.name | lower not in excluded %}{% do updated.append(column.quoted) %}{% endfor %}
  {% do return(merge_update_columns or updated) %}
{% endmacro %}

{# Descriptions and grants #}

{% macro default__persist_docs(relation, model, for_relation=true, for_columns=true) %}
  {% do return(_engine.persist_docs(relation, for_relation, for_columns)) %}
{% endmacro %}

{% macro default__alter_relation_comment(relation, relation_comment) %}{{ _engine.comment_sql(relation, relation_comment) }};{% endmacro %}

{% macro default__alter_column_comment(relation, column_dict) %}
  {% set described = {} %}
  {% for name, column in column_dict.items() %}{% do described.update({name | lower: column.description}) %}{% endfor %}
  {% for column in adapter.get_columns_in_relation(relation) if column.name | lower in described %}
    {{ _engine.comment_sql(relation, described[column.name | lower], column.name) }};
  {% endfor %}
{% endmacro %}

{% macro default__apply_grants(relation, grant_config, should_revoke=true) %}
  {% do return(_engine.apply_grants(relation, grant_config, should_revoke)) %}
{% endmacro %}

{% macro default__get_show_grant_sql(relation) %}
  select grantee, privilege_type
  from information_schema.table_privileges
  where grantee <> grantor
    and lower(table_schema) = lower('{{ escape_single_quotes(relation.schema) }}')
    and lower(table_name) = lower('{{ escape_single_quotes(relation.identifier) }}')
{% endmacro %}

{% macro default__get_grant_sql(relation, privilege, grantees) %}{{ _engine.grant_sql(relation, privilege, grantees) }}{% endmacro %}
{% macro default__get_revoke_sql(relation, privilege, grantees) %}{{ _engine.revoke_sql(relation, privilege, grantees) }}{% endmacro %}
{% macro default__support_multiple_grantees_per_dcl_statement() %}{% do return(false) %}{% endmacro %}

{% macro default__get_dcl_statement_list(relation, grant_config, get_dcl_macro) %}
  {% set statements = [] %}
  {% for privilege, grantees in grant_config.items() %}
    {% for grantee in grantees %}{% do statements.append(get_dcl_macro(relation, privilege, [grantee])) %}{% endfor %}
  {% endfor %}
  {% do return(statements) %}
{% endmacro %}

{% macro default__call_dcl_statements(dcl_statement_list) -%}
  {% for text in dcl_statement_list %}{% do adapter.execute(text, auto_begin=true) %}{% endfor %}
{%- endmacro %}

{% macro default__copy_grants() %}{% do return(true) %}{% endmacro %}

{% macro should_revoke(existing_relation, full_refresh_mode=true) %}
  {% do return(true if existing_relation and (not full_refresh_mode or copy_grants()) else false) %}
{% endmacro %}

{# Tests and seeds #}

{% macro default__get_test_sql(main_sql, fail_calc, warn_if, error_if, limit) %}
  {% do return(_engine.test_sql(main_sql, fail_calc, warn_if, error_if, limit)) %}
{% endmacro %}

{% macro default__get_batch_size() %}{% do return(10000) %}{% endmacro %}
{% macro default__get_binding_char() %}{% do return('%s') %}{% endmacro %}

{% macro get_seed_column_quoted_csv(model, column_names) %}
  {%- for name in column_names -%}
    {{ adapter.quote_seed_column(name, model.config.get('quote_columns')) }}{{ ', ' if not loop.last }}
  {%- endfor -%}
{% endmacro %}

{% macro default__create_csv_table(model, agate_table) %}
  {% set definitions = [] %}
  {% for name in agate_table.column_names %}
    {% set data_type = model.config.get('column_types', {}).get(name) or adapter.convert_type(agate_table, loop.index0) %}
    {% do definitions.append(get_seed_column_quoted_csv(model, [name]) ~ ' ' ~ data_type) %}
  {% endfor %}
  {% set create = 'create table %s (%s)' % (this.render(), definitions | join(', ')) %}
  {% do adapter.add_query(create) %}
  {% do return(create) %}
{% endmacro %}

{% macro default__reset_csv_table(model, full_refresh, old_relation, agate_table) %}
  {% do adapter.drop_relation(old_relation) if full_refresh else adapter.truncate_relation(old_relation) %}
  {% do return(create_csv_table(model, agate_table) if full_refresh else 'truncate table ' ~ old_relation.render()) %}
{% endmacro %}

{% macro default__load_csv_rows(model, agate_table) %}
  {% set insert = 'insert into %s (%s) values ' % (this.render(), get_seed_column_quoted_csv(model, agate_table.column_names)) %}
  {% set placeholders = '(' ~ ([get_binding_char()] * agate_table.column_names | length) | join(', ') ~ ')' %}
  {% for rows in agate_table.rows | batch(get_batch_size()) %}
    {% set cells = [] %}
    {% for row in rows %}{% do cells.extend(row) %}{% endfor %}
    {% do adapter.add_query(insert ~ ([placeholders] * rows | length) | join(', '), bindings=cells) %}
  {% endfor %}
  {% do return(insert ~ placeholders) %}
{% endmacro %}

{% macro default__get_csv_sql(create_or_truncate_sql, insert_sql) %}{{ create_or_truncate_sql }};
{{ insert_sql }}{% endmacro %}
