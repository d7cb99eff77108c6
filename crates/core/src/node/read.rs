//! Reads a node back from a `manifest.json` that we or dbt wrote.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

use super::{Checksum, Function, GenericTest, Model, Node, NodeKind, ResourceType, Source, UnitTest};
use crate::relation::Quoting;
use crate::{Json, JsonMap, Relation};

/// The fields that have not been read yet.
struct Fields(JsonMap);

impl Fields {
    /// Older versions of dbt lack some fields.
    fn take<T: DeserializeOwned + Default>(&mut self, name: &str) -> serde_json::Result<T> {
        let value = self.0.swap_remove(name).filter(|value| !value.is_null());
        value
            .map_or_else(|| Ok(T::default()), serde_json::from_value)
            .map_err(|error| Error::custom(format!("{name}: {error}")))
    }

    fn kind(&mut self) -> serde_json::Result<NodeKind> {
        let resource_type: Option<ResourceType> = self.take("resource_type")?;
        Ok(match resource_type.ok_or_else(|| Error::missing_field("resource_type"))? {
            ResourceType::Model => NodeKind::Model(Box::new(Model {
                language: self.take("language")?,
                version: self.take("version")?,
                latest_version: self.take("latest_version")?,
                constraints: self.take("constraints")?,
                deprecation_date: self.take("deprecation_date")?,
                primary_key: self.take("primary_key")?,
                pointer: None,
            })),
            ResourceType::Test if self.0.contains_key("test_metadata") => {
                let mut metadata = Fields(self.take("test_metadata")?);
                NodeKind::GenericTest(Box::new(GenericTest {
                    name: metadata.take("name")?,
                    namespace: metadata.take("namespace")?,
                    kwargs: metadata.take("kwargs")?,
                    column_name: self.take("column_name")?,
                    attached_node: self.take("attached_node")?,
                    file_key_name: self.take("file_key_name")?,
                }))
            }
            ResourceType::UnitTest => NodeKind::UnitTest(Box::new(UnitTest {
                model: self.take("model")?,
                tested_node: self.0.get("depends_on").and_then(|it| it["nodes"][0].as_str()).map(Into::into),
                given: self.take("given")?,
                expect: self.take("expect")?,
                overrides: self.take("overrides")?,
            })),
            ResourceType::Source => NodeKind::Source(Box::new(Source {
                source_name: self.take("source_name")?,
                loaded_at_field: self.take("loaded_at_field")?,
                loaded_at_query: self.take("loaded_at_query")?,
                freshness: self.take("freshness")?,
            })),
            ResourceType::Seed => NodeKind::Seed { root_path: self.take("root_path")? },
            ResourceType::Operation => NodeKind::Operation { index: self.take("index")? },
            ResourceType::Test => NodeKind::SingularTest,
            ResourceType::Snapshot => NodeKind::Snapshot,
            ResourceType::Analysis => NodeKind::Analysis,
            ResourceType::Function => NodeKind::Function(Box::new(Function {
                language: self.take("language")?,
                arguments: self.take("arguments")?,
                returns: self.take("returns")?,
                overloads: self.take("overloads")?,
            })),
            ResourceType::SqlOperation => NodeKind::SqlOperation,
            ResourceType::Exposure => NodeKind::Exposure,
            ResourceType::Metric => NodeKind::Metric,
            ResourceType::SemanticModel => NodeKind::SemanticModel,
            ResourceType::SavedQuery => NodeKind::SavedQuery,
        })
    }

    fn checksum(&mut self) -> serde_json::Result<Checksum> {
        match self.0.get("checksum") {
            Some(Json::String(_)) => Ok(Checksum { name: "sha256".to_owned(), checksum: self.take("checksum")? }),
            _ => self.take("checksum"),
        }
    }

    fn node(mut self) -> serde_json::Result<Node> {
        let identifier = self.take::<Option<String>>("alias")?.or(self.take("identifier")?);
        Ok(Node {
            kind: self.kind()?,
            unique_id: self.take("unique_id")?,
            name: self.take("name")?,
            package_name: self.take("package_name")?,
            fqn: self.take("fqn")?,
            path: self.take("path")?,
            original_file_path: self.take("original_file_path")?,
            patch_path: self.take("patch_path")?,
            relation: Relation {
                database: self.take("database")?,
                schema: self.take("schema")?,
                identifier,
                quoting: Quoting::ALL,
            },
            relation_name: self.take("relation_name")?,
            raw_code: self.take("raw_code")?,
            line: None,
            entry: Vec::new(),
            checksum: self.checksum()?,
            config: self.take("config")?,
            unrendered_config: self.take("unrendered_config")?,
            tags: self.take("tags")?,
            description: self.take("description")?,
            columns: self.take("columns")?,
            refs: self.take("refs")?,
            sources: self.take("sources")?,
            depends_on: self.take("depends_on")?,
            extra: self.0,
        })
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Fields(JsonMap::deserialize(deserializer)?).node().map_err(Error::custom)
    }
}
