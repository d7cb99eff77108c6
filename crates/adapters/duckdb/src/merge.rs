//! DuckDB's merge, whose clauses dbt-duckdb's own `merge_*` settings can spell out.

use itertools::Itertools;
use serde::Deserialize;
use siltstone_adapters::strategy::merge::{self, Merge};
use siltstone_adapters::strategy::{Effect, Load, Statement, all_of};
use siltstone_adapters::{Column, Dialect, Result, Type, names};
use siltstone_core::{Config, Diagnostic, Json, JsonMap};

use crate::dialect::TEXT;
use crate::profile::plain;

/// The settings that `merge_clauses` takes the place of.
const SHORTHANDS: [&str; 5] = [
    "merge_update_condition",
    "merge_insert_condition",
    "merge_update_set_expressions",
    "merge_update_columns",
    "merge_exclude_columns",
];

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Clauses {
    when_matched: Option<Vec<Clause>>,
    when_not_matched: Option<Vec<Clause>>,
}

#[derive(Default, Deserialize)]
struct Clause {
    action: Action,
    condition: Option<Json>,
    by: Option<Side>,
    #[serde(default)]
    mode: Mode,
    #[serde(default)]
    update: Update,
    #[serde(default)]
    insert: Insert,
    /// For an update of a row that the batch lacks.
    #[serde(default)]
    set_expressions: JsonMap,
    error_message: Option<String>,
}

#[derive(Default, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    #[default]
    Update,
    Insert,
    Delete,
    DoNothing,
    Error,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Side {
    #[serde(alias = "SOURCE")]
    Source,
    #[serde(alias = "TARGET")]
    Target,
}

#[derive(Default, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    #[default]
    ByName,
    ByPosition,
    Star,
    Explicit,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Update {
    include: Vec<String>,
    exclude: Vec<String>,
    set_expressions: JsonMap,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Insert {
    columns: Vec<String>,
    values: Vec<Json>,
}

/// Whether the model asks for more than the standard merge can say.
pub fn has_own_settings(config: &Config) -> bool {
    SHORTHANDS[..3].iter().chain(&["merge_clauses", "merge_returning_columns"]).any(|name| is_set(config, name))
}

/// Refuses settings that no merge could follow, so that they fail on a model's first run and not on its second.
pub fn check(config: &Config) -> Result<()> {
    clauses(config).map(drop)
}

/// What to do with the rows that match, and with those that do not.
fn clauses(config: &Config) -> Result<(Vec<Clause>, Vec<Clause>)> {
    let given = config.parse::<Clauses>("merge_clauses")?.unwrap_or_default();
    let conflicts = SHORTHANDS.iter().filter(|name| is_set(config, "merge_clauses") && is_set(config, name)).join(", ");
    if !conflicts.is_empty() {
        return Err(Diagnostic::compilation(format!("merge_clauses cannot be used together with {conflicts}"))
            .hint("Say all of it in merge_clauses."));
    }
    let update = Update {
        include: config.strings("merge_update_columns").into_iter().map_into().collect(),
        exclude: config.strings("merge_exclude_columns").into_iter().map_into().collect(),
        set_expressions: config.parse("merge_update_set_expressions")?.unwrap_or_default(),
    };
    let default = |action, condition| Clause { action, condition: config.get(condition).cloned(), ..Clause::default() };
    let matched =
        given.when_matched.unwrap_or_else(|| vec![Clause { update, ..default(Action::Update, SHORTHANDS[0]) }]);
    let unmatched = given.when_not_matched.unwrap_or_else(|| vec![default(Action::Insert, SHORTHANDS[1])]);
    Ok((matched, unmatched))
}

/// The merge for a load.
pub fn statement(load: &Load) -> Result<Statement> {
    let config = load.config;
    let (matched, unmatched) = clauses(config)?;
    let all = || matched.iter().map(|it| ("matched", it)).chain(unmatched.iter().map(|it| ("not matched", it)));
    let mut clauses: Vec<_> = all().map(|(when, clause)| clause.sql(when, load)).try_collect()?;
    let returning = config.strings("merge_returning_columns").join(", ");
    let is_countable = returning.is_empty() && all().all(|(_, clause)| clause.action != Action::Delete);
    clauses.extend((!returning.is_empty()).then(|| format!("returning {returning}")));
    let statement = Merge { head: merge::head(&TEXT, load), clauses }.statement();
    Ok(Statement { effect: if is_countable { statement.effect } else { Effect::Unknown }, ..statement })
}

impl Clause {
    fn sql(&self, when: &str, load: &Load) -> Result<String> {
        let by = match self.by {
            Some(Side::Source) => " by source",
            Some(Side::Target) => " by target",
            None => "",
        };
        let condition = match &self.condition {
            None => String::new(),
            Some(Json::Array(all)) => format!(" and {}", all_of(all.iter().map(plain))),
            Some(one) => format!(" and {}", all_of([plain(one)])),
        };
        let action = match (self.action, self.mode) {
            (Action::Update, _) if self.by == Some(Side::Source) => {
                format!("update set {}", settings(&self.set_expressions).join(", "))
            }
            (Action::Update, Mode::ByPosition) => "update by position".into(),
            (Action::Update, Mode::Star) => "update set *".into(),
            (Action::Update, Mode::ByName | Mode::Explicit) => self.update.sql(load)?,
            (Action::Insert, Mode::ByName) => merge::insert_action(&TEXT, load.columns),
            (Action::Insert, Mode::ByPosition) => "insert by position".into(),
            (Action::Insert, Mode::Star) => "insert *".into(),
            (Action::Insert, Mode::Explicit) => {
                let Insert { columns, values } = &self.insert;
                format!("insert ({}) values ({})", columns.join(", "), values.iter().map(plain).join(", "))
            }
            (Action::Delete, _) => "delete".into(),
            (Action::DoNothing, _) => "do nothing".into(),
            (Action::Error, _) => format!("error {}", self.error_message.iter().map(|it| TEXT.literal(it)).join("")),
        };
        Ok(format!("when {when}{by}{condition} then {action}"))
    }
}

impl Update {
    fn sql(&self, load: &Load) -> Result<String> {
        let [include, exclude] =
            [&self.include, &self.exclude].map(|list| list.iter().map(String::as_str).collect_vec());
        let find = |name: &String| names::find_written(TEXT.capabilities().case, load.columns, name);
        let computed = self.set_expressions.keys().filter_map(find).collect_vec();
        let mut copied = merge::update_columns(&TEXT, load.columns, &include, &exclude)?;
        copied.retain(|column| !computed.contains(column));
        // DuckDB pays for each column that it updates, and a key of these types is equal only to its very self.
        let key = load.key.parts.iter().filter_map(|part| find(&part.sql)).collect_vec();
        let is_unchanged = |column: &&Column| {
            key.contains(column)
                && matches!(
                    TEXT.classify(&column.data_type),
                    Type::Integer { .. } | Type::Date | Type::Timestamp { .. }
                )
        };
        if !copied.iter().all(is_unchanged) {
            copied.retain(|column| !is_unchanged(column));
        }
        let updates = [settings(&self.set_expressions), merge::assignments(&TEXT, &copied)].concat();
        Ok(if updates.is_empty() { "do nothing".into() } else { format!("update set {}", updates.join(", ")) })
    }
}

fn settings(expressions: &JsonMap) -> Vec<String> {
    expressions.iter().map(|(column, expression)| format!("{column} = {}", plain(expression))).collect()
}

fn is_set(config: &Config, name: &str) -> bool {
    config.get(name).is_some_and(|value| match value {
        Json::Array(items) => !items.is_empty(),
        Json::Object(entries) => !entries.is_empty(),
        _ => true,
    })
}
