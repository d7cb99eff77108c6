//! A model's fingerprint, by which the ledger notices an edit that changes what old rows would hold.
//!
//! The model is rendered as a first run with everything that varies from run to run held still, and with no warehouse:
//! its queries must not run twice. Where that may leave out code, which waits for `execute` or for a variable, the
//! source stands in for it.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};

use chrono::DateTime;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use regex::Regex;
use siltstone_adapters::ledger::Fingerprint;
use siltstone_adapters::names::{mentions, short_hash};
use siltstone_core::relation::Quoting;
use siltstone_core::{Events, Invocation, Json, Manifest, Node, NodeId, Relation};

use super::essence::{code_of, words_of};
use crate::context::{Base, Library, Pass, RelationValue, Scope, lock};
use crate::jinja::{self, Args, Call, Value};

/// Takes the fingerprints of one run's models.
pub(super) struct Fingerprints {
    /// The project's macros, under an invocation that is the same on every run.
    library: Arc<Library>,
    manifest: Arc<Manifest>,
    /// A hash of every macro and var.
    shared_code: String,
    /// The logic of each ephemeral model, without that of its parents.
    ephemerals: Mutex<HashMap<NodeId, String>>,
}

impl Fingerprints {
    pub fn new(running: &Library, manifest: &Arc<Manifest>) -> Self {
        let invocation = Invocation { id: String::new(), started_at: DateTime::UNIX_EPOCH, ..Invocation::new("run") };
        let base = Base { target: running.base.target.clone(), ..Base::new(&invocation, &Events::default()) };
        let library = Library::new(&base, &running.projects, &running.warehouse, manifest.macros.values());
        let vars = running.projects.iter().map(|project| Json::from(project.vars.clone()).to_string());
        let macros = manifest.macros.values().map(|it| it.macro_sql.to_string());
        let shared_code = short_hash(&vars.chain(macros).sorted().join("\n"));
        Self { library, manifest: manifest.clone(), shared_code, ephemerals: Mutex::default() }
    }

    pub fn of(&self, model: &Arc<Node>) -> Fingerprint {
        let mut logic = self.logic(model);
        let mut code = format!("{}{}{}", self.shared_code, model.checksum.checksum, Json::from(model.config.to_map()));
        // An ephemeral parent's SQL is part of the model's, unless only the incremental block reads it.
        let is_read = |parent: &&Arc<Node>| mentions(&logic, &parent.name);
        let (mut parents, mut seen) = (self.ephemeral_parents(model).filter(is_read).collect_vec(), HashSet::default());
        while let Some(parent) = parents.pop() {
            if seen.insert(&parent.unique_id) {
                let known = lock(&self.ephemerals).get(&parent.unique_id).cloned();
                let own = known.unwrap_or_else(|| short_hash(&self.logic(parent)));
                logic.push_str(&own);
                code.push_str(&parent.checksum.checksum);
                lock(&self.ephemerals).insert(parent.unique_id.clone(), own);
                parents.extend(self.ephemeral_parents(parent));
            }
        }
        Fingerprint { code: short_hash(&code), logic: short_hash(&logic) }
    }

    fn ephemeral_parents<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Arc<Node>> {
        node.depends_on
            .nodes
            .iter()
            .sorted()
            .filter_map(|id| self.manifest.nodes.get(id))
            .filter(|it| it.is_ephemeral())
    }

    fn logic(&self, node: &Arc<Node>) -> String {
        static MAY_BE_LEFT_OUT: LazyLock<Regex> = LazyLock::new(|| {
            let words = r"execute|run_query|statement|load_\w+|get_columns_in_\w+|get_relation|graph|config\.\w+";
            let branch_on_a_variable = r"\{% (if|elif|for)\b[^}]*\b(env_)?var\s*\(";
            Regex::new(&format!(r"\{{[{{%][^}}]*\b({words})\b|{branch_on_a_variable}")).expect("the pattern is valid")
        });
        let (rendered, sources) = (self.render(node), self.sources(node));
        match rendered {
            Some(sql) if !sources.values().any(|code| MAY_BE_LEFT_OUT.is_match(code)) => words_of(&sql),
            _ => {
                let code = sources.values().join("\n");
                let vars =
                    code.split(['\'', '"']).filter_map(|word| self.library.projects.var(&node.package_name, word));
                let values = vars.chain(settings_read(node, &code)).format(" ");
                format!("{} {} {values}", words_of(&rendered.unwrap_or_default()), words_of(&code))
            }
        }
    }

    /// `None` if the model cannot do without something that is held back, such as a var from `--vars`.
    fn render(&self, node: &Arc<Node>) -> Option<String> {
        let scope = Scope::new(&self.library, node.clone(), node.package_name.clone(), Pass::First(Mutex::default()));
        // By name alone, so that neither `--defer` nor another environment's schemas count.
        let warehouse = self.library.warehouse.clone();
        let relation = move |name: String| {
            let part = Some("part".to_owned());
            let name =
                Relation { database: part.clone(), schema: part, identifier: Some(name), quoting: Quoting::NONE };
            Value::from(RelationValue::new(&warehouse, name, None))
        };
        scope.assign("this", relation("this".to_owned()));
        // A `ref` means the same with its package as without.
        for (name, parts) in [("ref", 1), ("source", 2)] {
            let relation = relation.clone();
            let parent = jinja::function(name, move |_, args| {
                let args = Args::new(args);
                let keywords = args.keywords().map(|(_, value)| value);
                Ok(relation(args.positional.iter().tail(parts).cloned().chain(keywords).join(" ")))
            });
            scope.assign(name, parent);
        }
        scope.assign("thread_id", "");
        scope.assign("env_var", jinja::function("env_var", |_, args| Ok(args.last().cloned().unwrap_or_default())));
        jinja::with_clock_stopped(|| scope.render_node()).ok()
    }

    /// The code that a first run can reach: the node's own, and that of each macro that it leads to.
    fn sources(&self, node: &Node) -> BTreeMap<NodeId, String> {
        let (mut found, mut waiting) = (BTreeMap::new(), vec![(NodeId::from(""), &node.raw_code, &node.package_name)]);
        while let Some((id, text, package)) = waiting.pop() {
            if found.contains_key(&id) {
                continue;
            }
            let code = code_of(text);
            let called = jinja::called_macros(&code).into_iter().filter_map(|call| match call {
                Call::Named { name, .. } if name == "ref" || name == "source" => None,
                call => self.library.callee(package, &call),
            });
            let called = called.filter_map(|id| self.manifest.macros.get(&id));
            waiting.extend(called.map(|it| (it.unique_id.clone(), &it.macro_sql, &it.package_name)));
            found.insert(id, code);
        }
        found
    }
}

/// The settings that `code` asks for by name, which a rendering with no warehouse is not given.
fn settings_read<'a>(node: &'a Node, code: &'a str) -> impl Iterator<Item = &'a Json> {
    static READ: LazyLock<Regex> = LazyLock::new(|| {
        let meta = r#"(?:\.meta\b|\.get\(\s*['"]meta['"][^)]*\))?"#;
        Regex::new(&format!(r#"\bconfig{meta}(?:\.\w+\(\s*['"]|\[['"]|\.)(\w+)"#)).expect("the pattern is valid")
    });
    let names = READ.captures_iter(code).filter_map(|found| Some(found.get(1)?.as_str()));
    names.filter_map(|name| node.config.get(name).or_else(|| node.config.get("meta")?.get(name)))
}
