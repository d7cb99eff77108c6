{# What a project's own snapshot strategies and materializations are built from. The SQL itself is written in Rust. #}

{% macro default__snapshot_get_time() %}{% do return(_engine.snapshot.time(current_timestamp() | trim)) %}{% endmacro %}
{% macro default__snapshot_hash_arguments(args) %}{% do return(_engine.snapshot.hash(args)) %}{% endmacro %}
{% macro default__snapshot_string_as_time(timestamp) %}cast('{{ timestamp }}' as {{ type_timestamp() }}){% endmacro %}
{% macro default__get_true_sql() %}TRUE{% endmacro %}

{% macro get_snapshot_table_column_names() %}
  {% set names = ['dbt_valid_to', 'dbt_valid_from', 'dbt_scd_id', 'dbt_updated_at', 'dbt_is_deleted'] %}
  {% do return(dict(zip(names, names))) %}
{% endmacro %}

{# Strategies #}

{% macro strategy_dispatch(name) %}
  {% set path = name.split('.', 1) %}
  {% set wanted = 'snapshot_%s_strategy' % path[-1] %}
  {% set found = (context.get(path[0], {}) if path | length > 1 else context).get(wanted) %}
  {% if not found %}{% do exceptions.raise_compiler_error("The specified strategy macro '%s' was not found" % name) %}{% endif %}
  {% do return(found) %}
{% endmacro %}

{% macro snapshot_timestamp_strategy(node, snapshotted_rel, current_rel, model_config, target_exists) %}
  {% do return(_engine.snapshot.timestamp(snapshotted_rel, current_rel)) %}
{% endmacro %}

{% macro snapshot_check_strategy(node, snapshotted_rel, current_rel, model_config, target_exists) %}
  {% do return(_engine.snapshot.check(snapshotted_rel, current_rel)) %}
{% endmacro %}

{% macro snapshot_check_all_get_existing_columns(node, target_exists, check_cols_config='all') %}
  {% do return(_engine.snapshot.checked(check_cols_config)) %}
{% endmacro %}

{# Steps #}

{% macro default__build_snapshot_table(strategy, sql) %}{% do return(_engine.snapshot.versions(strategy, sql)) %}{% endmacro %}

{% macro default__snapshot_staging_table(strategy, source_sql, target_relation) %}
  {% do return(_engine.snapshot.changes(strategy, source_sql, target_relation)) %}
{% endmacro %}

{% macro build_snapshot_staging_table(strategy, sql, target_relation) %}
  {% set staged = make_temp_relation(target_relation) %}
  {% set changes = snapshot_staging_table(strategy, sql, target_relation) %}
  {% do adapter.execute(create_table_as(true, staged, changes), auto_begin=true) %}
  {% do return(staged) %}
{% endmacro %}

{% macro default__snapshot_merge_sql(target, source, insert_cols) %}
  {% do return(_engine.snapshot.apply(target, source, insert_cols)) %}
{% endmacro %}

{% macro default__create_columns(relation, columns) %}{% do _engine.alter(relation, columns, [], []) %}{% endmacro %}
{% macro default__post_snapshot(staging_relation) %}{% do adapter.drop_relation(staging_relation.incorporate(type='table')) %}{% endmacro %}

{% macro check_time_data_types(sql) %}
  {% if adapter.get_hard_deletes_behavior(config) != 'ignore' %}
    {% do _engine.snapshot.compare_times(sql) %}
  {% endif %}
{% endmacro %}

{# Pieces for a project that writes its own staging query #}

{% macro get_dbt_valid_to_current(strategy, columns) %}
  {% do return('%s as %s' % (_engine.snapshot.open_end(strategy), columns.dbt_valid_to)) %}
{% endmacro %}

{% macro _snapshot_key_names(unique_key) %}
  {% if unique_key is string %}{% do return(['dbt_unique_key']) %}{% endif %}
  {% set names = [] %}
  {% for part in unique_key %}{% do names.append('dbt_unique_key_%d' % loop.index) %}{% endfor %}
  {% do return(names) %}
{% endmacro %}

{% macro unique_key_fields(unique_key) -%}
  {% for part, name in zip([unique_key] if unique_key is string else unique_key, _snapshot_key_names(unique_key)) -%}
    {{ ', ' if not loop.first }}{{ part }} as {{ name }}
  {%- endfor %}
{%- endmacro %}

{% macro unique_key_join_on(unique_key, identifier, from_identifier) -%}
  {% for name in _snapshot_key_names(unique_key) -%}
    {{ ' and ' if not loop.first }}{{ equals(identifier ~ '.' ~ name, from_identifier ~ '.' ~ name) }}
  {%- endfor %}
{%- endmacro %}

{% macro unique_key_is_null(unique_key, identifier) %}{{ identifier }}.{{ _snapshot_key_names(unique_key)[0] }} is null{% endmacro %}
{% macro unique_key_is_not_null(unique_key, identifier) %}not ({{ unique_key_is_null(unique_key, identifier) }}){% endmacro %}

{# Clones #}

{% macro default__can_clone_table() %}{% do return(_engine.can_clone()) %}{% endmacro %}

{% macro default__create_or_replace_clone(this_relation, defer_relation) %}
  {% do return(_engine.clone_sql(this_relation, defer_relation)) %}
{% endmacro %}
