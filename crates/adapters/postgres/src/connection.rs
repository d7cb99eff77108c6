//! Statements, the catalog, `copy` and advisory locks on one connection.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use siltstone_adapters::bindings::{Binding, Hold};
use siltstone_adapters::connection::{Canceller, Drift, Grant, Rows};
use siltstone_adapters::dialect::NewView;
use siltstone_adapters::{Column, Connection, Dialect, Error, Listed, Response, Table, Value, names};
use siltstone_core::Relation;
use siltstone_core::relation::Quoting;

use crate::dialect::{Index, Postgres, in_this_database};
use crate::profile::Profile;
use crate::value::decode;
use crate::wire::{Failure, Reply, Wire};

/// Rows in each message of a `copy`.
const COPY_CHUNK: usize = 1000;
/// How many bytes of a table's name are kept in that of its array type.
const ARRAY_TYPE_STEM: usize = 61;

pub struct PostgresConnection {
    wire: Wire,
    canceller: Canceller,
    database: String,
    /// The keys of our advisory locks. A project's own are left alone.
    locks: Vec<String>,
}

impl PostgresConnection {
    pub fn open(profile: &Profile) -> Result<Self, Error> {
        let (wire, transport) = profile.connect()?;
        let (server, request) = (profile.clone(), wire.cancel_request.clone());
        let canceller =
            Arc::new(move || _ = server.dial(transport).and_then(|(mut stream, _)| stream.write_all(&request)));
        let mut connection = Self { wire, canceller, database: profile.target.database.clone(), locks: Vec::new() };
        let role = profile
            .role
            .as_ref()
            .map(|role| names::identifier(role).map_or_else(|| Postgres.quote(role), |_| role.clone()));
        let set_role = role.map(|role| format!("; set role {role}")).unwrap_or_default();
        connection.execute(&format!("set datestyle = iso{set_role}"))?;
        // Without this, the statement of a killed run keeps its locks to the end. Not every server has the setting.
        _ = connection.execute("set client_connection_check_interval = 1000");
        Ok(connection)
    }

    /// The rows of a query on the catalog, in which `$1` stands for `argument`. NULL is empty.
    fn look_up<const N: usize>(&mut self, sql: &str, argument: &str) -> Result<Vec<[String; N]>, Error> {
        let reply = self.wire.run(&sql.replace("$1", &Postgres.literal(argument)), usize::MAX, None)?;
        Ok(reply
            .rows
            .into_iter()
            .filter_map(|row| row.into_iter().map(Option::unwrap_or_default).collect_array())
            .collect())
    }

    /// The relations that `filter` chooses from `pg_class`.
    fn list(&mut self, filter: &str, argument: &str) -> Result<Vec<Listed>, Error> {
        let kind = "case relkind when 'v' then 'view' when 'm' then 'materialized_view' else 'table' end";
        let sql =
            format!("select relname, {kind} from pg_class where relkind in ('r', 'p', 'f', 'v', 'm') and {filter}");
        let rows = self.look_up(&sql, argument)?;
        // Another run can bind a view to it at any time.
        let listed =
            |[name, kind]: [String; 2]| Some(Listed { name, kind: kind.parse().ok()?, may_have_dependents: true });
        Ok(rows.into_iter().filter_map(listed).collect())
    }

    /// A relation's name for `to_regclass`, which refuses any database but this one.
    fn regclass(relation: &Relation) -> String {
        Postgres.render(&in_this_database(relation))
    }
}

impl Connection for PostgresConnection {
    fn execute(&mut self, sql: &str) -> Result<Response, Error> {
        Ok(response(self.wire.run(sql, 0, None)?.tag))
    }

    fn query(&mut self, sql: &str, limit: Option<usize>) -> Result<(Response, Table), Error> {
        let Reply { tag, fields, rows } = self.wire.run(sql, limit.unwrap_or(usize::MAX), None)?;
        let typed = |row: Vec<Option<String>>| {
            row.into_iter()
                .zip(&fields)
                .map(|(cell, field)| cell.map_or(Value::Null, |text| decode(field.oid, text)))
                .collect()
        };
        let rows = rows.into_iter().map(typed).collect();
        Ok((response(tag), Table { columns: fields.into_iter().map(|field| field.name).collect(), rows }))
    }

    fn schemas(&mut self, database: Option<&str>) -> Result<Vec<String>, Error> {
        if let Some(other) = database.filter(|name| !name.trim_matches('"').eq_ignore_ascii_case(&self.database)) {
            let cause = format!("Cross-db references not allowed in postgres ({other} vs {})", self.database);
            return Err(Error::Statement(cause));
        }
        Ok(self.look_up::<1>("select nspname from pg_namespace", "")?.into_flattened())
    }

    fn relations(&mut self, schema: &Relation) -> Result<Vec<Listed>, Error> {
        let name =
            Postgres.capabilities().case.fold(schema.schema.as_deref().unwrap_or_default(), schema.quoting.schema);
        self.list("relnamespace = (select oid from pg_namespace where nspname = $1)", &name)
    }

    fn columns(&mut self, relation: &Relation) -> Result<Vec<Column>, Error> {
        let sql = "select attname, format_type(atttypid, atttypmod) from pg_attribute \
                   where attrelid = to_regclass($1) and attnum > 0 and not attisdropped order by attnum";
        let rows = self.look_up(sql, &Self::regclass(relation))?;
        Ok(rows.into_iter().map(|[name, data_type]| Column { name, data_type }).collect())
    }

    fn describe(&mut self, sql: &str) -> Result<Vec<Column>, Error> {
        let fields = self.wire.run(&format!("select * from (\n{sql}\n) as described limit 0"), 0, None)?.fields;
        let types = fields.iter().map(|field| format!("format_type({}, {})", field.oid, field.modifier)).join(", ");
        let types = self.look_up::<1>(&format!("select unnest(array[{types}]::text[])"), "")?;
        Ok(fields.into_iter().zip(types).map(|(field, [data_type])| Column::new(field.name, data_type)).collect())
    }

    fn load(&mut self, table: &Relation, rows: &Rows) -> Result<(), Error> {
        let mut chunks = (0..rows.count).step_by(COPY_CHUNK).map(|start| {
            let mut chunk = Vec::new();
            (start..rows.count.min(start + COPY_CHUNK)).for_each(|row| copy_line(&mut chunk, rows.row(row)));
            chunk
        });
        self.wire.run(&format!("copy {} from stdin", Postgres.render(table)), 0, Some(&mut chunks))?;
        Ok(())
    }

    fn canceller(&self) -> Canceller {
        self.canceller.clone()
    }

    fn bindings(&mut self, relation: &Relation) -> Result<Vec<Binding>, Error> {
        let name = Self::regclass(relation);
        // The full query is slow to plan, and most relations have nothing bound to them.
        if self.look_up(include_str!("sql/is_bound.sql"), &name)? != [["t"]] {
            return Ok(Vec::new());
        }
        let rows = self.look_up(include_str!("sql/bindings.sql"), &name)?;
        let binding = |[schema, identifier, kind, name, hollow, replace, drop, create, refill]: [String; 9]| {
            let (database, schema, identifier) = (relation.database.clone(), Some(schema), Some(identifier));
            let quoting = Quoting { database: relation.quoting.database, ..Quoting::ALL };
            Some(Binding {
                name,
                relation: Relation { database, schema, identifier, quoting },
                kind: kind.parse().ok()?,
                in_place: (!hollow.is_empty()).then_some(Hold { release: hollow, restore: replace }),
                by_dropping: Hold { release: drop, restore: create },
                refill: (!refill.is_empty()).then_some(refill),
            })
        };
        Ok(rows.into_iter().filter_map(binding).collect())
    }

    fn limit_waits(&mut self, limit: Option<Duration>) -> Result<(), Error> {
        let limit = limit.map_or("default".into(), |limit| limit.as_millis().to_string());
        self.execute(&format!("set local lock_timeout = {limit}")).map(drop)
    }

    fn has_timed_out(&self) -> bool {
        // `lock_not_available` and `deadlock_detected`.
        matches!(self.wire.last_code.as_deref(), Some("55P03" | "40P01"))
    }

    fn drift(&mut self, view: &NewView) -> Result<Drift, Error> {
        let name = Self::regclass(view.relation);
        // Only the server can tell whether two queries are the same, by writing out both.
        self.execute(&format!("create temporary view dbt_wanted as (\n{}\n)", view.sql))?;
        let is_same = self
            .look_up("select pg_get_viewdef('dbt_wanted'::regclass) = pg_get_viewdef(to_regclass($1))", &name)?
            == [["t"]];
        self.execute("drop view dbt_wanted")?;

        let wanted = Index::all(view.config).map_err(|error| Error::Statement(error.cause.clone()))?;
        let sql =
            "select indexrelid::regclass, pg_get_indexdef(indexrelid) from pg_index where indrelid = to_regclass($1)";
        let existing = self.look_up(sql, &name)?;
        let unwanted = existing.iter().filter(|[_, definition]| !wanted.iter().any(|index| index.is(definition)));
        let missing = wanted.iter().filter(|index| !existing.iter().any(|[_, definition]| index.is(definition)));
        let drops = unwanted.map(|[name, _]| format!("drop index {name}"));
        Ok(Drift {
            has_other_query: !is_same,
            alterations: drops.chain(missing.map(|it| it.create(view.relation))).collect(),
        })
    }

    fn grants(&mut self, relation: &Relation) -> Result<Vec<Grant>, Error> {
        let sql = "select lower(privilege_type), coalesce(rolname, 'public') \
                   from pg_class cross join aclexplode(relacl) left join pg_roles on pg_roles.oid = grantee \
                   where pg_class.oid = to_regclass($1) and grantor = relowner and grantee <> relowner";
        let rows = self.look_up(sql, &Self::regclass(relation))?;
        Ok(rows.into_iter().map(|[privilege, grantee]| Grant { privilege, grantee }).collect())
    }

    fn lock(&mut self, relation: &Relation) -> Result<Option<Listed>, Error> {
        let name = Self::regclass(relation);
        // Runs that quote the name differently must still meet. So must long names that begin alike, since the array
        // types that come with their tables would be given one name.
        let stem = &relation.name()[..relation.name().floor_char_boundary(ARRAY_TYPE_STEM)];
        let subject = format!("{}.{stem}", relation.schema.as_deref().unwrap_or_default()).to_lowercase();
        let key = format!("x'{}'::bigint", names::short_hash(&subject));
        if self.look_up(&format!("select pg_try_advisory_lock({key})"), "")? != [["t"]] {
            return Err(Error::Busy(format!("Another run is building {name}")));
        }
        self.locks.push(key);
        Ok(self.list("oid = to_regclass($1)", &name)?.pop())
    }

    fn unlock(&mut self) -> Result<(), Error> {
        let calls = self.locks.drain(..).map(|key| format!("pg_advisory_unlock({key})")).join(", ");
        self.execute(&format!("select {calls}")).map(drop)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Server { text, is_fatal: false, .. } => Self::Statement(text),
            // Such as a NUL in the SQL, which is refused before anything is sent.
            Failure::Io(error) if error.kind() == std::io::ErrorKind::InvalidInput => {
                Self::Statement(error.to_string())
            }
            lost => Self::Lost(lost.to_string()),
        }
    }
}

/// A tag is a command's words and then its counts, of which the last is the rows.
fn response(tag: String) -> Response {
    let code = tag.trim_end_matches(|last: char| last.is_ascii_digit() || last == ' ').to_owned();
    let rows_affected = tag.rsplit(' ').next().and_then(|count| count.parse().ok());
    Response { code: Some(code), rows_affected, ..Response::new(tag) }
}

/// Appends a row in `copy`'s text format.
fn copy_line<'a>(out: &mut Vec<u8>, cells: impl Iterator<Item = Option<&'a str>>) {
    for (index, cell) in cells.enumerate() {
        out.extend((index > 0).then_some(b'\t'));
        let Some(text) = cell else {
            out.extend(br"\N");
            continue;
        };
        for byte in text.bytes() {
            match byte {
                b'\\' => out.extend(br"\\"),
                b'\t' => out.extend(br"\t"),
                b'\n' => out.extend(br"\n"),
                b'\r' => out.extend(br"\r"),
                byte => out.push(byte),
            }
        }
    }
    out.push(b'\n');
}
