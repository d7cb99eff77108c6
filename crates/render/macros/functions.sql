{# The statement that creates a user-defined function, and its parts. #}

{% macro default__scalar_function_sql(target_relation) %}
  {{- scalar_function_create_replace_signature_sql(target_relation) }} {{ scalar_function_body_sql() }}
{%- endmacro %}

{% macro default__scalar_function_create_replace_signature_sql(target_relation) -%}
  create or replace function {{ target_relation.render() }}({{ formatted_scalar_function_args_sql() }})
  returns {{ model.returns.data_type }} {{ scalar_function_volatility_sql() }} as
{%- endmacro %}

{% macro default__formatted_scalar_function_args_sql() %}
  {%- for argument in model.arguments %}
    {{- argument.name }} {{ argument.data_type }}
    {%- if argument.get('default_value') is not none %} default {{ argument.default_value }}{% endif %}
    {{- '' if loop.last else ', ' }}
  {%- endfor %}
{%- endmacro %}

{% macro default__scalar_function_volatility_sql() %}
  {%- set keywords = {none: '', 'deterministic': 'immutable', 'stable': 'stable', 'non-deterministic': 'volatile'} %}
  {%- if config.get('volatility') not in keywords %}
    {%- do exceptions.raise_compiler_error('volatility must be deterministic, stable or non-deterministic') %}
  {%- endif %}
  {{- keywords[config.get('volatility')] }}
{%- endmacro %}

{% macro default__scalar_function_body_sql() -%}
  $function${{ '\n' ~ sql ~ '\n' }}$function$ language sql
{%- endmacro %}

{# For a warehouse whose functions cannot state their volatility. #}
{% macro unsupported_volatility_warning(volatility) %}
  {%- if volatility is not none %}
    {%- do exceptions.warn(model.name ~ ' sets volatility, which has no effect on ' ~ adapter.type() ~ '.') %}
  {%- endif %}
{%- endmacro %}
