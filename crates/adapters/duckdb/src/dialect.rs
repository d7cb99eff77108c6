//! What DuckDB's SQL spells differently.

use itertools::Itertools;
use serde::Deserialize;
use siltstone_adapters::capabilities::{Case, Transactions};
use siltstone_adapters::dialect::NewTable;
use siltstone_adapters::materialize::Action;
use siltstone_adapters::strategy::{self, Load, Statement};
use siltstone_adapters::{Capabilities, Dialect, Job, Outcome, Result, Strategy, Type, names};
use siltstone_core::{Config, Json, Node, Relation};

use crate::{merge, source};

/// The dialect, for text that no setting of the profile changes.
pub static TEXT: DuckDialect = DuckDialect::new(false);

pub struct DuckDialect {
    capabilities: Capabilities,
}

#[derive(Deserialize)]
struct Index {
    columns: Vec<String>,
    #[serde(default)]
    unique: bool,
}

impl DuckDialect {
    pub const fn new(disable_transactions: bool) -> Self {
        let capabilities = Capabilities {
            transactions: if disable_transactions { Transactions::None } else { Transactions::Full },
            create_or_replace: true,
            grants: false,
            inert_settings: &["partitioned_by", "sorted_by"],
            free_row_counts: true,
            quick_tests: true,
            materializes_ctes: true,
            subquery_needs_alias: false,
            microbatch_by_key: false,
            whole_dtypes: true,
            case: Case::Insensitive,
            ..Capabilities::STANDARD
        };
        Self { capabilities }
    }
}

impl Dialect for DuckDialect {
    fn name(&self) -> &'static str {
        "duckdb"
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn macros(&self) -> &'static str {
        include_str!("../macros.sql")
    }

    fn review(&self, config: &Config) -> Result<Vec<String>> {
        if config.str("materialized") == Some("incremental") && config.str("incremental_strategy") == Some("merge") {
            merge::check(config)?;
        }
        Ok(Vec::new())
    }

    fn source_location(&self, source: &Node) -> Result<Option<String>> {
        source::location(source)
    }

    fn classify(&self, data_type: &str) -> Type {
        let timestamp = |digits| Type::Timestamp { digits, zoned: false };
        match (data_type.to_ascii_uppercase().as_str(), Type::parse(data_type)) {
            ("FLOAT", _) => Type::Float { bits: 32 },
            ("\"NULL\"" | "NULL", _) => Type::Null,
            ("TIMESTAMP_S", _) => timestamp(0),
            ("TIMESTAMP_MS", _) => timestamp(3),
            ("TIMESTAMP_NS", _) => timestamp(9),
            ("TIME_NS", _) => Type::Time { digits: 9 },
            (_, Type::Numeric) => Type::Decimal { precision: 18, scale: 3 },
            // A length may be written, but it is not kept.
            (_, Type::Text { .. }) => Type::TEXT,
            (_, standard) => standard,
        }
    }

    fn hash(&self, values: &[String]) -> Option<String> {
        // The inner call only xors in its last argument.
        Some(format!("hash(hash({}))", values.join(", ")))
    }

    fn key_hash(&self, key: &str, data_type: &str) -> Option<String> {
        match self.classify(data_type) {
            // `hash` ignores a collation, so with one all keys get the same.
            Type::Text { .. } => Some(format!("if({}, hash(0), hash({key}))", self.is_collated(key)?)),
            Type::Integer { .. } | Type::Decimal { .. } | Type::Timestamp { .. } => Some(format!("hash({key})")),
            _ => data_type.eq_ignore_ascii_case("uuid").then(|| format!("hash({key})")),
        }
    }

    /// No catalog tells an expression's collation. But by its bytes the Kelvin sign follows `m`, and every collation
    /// takes it for a `k`.
    fn is_collated(&self, key: &str) -> Option<String> {
        Some(format!("coalesce('\u{212a}', concat({key})) < 'm'"))
    }

    fn count_in_bitmap(&self, key: &str, low: i64, high: i64) -> Option<String> {
        Some(format!("bit_count(bitstring_agg(cast({key} as bigint), cast({low} as bigint), cast({high} as bigint)))"))
    }

    fn try_cast(&self, value: &str, data_type: &str) -> String {
        format!("try_cast({value} as {data_type})")
    }

    fn create_table(&self, table: &NewTable) -> Result<Vec<String>> {
        Ok(table.statements(self, "table", table.config.parse("table_properties")?.unwrap_or_default()))
    }

    fn after_create(&self, table: &Relation, config: &Config) -> Result<Vec<String>> {
        let table = self.render(table);
        let statement = |(position, index): (usize, &Index)| {
            // A name can be taken by the index of a table that has since been renamed.
            let name = names::short_hash(&format!("{table} {position} {:?}", std::time::SystemTime::now()));
            let unique = if index.unique { "unique " } else { "" };
            format!("create {unique}index \"dbt_{name}\" on {table} ({})", index.columns.join(", "))
        };
        Ok(config.parse::<Vec<Index>>("indexes")?.iter().flatten().enumerate().map(statement).collect())
    }

    fn merge_key<'a>(&self, config: &'a Config) -> Option<&'a Json> {
        let using = config.get("merge_on_using_columns").filter(|it| it.as_array().is_none_or(|list| !list.is_empty()));
        using.or_else(|| config.get("unique_key"))
    }

    fn load(&self, load: &Load) -> Result<Vec<Statement>> {
        if load.strategy == Strategy::Merge && (!load.key.is_empty() || merge::has_own_settings(load.config)) {
            return Ok(vec![merge::statement(load)?]);
        }
        strategy::standard(self, load)
    }

    fn catalog(&self, schema: &Relation) -> String {
        let filter = crate::connection::in_schema(schema);
        format!(
            "with relations as (\n  \
               select table_oid, 'BASE TABLE' as table_type, comment from duckdb_tables() where {filter}\n  \
               union all select view_oid, 'VIEW', comment from duckdb_views() where {filter}\n\
             )\n\
             select schema_name as table_schema, table_name, table_type, relations.comment as table_comment,\n  \
               column_name, column_index, data_type as column_type, columns.comment as column_comment\n\
             from duckdb_columns() as columns join relations using (table_oid)\n\
             where {filter}"
        )
    }
}

/// The `table_function` materialization: a view that takes `parameters`, and binds its tables when it is called.
pub fn table_function(job: &Job) -> Result<Outcome> {
    let (name, parameters) = (TEXT.render(job.target()), job.config().strings("parameters").iter().join(", "));
    job.open()?;
    let response = job.run(&format!("create or replace function {name}({parameters}) as table (\n{}\n)", job.sql))?;
    job.close()?;
    Ok(Outcome { response, action: Action::Built })
}
