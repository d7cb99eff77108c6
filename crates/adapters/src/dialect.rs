//! The text half of the contract: how a warehouse spells SQL. The defaults are standard SQL.

use itertools::Itertools;
use siltstone_core::invocation::TimeWindow;
use siltstone_core::node::ConstraintType;
use siltstone_core::{Config, Diagnostic, Json, Node, Relation, RelationType};

use crate::connection::Grant;
use crate::strategy::insert_overwrite::Partitioning;
use crate::strategy::{self, Load, Statement};
use crate::{Capabilities, Column, Result, Type};

/// Pure functions from what is wanted to the SQL for it.
pub trait Dialect: Send + Sync {
    /// dbt's name for the adapter: a profile's `type`, and the prefix that `dispatch` looks for.
    fn name(&self) -> &'static str;

    fn capabilities(&self) -> &Capabilities;

    /// Jinja source of the warehouse's own cross-database macros, such as `duckdb__dateadd`.
    fn macros(&self) -> &'static str {
        ""
    }

    /// Refuses the settings of a node that the warehouse cannot honour. Each text is a notice about one that it can
    /// do without.
    fn review(&self, _config: &Config) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The warehouse's own words for settings, each with dbt's: `dataset` for `schema`.
    fn setting_aliases(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// An identifier in quotes.
    fn quote(&self, name: &str) -> String {
        format!("\"{}\"", name.replace('"', "\"\""))
    }

    /// A string literal.
    fn literal(&self, text: &str) -> String {
        format!("'{}'", text.replace('\'', "''"))
    }

    /// A relation's name, with each part quoted as the relation asks.
    fn render(&self, relation: &Relation) -> String {
        let quoting = relation.quoting;
        [(&relation.database, quoting.database), (&relation.schema, quoting.schema)]
            .into_iter()
            .chain([(&relation.identifier, quoting.identifier)])
            .filter_map(|(part, quoted)| part.as_ref().map(|part| if quoted { self.quote(part) } else { part.clone() }))
            .join(".")
    }

    /// What to read in place of a source's name, for a source that is not a relation.
    fn source_location(&self, _source: &Node) -> Result<Option<String>> {
        Ok(None)
    }

    /// What one of the warehouse's type names means.
    fn classify(&self, data_type: &str) -> Type {
        Type::parse(data_type)
    }

    /// The warehouse's name for a type.
    fn type_name(&self, data_type: Type) -> String {
        standard_type_name(data_type)
    }

    /// `api.Column.translate_type`: the type that a label such as `STRING` stands for.
    fn translate_type<'a>(&self, label: &'a str) -> &'a str {
        if label.eq_ignore_ascii_case("string") { "TEXT" } else { label }
    }

    /// The form in which a contract compares a type. Types that dbt takes for one on this warehouse have the same.
    fn contract_type(&self, data_type: &str) -> String {
        data_type.to_owned()
    }

    /// A column's type as a cast may name it.
    fn cast_type(&self, data_type: &str) -> String {
        data_type.to_owned()
    }

    /// The type of a struct, or of a list of them, where a contract may declare the members as `parent.member`.
    fn struct_type(&self, _members: &[String], _is_list: bool) -> Option<String> {
        None
    }

    /// A constraint as DDL, given its standard form.
    fn constraint(&self, _kind: ConstraintType, sql: String) -> String {
        sql
    }

    /// What must be declared before a node's query, on a warehouse without [`Capabilities::sessions`].
    fn preamble(&self, _node: &Node, _sql: &str) -> Option<String> {
        None
    }

    /// What follows `from` to read the whole of a node's table, which may insist on a filter.
    fn all_rows(&self, table: &Relation, _config: &Config) -> String {
        self.render(table)
    }

    /// The partition of the row `alias`, for `insert_overwrite`. `None` if the whole table is one.
    fn partitioning(&self, _config: &Config, _alias: &str) -> Result<Option<Partitioning>> {
        Ok(None)
    }

    /// Whether an error says that `create or replace` cannot turn the old table into the new one.
    fn is_irreplaceable(&self, _error: &str) -> bool {
        false
    }

    /// A comparison in which NULL equals NULL. It is a join condition, so the planner must be able to hash it.
    fn null_safe_equal(&self, left: &str, right: &str) -> String {
        format!("{left} is not distinct from {right}")
    }

    /// A cast that gives NULL for a value that does not fit, where the warehouse has one.
    fn try_cast(&self, value: &str, data_type: &str) -> String {
        format!("cast({value} as {data_type})")
    }

    /// A nested or unusual value in a form that can be grouped and compared.
    fn as_text(&self, value: &str, _data_type: &str) -> String {
        format!("cast({value} as {})", self.type_name(Type::TEXT))
    }

    /// A quick 64-bit hash of values, NULLs included, as an integer whose sum cannot overflow. Where there is one,
    /// checksums spare a comparison most of its sorting.
    fn hash(&self, _values: &[String]) -> Option<String> {
        None
    }

    /// A quick 64-bit hash of a key. Keys that `group by` takes for one must have the same, whatever their collation.
    fn key_hash(&self, _key: &str, _data_type: &str) -> Option<String> {
        None
    }

    /// A condition that is false only if texts of this key are compared by their bytes. The key may have any type.
    fn is_collated(&self, _key: &str) -> Option<String> {
        None
    }

    /// An aggregate that counts the distinct values of an integer in a bitmap. It may fail on one outside the range.
    fn count_in_bitmap(&self, _key: &str, _low: i64, _high: i64) -> Option<String> {
        None
    }

    /// The MD5 of a text, in lower-case hex.
    fn md5(&self, text: &str) -> String {
        format!("md5({text})")
    }

    /// The time at which a snapshot is taken. `now` is the project's own `current_timestamp()`, if it has one.
    fn snapshot_time(&self, now: Option<&str>) -> String {
        format!("cast({} as timestamp)", now.unwrap_or("current_timestamp"))
    }

    /// True of the rows whose event time is in the window, where a time with no zone is UTC whatever the session's.
    /// It chooses both the rows that a batch reads and those that it replaces, so that the two always agree.
    fn within(&self, event_time: &str, window: &TimeWindow) -> String {
        let [start, end] = [window.start, window.end].map(|at| at.format("%F %T%.f+00:00"));
        format!("{event_time} >= '{start}' and {event_time} < '{end}'")
    }

    fn create_schema(&self, schema: &Relation) -> String {
        format!("create schema if not exists {}", self.render(schema))
    }

    fn drop_schema(&self, schema: &Relation) -> String {
        format!("drop schema if exists {} cascade", self.render(schema))
    }

    /// The statements that make a table.
    fn create_table(&self, table: &NewTable) -> Result<Vec<String>> {
        Ok(table.statements(self, "table", ""))
    }

    fn create_view(&self, view: &NewView) -> Result<String> {
        Ok(format!("{} view {} as (\n{}\n)", view.create.verb(), self.render(view.relation), view.sql))
    }

    /// Only asked of a warehouse that has [`Capabilities::materialized_views`].
    fn create_materialized_view(&self, view: &NewView) -> Result<String> {
        Ok(format!("{} materialized view {} as (\n{}\n)", view.create.verb(), self.render(view.relation), view.sql))
    }

    fn refresh_materialized_view(&self, view: &Relation) -> String {
        format!("refresh materialized view {}", self.render(view))
    }

    /// Whether this table can be swapped by `create or replace`, where its settings have a say in that.
    fn can_replace_table(&self, _config: &Config) -> Result<bool> {
        Ok(self.capabilities().create_or_replace)
    }

    /// Whether a node's settings allow the view that [`Capabilities::leases`] takes.
    fn can_lease(&self, _config: &Config) -> bool {
        true
    }

    /// Whether [`alter`](Self::alter) can make this change of type. If not, the table is written again.
    fn can_retype(&self, _from: Type, _to: Type) -> bool {
        true
    }

    /// The statements that follow a new table, such as those for its `indexes`.
    fn after_create(&self, _table: &Relation, _config: &Config) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Drops a relation if it exists, and nothing else with it.
    fn drop_relation(&self, relation: &Relation, kind: RelationType) -> String {
        format!("drop {} if exists {}", keyword(kind), self.render(relation))
    }

    /// Renames a relation within its schema.
    fn rename(&self, from: &Relation, to: &Relation, kind: RelationType) -> String {
        let name = self.render(&crate::names::unqualified(to));
        format!("alter {} {} rename to {name}", keyword(kind), self.render(from))
    }

    fn alter(&self, table: &Relation, change: &Alter) -> Vec<String> {
        vec![standard_alter(self, table, change)]
    }

    /// The setting that says which stored row a row of the batch is merged into.
    fn merge_key<'a>(&self, config: &'a Config) -> Option<&'a Json> {
        config.get("unique_key")
    }

    /// The statements that move a staged batch into its table. Without transactions, only one of them may write.
    fn load(&self, load: &Load) -> Result<Vec<Statement>> {
        strategy::standard(self, load)
    }

    /// Stores the description of a relation or, given its name, of one column.
    fn comment(&self, relation: &Relation, kind: RelationType, column: Option<&str>, text: &str) -> String {
        let (relation, text) = (self.render(relation), self.literal(text));
        match column {
            Some(column) => format!("comment on column {relation}.{} is {text}", self.quote(column)),
            None => format!("comment on {} {relation} is {text}", keyword(kind)),
        }
    }

    /// Makes or replaces `table` as a copy that shares the storage of `original`, where the warehouse can.
    fn clone_table(&self, _table: &Relation, _original: &Relation, _config: &Config) -> Option<String> {
        None
    }

    /// A query for the time at which a relation last changed, where the warehouse records it.
    fn last_modified(&self, _relation: &Relation) -> Option<String> {
        None
    }

    /// A query with a row for each column in a schema, for `catalog.json`: `table_schema`, `table_name`, `table_type`,
    /// `column_name`, `column_index`, `column_type` and, if known, `table_owner`, `table_comment`, `column_comment`,
    /// `row_count` and `bytes`.
    fn catalog(&self, schema: &Relation) -> String {
        let name = self.literal(schema.schema.as_deref().unwrap_or_default());
        let views = Relation { schema: None, identifier: None, ..schema.clone() };
        let views = [self.render(&views), "information_schema".into()].iter().filter(|it| !it.is_empty()).join(".");
        format!(
            "select c.table_schema, c.table_name, t.table_type, c.column_name,\n  \
               c.ordinal_position as column_index, c.data_type as column_type\n\
             from {views}.columns as c\n\
             join {views}.tables as t on t.table_schema = c.table_schema and t.table_name = c.table_name\n\
             where lower(c.table_schema) = lower({name})"
        )
    }

    fn grant(&self, relation: &Relation, _kind: RelationType, grant: &Grant) -> String {
        format!("grant {} on {} to {}", grant.privilege, self.render(relation), grant.grantee)
    }

    /// Takes back a grant that [`Connection::grants`](crate::Connection::grants) listed.
    fn revoke(&self, relation: &Relation, _kind: RelationType, grant: &Grant) -> String {
        format!("revoke {} on {} from {}", grant.privilege, self.render(relation), self.quote(&grant.grantee))
    }
}

/// How a relation comes to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Create {
    New,
    OrReplace,
    /// A table that ends with the connection.
    Temporary,
}

impl Create {
    pub fn verb(self) -> &'static str {
        match self {
            Self::New => "create",
            Self::OrReplace => "create or replace",
            Self::Temporary => "create temporary",
        }
    }
}

/// A table to make: from a query, from a list of columns, or from both under a contract.
#[derive(Debug, Clone, Copy)]
pub struct NewTable<'a> {
    pub relation: &'a Relation,
    pub create: Create,
    pub sql: Option<&'a str>,
    pub definition: Option<&'a Definition>,
    /// The node's settings, for those of the warehouse's own. A staging table has none.
    pub config: &'a Config,
}

/// The columns and constraints of a table, as SQL.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Definition {
    /// Each column's name.
    pub names: Vec<String>,
    /// What goes in the parentheses: each column with its type and constraints, then the table's constraints.
    pub items: Vec<String>,
}

impl NewTable<'_> {
    /// The standard statements. `noun` is `table` or the like, and `options` come just before the query.
    pub fn statements<D: Dialect + ?Sized>(&self, dialect: &D, noun: &str, options: &str) -> Vec<String> {
        let name = dialect.render(self.relation);
        let create = format!("{} {noun} {name}", self.create.verb());
        let options = if options.is_empty() { String::new() } else { format!(" {options}") };
        let Some(definition) = self.definition else {
            return vec![format!("{create}{options} as (\n{}\n)", self.sql.unwrap_or_default())];
        };
        let create = format!("{create} (\n  {}\n){options}", definition.items.join(",\n  "));
        let names = definition.names.join(", ");
        let fill = |sql| format!("insert into {name} ({names}) (\nselect {names} from (\n{sql}\n) as model_subq\n)");
        [create].into_iter().chain(self.sql.map(fill)).collect()
    }
}

/// A view to make.
#[derive(Debug, Clone, Copy)]
pub struct NewView<'a> {
    pub relation: &'a Relation,
    pub create: Create,
    pub sql: &'a str,
    pub config: &'a Config,
}

/// A change to one column of a table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Alter {
    Add(Column),
    Drop(Column),
    /// The column, with its new type.
    Retype(Column),
}

/// SQL's word for a kind of relation.
pub fn keyword(kind: RelationType) -> &'static str {
    match kind {
        RelationType::Table | RelationType::External => "table",
        RelationType::View | RelationType::Cte => "view",
        RelationType::MaterializedView => "materialized view",
    }
}

/// The default of [`Dialect::type_name`], for a dialect that spells only some types differently.
pub fn standard_type_name(data_type: Type) -> String {
    match data_type {
        Type::Boolean => "boolean".into(),
        Type::Integer { .. } if Type::INTEGER.holds(data_type) => "integer".into(),
        Type::Integer { .. } if Type::BIGINT.holds(data_type) => "bigint".into(),
        Type::Integer { .. } => "decimal(38,0)".into(),
        Type::Decimal { precision, scale } => format!("decimal({precision},{scale})"),
        Type::Numeric => "numeric".into(),
        Type::Float { .. } => "double precision".into(),
        Type::Text { length: Some(length) } => format!("varchar({length})"),
        Type::Text { length: None } | Type::Nested | Type::Null | Type::Other => "text".into(),
        Type::Date => "date".into(),
        Type::Time { .. } => "time".into(),
        Type::Timestamp { zoned: false, .. } => "timestamp".into(),
        Type::Timestamp { zoned: true, .. } => "timestamp with time zone".into(),
    }
}

/// Fails if one of these settings is made.
pub fn refuse_settings<D: Dialect + ?Sized>(dialect: &D, config: &Config, names: &[&str]) -> Result<()> {
    match names.iter().find(|name| config.get(name).is_some()) {
        Some(name) => Err(unsupported(dialect, format!("The setting '{name}'"))),
        None => Ok(()),
    }
}

/// The statement of the default [`Dialect::alter`].
pub fn standard_alter<D: Dialect + ?Sized>(dialect: &D, table: &Relation, change: &Alter) -> String {
    let action = match change {
        Alter::Add(column) => format!("add column {} {}", dialect.quote(&column.name), column.data_type),
        Alter::Drop(column) => format!("drop column {}", dialect.quote(&column.name)),
        Alter::Retype(column) => {
            format!("alter column {} set data type {}", dialect.quote(&column.name), column.data_type)
        }
    };
    format!("alter table {} {action}", dialect.render(table))
}

/// The error for something that a warehouse does not have.
pub fn unsupported<D: Dialect + ?Sized>(dialect: &D, what: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::compilation(format!("{what} is not supported on {}", dialect.name()))
}
