//! A schema to experiment in: build a node there, and read back its rows.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Value as Json, json};
use siltstone_adapters::materialize::Action;
use siltstone_adapters::{Adapter, Dialect, Job, Outcome, Result, Session, Type, Value, Warehouse, materialize, names};
use siltstone_core::node::NodeKind;
use siltstone_core::{Events, Invocation, Node, Relation, RelationType};
use tempfile::TempDir;

use crate::fault::{Fault, Listener};
use crate::model::{Model, Plain};

/// One case's schema, which is dropped with it.
pub struct Lab {
    pub warehouse: Warehouse,
    pub schema: Relation,
    /// For looking at the results. Runs have sessions of their own.
    pub session: Session,
    folder: TempDir,
}

/// How a run ended.
pub struct Run {
    pub result: Result<Outcome>,
    pub notices: Vec<String>,
    /// Whether its fault, if it was given one, came to pass.
    pub was_struck: bool,
}

impl Run {
    /// Whether the run, or one of its batches, ended in an error.
    pub fn has_failed(&self) -> bool {
        match &self.result {
            Ok(Outcome { action: Action::Batched(batched), .. }) => batched.error.is_some(),
            other => other.is_err(),
        }
    }
}

impl Lab {
    /// Makes an empty schema for the case of this name.
    pub fn new(adapter: Adapter, settings: &Json, case: &str) -> Self {
        let settings = settings.as_object().expect("a target's fields are an object");
        let warehouse =
            Warehouse::configure(&[adapter], adapter.name, settings).unwrap_or_else(|error| panic!("{error}"));
        let folder = TempDir::new().unwrap();
        let unique = names::short_hash(&format!("{case} {}", folder.path().display()));
        let schema = Relation {
            database: Some(warehouse.target().database.clone()),
            schema: Some(format!("conformance_{unique}")),
            identifier: None,
            quoting: warehouse.dialect().capabilities().quoting,
        };
        let session = warehouse.session();
        session.create_schema(&schema).unwrap_or_else(|error| panic!("{error}"));
        Self { warehouse, schema, session, folder }
    }

    pub fn dialect(&self) -> &dyn Dialect {
        self.warehouse.dialect()
    }

    /// A node of any kind, in this schema.
    pub fn node(&self, kind: NodeKind, name: &str) -> Model {
        let name = name.replace('+', "_");
        let node = Node { relation: self.schema.sibling(&name), ..Node::new(kind, &"lab".into(), &name) };
        Model { node, invocation: Invocation::new("build"), first_run: None, bad_batch: None }
    }

    pub fn model(&self, name: &str, materialized: &str) -> Model {
        self.node(NodeKind::Model(Box::default()), name).with(json!({"materialized": materialized}))
    }

    /// An incremental model, named after its strategy.
    pub fn incremental(&self, strategy: &str, settings: Json) -> Model {
        let model = self.model(&format!("by_{strategy}"), "incremental");
        model.with(json!({"incremental_strategy": strategy})).with(settings)
    }

    /// A seed whose file now has this text.
    pub fn seed(&self, name: &str, csv: &str) -> Model {
        let mut seed = self.node(NodeKind::Seed { root_path: self.folder.path().into() }, name);
        seed.node.original_file_path = format!("{name}.csv").into();
        std::fs::write(self.folder.path().join(&seed.node.original_file_path), csv).unwrap();
        seed
    }

    /// A query for literal rows: `select("id integer, name text", "1|a; 2|NULL")`.
    pub fn select(&self, columns: &str, rows: &str) -> String {
        let dialect = self.dialect();
        let columns =
            columns.split(", ").map(|column| column.rsplit_once(' ').expect("a name and a type")).collect_vec();
        let select = |cells: Vec<&str>| {
            let cells = columns.iter().zip_eq(cells).map(|((name, data_type), cell)| {
                let value = if cell == "NULL" { "null".into() } else { dialect.literal(cell) };
                format!("cast({value} as {}) as {name}", dialect.type_name(Type::parse(data_type)))
            });
            format!("select {}", cells.format(", "))
        };
        match rows {
            "" => format!("select * from ({}) as nothing where 1 = 0", select(vec!["NULL"; columns.len()])),
            _ => rows.split("; ").map(|row| select(row.split('|').collect())).join("\nunion all "),
        }
    }

    /// Materializes a node as one run of the binary would.
    pub fn attempt(&self, model: &Model, sql: &str, fault: Option<Fault>) -> Run {
        self.attempt_doing(model, sql, fault, &materialize)
    }

    /// The same, with other work in place of the materialization.
    pub fn attempt_doing(
        &self,
        model: &Model,
        sql: &str,
        fault: Option<Fault>,
        work: &dyn Fn(&Job) -> Result<Outcome>,
    ) -> Run {
        let warehouse = self.warehouse.afresh();
        let listener = Arc::new(Listener::new(warehouse.clone(), fault));
        let session = warehouse.session();
        session.set_events(Events::new(listener.clone()));
        let templates = Plain { model, sql, dialect: self.dialect() };
        let job = Job::new(&model.node, sql, &session, &templates, &model.invocation);
        let result = session.claim(&model.node.relation).and_then(|()| work(&job));
        let was_struck = listener.has_struck();
        // What is left to do stands for the locks and the connection of a dead process running out.
        session.set_events(Events::default());
        warehouse.resume();
        session.release();
        let notices = listener.notices.lock().unwrap().clone();
        Run { result: result.map_err(|error| error.note(job.script())), notices, was_struck }
    }

    /// A run that must succeed.
    #[track_caller]
    pub fn run(&self, model: &Model, sql: &str) -> Action {
        match self.attempt(model, sql, None).result {
            Ok(Outcome { action: Action::Batched(batched), .. })
                if batched.error.is_some() && model.bad_batch.is_none() =>
            {
                panic!("a batch of {} failed: {:?}", model.node.name, batched.error)
            }
            Ok(outcome) => outcome.action,
            Err(error) => panic!("{} failed: {error}", model.node.name),
        }
    }

    /// A run over literal rows that must succeed.
    #[track_caller]
    pub fn load(&self, model: &Model, columns: &str, rows: &str) -> Action {
        self.run(model, &self.select(columns, rows))
    }

    /// A run that must fail with each of these words in its message, and leave the relation as it was.
    #[track_caller]
    pub fn refuses(&self, model: &Model, sql: &str, words: &[&str]) {
        let state = || self.kind(model).map(|kind| (kind, self.columns(model), self.rows(model, "*")));
        let before = state();
        let Err(error) = self.attempt(model, sql, None).result else { panic!("{} was not refused", model.node.name) };
        let message = format!("{} {}", error.cause, error.hint.as_deref().unwrap_or_default()).to_lowercase();
        assert!(words.iter().all(|word| message.contains(word)), "the error lacks one of {words:?}: {error}");
        assert_eq!(state(), before, "a refusal changed {}", model.node.name);
    }

    /// The node's rows in order, written as for [`select`](Self::select).
    #[track_caller]
    pub fn rows(&self, model: &Model, columns: &str) -> String {
        self.rows_in(&self.session, &model.node.relation, columns)
    }

    /// The same, for any relation as any session sees it.
    #[track_caller]
    pub fn rows_in(&self, session: &Session, relation: &Relation, columns: &str) -> String {
        let sql = format!("select {columns} from {}", self.dialect().render(relation));
        let table = session.query(&sql).unwrap_or_else(|error| panic!("{sql}: {error}"));
        table.rows.iter().map(|row| row.iter().map(text).join("|")).sorted().join("; ")
    }

    /// The names of the node's columns, in lower case.
    pub fn columns(&self, model: &Model) -> String {
        let columns = self.session.describe(&format!("select * from {}", self.name(model))).unwrap();
        columns.iter().map(|column| column.name.to_lowercase()).join(", ")
    }

    /// The node's relation, as SQL.
    pub fn name(&self, model: &Model) -> String {
        self.dialect().render(&model.node.relation)
    }

    pub fn kind(&self, model: &Model) -> Option<RelationType> {
        let listed = self.session.relations_uncached(&self.schema).unwrap();
        listed.iter().find(|it| it.name.eq_ignore_ascii_case(model.node.relation.name())).map(|it| it.kind)
    }

    /// Asserts that no run has left a scratch relation behind.
    #[track_caller]
    pub fn assert_tidy(&self) {
        let listed = self.session.relations_uncached(&self.schema).unwrap();
        let left = listed.iter().filter(|it| it.name.to_lowercase().contains("__dbt_")).collect_vec();
        assert!(left.is_empty(), "left behind: {left:?}");
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        // A schema that stays behind harms no other case, and a panic here would hide the case's own.
        _ = self.session.drop_schema(&self.schema);
    }
}

/// A cell without the zeros that its type pads it with, as those differ between warehouses.
fn text(value: &Value) -> String {
    let text = value.to_string();
    match value {
        Value::Decimal(_) | Value::Float(_) if text.contains('.') => {
            text.trim_end_matches('0').trim_end_matches('.').into()
        }
        _ => text,
    }
}
