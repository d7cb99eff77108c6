{# Where a node is built. #}

{% macro default__generate_database_name(custom_database_name=none, node=none) %}
  {% do return(target.database if custom_database_name is none else custom_database_name) %}
{% endmacro %}

{% macro default__generate_schema_name(custom_schema_name=none, node=none) %}
  {% do return(target.schema ~ ('' if custom_schema_name is none else '_' ~ custom_schema_name | trim)) %}
{% endmacro %}

{% macro generate_schema_name_for_env(custom_schema_name, node) %}
  {% set keeps_its_own = custom_schema_name is not none and target.name == 'prod' %}
  {% do return(custom_schema_name | trim if keeps_its_own else target.schema) %}
{% endmacro %}

{% macro default__generate_alias_name(custom_alias_name=none, node=none) %}
  {% if custom_alias_name %}{% do return(custom_alias_name | trim) %}{% endif %}
  {% do return(node.name ~ ('_v' ~ node.version | replace('.', '_') if node.version else '')) %}
{% endmacro %}

{% macro default__generate_latest_version_pointer_alias(custom_alias_name=none, node=none) %}
  {% do return(custom_alias_name | trim if custom_alias_name else node.name) %}
{% endmacro %}
