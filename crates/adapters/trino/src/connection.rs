//! Scripts, the catalog and seeds, over the client protocol.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use itertools::Itertools;
use siltstone_adapters::connection::{Canceller, Grant, Rows};
use siltstone_adapters::{Column, Connection, Dialect, Error, Listed, Response, Table, Type, split};
use siltstone_core::{Json, Relation};

use crate::client::{Client, Page};
use crate::dialect::Trino;
use crate::value::decode;

/// Bytes of rows in one insert. A statement may have a million characters, and quoting can double these.
const INSERT_BYTES: usize = 400_000;

impl Client {
    fn run_script(&mut self, sql: &str, limit: usize) -> Result<Page, Error> {
        split::statements(sql).into_iter().try_fold(Page::default(), |_, statement| self.run(statement, limit))
    }

    /// Reads one of the `information_schema` views about a relation.
    fn about<const N: usize>(
        &mut self,
        relation: &Relation,
        columns: &str,
        view: &str,
        rest: &str,
    ) -> Result<Vec<[String; N]>, Error> {
        let [schema, name] = [&relation.schema, &relation.identifier].map(lower_literal);
        let views = information_schema(relation.database.as_deref());
        self.look_up(&format!(
            "select {columns} from {views}.{view} where table_schema = {schema} and table_name = {name} {rest}"
        ))
    }
}

impl Connection for Client {
    fn execute(&mut self, sql: &str) -> Result<Response, Error> {
        self.run_script(sql, 0).map(|reply| response(&reply))
    }

    fn query(&mut self, sql: &str, limit: Option<usize>) -> Result<(Response, Table), Error> {
        let reply = self.run_script(sql, limit.unwrap_or(usize::MAX))?;
        let (response, Page { columns, data, .. }) = (response(&reply), reply);
        let typed = |row: Vec<Json>| {
            row.into_iter().zip(&columns).map(|(cell, field)| decode(&field.data_type, cell)).collect()
        };
        let rows = data.into_iter().map(typed).collect();
        Ok((response, Table { columns: columns.into_iter().map(|field| field.name).collect(), rows }))
    }

    fn schemas(&mut self, database: Option<&str>) -> Result<Vec<String>, Error> {
        let sql = format!("select schema_name from {}.schemata", information_schema(database));
        Ok(self.look_up::<1>(&sql)?.into_flattened())
    }

    fn relations(&mut self, schema: &Relation) -> Result<Vec<Listed>, Error> {
        let [catalog, name] = [&schema.database, &schema.schema].map(lower_literal);
        let sql = format!(
            "select table_name, case when name is not null then 'materialized_view' \
                                     when table_type = 'VIEW' then 'view' else 'table' end \
             from {}.tables left join ( \
               select name from system.metadata.materialized_views where catalog_name = {catalog} and schema_name = {name} \
             ) on name = table_name where table_schema = {name}",
            information_schema(schema.database.as_deref())
        );
        let listed =
            |[name, kind]: [String; 2]| Some(Listed { name, kind: kind.parse().ok()?, may_have_dependents: false });
        Ok(self.look_up(&sql)?.into_iter().filter_map(listed).collect())
    }

    fn columns(&mut self, relation: &Relation) -> Result<Vec<Column>, Error> {
        let rows = self.about(relation, "column_name, data_type", "columns", "order by ordinal_position")?;
        Ok(rows.into_iter().map(|[name, data_type]| Column { name, data_type }).collect())
    }

    fn describe(&mut self, sql: &str) -> Result<Vec<Column>, Error> {
        let fields = self.run(&format!("select * from (\n{sql}\n) limit 0"), 0)?.columns;
        Ok(fields.into_iter().map(|field| Column::new(field.name, field.data_type)).collect())
    }

    /// The protocol has no bulk load. Rows go as one JSON parameter, which plans far quicker than `values`.
    fn load(&mut self, table: &Relation, rows: &Rows) -> Result<(), Error> {
        let mut cells =
            rows.columns.iter().zip(1..).map(|(column, position)| match Trino.classify(&column.data_type) {
                // A cast would cut text that is too long, where the insert refuses it.
                Type::Text { .. } => format!("cells[{position}]"),
                _ => format!("cast(cells[{position}] as {})", column.data_type),
            });
        let source = "unnest(cast(json_parse(?) as array(array(varchar)))) as seed (cells)";
        let insert =
            Trino.literal(&format!("insert into {} select {} from {source}", Trino.render(table), cells.join(", ")));

        rows.json_chunks(INSERT_BYTES).try_for_each(|chunk| {
            self.run(&format!("execute immediate {insert} using {}", Trino.literal(&chunk)), 0).map(drop)
        })
    }

    fn canceller(&self) -> Canceller {
        let cancelled = self.cancelled.clone();
        Arc::new(move || cancelled.store(true, Ordering::SeqCst))
    }

    fn grants(&mut self, relation: &Relation) -> Result<Vec<Grant>, Error> {
        let rows =
            self.about(relation, "lower(privilege_type), grantee", "table_privileges", "and grantee <> current_user")?;
        Ok(rows.into_iter().map(|[privilege, grantee]| Grant { privilege, grantee }).collect())
    }
}

fn response(reply: &Page) -> Response {
    let code = reply.update_type.as_deref().unwrap_or("SUCCESS");
    let message = reply.update_count.map_or_else(|| code.to_owned(), |count| format!("{code} ({count} rows)"));
    let extra = [("query_id".to_owned(), reply.id.clone().into())].into_iter().collect();
    Response { rows_affected: reply.update_count, extra, ..Response::new(message) }
}

fn information_schema(catalog: Option<&str>) -> String {
    catalog.map(|name| Trino.quote(name)).into_iter().chain(["information_schema".into()]).join(".")
}

/// Trino stores every name in lower case.
fn lower_literal(name: &Option<String>) -> String {
    Trino.literal(&name.as_deref().unwrap_or_default().to_lowercase())
}
