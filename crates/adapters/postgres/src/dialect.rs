//! How Postgres spells SQL, and the model settings that only it has.

use serde::Deserialize;
use siltstone_adapters::dialect::{Alter, Create, NewTable, standard_alter};
use siltstone_adapters::strategy::{self, Load, Statement};
use siltstone_adapters::{Capabilities, Dialect, Result, Type};
use siltstone_core::{Config, Relation};

const CAPABILITIES: Capabilities = Capabilities {
    locks: true,
    binds_by_identity: true,
    materialized_views: true,
    max_name_bytes: 63,
    quick_tests: true,
    materializes_ctes: true,
    ..Capabilities::STANDARD
};

pub struct Postgres;

/// An entry of the setting `indexes`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Index {
    columns: Vec<String>,
    #[serde(default)]
    unique: bool,
    #[serde(rename = "type")]
    method: Option<String>,
}

impl Index {
    pub fn all(config: &Config) -> Result<Vec<Self>> {
        Ok(config.parse("indexes")?.unwrap_or_default())
    }

    /// Its name is random, as in dbt: one made from a long table name would be cut, and could collide.
    pub fn create(&self, table: &Relation) -> String {
        let (unique, name) = (if self.unique { " unique" } else { "" }, uuid::Uuid::new_v4().simple());
        format!("create{unique} index \"{name}\" on {} {}", Postgres.render(table), self.shape())
    }

    /// Whether `definition`, as `pg_get_indexdef` writes it, makes this index.
    pub fn is(&self, definition: &str) -> bool {
        let plain = |sql: &str| sql.to_lowercase().replace(['"', ' '], "");
        definition.starts_with("CREATE UNIQUE") == self.unique && plain(definition).ends_with(&plain(&self.shape()))
    }

    fn shape(&self) -> String {
        format!("using {} ({})", self.method.as_deref().unwrap_or("btree"), self.columns.join(", "))
    }
}

impl Dialect for Postgres {
    fn name(&self) -> &'static str {
        "postgres"
    }

    fn capabilities(&self) -> &Capabilities {
        &CAPABILITIES
    }

    fn setting_aliases(&self) -> &'static [(&'static str, &'static str)] {
        &[("dbname", "database")]
    }

    fn macros(&self) -> &'static str {
        include_str!("macros.sql")
    }

    /// The `E` form reads a backslash the same whatever `standard_conforming_strings` says.
    fn literal(&self, text: &str) -> String {
        let prefix = if text.contains('\\') { "E" } else { "" };
        format!("{prefix}'{}'", text.replace('\\', r"\\").replace('\'', "''"))
    }

    /// The names that dbt has from psycopg2, which give one to each family of types.
    fn contract_type(&self, data_type: &str) -> String {
        if let Some(item) = data_type.strip_suffix("[]") {
            return format!("{}ARRAY", self.contract_type(item).replace("TEXT", "STRING"));
        }
        let family = match self.classify(data_type) {
            Type::BIGINT => "LONGINTEGER",
            Type::Integer { .. } => "INTEGER",
            Type::Decimal { .. } | Type::Numeric => "DECIMAL",
            Type::Float { .. } => "FLOAT",
            Type::Text { .. } => "TEXT",
            Type::Timestamp { zoned: false, .. } => "DATETIME",
            Type::Timestamp { zoned: true, .. } => "DATETIMETZ",
            _ => data_type.split('(').next().unwrap_or_default(),
        };
        family.to_uppercase()
    }

    fn classify(&self, data_type: &str) -> Type {
        if matches!(data_type, "bpchar" | "name") { Type::TEXT } else { Type::parse(data_type) }
    }

    /// `is not distinct from` alone would compare every pair of rows. Arrays treat NULLs as equal too, and can be
    /// hashed. The `case` gives both one type, and is gone before the join is planned.
    fn null_safe_equal(&self, left: &str, right: &str) -> String {
        let side = |is_left| format!("array[case when {is_left} then {left} else {right} end]");
        // Among arrays, a NULL array and an empty one are the same.
        format!("{} = {} and {left} is not distinct from {right}", side(true), side(false))
    }

    fn hash(&self, values: &[String]) -> Option<String> {
        Some(format!("hashtextextended(cast(row({}) as text), 0)", values.join(", ")))
    }

    /// It follows the key's collation, and spares a sort by it. Other types sort quickly as they are.
    fn key_hash(&self, key: &str, data_type: &str) -> Option<String> {
        matches!(self.classify(data_type), Type::Text { .. })
            .then(|| format!("hashtextextended(cast({key} as text), 0)"))
    }

    /// Postgres has none, but a number that is out of range can be told beforehand.
    fn try_cast(&self, value: &str, data_type: &str) -> String {
        let cast = format!("cast({value} as {data_type})");
        let range = match self.classify(data_type) {
            Type::Integer { bits, .. } => {
                format!("between {} and {}", -(1_i128 << (bits - 1)), (1_i128 << (bits - 1)) - 1)
            }
            Type::Decimal { precision, scale } => {
                let largest = format!("{}e-{scale}", "9".repeat(precision.into()));
                format!("between -{largest} and {largest}")
            }
            _ => return cast,
        };
        format!(
            "case when ({value})::text !~ '^-?[0-9.]+$' then {cast} when ({value})::text::numeric {range} then {cast} end"
        )
    }

    /// Without `using`, only some casts are allowed. With it, text that is too long would be cut rather than refused.
    fn alter(&self, table: &Relation, change: &Alter) -> Vec<String> {
        let using = match change {
            Alter::Retype(new) if !matches!(self.classify(&new.data_type), Type::Text { .. }) => {
                format!(" using {}::{}", self.quote(&new.name), new.data_type)
            }
            _ => String::new(),
        };
        vec![standard_alter(self, table, change) + &using]
    }

    fn create_schema(&self, schema: &Relation) -> String {
        format!("create schema if not exists {}", self.render(&in_this_database(schema)))
    }

    fn drop_schema(&self, schema: &Relation) -> String {
        format!("drop schema if exists {} cascade", self.render(&in_this_database(schema)))
    }

    fn create_table(&self, table: &NewTable) -> Result<Vec<String>> {
        let is_unlogged = table.config.parse("unlogged")? == Some(true) && table.create != Create::Temporary;
        Ok(table.statements(self, if is_unlogged { "unlogged table" } else { "table" }, ""))
    }

    fn after_create(&self, table: &Relation, config: &Config) -> Result<Vec<String>> {
        Ok(Index::all(config)?.iter().map(|index| index.create(table)).collect())
    }

    /// With no statistics on arrays, the planner would sort the whole table rather than hash the batch.
    fn load(&self, load: &Load) -> Result<Vec<Statement>> {
        let mut statements = strategy::standard(self, load)?;
        if let Some(first) = statements.first_mut().filter(|_| load.key.parts.iter().any(|part| part.matches_null)) {
            first.sql.insert_str(0, "set local enable_mergejoin = off;\n");
        }
        Ok(statements)
    }

    fn catalog(&self, schema: &Relation) -> String {
        include_str!("sql/catalog.sql").replace("$1", &self.literal(schema.schema.as_deref().unwrap_or_default()))
    }
}

/// A name without its database, for the places where Postgres takes none.
pub fn in_this_database(relation: &Relation) -> Relation {
    Relation { database: None, ..relation.clone() }
}
