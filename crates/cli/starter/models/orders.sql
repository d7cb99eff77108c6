-- The first run builds the whole table. Later runs load only what changed since.
-- Add a row to seeds/raw_orders.csv, or edit one and move its updated_at forward, then run `dbt build` again.
{{ config(materialized='incremental', unique_key='order_id') }}

select order_id, status, amount, updated_at
from {{ ref('raw_orders') }}
{% if is_incremental() %}
where updated_at > (select max(updated_at) from {{ this }})
{% endif %}
