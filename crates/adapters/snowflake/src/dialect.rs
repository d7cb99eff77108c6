//! How Snowflake spells SQL, and dbt-snowflake's settings of a model.

use itertools::Itertools;
use siltstone_adapters::capabilities::{Case, Transactions};
use siltstone_adapters::dialect::{Create, NewTable, NewView, keyword, refuse_settings, standard_type_name};
use siltstone_adapters::strategy::{self, Effect, Load, Statement};
use siltstone_adapters::{Capabilities, Column, Dialect, Result, Strategy, Type};
use siltstone_core::node::ConstraintType::{ForeignKey, NotNull, PrimaryKey, Unique};
use siltstone_core::relation::Quoting;
use siltstone_core::{Config, Relation, RelationType};

const CAPABILITIES: Capabilities = Capabilities {
    transactions: Transactions::RowsOnly,
    create_or_replace: true,
    leases: true,
    appends_comment: true,
    subquery_needs_alias: false,
    microbatch_by_key: false,
    case: Case::Upper,
    quoting: Quoting::NONE,
    strategies: Strategy::ALL,
    default_strategy: Strategy::Merge,
    enforced_constraints: &[NotNull],
    recorded_constraints: &[Unique, PrimaryKey, ForeignKey],
    ..Capabilities::STANDARD
};

/// Settings of Iceberg, dynamic and interactive tables.
#[rustfmt::skip]
const REFUSED: &[&str] = &[
    "catalog_name", "external_volume", "base_location_root", "base_location_subpath", "iceberg_version", "target_lag",
    "scheduler", "immutable_where", "refresh_warehouse", "snowflake_initialization_warehouse",
];

/// The length of a `varchar` that was given none.
const UNBOUNDED: u32 = 16_777_216;

pub struct SnowflakeSql;

impl Dialect for SnowflakeSql {
    fn name(&self) -> &'static str {
        "snowflake"
    }

    fn capabilities(&self) -> &Capabilities {
        &CAPABILITIES
    }

    fn macros(&self) -> &'static str {
        include_str!("macros.sql")
    }

    fn review(&self, config: &Config) -> Result<Vec<String>> {
        refuse_settings(self, config, REFUSED)?;
        if config.str("table_format").is_some_and(|format| !format.eq_ignore_ascii_case("default")) {
            refuse_settings(self, config, &["table_format"])?;
        }
        let staging = config.str("tmp_relation_type").filter(|kind| *kind != "table");
        let staging = staging
            .map(|kind| format!("tmp_relation_type '{kind}' is not used: a batch is checked in a temporary table."));
        let partition =
            config.get("partition_by").map(|_| "partition_by is not used: only Iceberg tables have it.".into());
        Ok(staging.into_iter().chain(partition).collect())
    }

    fn literal(&self, text: &str) -> String {
        format!("'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
    }

    fn classify(&self, data_type: &str) -> Type {
        let lower = data_type.to_ascii_lowercase();
        let bare = lower.split(" collate").next().unwrap_or_default();
        match Type::parse(bare) {
            Type::Integer { .. } | Type::Numeric => Type::Decimal { precision: 38, scale: 0 },
            Type::Float { .. } => Type::DOUBLE,
            Type::Text { length: Some(UNBOUNDED..) } => Type::TEXT,
            Type::Time { .. } if !bare.contains('(') => Type::Time { digits: 9 },
            Type::Timestamp { zoned, .. } if !bare.contains('(') => Type::Timestamp { digits: 9, zoned },
            other => other,
        }
    }

    fn type_name(&self, data_type: Type) -> String {
        match data_type {
            // What a bare `timestamp` means is a setting of the account.
            Type::Timestamp { zoned, .. } => if zoned { "timestamp_tz" } else { "timestamp_ntz" }.into(),
            other => standard_type_name(other),
        }
    }

    /// Every exact number is a `number`, whose digits follow from the expression that made it.
    fn contract_type(&self, data_type: &str) -> String {
        data_type.split('(').next().unwrap_or_default().to_owned()
    }

    fn can_retype(&self, from: Type, to: Type) -> bool {
        match (from, to) {
            (Type::Decimal { scale: old, .. }, Type::Decimal { scale, .. }) => scale == old,
            _ => matches!((from, to), (Type::Text { .. }, Type::Text { .. })),
        }
    }

    /// Shapes, vectors and structured types have no cast to text.
    fn as_text(&self, value: &str, data_type: &str) -> String {
        let through = |between| format!("cast(cast({value} as {between}) as text)");
        match data_type.to_ascii_lowercase().split_inclusive('(').next().unwrap_or_default() {
            "geography" | "geometry" => format!("st_asewkt({value})"),
            "vector(" => through("array"),
            "array(" | "object(" | "map(" => through("variant"),
            _ => format!("cast({value} as text)"),
        }
    }

    /// `sysdate()` is the time in UTC, with no zone.
    fn snapshot_time(&self, now: Option<&str>) -> String {
        now.map_or("sysdate()".into(), |now| format!("cast({now} as timestamp_ntz)"))
    }

    /// One statement even under a contract, so that the table is replaced in one step and keeps its grants.
    fn create_table(&self, table: &NewTable) -> Result<Vec<String>> {
        let (config, name) = (table.config, self.render(table.relation));
        let is_transient = table.create != Create::Temporary && is_transient(config);
        let keys = Some(config.strings("cluster_by").join(", ")).filter(|keys| !keys.is_empty());
        let mut parts =
            vec![format!("{} {}table {name}", table.create.verb(), if is_transient { "transient " } else { "" })];
        parts.extend(table.definition.map(|columns| format!("(\n  {}\n)", columns.items.join(",\n  "))));
        parts.extend(keys.as_ref().map(|keys| format!("cluster by ({keys})")));
        parts.extend(config.bool("change_tracking").map(|is_on| format!("change_tracking = {is_on}")));
        parts.extend(copies(config, table.create).chain(policies(config)));
        parts.extend(table.sql.map(|sql| match (table.definition, &keys) {
            (None, None) => format!("as (\n{sql}\n)"),
            (definition, keys) => {
                let columns = definition.map_or("*".into(), |columns| columns.names.join(", "));
                let order = keys.as_ref().map(|keys| format!(" order by {keys}")).unwrap_or_default();
                format!("as (\nselect {columns} from (\n{sql}\n){order}\n)")
            }
        }));
        Ok(vec![parts.join(" ")])
    }

    fn after_create(&self, table: &Relation, config: &Config) -> Result<Vec<String>> {
        let resumes = config.bool("automatic_clustering") == Some(true) && config.get("cluster_by").is_some();
        Ok(resumes.then(|| format!("alter table {} resume recluster", self.render(table))).into_iter().collect())
    }

    fn create_view(&self, view: &NewView) -> Result<String> {
        let secure = if view.config.bool("secure") == Some(true) { "secure " } else { "" };
        let grants = copies(view.config, view.create).filter(|copy| copy == "copy grants");
        let options = policies(view.config).chain(grants).map(|it| it + " ").join("");
        Ok(format!("{} {secure}view {} {options}as (\n{}\n)", view.create.verb(), self.render(view.relation), view.sql))
    }

    fn clone_table(&self, table: &Relation, original: &Relation, config: &Config) -> Option<String> {
        let kind = if config.bool("transient") == Some(false) { "table" } else { "transient table" };
        let clone = format!("create or replace {kind} {} clone {}", self.render(table), self.render(original));
        Some([clone].into_iter().chain(copies(config, Create::OrReplace)).join(" "))
    }

    /// A bare new name would move the relation into the session's schema.
    fn rename(&self, from: &Relation, to: &Relation, kind: RelationType) -> String {
        format!("alter {} {} rename to {}", keyword(kind), self.render(from), self.render(to))
    }

    fn load(&self, load: &Load) -> Result<Vec<Statement>> {
        if load.strategy != Strategy::InsertOverwrite {
            return strategy::standard(self, load);
        }
        // There are no partitions, so the batch replaces the whole table.
        let chosen = load.config.strings("overwrite_columns").join(", ");
        let columns = if chosen.is_empty() { strategy::column_list(self, load.columns) } else { chosen };
        let table = self.render(load.target);
        let sql = format!("insert overwrite into {table} ({columns})\nselect {columns}\nfrom {}", load.source);
        Ok(vec![Statement { sql, effect: Effect::Unknown }])
    }

    fn comment(&self, relation: &Relation, kind: RelationType, column: Option<&str>, text: &str) -> String {
        let (kind, name, text) = (keyword(kind), self.render(relation), self.literal(text));
        match column {
            Some(column) => format!("alter {kind} {name} alter column {} comment {text}", self.quote(column)),
            None => format!("comment on {kind} {name} is {text}"),
        }
    }

    fn last_modified(&self, relation: &Relation) -> Option<String> {
        let name = self.literal(&Case::Upper.fold(relation.name(), relation.quoting.identifier));
        let (views, schema) = self.information_schema(relation);
        Some(format!("select last_altered from {views}.tables where table_schema = {schema} and table_name = {name}"))
    }

    fn catalog(&self, schema: &Relation) -> String {
        let (views, name) = self.information_schema(schema);
        format!(
            "select c.table_schema, c.table_name, t.table_type, c.column_name, c.ordinal_position as column_index,\n  \
               c.data_type as column_type, t.table_owner, t.comment as table_comment, c.comment as column_comment,\n  \
               t.row_count, t.bytes\n\
             from {views}.columns as c\n\
             join {views}.tables as t on t.table_schema = c.table_schema and t.table_name = c.table_name\n\
             where c.table_schema = {name} and t.table_schema = {name}"
        )
    }
}

impl SnowflakeSql {
    /// Inserts the rows of one bound JSON text, which is a list of lists of texts.
    pub fn insert_bound(&self, table: &Relation, columns: &[Column]) -> String {
        let cell = |(index, column): (usize, &Column)| {
            let text = format!("cast(dbt_row.value[{index}] as text)");
            match column.data_type.to_ascii_lowercase().as_str() {
                json @ ("variant" | "object" | "array") => format!("cast(parse_json({text}) as {json})"),
                shape @ ("geography" | "geometry") => format!("to_{shape}({text})"),
                _ => format!("cast({text} as {})", column.data_type),
            }
        };
        let cells = columns.iter().enumerate().map(cell).join(", ");
        format!(
            "insert into {}\nselect {cells}\nfrom table(flatten(input => parse_json(?))) as dbt_row",
            self.render(table)
        )
    }

    /// The views that describe a relation's database, and its schema's name as they spell it.
    fn information_schema(&self, relation: &Relation) -> (String, String) {
        let quoting = Quoting { schema: false, ..relation.quoting };
        let views = Relation { schema: Some("information_schema".into()), quoting, ..relation.without_identifier() };
        let schema = Case::Upper.fold(relation.schema.as_deref().unwrap_or_default(), relation.quoting.schema);
        (self.render(&views), self.literal(&schema))
    }
}

/// As in dbt, a table has no Fail-safe period unless it asks for one or is a seed.
fn is_transient(config: &Config) -> bool {
    config.bool("transient").unwrap_or(config.str("materialized") != Some("seed"))
}

/// What a relation takes over from the one that it replaces.
fn copies(config: &Config, create: Create) -> impl Iterator<Item = String> {
    let is_set = move |setting: &&str| create == Create::OrReplace && config.bool(setting) == Some(true);
    ["copy_grants", "copy_tags"].into_iter().filter(is_set).map(|setting| setting.replace('_', " "))
}

fn policies(config: &Config) -> impl Iterator<Item = String> {
    let policy = config.str("row_access_policy").map(|policy| format!("with row access policy {policy}"));
    policy.into_iter().chain(config.str("table_tag").map(|tags| format!("with tag ({tags})")))
}
