{# The four generic tests. Each selects the rows that fail it; `store_failures` shows their columns, so those are dbt's. #}

{% macro default__test_unique(model, column_name) %}
select {{ column_name }} as unique_field, count(*) as n_records
from {{ model }}
where {{ column_name }} is not null
group by {{ column_name }}
having count(*) > 1
{% endmacro %}

{% macro default__test_not_null(model, column_name) %}
select {{ '*' if should_store_failures() else column_name }}
from {{ model }}
where {{ column_name }} is null
{% endmacro %}

{% macro default__test_accepted_values(model, column_name, values, quote=True) %}
select value_field, n_records
from (
  select {{ column_name }} as value_field, count(*) as n_records
  from {{ model }}
  group by {{ column_name }}
) as found
where value_field not in (
  {%- for value in values %}{{ _engine.accepted_value(value) if quote else value }}{{ ', ' if not loop.last }}{% endfor -%}
)
{% endmacro %}

{% macro default__test_relationships(model, column_name, to, field) %}
select child.from_field
from (select {{ column_name }} as from_field from {{ model }}) as child
left join (select {{ field }} as to_field from {{ to }}) as parent on parent.to_field = child.from_field
where child.from_field is not null and parent.to_field is null
{% endmacro %}

{# Narrows the tested relation to the test's `where`. #}
{% macro default__get_where_subquery(relation) %}
  {% set condition = config.get('where') %}
  {% do return('(select * from %s where %s) dbt_subquery' % (relation, condition) if condition else relation) %}
{% endmacro %}

{% macro should_store_failures() %}
  {% set configured = config.get('store_failures') %}
  {% do return(flags.STORE_FAILURES if configured is none else configured) %}
{% endmacro %}
