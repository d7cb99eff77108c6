//! A relation as templates see it: what `ref`, `source`, `this` and `api.Relation.create` give.

use std::fmt;
use std::sync::Arc;

use siltstone_adapters::Warehouse;
use siltstone_core::relation::Quoting;
use siltstone_core::{Relation, RelationType};

use super::bound_method;
use crate::context::Library;
use crate::jinja::{self, Arg, Args, Enumerator, Object, ObjectRepr, Result, State, Value, bind, fail};

const PARTS: [&str; 3] = ["database", "schema", "identifier"];
const METHODS: &str = "render include quote incorporate replace replace_path without_identifier information_schema \
    information_schema_only matches quoted render_limited create to_dict";

/// A relation's name, with the ways in which a template has asked for it to be written.
#[derive(Debug, Clone)]
pub(crate) struct RelationValue {
    warehouse: Warehouse,
    pub name: Relation,
    pub kind: Option<RelationType>,
    /// Which parts are written.
    included: Quoting,
    /// What is written in place of the name, for a source that is a file.
    pub location: Option<String>,
    /// Whether it is read with no rows, for `--empty`.
    pub is_emptied: bool,
    /// The condition on its event time, for a batch or `--sample`.
    pub filter: Option<String>,
    /// The view that follows `INFORMATION_SCHEMA`.
    view: Option<String>,
}

/// The relation that a template passed.
pub(in crate::context) fn relation_of(arg: &Arg) -> Result<Arc<RelationValue>> {
    arg.value()?.downcast_object().ok_or_else(|| arg.expected("a relation"))
}

/// The name of the relation that a template passed, which may be as text.
pub(in crate::context) fn name_of(arg: &Arg) -> Result<Relation> {
    match arg.value()?.as_str() {
        Some(text) => {
            Ok(Relation { database: None, schema: None, identifier: Some(text.into()), quoting: Quoting::NONE })
        }
        None => Ok(relation_of(arg)?.visible()),
    }
}

impl RelationValue {
    pub fn new(warehouse: &Warehouse, name: Relation, kind: Option<RelationType>) -> Self {
        let warehouse = warehouse.clone();
        Self {
            warehouse,
            name,
            kind,
            included: Quoting::ALL,
            location: None,
            is_emptied: false,
            filter: None,
            view: None,
        }
    }

    /// What an ephemeral model is called in the SQL that reads it.
    pub fn cte_name(identifier: &str) -> String {
        format!("__dbt__cte__{identifier}")
    }

    /// The parts of the name that are written.
    pub fn visible(&self) -> Relation {
        Relation {
            database: self.name.database.clone().filter(|_| self.included.database),
            schema: self.name.schema.clone().filter(|_| self.included.schema),
            identifier: self.name.identifier.clone().filter(|_| self.included.identifier),
            quoting: self.name.quoting,
        }
    }

    fn plain(&self) -> String {
        let name = self.location.clone().unwrap_or_else(|| self.warehouse.dialect().render(&self.visible()));
        self.view.iter().fold(name, |name, view| format!("{name}.{view}"))
    }

    fn limited(&self) -> String {
        if self.is_emptied { self.subquery(&self.plain(), "false limit 0", "limit") } else { self.plain() }
    }

    fn subquery(&self, from: &str, condition: &str, purpose: &str) -> String {
        let query = format!("(select * from {from} where {condition})");
        if !self.warehouse.dialect().capabilities().subquery_needs_alias {
            return query;
        }
        format!("{query} _dbt_{purpose}_subq_{}", self.name.name().replace(|c: char| !c.is_alphanumeric(), "_"))
    }

    /// dbt's word for what the warehouse may call `name`.
    fn unaliased<'a>(&self, name: &'a str) -> &'a str {
        self.warehouse.dialect().setting_aliases().iter().find(|(alias, _)| *alias == name).map_or(name, |(_, it)| it)
    }

    fn part(&self, name: &str) -> Option<&str> {
        match name {
            "database" => self.name.database.as_deref(),
            "schema" => self.name.schema.as_deref(),
            _ => self.name.identifier.as_deref(),
        }
    }

    /// Applies the keywords of `create`, `incorporate`, `replace` or `replace_path`.
    fn with(mut self, changes: impl Iterator<Item = (Value, Value)>) -> Result<Self> {
        for (key, value) in changes {
            let is_unset = value.is_none() || jinja::is_undefined(&value);
            let text = || (!is_unset).then(|| value.to_string());
            match key.as_str().unwrap_or_default() {
                "database" => self.name.database = text(),
                "schema" => self.name.schema = text(),
                "identifier" => self.name.identifier = text(),
                "information_schema_view" => self.view = text(),
                "external" => self.location = text(),
                "type" => self.kind = text().map(|kind| parse_kind(&kind)).transpose()?,
                "limit" => self.is_emptied = value.as_i64() == Some(0),
                "event_time_filter" if is_unset => self.filter = None,
                "path" if !is_unset => self = self.with(jinja::pairs(&value)?)?,
                "quote_policy" if !is_unset => set_policy(&mut self.name.quoting, jinja::pairs(&value)?),
                "include_policy" if !is_unset => set_policy(&mut self.included, jinja::pairs(&value)?),
                // dbt's relations take other keywords too, such as `name`, and drop them.
                _ => {}
            }
        }
        Ok(self)
    }

    fn information_schema(&self, view: Option<&str>) -> Self {
        let quoting = Quoting { identifier: false, ..self.name.quoting };
        let has_own = self.warehouse.dialect().capabilities().information_in_schemas && view != Some("SCHEMATA");
        let name = Relation {
            schema: self.name.schema.clone().filter(|_| has_own),
            quoting,
            ..self.name.sibling("INFORMATION_SCHEMA")
        };
        Self { view: view.map(str::to_owned), ..Self::new(&self.warehouse, name, Some(RelationType::View)) }
    }

    fn matches(&self, args: &[Value]) -> Result<bool> {
        let wanted = bind("matches", args, PARTS)?;
        Ok(PARTS.iter().zip(&wanted).all(|(part, wanted)| {
            let wanted = wanted.optional().and_then(Value::as_str);
            wanted.is_none_or(|wanted| self.part(part).is_some_and(|own| own.eq_ignore_ascii_case(wanted)))
        }))
    }
}

fn parse_kind(kind: &str) -> Result<RelationType> {
    let known = if kind == "ephemeral" { Ok(RelationType::Cte) } else { kind.parse() };
    known.map_err(|_| fail(format!("'{kind}' is not a type of relation. Use table, view or materialized_view.")))
}

fn set_policy(policy: &mut Quoting, changes: impl Iterator<Item = (Value, Value)>) {
    for (part, value) in changes.filter(|(_, value)| !value.is_none()) {
        match part.as_str() {
            Some("database") => policy.database = value.is_true(),
            Some("schema") => policy.schema = value.is_true(),
            Some("identifier") => policy.identifier = value.is_true(),
            _ => {}
        }
    }
}

fn policy_value(policy: Quoting) -> Value {
    jinja::dict(PARTS.into_iter().zip([policy.database, policy.schema, policy.identifier]))
}

/// The arguments that were passed, by name.
fn given<const N: usize>(method: &str, args: &[Value], names: [&str; N]) -> Result<std::vec::IntoIter<(Value, Value)>> {
    let args = Args::new(args);
    if args.positional.len() > N {
        return Err(fail(format!("{method}() takes at most {N} arguments by position")));
    }
    let positional = names.into_iter().map(Value::from).zip(args.positional.iter().cloned());
    Ok(positional.chain(args.keywords()).collect::<Vec<_>>().into_iter())
}

fn create(warehouse: &Warehouse, quoting: Quoting, args: &[Value]) -> Result<Value> {
    let blank =
        RelationValue::new(warehouse, Relation { database: None, schema: None, identifier: None, quoting }, None);
    blank.with(given("create", args, ["database", "schema", "identifier", "type"])?).map(Value::from)
}

/// The names of the types, as in `api.Relation.View`.
fn constant(name: &str) -> Option<Value> {
    let kind = match name {
        "Table" => RelationType::Table,
        "View" => RelationType::View,
        "CTE" => RelationType::Cte,
        "External" => RelationType::External,
        "MaterializedView" => RelationType::MaterializedView,
        _ => return None,
    };
    Some(kind.to_string().into())
}

impl From<RelationValue> for Value {
    fn from(relation: RelationValue) -> Self {
        Self::from_object(relation)
    }
}

// A mapping, as in dbt: packages tell a relation from a string by `is mapping` and its `metadata`.
impl Object for RelationValue {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let is = |kind| Value::from(self.kind == Some(kind));
        Some(match self.unaliased(key.as_str()?) {
            part @ ("database" | "schema" | "identifier" | "name" | "table") => self.part(part).into(),
            "type" => self.kind.map(|kind| kind.to_string()).into(),
            "is_table" => is(RelationType::Table),
            "is_view" => is(RelationType::View),
            "is_cte" => is(RelationType::Cte),
            "is_materialized_view" => is(RelationType::MaterializedView),
            "can_be_renamed" | "can_be_replaced" => {
                matches!(self.kind, Some(RelationType::Table | RelationType::View)).into()
            }
            "path" => jinja::dict(PARTS.map(|part| (part, self.part(part)))),
            "quote_policy" => policy_value(self.name.quoting),
            "include_policy" => policy_value(self.included),
            "quote_character" => self.warehouse.dialect().quote("").chars().next().into(),
            "metadata" => jinja::dict([("type", "Relation")]),
            "limit" => self.is_emptied.then_some(0).into(),
            "external" => self.location.clone().into(),
            name => return constant(name).or_else(|| bound_method(self, METHODS, name)),
        })
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Str(&["path", "type", "quote_policy", "include_policy"])
    }

    fn call_method(self: &Arc<Self>, _: &mut State, method: &str, args: &[Value]) -> Result<Value> {
        let mut copy = Self::clone(self);
        match method {
            "render" => return Ok(self.plain().into()),
            "render_limited" => return Ok(self.limited().into()),
            "matches" => return self.matches(args).map(Value::from),
            "create" => return create(&self.warehouse, self.warehouse.dialect().capabilities().quoting, args),
            "to_dict" => return Ok(jinja::dict(jinja::pairs(&copy.into())?)),
            "quoted" => {
                return Ok(self.warehouse.dialect().quote(bind(method, args, ["identifier"])?[0].str()?).into());
            }
            "include" => set_policy(&mut copy.included, given(method, args, PARTS)?),
            "quote" => set_policy(&mut copy.name.quoting, given(method, args, PARTS)?),
            "incorporate" | "replace" | "replace_path" => copy = copy.with(given(method, args, [])?)?,
            "without_identifier" => copy.name.identifier = None,
            "information_schema" | "information_schema_only" => {
                let [view] = bind(method, args, ["view_name"])?;
                copy = self.information_schema(view.optional().and_then(Value::as_str));
            }
            _ => return Err(jinja::unknown_method()),
        }
        Ok(copy.into())
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.filter {
            Some(condition) => f.write_str(&self.subquery(&self.limited(), condition, "et_filter")),
            None => f.write_str(&self.limited()),
        }
    }
}

/// `api.Relation`.
#[derive(Debug)]
pub(in crate::context) struct RelationClass(Arc<Library>);

impl RelationClass {
    pub fn value(library: &Arc<Library>) -> Value {
        Value::from_object(Self(library.clone()))
    }
}

impl Object for RelationClass {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let name = key.as_str()?;
        constant(name).or_else(|| bound_method(self, "create add_ephemeral_prefix scd_args", name))
    }

    fn call_method(self: &Arc<Self>, _: &mut State, method: &str, args: &[Value]) -> Result<Value> {
        match method {
            "create" => create(&self.0.warehouse, self.0.quoting(), args),
            "scd_args" => crate::context::snapshot::scd_args(args),
            "add_ephemeral_prefix" => Ok(RelationValue::cte_name(bind(method, args, ["name"])?[0].str()?).into()),
            _ => Err(jinja::unknown_method()),
        }
    }
}
