//! The name of a table or a view, apart from how a warehouse spells it.

use serde::{Deserialize, Serialize};

/// What a relation is in the warehouse.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RelationType {
    Table,
    View,
    MaterializedView,
    External,
    /// An ephemeral model.
    Cte,
}

/// Which parts of a name are written in quotes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Quoting {
    pub database: bool,
    pub schema: bool,
    pub identifier: bool,
}

impl Quoting {
    pub const ALL: Self = Self { database: true, schema: true, identifier: true };
    pub const NONE: Self = Self { database: false, schema: false, identifier: false };
}

/// A name of up to three parts. With no identifier it names a schema; with only one, a temporary table.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Relation {
    pub database: Option<String>,
    pub schema: Option<String>,
    pub identifier: Option<String>,
    pub quoting: Quoting,
}

impl Relation {
    /// Another relation in the same schema.
    #[must_use]
    pub fn sibling(&self, identifier: impl Into<String>) -> Self {
        Self { identifier: Some(identifier.into()), ..self.without_identifier() }
    }

    /// The schema that holds this relation.
    #[must_use]
    pub fn without_identifier(&self) -> Self {
        Self { database: self.database.clone(), schema: self.schema.clone(), identifier: None, quoting: self.quoting }
    }

    pub fn name(&self) -> &str {
        self.identifier.as_deref().unwrap_or_default()
    }
}
