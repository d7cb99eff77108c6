-- Whether a view or a foreign key is bound to the relation $1.

-- Two transactions that change one view would deadlock, or undo each other's work, so they take turns. A view's own
-- rule counts here: it may be the one that another transaction is rebinding.
select pg_advisory_xact_lock(x'73696c7473746f6e'::bigint)
where exists (
    select from pg_depend
    where refclassid = 'pg_class'::regclass and refobjid = to_regclass($1)
      and (classid = 'pg_rewrite'::regclass or classid = 'pg_constraint'::regclass and deptype = 'n')
);

select exists (
    select from pg_depend
    where refclassid = 'pg_class'::regclass and refobjid = to_regclass($1) and deptype = 'n'
      and classid in ('pg_rewrite'::regclass, 'pg_constraint'::regclass)
      and objid not in (select oid from pg_rewrite where ev_class = to_regclass($1))
)
