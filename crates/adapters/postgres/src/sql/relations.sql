select
    relname,
    case relkind when 'v' then 'view' when 'm' then 'materialized_view' else 'table' end,
    -- A view always has one, its own rule, and so always takes the lock in bindings.sql.
    exists (
        select from pg_depend
        where refclassid = 'pg_class'::regclass and refobjid = pg_class.oid
          and (classid = 'pg_rewrite'::regclass or classid = 'pg_constraint'::regclass and deptype = 'n')
    )
from pg_class
where relkind in ('r', 'p', 'f', 'v', 'm')
