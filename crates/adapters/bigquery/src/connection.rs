//! A worker's line to BigQuery. Each statement or script is a job, and nothing lasts from one job to the next.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use google_cloud_bigquery_v2::model::{
    self, Job, JobConfiguration, QueryParameter, QueryParameterType, QueryParameterValue,
};
use regex::Regex;
use serde_json::json;
use siltstone_adapters::connection::{Canceller, Drift, Grant, Rows};
use siltstone_adapters::dialect::NewView;
use siltstone_adapters::{Column, Connection, Dialect, Error, Listed, Response, Table, split};
use siltstone_core::{Json, JsonMap, Node, Relation, RelationType};

use crate::client::Client;
use crate::dialect::GoogleSql;
use crate::{layout, values};

/// A request may hold 10 MB, and JSON inside JSON can double.
const BOUND_BYTES: usize = 4_000_000;

pub struct Jobs {
    client: Arc<Client>,
    /// The profile's settings for a job, with those of the node.
    settings: JobConfiguration,
    stop: Arc<AtomicBool>,
}

impl Jobs {
    pub fn new(client: Arc<Client>) -> Self {
        Self { settings: client.profile.job.clone(), client, stop: Arc::default() }
    }

    fn run(&self, sql: &str, adjust: impl FnOnce(&mut JobConfiguration)) -> Result<Job, Error> {
        let mut job = self.settings.clone();
        job.query.get_or_insert_default().query = sql.to_owned();
        adjust(&mut job);
        self.stop.store(false, Ordering::SeqCst);
        self.client.run(&job, &self.stop)
    }

    fn project<'a>(&'a self, database: Option<&'a str>) -> &'a str {
        database.unwrap_or(&self.client.profile.target.database)
    }

    fn table(&self, relation: &Relation) -> Result<model::Table, Error> {
        let request = self.client.tables.get_table().set_project_id(self.project(relation.database.as_deref()));
        let dataset = relation.schema.as_ref().unwrap_or(&self.client.profile.target.schema);
        self.client.find(self.client.billed(request.set_dataset_id(dataset).set_table_id(relation.name())).send())
    }
}

impl Connection for Jobs {
    fn enter(&mut self, node: Option<&Node>, label: Option<&str>) -> Result<(), Error> {
        let (usual, setting) = (&self.client.profile.job, |name| node?.config.get(name));
        let timeout = setting("job_execution_timeout_seconds").and_then(Json::as_i64);
        self.settings.job_timeout_ms = timeout.map(|seconds| seconds.saturating_mul(1000)).or(usual.job_timeout_ms);
        self.settings.reservation =
            setting("reservation").and_then(Json::as_str).map(str::to_owned).or(usual.reservation.clone());
        self.settings.labels = label.map(labels).unwrap_or_default();
        Ok(())
    }

    fn execute(&mut self, sql: &str) -> Result<Response, Error> {
        self.run(sql, |_| ()).map(response)
    }

    fn query(&mut self, sql: &str, limit: Option<usize>) -> Result<(Response, Table), Error> {
        let job = self.run(sql, |_| ())?;
        let mut table = Table::default();
        pages(|token| {
            let wanted = limit.map(|limit| limit - table.rows.len());
            let request = self.client.results(&job).set_page_token(token);
            let page = self
                .client
                .wait(request.set_or_clear_max_results(wanted.and_then(|it| u32::try_from(it).ok())).send())?;
            let fields = page.schema.unwrap_or_default().fields;
            table.columns = fields.iter().map(|field| field.name.clone()).collect();
            let rows = page.rows.into_iter().take(wanted.unwrap_or(usize::MAX));
            table.rows.extend(rows.map(|row| values::row(&fields, &row.into())));
            Ok(if limit == Some(table.rows.len()) { String::new() } else { page.page_token })
        })?;
        Ok((response(job), table))
    }

    fn schemas(&mut self, database: Option<&str>) -> Result<Vec<String>, Error> {
        let mut names = Vec::new();
        pages(|token| {
            let request = self.client.datasets.list_datasets().set_project_id(self.project(database)).set_all(true);
            let page = self.client.wait(self.client.billed(request.set_page_token(token)).send())?;
            names.extend(page.datasets.into_iter().filter_map(|it| Some(it.dataset_reference?.dataset_id)));
            Ok(page.next_page_token)
        })?;
        Ok(names)
    }

    fn relations(&mut self, schema: &Relation) -> Result<Vec<Listed>, Error> {
        let listed = |table: model::ListFormatTable| {
            let kind = table.r#type.to_lowercase().parse().unwrap_or(RelationType::Table);
            Some(Listed { name: table.table_reference?.table_id, kind, may_have_dependents: false })
        };
        let mut relations = Vec::new();
        pages(|token| {
            let request = self.client.tables.list_tables().set_project_id(self.project(schema.database.as_deref()));
            let request = request.set_dataset_id(schema.schema.as_deref().unwrap_or_default());
            // Unless asked for more, a page has 50.
            let page =
                self.client.find(self.client.billed(request.set_max_results(1000_u32).set_page_token(token)).send())?;
            relations.extend(page.tables.into_iter().filter_map(listed));
            Ok(page.next_page_token)
        })?;
        Ok(relations)
    }

    fn columns(&mut self, relation: &Relation) -> Result<Vec<Column>, Error> {
        Ok(values::columns(self.table(relation)?.schema))
    }

    fn describe(&mut self, sql: &str) -> Result<Vec<Column>, Error> {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            let texts = r#"'''.*?'''|""".*?"""|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`"#;
            Regex::new(&format!(r"(?s)(--[^\n]*|#[^\n]*|/\*.*?\*/)|{texts}|\w+|\S")).expect("the pattern is valid")
        });
        Ok(values::columns(match split::statements_by(&TOKEN, sql).as_slice() {
            // A dry run does not say what a script returns, so it is run with a query that reads nothing.
            [header @ .., query] if !header.is_empty() => {
                let job = self.run(&format!("{};\nselect * from (\n{query}\n) limit 0", header.join(";")), |_| ())?;
                self.client.wait(self.client.results(&job).send())?.schema
            }
            _ => self.run(sql, |job| job.dry_run = Some(true))?.statistics.and_then(|it| it.query?.schema),
        }))
    }

    /// SQL reaches neither the fields of a struct nor policy tags, and a table takes few changes in a minute.
    fn document_columns(&mut self, relation: &Relation, node: &Node) -> Result<Option<Vec<String>>, Error> {
        let table = self.table(relation)?;
        let (mut schema, id) = (table.schema.unwrap_or_default(), table.table_reference.unwrap_or_default());
        let missing = node.columns.values().filter(|column| values::document(&mut schema.fields, column).is_none());
        let missing = missing.map(|column| column.name.clone()).collect();
        let request = self.client.tables.patch_table().set_project_id(id.project_id).set_dataset_id(id.dataset_id);
        let request = request.set_table_id(id.table_id).set_table(model::Table::new().set_schema(schema));
        self.client.wait(self.client.billed(request).send()).map(|_| Some(missing))
    }

    fn load(&mut self, table: &Relation, rows: &Rows) -> Result<(), Error> {
        let sql = GoogleSql.insert_bound(table, rows.columns);
        rows.json_chunks(BOUND_BYTES).try_for_each(|chunk| {
            let parameter = QueryParameter::new()
                .set_name("dbt_rows")
                .set_parameter_type(QueryParameterType::new().set_type("STRING"))
                .set_parameter_value(QueryParameterValue::new().set_value(chunk));
            let bind = |job: &mut JobConfiguration| {
                job.query = job.query.take().map(|it| it.set_parameter_mode("NAMED").set_query_parameters([parameter]));
            };
            self.run(&sql, bind).map(drop)
        })
    }

    fn drift(&mut self, view: &NewView) -> Result<Drift, Error> {
        let is_same = self.table(view.relation)?.labels.remove(layout::DEFINITION) == layout::definition(view).ok();
        let replace =
            GoogleSql.create_materialized_view(view).map_err(|error| Error::Statement(error.cause.clone()))?;
        Ok(Drift { alterations: if is_same { Vec::new() } else { vec![replace] }, ..Drift::default() })
    }

    fn canceller(&self) -> Canceller {
        let stop = self.stop.clone();
        Arc::new(move || stop.store(true, Ordering::SeqCst))
    }

    fn grants(&mut self, relation: &Relation) -> Result<Vec<Grant>, Error> {
        let sql = GoogleSql.show_grants(relation, &self.table(relation)?.location);
        let grant = |row: &Vec<_>| match row.as_slice() {
            [privilege, grantee] => Some(Grant { privilege: format!("{privilege}"), grantee: format!("{grantee}") }),
            _ => None,
        };
        Ok(self.query(&sql, None)?.1.rows.iter().filter_map(grant).collect())
    }
}

/// Calls `read` with each page's token, until it returns none. A page may be empty and yet not be the last.
fn pages(mut read: impl FnMut(String) -> Result<String, Error>) -> Result<(), Error> {
    let mut token = read(String::new())?;
    while !token.is_empty() {
        token = read(token)?;
    }
    Ok(())
}

/// A label for each entry of a comment that is a JSON object, or else one for the whole comment.
fn labels(comment: &str) -> HashMap<String, String> {
    let legal = |text: &str| {
        let legal =
            text.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c.to_ascii_lowercase() } else { '_' });
        legal.take(63).collect::<String>()
    };
    let whole = || JsonMap::from_iter([("query_comment".to_owned(), comment.into())]);
    let entries = serde_json::from_str(comment).unwrap_or_else(|_| whole());
    entries.iter().map(|(key, value)| (legal(key), legal(value.as_str().unwrap_or(&value.to_string())))).collect()
}

fn response(job: Job) -> Response {
    let reference = job.job_reference.unwrap_or_default();
    let statistics = job.statistics.and_then(|statistics| statistics.query).unwrap_or_default();
    let code = statistics.statement_type.trim_end_matches("_AS_SELECT").replace('_', " ");
    let count = |count: Option<i64>| count.and_then(|count| u64::try_from(count).ok());
    let rows_affected = count(statistics.num_dml_affected_rows);
    let rows = rows_affected.map(|count| format!("{count} rows, ")).unwrap_or_default();
    let facts = [
        ("bytes_processed", json!(statistics.total_bytes_processed)),
        ("bytes_billed", json!(statistics.total_bytes_billed)),
        ("slot_ms", json!(statistics.total_slot_ms)),
        ("location", json!(reference.location)),
        ("project_id", json!(reference.project_id)),
        ("job_id", json!(reference.job_id)),
    ];
    Response {
        message: format!("{code} ({rows}{} bytes processed)", statistics.total_bytes_processed.unwrap_or(0)),
        code: Some(code),
        rows_affected,
        rows_inserted: statistics.dml_stats.map(|counts| count(counts.inserted_row_count).unwrap_or(0)),
        extra: facts.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
    }
}
