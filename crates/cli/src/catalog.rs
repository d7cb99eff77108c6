//! `catalog.json`: the columns that each node's relation really has, from one query a schema.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use serde::Serialize;
use serde_json::json;
use siltstone_adapters::{Session, Table, Value};
use siltstone_core::artifact::Metadata;
use siltstone_core::{Invocation, Json, JsonMap, Node, NodeId, ResourceType, secret};

pub const FILE_NAME: &str = "catalog.json";

/// The figures that a warehouse's query may give: their column, label and meaning.
const STATS: [(&str, &str, &str); 2] = [
    ("row_count", "Row Count", "About how many rows the table has"),
    ("bytes", "Approximate Size", "About how many bytes the table takes up"),
];

#[derive(Serialize)]
pub struct Catalog {
    metadata: Metadata,
    nodes: BTreeMap<NodeId, Json>,
    sources: BTreeMap<NodeId, Json>,
    /// Why some schemas could not be read.
    pub errors: Option<Vec<String>>,
}

/// One column of one relation, as [`Dialect::catalog`](siltstone_adapters::Dialect::catalog) gives it.
#[derive(Clone, Copy)]
struct Row<'a> {
    names: &'a [String],
    cells: &'a [Value],
}

impl Catalog {
    pub fn new(invocation: &Invocation) -> Self {
        Self {
            metadata: Metadata::new("catalog", 1, invocation),
            nodes: BTreeMap::new(),
            sources: BTreeMap::new(),
            errors: None,
        }
    }

    /// Adds those of the nodes whose relation exists.
    pub fn describe<'a>(&mut self, session: &Session, nodes: impl Iterator<Item = &'a Node>) {
        let by_query = nodes.filter(|node| node.relation_name.is_some() && !node.is_ephemeral());
        let by_query = by_query.into_group_map_by(|node| (&node.relation.database, &node.relation.schema));
        for (_, nodes) in by_query.into_iter().sorted_by_key(|(schema, _)| *schema) {
            match session.query(&session.dialect().catalog(&nodes[0].relation.without_identifier())) {
                Ok(table) => self.add(&table, &nodes),
                Err(error) => self.errors.get_or_insert_default().push(secret::scrub(&error.to_string()).into_owned()),
            }
        }
    }

    fn add(&mut self, table: &Table, nodes: &[&Node]) {
        let rows = table.rows.iter().map(|cells| Row { names: &table.columns, cells });
        let relations = rows.into_group_map_by(|row| (row.text("table_schema"), row.text("table_name")));
        let by_name: HashMap<_, _> =
            relations.iter().into_group_map_by(|((_, name), _)| name.unwrap_or_default().to_lowercase());
        for node in nodes {
            let (schema, name) = (node.relation.schema.as_deref(), node.relation.name());
            // Where case tells relations apart, the one that is spelt like the node is the node's.
            let alike = by_name.get(&name.to_lowercase()).into_iter().flatten();
            let Some((_, columns)) = alike.max_by_key(|(it, _)| (it.1 == Some(name), it.0 == schema)) else { continue };
            let section =
                if node.resource_type() == ResourceType::Source { &mut self.sources } else { &mut self.nodes };
            section.insert(node.unique_id.clone(), entry(node, columns));
        }
    }
}

impl<'a> Row<'a> {
    fn get(self, name: &str) -> Option<&'a Value> {
        self.cells.get(self.names.iter().position(|it| it.eq_ignore_ascii_case(name))?)
    }

    fn text(self, name: &str) -> Option<&'a str> {
        if let Value::Text(text) = self.get(name)? { Some(text) } else { None }
    }

    fn number(self, name: &str) -> Option<i64> {
        self.get(name)?.as_i64()
    }
}

fn entry(node: &Node, rows: &[Row]) -> Json {
    let column = |row: &Row| {
        let (name, index) = (row.text("column_name").unwrap_or_default(), row.number("column_index"));
        let fields = json!({"type": row.text("column_type"), "index": index, "name": name, "comment": row.text("column_comment")});
        (name.to_owned(), fields)
    };
    let columns: JsonMap = rows.iter().sorted_by_key(|row| row.number("column_index")).map(column).collect();
    let text = |name| rows.first().and_then(|row| row.text(name));
    let metadata = json!({
        "type": text("table_type"), "schema": text("table_schema"), "name": text("table_name"),
        "database": node.relation.database, "comment": text("table_comment"), "owner": text("table_owner"),
    });
    json!({"metadata": metadata, "columns": columns, "stats": stats(rows), "unique_id": node.unique_id})
}

fn stats(rows: &[Row]) -> JsonMap {
    let stat = |id: &str, label: &str, value: Json, description: &str| {
        let fields =
            json!({"id": id, "label": label, "value": value, "include": id != "has_stats", "description": description});
        (id.to_owned(), fields)
    };
    let figure = |(id, label, description)| Some(stat(id, label, rows.first()?.number(id)?.into(), description));
    let mut stats: JsonMap = STATS.into_iter().filter_map(figure).collect();
    let has_any = !stats.is_empty();
    stats.extend([stat(
        "has_stats",
        "Has Stats?",
        has_any.into(),
        "Indicates whether there are statistics for this table",
    )]);
    stats
}
