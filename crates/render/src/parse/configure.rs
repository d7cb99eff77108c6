//! Gives a node its final settings and its place in the warehouse, and points errors at the line that caused them.

use siltstone_core::config::{Fault, FolderConfigs, Level, Spelling, deep_merge};
use siltstone_core::files::line_after;
use siltstone_core::node::NodeKind;
use siltstone_core::yaml::YamlFile;
use siltstone_core::{Config, Diagnostic, Json, JsonMap, Node, Project, ResourceType};

use super::code::{Inline, record};
use super::{Entry, Parser};
use crate::context::Component;
use crate::jinja;

/// A node's own settings, which go between its package's folders' and the root project's.
#[derive(Default, Clone, Copy)]
pub(super) struct Layers<'l> {
    /// From its entry in a properties file.
    pub properties: Option<&'l JsonMap>,
    pub entry: Option<&'l Entry<'l>>,
    pub inline: Option<&'l Inline>,
}

impl<'l> Layers<'l> {
    pub fn of_entry(entry: &'l Entry<'l>, properties: &'l JsonMap) -> Self {
        Self { properties: Some(properties), entry: Some(entry), inline: None }
    }
}

/// One level of settings.
#[derive(Clone, Copy)]
enum Layer<'l> {
    Folder(Level<'l>),
    Own(&'l JsonMap),
}

impl<'l> Layer<'l> {
    fn settings(self) -> impl Iterator<Item = (&'l str, &'l Json)> {
        match self {
            Self::Folder(level) => itertools::Either::Left(level.settings()),
            Self::Own(map) => itertools::Either::Right(map.iter().map(|(key, value)| (key.as_str(), value))),
        }
    }
}

impl<'a> Parser<'a> {
    /// The node's own package, then the root project if that is another, since it has the last word.
    fn configuring(&self, node: &Node) -> (&'a Project, Option<&'a Project>) {
        let root = &self.projects.root;
        (self.project_of(node), (node.package_name != root.name).then_some(root))
    }

    /// Every level that applies to `node`, weakest first.
    fn stack<'l>(
        &'l self,
        node: &'l Node,
        spelling: Spelling,
        own: [Option<&'l JsonMap>; 2],
    ) -> impl Iterator<Item = Layer<'l>> {
        let folders = move |project| {
            FolderConfigs::of(project, node.resource_type(), spelling).levels(&node.fqn).map(Layer::Folder)
        };
        let (package, root) = self.configuring(node);
        folders(package).chain(own.into_iter().flatten().map(Layer::Own)).chain(root.into_iter().flat_map(folders))
    }

    fn rendered_stack<'l>(&'l self, node: &'l Node, layers: &Layers<'l>) -> impl Iterator<Item = Layer<'l>> {
        self.stack(node, Spelling::Rendered, [layers.properties, layers.inline.map(|inline| &inline.rendered)])
    }

    /// A level's settings, with a warehouse's own word for one, such as `dataset`, replaced by dbt's.
    fn in_dbts_words<'l>(&self, layer: Layer<'l>) -> impl Iterator<Item = (&'l str, &'l Json)> + use<'l> {
        let aliases = self.warehouse.dialect().setting_aliases();
        let name = move |key: &'l str| aliases.iter().find(|(alias, _)| *alias == key).map_or(key, |(_, name)| name);
        layer.settings().map(move |(key, value)| (name(key), value))
    }

    pub(super) fn merged_config(&self, node: &Node, layers: &Layers) -> Config {
        let mut config = Config::defaults_for(node.resource_type());
        self.rendered_stack(node, layers).for_each(|layer| config.apply(self.in_dbts_words(layer)));
        config
    }

    fn unrendered_config(&self, node: &Node, layers: &Layers) -> JsonMap {
        let as_written = self.projects.root.flag("state_modified_compare_more_unrendered_values");
        let inline = layers.inline.map(|it| it.written.as_ref().filter(|_| as_written).unwrap_or(&it.rendered));
        // dbt merges the entry as written into the entry as rendered, which doubles its lists. We must agree with it.
        let is_patch = node.is_refable() || matches!(node.kind, NodeKind::Analysis);
        let written =
            layers.entry.filter(|_| as_written && is_patch).and_then(|entry| entry.written("config").as_object());
        let doubled = layers.properties.zip(written).map(|(rendered, written)| {
            let mut properties = rendered.clone();
            deep_merge(&mut properties, written);
            properties
        });
        let stack = self.stack(node, Spelling::Written, [doubled.as_ref().or(layers.properties), inline]);
        stack.flat_map(|layer| self.in_dbts_words(layer)).map(|(key, value)| (key.to_owned(), value.clone())).collect()
    }

    /// Merges and checks the node's settings.
    pub(super) fn configure(&self, node: &mut Node, layers: &Layers) -> Result<(), Diagnostic> {
        node.config = self.merged_config(node, layers);
        node.unrendered_config = self.unrendered_config(node, layers);
        let resource_type = node.resource_type();
        let checked = node.config.finish(resource_type).and_then(|()| self.check_settings(node, layers));
        checked.map_err(|fault| self.locate_setting(node, layers, fault))?;
        for tag in node.config.strings("tags") {
            if !node.tags.iter().any(|known| known == tag) {
                node.tags.push(tag.to_owned());
            }
        }
        Ok(())
    }

    fn check_settings(&self, node: &Node, layers: &Layers) -> Result<(), Fault> {
        if !node.is_refable() || !node.config.is_enabled() {
            return Ok(());
        }
        let fault = |key, why: &str, hint: String| {
            Err(Fault::new(
                key,
                Diagnostic::parsing(format!("'{key}' {why}, so the rows would load without it.")).hint(hint),
            ))
        };
        let known = Config::defaults_for(node.resource_type());
        for layer in self.rendered_stack(node, layers) {
            for (key, value) in layer.settings().filter(|(key, _)| known.entry(key).is_none()) {
                // Beside the real setting, a similar key is the project's own invention.
                let is_absent = |meant: &&str| layer.settings().all(|(key, _)| key.trim() != *meant);
                if let Some(meant) = node.config.near_miss(key, value).filter(is_absent) {
                    return fault(key, "is not a setting", format!("Did you mean '{meant}'?"));
                }
            }
        }
        for (key, value) in layers.entry.and_then(|entry| entry.value.as_object()).into_iter().flatten() {
            if let Some(meant) = node.config.near_miss(key, value).filter(|meant| node.config.written(meant).is_none())
            {
                return fault(key, "is outside `config:`", format!("Put '{meant}' under `config:`."));
            }
        }
        super::check::load_settings(node)
    }

    /// Where `this` points during the first pass, before the node's settings are known.
    pub(super) fn place_provisionally(&self, node: &mut Node) {
        let target = self.warehouse.target();
        node.relation.database = Some(target.database.clone());
        node.relation.schema = Some(target.schema.clone());
        node.relation.quoting = self.quoting;
    }

    /// Names the node's relation through the `generate_*_name` macros.
    pub(super) fn place(&self, node: &mut Node) -> Result<(), Diagnostic> {
        let generate = |node: &Node, component, key| self.library.generate_name(component, node.config.str(key), node);
        node.relation.quoting = self.quoting;
        node.relation.database = generate(node, Component::Database, "database")?;
        node.relation.schema = generate(node, Component::Schema, "schema")?;
        node.relation.identifier = generate(node, Component::Alias, "alias")?;
        if matches!(node.kind, NodeKind::Snapshot) {
            let fixed = |key| node.config.str(key).filter(|name| !name.is_empty()).map(str::to_owned);
            node.relation.database = fixed("target_database").or(node.relation.database.take());
            node.relation.schema = fixed("target_schema").or(node.relation.schema.take());
        }
        let stores_failures =
            node.resource_type() == ResourceType::Test && node.config.bool("store_failures") == Some(true);
        if stores_failures
            || node.resource_type() == ResourceType::Function
            || (node.is_refable() && !node.is_ephemeral())
        {
            node.relation_name = Some(self.warehouse.dialect().render(&node.relation));
        }
        Ok(())
    }

    /// A hook may refer to other nodes, which then come first.
    pub(super) fn see_hooks(&self, node: &mut Node, layers: &Layers) -> Result<(), Diagnostic> {
        for key in ["pre-hook", "post-hook"] {
            let hooks = node.config.written(key).and_then(Json::as_array).into_iter().flatten();
            let templates = hooks.filter_map(|hook| hook["sql"].as_str()).filter(|sql| jinja::has_jinja(sql));
            let seen: Result<Vec<_>, _> = templates.map(|sql| self.library.first_pass_text(node, sql)).collect();
            let fail = |node: &Node, error| self.locate_setting(node, layers, Fault::new(key, error));
            seen.map_err(|error| fail(node, error))?.into_iter().for_each(|seen| record(node, seen));
            if matches!(node.kind, NodeKind::Seed { .. }) && !(node.refs.is_empty() && node.sources.is_empty()) {
                let cause = "Seeds cannot depend on other nodes, but a hook of this one calls 'ref' or 'source'.";
                return Err(fail(node, Diagnostic::parsing(cause)));
            }
        }
        Ok(())
    }

    /// Points at the strongest level that makes the setting.
    fn locate_setting(&self, node: &Node, layers: &Layers, Fault { key, error }: Fault) -> Diagnostic {
        let error = error.about(node.subject());
        let spellings = [key.clone(), key.replace('-', "_")];
        let in_folders = |project: &Project| {
            let steps =
                FolderConfigs::of(project, node.resource_type(), Spelling::Written).steps_to(&node.fqn, &key)?;
            Some(project.file.locate(error.clone(), &steps))
        };
        let in_code = || {
            layers.inline?.rendered.get(&key)?;
            let from = node.raw_code.find("config").unwrap_or(0);
            let offset = spellings.iter().find_map(|key| node.raw_code[from..].find(key.as_str())).unwrap_or(0);
            Some(self.locate_in_code(node, error.clone(), Some(from + offset)))
        };
        let in_entry = || {
            use siltstone_core::yaml::Step::Key;
            let entry = layers.entry?;
            let below =
                spellings.iter().find_map(|key| match (entry.value["config"].get(key), entry.value.get(key)) {
                    (Some(_), _) => Some(vec![Key("config"), Key(key)]),
                    (None, outside) => outside.map(|_| vec![Key(key)]),
                })?;
            Some(entry.file.yaml.locate(error.clone(), &[&entry.steps[..], &below].concat()))
        };
        let (package, root) = self.configuring(node);
        let found = root.and_then(in_folders).or_else(in_code).or_else(in_entry).or_else(|| in_folders(package));
        found.unwrap_or_else(|| self.locate_in_code(node, error.clone(), None))
    }

    /// Points at an offset in the node's code, or else at where the node is defined.
    pub(super) fn locate_in_code(&self, node: &Node, error: Diagnostic, offset: Option<usize>) -> Diagnostic {
        if error.file.is_some() || !node.entry.is_empty() {
            return self.locate_in_entry(node, error);
        }
        let error = error.in_file(self.projects.file_of(&node.package_name, &node.original_file_path));
        match (offset.and_then(|offset| node.raw_code.get(..offset)).map(line_after), node.line) {
            (Some(line), Some(first)) => error.quoting(&node.raw_code, line).at_line(first + line - 1),
            _ => error,
        }
    }

    /// Points at the entry of a node that a YAML file defines, unless the error is in another file, such as a macro's.
    pub(super) fn locate_in_entry(&self, node: &Node, mut error: Diagnostic) -> Diagnostic {
        let Some(file) = self.yaml_of(node) else { return error };
        error.file.take_if(|path| {
            path.ends_with(node.original_file_path.strip_prefix(".").unwrap_or(&node.original_file_path))
        });
        file.locate(error, &node.entry)
    }

    fn yaml_of(&self, node: &Node) -> Option<&'a YamlFile> {
        match node.kind {
            _ if node.entry.is_empty() => None,
            NodeKind::Operation { .. } => Some(&self.project_of(node).file),
            _ => self.properties.iter().find_map(|file| {
                let source = file.source;
                (source.project.name == node.package_name && source.original_file_path == node.original_file_path)
                    .then_some(&file.yaml)
            }),
        }
    }
}
