//! How BigQuery spells SQL.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use siltstone_adapters::capabilities::{Case, Transactions};
use siltstone_adapters::connection::Grant;
use siltstone_adapters::dialect::{Alter, NewTable, NewView, keyword, refuse_settings, unsupported};
use siltstone_adapters::strategy::insert_overwrite::Partitioning;
use siltstone_adapters::strategy::{self, DEST, Effect, Key, Load, Statement, merge};
use siltstone_adapters::{Capabilities, Column, Dialect, Result, Strategy, Type, names};
use siltstone_core::invocation::TimeWindow;
use siltstone_core::node::ConstraintType::{self, ForeignKey, NotNull, PrimaryKey};
use siltstone_core::relation::Quoting;
use siltstone_core::{Config, JsonMap, Node, Relation, RelationType};

use crate::layout::{self, PartitionBy};

const CAPABILITIES: Capabilities = Capabilities {
    // A transaction cannot span jobs.
    transactions: Transactions::None,
    sessions: false,
    leases: true,
    materialized_views: true,
    temporary_tables: false,
    staging_settings: &["kms_key_name"],
    create_or_replace: true,
    assignment_casts: false,
    unites_moments: false,
    subquery_needs_alias: false,
    microbatch_by_key: false,
    whole_dtypes: true,
    information_in_schemas: true,
    case: Case::ExactRelations,
    max_name_bytes: 1024,
    strategies: Strategy::ALL,
    default_strategy: Strategy::Merge,
    enforced_constraints: &[NotNull],
    recorded_constraints: &[PrimaryKey, ForeignKey],
    ..Capabilities::STANDARD
};

pub struct GoogleSql;

impl Dialect for GoogleSql {
    fn name(&self) -> &'static str {
        "bigquery"
    }

    fn capabilities(&self) -> &Capabilities {
        &CAPABILITIES
    }

    fn setting_aliases(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("project", "database"),
            ("dataset", "schema"),
            ("target_project", "target_database"),
            ("target_dataset", "target_schema"),
        ]
    }

    fn macros(&self) -> &'static str {
        include_str!("macros.sql")
    }

    fn review(&self, config: &Config) -> Result<Vec<String>> {
        refuse_settings(self, config, &["grant_access_to", "catalog_name", "storage_uri"])?;
        config.parse::<u32>("job_execution_timeout_seconds")?;
        Ok(match PartitionBy::read(config)? {
            Some(it) if it.time_ingestion_partitioning => return Err(unsupported(self, "time_ingestion_partitioning")),
            Some(_) if config.str("materialized") == Some("materialized_view") => layout::OF_PARTITIONS
                .iter()
                .filter(|name| config.get(name).is_some())
                .map(|name| format!("{name} is not used: a materialized view follows its base table's partitions."))
                .collect(),
            Some(it) if it.copy_partitions => vec!["copy_partitions is not used: one merge replaces them all.".into()],
            _ => Vec::new(),
        })
    }

    fn quote(&self, name: &str) -> String {
        escaped(name, '`')
    }

    fn literal(&self, text: &str) -> String {
        escaped(text, '\'')
    }

    fn classify(&self, data_type: &str) -> Type {
        let lower = data_type.to_ascii_lowercase();
        match (lower.as_str(), Type::parse(lower.strip_prefix("big").unwrap_or(&lower))) {
            ("numeric" | "decimal", _) => Type::Decimal { precision: 38, scale: 9 },
            ("timestamp", _) => Type::Timestamp { digits: 6, zoned: true },
            (_, Type::Numeric) => Type::Decimal { precision: 76, scale: 38 },
            (_, Type::Integer { .. }) => Type::BIGINT,
            (_, other) => other,
        }
    }

    fn type_name(&self, data_type: Type) -> String {
        let name = match data_type {
            Type::Boolean => "BOOL",
            Type::Integer { .. } => "INT64",
            Type::Decimal { .. } if self.classify("numeric").holds(data_type) => "NUMERIC",
            Type::Decimal { .. } | Type::Numeric => "BIGNUMERIC",
            Type::Float { .. } => "FLOAT64",
            Type::Date => "DATE",
            Type::Time { .. } => "TIME",
            Type::Timestamp { zoned: false, .. } => "DATETIME",
            Type::Timestamp { zoned: true, .. } => "TIMESTAMP",
            _ => "STRING",
        };
        name.into()
    }

    fn translate_type<'a>(&self, label: &'a str) -> &'a str {
        match label.to_ascii_lowercase().as_str() {
            "text" => "STRING",
            "float" => "FLOAT64",
            "integer" => "INT64",
            _ => label,
        }
    }

    /// Only a column can have a length or a precision.
    fn cast_type(&self, data_type: &str) -> String {
        static LIMITS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\([\d, ]+\)").expect("the pattern is valid"));
        LIMITS.replace_all(data_type, "").into_owned()
    }

    fn try_cast(&self, value: &str, data_type: &str) -> String {
        let cast = format!("safe_cast({value} as {})", self.cast_type(data_type));
        match self.classify(data_type) {
            Type::Decimal { scale, .. } if data_type.contains('(') => format!("round({cast}, {scale})"),
            _ => cast,
        }
    }

    fn struct_type(&self, members: &[String], is_list: bool) -> Option<String> {
        let one = format!("struct<{}>", members.join(", "));
        Some(if is_list { format!("array<{one}>") } else { one })
    }

    fn constraint(&self, kind: ConstraintType, sql: String) -> String {
        if matches!(kind, PrimaryKey | ForeignKey) { sql + " not enforced" } else { sql }
    }

    /// With `is not distinct from`, a merge no longer sees that it has a filter on the partitions.
    fn null_safe_equal(&self, left: &str, right: &str) -> String {
        format!("({left} = {right} or ({left} is null and {right} is null))")
    }

    fn as_text(&self, value: &str, data_type: &str) -> String {
        format!("{}({value})", if data_type == "GEOGRAPHY" { "st_astext" } else { "to_json_string" })
    }

    fn md5(&self, text: &str) -> String {
        format!("to_hex(md5({text}))")
    }

    fn snapshot_time(&self, now: Option<&str>) -> String {
        now.unwrap_or("current_timestamp()").to_owned()
    }

    /// No literal suits a date, a datetime and a timestamp alike. The cast reads the first two as UTC.
    fn within(&self, event_time: &str, window: &TimeWindow) -> String {
        let [start, end] = [window.start, window.end].map(|at| at.format("timestamp '%F %T%.6f+00:00'"));
        format!("cast({event_time} as timestamp) >= {start} and cast({event_time} as timestamp) < {end}")
    }

    fn preamble(&self, node: &Node, sql: &str) -> Option<String> {
        let partition = PartitionBy::read(&node.config).ok()?.filter(|_| names::mentions(sql, "_dbt_max_partition"))?;
        let (field, table) = (&partition.field, self.aliased(&node.relation));
        let latest = format!("select max({field}) from {table} where {field} is not null");
        Some(format!("declare _dbt_max_partition {} default ({latest});", partition.data_type()))
    }

    fn all_rows(&self, table: &Relation, config: &Config) -> String {
        let table = self.aliased(table);
        layout::any_partition(config, "").map(|any| format!("(select * from {table} where {any})")).unwrap_or(table)
    }

    fn partitioning(&self, config: &Config, alias: &str) -> Result<Option<Partitioning>> {
        let partition = PartitionBy::read(config)?;
        let partition = partition.ok_or_else(|| unsupported(self, "insert_overwrite without partition_by"))?;
        let column = format!("{alias}.{}", partition.field);
        Ok(Some(Partitioning { start: partition.start_of(&column), data_type: partition.data_type(), column }))
    }

    /// One statement even under a contract, so that the table is replaced in one step.
    fn create_table(&self, table: &NewTable) -> Result<Vec<String>> {
        let mut parts = vec![format!("{} table {}", table.create.verb(), self.render(table.relation))];
        parts.extend(table.definition.map(|columns| format!("(\n  {}\n)", columns.items.join(",\n  "))));
        let of_partitions = table.config.get("partition_by").map_or(&[][..], |_| layout::OF_PARTITIONS);
        parts.extend(layout::clauses(table.config, &[&["enable_change_history"], of_partitions].concat())?);
        parts.extend(table.sql.map(|sql| match table.definition {
            Some(columns) => format!("as (\nselect {} from (\n{sql}\n) as model_subq\n)", columns.names.join(", ")),
            None => format!("as (\n{sql}\n)"),
        }));
        Ok(vec![parts.join("\n")])
    }

    fn create_view(&self, view: &NewView) -> Result<String> {
        let options = layout::options(view.config, &[])?.map(|options| options + " ").unwrap_or_default();
        Ok(format!("{} view {} {options}as (\n{}\n)", view.create.verb(), self.render(view.relation), view.sql))
    }

    fn create_materialized_view(&self, view: &NewView) -> Result<String> {
        let mut config = view.config.clone();
        let mut labels = config.parse::<JsonMap>("labels")?.unwrap_or_default();
        labels.insert(layout::DEFINITION.into(), layout::definition(view)?.into());
        config.set("labels", labels);
        let (name, clauses) = (self.render(view.relation), layout::clauses(&config, layout::REFRESH)?.join("\n"));
        Ok(format!("{} materialized view {name}\n{clauses}\nas (\n{}\n)", view.create.verb(), view.sql))
    }

    fn refresh_materialized_view(&self, view: &Relation) -> String {
        let name = self.render(&Relation { quoting: Quoting::NONE, ..view.clone() });
        format!("call bq.refresh_materialized_view({})", self.literal(&name))
    }

    /// No column becomes an `INT64` in place, however few digits it has.
    fn can_retype(&self, from: Type, to: Type) -> bool {
        let is_listed = match to {
            Type::Decimal { .. } | Type::Float { .. } => from.is_number(),
            _ => matches!(from, Type::Text { .. }),
        };
        is_listed && to.holds(from)
    }

    fn is_irreplaceable(&self, error: &str) -> bool {
        error.contains("Cannot replace a table with a different partitioning spec")
    }

    fn clone_table(&self, table: &Relation, original: &Relation, _: &Config) -> Option<String> {
        Some(format!("create or replace table {} clone {}", self.render(table), self.render(original)))
    }

    fn alter(&self, table: &Relation, change: &Alter) -> Vec<String> {
        let action = match change {
            Alter::Add(it) => format!("add column if not exists {} {}", self.quote(&it.name), it.data_type),
            Alter::Drop(it) => format!("drop column if exists {}", self.quote(&it.name)),
            Alter::Retype(it) => format!("alter column {} set data type {}", self.quote(&it.name), it.data_type),
        };
        vec![format!("alter table {} {action}", self.render(table))]
    }

    fn load(&self, load: &Load) -> Result<Vec<Statement>> {
        let any = layout::any_partition(load.config, &format!("{DEST}."));
        let predicates = load.predicates.iter().cloned().chain(any).collect_vec();
        if !matches!(load.strategy, Strategy::InsertOverwrite | Strategy::Microbatch) {
            return strategy::standard(self, &Load { predicates: &predicates, ..*load });
        }
        // BigQuery runs a merge on a constant false as a delete and an insert, with no join.
        let head = merge::head(self, &Load { key: &Key::default(), predicates: &[], ..*load });
        let delete = format!("when not matched by source and {} then delete", strategy::all_of(predicates));
        let sql = format!("{head}\n{delete}\nwhen not matched then {}", merge::insert_action(self, load.columns));
        Ok(vec![Statement { sql, effect: Effect::InsertsAndDeletes }])
    }

    fn comment(&self, relation: &Relation, kind: RelationType, column: Option<&str>, text: &str) -> String {
        let column = column.map(|name| format!(" alter column {}", self.quote(name))).unwrap_or_default();
        let (name, text) = (self.render(relation), self.literal(text));
        format!("alter {} {name}{column} set options(description = {text})", keyword(kind))
    }

    fn grant(&self, relation: &Relation, kind: RelationType, grant: &Grant) -> String {
        let (role, grantee) = (self.quote(&grant.privilege), self.literal(&grant.grantee));
        format!("grant {role} on {} {} to {grantee}", keyword(kind), self.render(relation))
    }

    fn revoke(&self, relation: &Relation, kind: RelationType, grant: &Grant) -> String {
        let (role, grantee) = (self.quote(&grant.privilege), self.literal(&grant.grantee));
        format!("revoke {role} on {} {} from {grantee}", keyword(kind), self.render(relation))
    }

    fn last_modified(&self, relation: &Relation) -> Option<String> {
        let (tables, name) = (self.render(&relation.sibling("__TABLES__")), self.literal(relation.name()));
        Some(format!("select timestamp_millis(last_modified_time) from {tables} where table_id = {name}"))
    }

    /// Each field of a struct is a column of its own, named by its path.
    fn catalog(&self, schema: &Relation) -> String {
        let views = format!("{}.INFORMATION_SCHEMA", self.render(&schema.without_identifier()));
        format!(
            "select t.table_schema, t.table_name, t.table_type, f.field_path as column_name,\n  \
               row_number() over (partition by t.table_name order by c.ordinal_position, f.field_path) as column_index,\n  \
               f.data_type as column_type, f.description as column_comment\n\
             from {views}.TABLES as t\n\
             join {views}.COLUMNS as c on c.table_name = t.table_name\n\
             join {views}.COLUMN_FIELD_PATHS as f on f.table_name = c.table_name and f.column_name = c.column_name"
        )
    }
}

impl GoogleSql {
    /// A table after `from`. Under its own name it would hide a column of that name, which would read as the whole row.
    fn aliased(&self, table: &Relation) -> String {
        format!("{} as dbt_stored", self.render(table))
    }

    /// Inserts the rows of the parameter `dbt_rows`, which is the JSON of a list of lists of texts.
    pub fn insert_bound(&self, table: &Relation, columns: &[Column]) -> String {
        let cell = |(index, column): (usize, &Column)| {
            let text = format!("json_value(dbt_row, '$[{index}]')");
            match column.data_type.to_ascii_lowercase().as_str() {
                "json" => format!("parse_json({text})"),
                "geography" => format!("st_geogfrom({text})"),
                _ => format!("cast({text} as {})", self.cast_type(&column.data_type)),
            }
        };
        let (names, cells) = (strategy::column_list(self, columns), columns.iter().enumerate().map(cell).join(", "));
        let rows = "unnest(json_query_array(@dbt_rows, '$')) as dbt_row";
        format!("insert into {} ({names})\nselect {cells}\nfrom {rows}", self.render(table))
    }

    /// The roles on a relation in `location`, except the caller's own.
    pub fn show_grants(&self, relation: &Relation, location: &str) -> String {
        let region =
            Relation { schema: Some(format!("region-{location}").to_lowercase()), ..relation.without_identifier() };
        let [schema, name] =
            [relation.schema.as_deref().unwrap_or_default(), relation.name()].map(|it| self.literal(it));
        format!(
            "select privilege_type, grantee from {}.INFORMATION_SCHEMA.OBJECT_PRIVILEGES\n\
             where object_schema = {schema} and object_name = {name} and not ends_with(grantee, ':' || session_user())",
            self.render(&Relation { quoting: Quoting::ALL, ..region })
        )
    }
}

/// Text between quotes, which on BigQuery cannot be doubled and cannot hold a line break.
fn escaped(text: &str, quote: char) -> String {
    let text = text.replace('\\', r"\\").replace(quote, &format!("\\{quote}"));
    format!("{quote}{}{quote}", text.replace('\n', r"\n").replace('\r', r"\r"))
}
