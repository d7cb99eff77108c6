//! How Trino spells SQL, and the model settings that only it has.

use itertools::Itertools;
use serde::Deserialize;
use siltstone_adapters::capabilities::{Case, Transactions};
use siltstone_adapters::connection::Grant;
use siltstone_adapters::dialect::{Create, NewTable, NewView, standard_type_name, unsupported};
use siltstone_adapters::{Capabilities, Dialect, Result, Strategy, Type, names};
use siltstone_core::invocation::TimeWindow;
use siltstone_core::node::ConstraintType;
use siltstone_core::{Config, Diagnostic, Json, JsonMap, Relation, RelationType};

const CAPABILITIES: Capabilities = Capabilities {
    transactions: Transactions::None,
    temporary_tables: false,
    create_or_replace: true,
    leases: true,
    assignment_casts: false,
    materialized_views: true,
    subquery_needs_alias: false,
    microbatch_by_key: false,
    case: Case::Insensitive,
    // The Hive metastore's limit.
    max_name_bytes: 128,
    default_strategy: Strategy::Append,
    enforced_constraints: &[ConstraintType::NotNull],
    ..Capabilities::STANDARD
};

pub struct Trino;

/// The setting `on_table_exists`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OnTableExists {
    Replace,
    Skip,
    /// `drop` means this too, so that a failed build never leaves the table missing.
    #[serde(alias = "drop")]
    Rename,
}

#[derive(Debug, Clone, Copy, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Security {
    Definer,
    Invoker,
}

impl Trino {
    /// `with (...)`, from `properties` and the settings that stand for one property each.
    fn properties(&self, relation: &Relation, config: &Config) -> Result<String> {
        if let Some(name) = ["catalog_name", "storage_uri"].into_iter().find(|name| config.get(name).is_some()) {
            return Err(unsupported(self, format!("The setting '{name}'")).hint("Give the location in `properties`."));
        }
        let mut properties: JsonMap = config.parse("properties")?.unwrap_or_default();
        for (setting, property) in [("file_format", "format"), ("table_format", "type")] {
            if config
                .str(setting)
                .is_some_and(|value| properties.insert(property.into(), self.literal(value).into()).is_some())
            {
                return Err(Diagnostic::compilation(format!(
                    "Set either '{setting}' or 'properties.{property}', not both"
                )));
            }
        }
        if let (Some(Json::String(location)), true) =
            (properties.get_mut("location"), relation.name().ends_with(names::STAGING))
        {
            *location = format!("{}{}'", location.trim_end_matches(['\'', '/']), names::STAGING);
        }
        let property = |(name, value): (&String, &Json)| {
            format!("{name} = {}", value.as_str().map_or_else(|| value.to_string(), String::from))
        };
        Ok(if properties.is_empty() {
            String::new()
        } else {
            format!("with ({})", properties.iter().map(property).join(", "))
        })
    }
}

impl Dialect for Trino {
    fn name(&self) -> &'static str {
        "trino"
    }

    fn capabilities(&self) -> &Capabilities {
        &CAPABILITIES
    }

    fn setting_aliases(&self) -> &'static [(&'static str, &'static str)] {
        &[("catalog", "database")]
    }

    fn macros(&self) -> &'static str {
        include_str!("macros.sql")
    }

    fn classify(&self, data_type: &str) -> Type {
        if data_type == "unknown" { Type::Null } else { Type::parse(data_type) }
    }

    fn type_name(&self, data_type: Type) -> String {
        match data_type {
            Type::Text { length: None } | Type::Nested | Type::Null | Type::Other => "varchar".into(),
            Type::Numeric => "decimal(38,9)".into(),
            Type::Time { digits } => format!("time({digits})"),
            Type::Timestamp { digits, zoned } => {
                format!("timestamp({digits}){}", if zoned { " with time zone" } else { "" })
            }
            other => standard_type_name(other),
        }
    }

    fn translate_type<'a>(&self, label: &'a str) -> &'a str {
        match label.to_ascii_lowercase().as_str() {
            "string" => "VARCHAR",
            "float" => "DOUBLE",
            _ => label,
        }
    }

    fn contract_type(&self, data_type: &str) -> String {
        data_type.split('(').next().unwrap_or_default().to_uppercase()
    }

    /// `is not distinct from` would compare every pair of rows. As an array of one value or none, a key can be hashed.
    /// The `if` gives both sides one type, and is gone before the join is planned.
    fn null_safe_equal(&self, left: &str, right: &str) -> String {
        let side = |is_left| format!("filter(array[if({is_left}, {left}, {right})], dbt_part -> dbt_part is not null)");
        format!("{} = {}", side(true), side(false))
    }

    fn as_text(&self, value: &str, data_type: &str) -> String {
        match self.classify(data_type) {
            Type::Nested => format!("format('%s', {value})"),
            _ => value.to_owned(),
        }
    }

    fn try_cast(&self, value: &str, data_type: &str) -> String {
        format!("try_cast({value} as {data_type})")
    }

    fn md5(&self, text: &str) -> String {
        format!("lower(to_hex(md5(to_utf8({text}))))")
    }

    fn snapshot_time(&self, now: Option<&str>) -> String {
        now.unwrap_or("current_timestamp").into()
    }

    /// A literal with a zone would read a column that has none in the session's zone. `typeof` is settled in planning.
    fn within(&self, event_time: &str, window: &TimeWindow) -> String {
        let [start, end] = [window.start, window.end].map(|at| at.format("%F %T%.f"));
        let between =
            |zone| format!("{event_time} >= timestamp '{start}{zone}' and {event_time} < timestamp '{end}{zone}'");
        format!("if(strpos(typeof({event_time}), 'zone') > 0, {}, {})", between(" UTC"), between(""))
    }

    fn can_replace_table(&self, config: &Config) -> Result<bool> {
        Ok(config.parse("on_table_exists")? != Some(OnTableExists::Rename))
    }

    /// The words of a connector that lacks `create or replace table`, and of a server from before it.
    fn is_irreplaceable(&self, cause: &str) -> bool {
        cause.contains("does not support replacing tables") || cause.contains("Expecting: 'MATERIALIZED', 'VIEW'")
    }

    fn can_lease(&self, config: &Config) -> bool {
        config.bool("views_enabled") != Some(false)
    }

    /// What Iceberg can do without rewriting the rows.
    fn can_retype(&self, from: Type, to: Type) -> bool {
        match (from, to) {
            (Type::Decimal { scale: old, .. }, Type::Decimal { scale, .. }) => scale == old && to.holds(from),
            (Type::Integer { .. }, Type::Integer { .. })
            | (Type::Float { .. }, Type::Float { .. })
            | (Type::Text { .. }, Type::Text { .. }) => to.holds(from),
            _ => false,
        }
    }

    fn create_table(&self, table: &NewTable) -> Result<Vec<String>> {
        let properties = self.properties(table.relation, table.config)?;
        if table.config.parse("on_table_exists")? != Some(OnTableExists::Skip)
            || table.config.str("materialized") != Some("table")
        {
            return Ok(table.statements(self, "table", &properties));
        }
        if table.definition.is_some() {
            return Err(unsupported(self, "'on_table_exists: skip' under a contract"));
        }
        Ok(NewTable { create: Create::New, ..*table }.statements(self, "table if not exists", &properties))
    }

    fn create_view(&self, view: &NewView) -> Result<String> {
        let security = view.config.parse("view_security")?.unwrap_or(Security::Definer);
        Ok(format!("{} view {} security {security} as\n{}\n", view.create.verb(), self.render(view.relation), view.sql))
    }

    fn create_materialized_view(&self, view: &NewView) -> Result<String> {
        let (name, properties) = (self.render(view.relation), self.properties(view.relation, view.config)?);
        let grace = view.config.str("grace_period").map(|period| format!(" grace period {period}")).unwrap_or_default();
        Ok(format!("{} materialized view {name}{grace} {properties} as\n{}\n", view.create.verb(), view.sql))
    }

    /// A bare new name would mean the session's schema.
    fn rename(&self, from: &Relation, to: &Relation, kind: RelationType) -> String {
        format!(
            "alter {} {} rename to {}",
            siltstone_adapters::dialect::keyword(kind),
            self.render(from),
            self.render(to)
        )
    }

    fn grant(&self, relation: &Relation, _kind: RelationType, grant: &Grant) -> String {
        format!("grant {} on {} to {}", grant.privilege, self.render(relation), self.quote(&grant.grantee))
    }
}
