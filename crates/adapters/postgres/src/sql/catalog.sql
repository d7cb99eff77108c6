select
    nspname as table_schema,
    relname as table_name,
    case relkind when 'v' then 'VIEW' when 'm' then 'MATERIALIZED VIEW' else 'BASE TABLE' end as table_type,
    pg_get_userbyid(relowner) as table_owner,
    obj_description(attrelid, 'pg_class') as table_comment,
    attname as column_name,
    attnum as column_index,
    format_type(atttypid, atttypmod) as column_type,
    col_description(attrelid, attnum) as column_comment
from pg_attribute
join pg_class on pg_class.oid = attrelid
join pg_namespace on pg_namespace.oid = relnamespace
where lower(nspname) = lower($1::name) and relkind in ('r', 'p', 'f', 'v', 'm') and attnum > 0 and not attisdropped
