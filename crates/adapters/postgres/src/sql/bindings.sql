-- The views and foreign keys that are bound to the relation $1, with the statements that release and restore each.

with views as (
    select
        pg_class.*,
        nspname,
        format('%I.%I', nspname, relname) as name,
        case relkind when 'v' then 'view' else 'materialized view' end as noun,
        coalesce(' with (' || array_to_string(reloptions, ', ') || ')', '') as options,
        rtrim(pg_get_viewdef(pg_class.oid), ';') as query
    from pg_class
    join pg_namespace on pg_namespace.oid = relnamespace
    where relkind in ('v', 'm') and pg_class.oid <> to_regclass($1) and pg_class.oid in (
        select ev_class
        from pg_depend
        join pg_rewrite on classid = 'pg_rewrite'::regclass and pg_rewrite.oid = objid
        where refclassid = 'pg_class'::regclass and refobjid = to_regclass($1)
    )
)

select
    nspname,
    relname,
    replace(noun, ' ', '_'),
    noun || ' ' || name,
    -- A view with the same columns and no source keeps its identity, and so its grants and its own dependents.
    case relkind when 'v' then format('create or replace view %s as select %s', name, (
        select string_agg(
            format('null::%s%s as %I', format_type(atttypid, atttypmod),
                ' collate ' || nullif(attcollation, 0)::regcollation::text, attname),
            ', ' order by attnum)
        from pg_attribute
        where attrelid = views.oid and attnum > 0
    )) end,
    format('create or replace view %s%s as %s', name, options, query),
    format('drop %s %s', noun, name),
    array_to_string(array(
        select statement from (
            select 1, format('create %s %s%s%s as %s%s', noun, name, options,
                (select ' tablespace ' || quote_ident(spcname) from pg_tablespace where oid = reltablespace),
                query, case relkind when 'm' then ' with no data' end)
            union
            -- Default privileges must not give back what was revoked.
            select 2, format('revoke all on %s from %s', name, coalesce(nullif(grantee, 0)::regrole::text, 'public'))
            from pg_default_acl, aclexplode(defaclacl)
            where defaclobjtype = 'r' and grantee <> relowner and grantee <> defaclrole
            union
            select 3, format('alter %s %s owner to %s', noun, name, relowner::regrole)
            union
            select 4, format('grant %s%s on %s to %s%s', privilege_type, columns, name,
                coalesce(nullif(grantee, 0)::regrole::text, 'public'),
                case when is_grantable then ' with grant option' end)
            from (
                select '' as columns, relacl as acl
                union all
                select format(' (%I)', attname), attacl from pg_attribute where attrelid = views.oid
            ) as lists, aclexplode(acl)
            union
            select 5, format('comment on %s is %L',
                coalesce('column ' || name || '.' || quote_ident(attname), noun || ' ' || name), description)
            from pg_description
            left join pg_attribute on attrelid = objoid and attnum = objsubid
            where classoid = 'pg_class'::regclass and objoid = views.oid
            union
            select 5, format('alter view %s alter %I set default %s', name, attname, pg_get_expr(adbin, adrelid))
            from pg_attrdef
            join pg_attribute on attrelid = adrelid and attnum = adnum
            where adrelid = views.oid
            union
            select 5, pg_get_indexdef(indexrelid) from pg_index where indrelid = views.oid
            union
            select 5, pg_get_triggerdef(oid) from pg_trigger where tgrelid = views.oid
            union
            select 5, pg_get_ruledef(oid) from pg_rewrite where ev_class = views.oid and rulename <> '_RETURN'
        ) as steps (step, statement)
        order by step
    ), E';\n'),
    -- Unlike `create`, a refresh runs the query with the rights of its owner.
    case when relkind = 'm' and relispopulated then 'refresh materialized view ' || name end
from views

union all

select
    nspname,
    relname,
    'table',
    format('foreign key %I of %I.%I', conname, nspname, relname),
    null,
    null,
    format('alter table %I.%I drop constraint %I', nspname, relname, conname),
    -- The rows are checked in a step of their own. A partitioned table cannot put that off, so it does both then.
    case when relkind = 'p' then 'select' when convalidated then adding || ' not valid' else adding end,
    case
        when relkind = 'p' then adding
        when convalidated then format('alter table %I.%I validate constraint %I', nspname, relname, conname)
    end
from pg_constraint
join pg_class on pg_class.oid = conrelid
join pg_namespace on pg_namespace.oid = relnamespace
cross join format(
    'alter table %I.%I add constraint %I %s', nspname, relname, conname, pg_get_constraintdef(pg_constraint.oid)
) as adding
where confrelid = to_regclass($1) and conrelid <> confrelid and conparentid = 0

order by 4
