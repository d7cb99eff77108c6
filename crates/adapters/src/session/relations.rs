//! What a session can ask about relations and do to them, with the catalog kept true.

use std::collections::{HashMap, HashSet};

use siltstone_core::{Diagnostic, Event, Relation, RelationType};

use super::Session;
use crate::catalog::Doubt;
use crate::connection::Rows;
use crate::{Column, Listed, Result, names};

impl Session {
    /// The relation, if it exists. The first look into a schema lists all of it.
    pub fn relation(&self, relation: &Relation) -> Result<Option<Listed>> {
        self.warehouse.catalog().get(relation, || self.relations_uncached(relation))
    }

    /// What kind of relation this is, if it exists.
    pub fn kind_of(&self, relation: &Relation) -> Result<Option<RelationType>> {
        Ok(self.relation(relation)?.map(|listed| listed.kind))
    }

    /// What a schema holds.
    pub fn relations(&self, schema: &Relation) -> Result<Vec<Listed>> {
        self.warehouse.catalog().all(schema, || self.relations_uncached(schema))
    }

    /// What a schema holds, as the warehouse says now.
    pub fn relations_uncached(&self, schema: &Relation) -> Result<Vec<Listed>> {
        let schema = schema.without_identifier();
        self.events().debug(format!("Listing the relations of {}", self.dialect().render(&schema)));
        self.with_connection(|connection| connection.relations(&schema))
    }

    pub fn schemas(&self, database: Option<&str>) -> Result<Vec<String>> {
        self.with_connection(|connection| connection.schemas(database))
    }

    /// A relation's columns: none, if it does not exist.
    pub fn columns(&self, relation: &Relation) -> Result<Vec<Column>> {
        if self.warehouse.catalog().is_certain(relation) {
            return self.columns_of_existing(relation);
        }
        self.with_connection(|connection| connection.columns(relation))
    }

    /// The columns of a relation that must exist.
    pub fn columns_of_existing(&self, relation: &Relation) -> Result<Vec<Column>> {
        let columns = self.with_connection(|connection| connection.columns_of_existing(relation))?;
        if columns.is_empty() {
            // Taken at its word, this would make every stored column look removed.
            let name = self.dialect().render(relation);
            return Err(Diagnostic::database(format!("The warehouse lists no columns for {name}")));
        }
        Ok(columns)
    }

    /// The columns that a query would return.
    pub fn describe(&self, sql: &str) -> Result<Vec<Column>> {
        self.events().emit(Event::Sql(format!("-- Described, not run:\n{sql}")));
        self.with_connection(|connection| connection.describe(sql))
    }

    /// Adds rows to a table in bulk.
    pub fn load(&self, table: &Relation, rows: &Rows) -> Result<()> {
        self.events().debug(format!("Loading {} rows into {}", rows.count, self.dialect().render(table)));
        self.with_connection(|connection| connection.load(table, rows))
    }

    /// Tells the catalog what a relation now is: `None` once it is dropped.
    pub fn record(&self, relation: &Relation, kind: Option<RelationType>) {
        if relation.schema.is_none() {
            return;
        }
        let name = self.capabilities().case.stored(relation.name(), relation.quoting.identifier);
        if let Some(transaction) = &mut self.state.lock().transaction {
            transaction.recorded.push(Doubt::Name(name.clone()));
        }
        self.warehouse.catalog().set(relation, kind.map(|kind| Listed { name, kind, may_have_dependents: true }));
    }

    /// Creates those of the schemas that are missing. One that exists needs no privilege to create it.
    pub fn ensure_schemas<'a>(&self, schemas: impl IntoIterator<Item = &'a Relation>) -> Result<()> {
        let case = self.capabilities().case;
        let mut existing = HashMap::new();
        for schema in schemas {
            if !existing.contains_key(&schema.database) {
                let names = self.schemas(schema.database.as_deref())?;
                let names = names.iter().map(|name| case.fold(name, true)).collect::<HashSet<_>>();
                existing.insert(schema.database.clone(), names);
            }
            let mut name = case.fold(schema.schema.as_deref().unwrap_or_default(), schema.quoting.schema);
            // As in dbt, a schema's name is left for the warehouse to cut.
            name.truncate(name.floor_char_boundary(self.capabilities().max_name_bytes));
            if existing.get_mut(&schema.database).is_some_and(|names| names.insert(name.clone())) {
                match self.create_schema(schema) {
                    Ok(()) => self.warehouse.catalog().set_empty(schema),
                    // Another run got there first, and `if not exists` does not see what is yet to commit.
                    Err(_)
                        if self.schemas(schema.database.as_deref())?.iter().any(|it| case.fold(it, true) == name) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }

    pub fn create_schema(&self, schema: &Relation) -> Result<()> {
        self.execute(&self.dialect().create_schema(&schema.without_identifier())).map(drop)
    }

    /// Drops a schema with all that it holds.
    pub fn drop_schema(&self, schema: &Relation) -> Result<()> {
        self.execute_user(&self.dialect().drop_schema(&schema.without_identifier())).map(drop)
    }

    pub fn drop_relation(&self, relation: &Relation, kind: RelationType) -> Result<()> {
        self.execute(&self.dialect().drop_relation(relation, kind))?;
        self.record(relation, None);
        Ok(())
    }

    /// Drops a relation of whatever kind, if the catalog knows it.
    pub fn drop_if_listed(&self, relation: &Relation) -> Result<()> {
        self.kind_of(relation)?.map_or(Ok(()), |kind| self.drop_relation(relation, kind))
    }

    pub fn rename_relation(&self, from: &Relation, to: &Relation, kind: RelationType) -> Result<()> {
        self.execute(&self.dialect().rename(from, to, kind))?;
        self.record(from, None);
        self.record(to, Some(kind));
        Ok(())
    }

    /// Puts back a table that was set aside for a replacement which never arrived.
    pub(crate) fn restore_backup(&self, relation: &Relation) -> Result<()> {
        let backup = names::scratch(self.dialect(), relation, names::BACKUP);
        match (self.kind_of(relation)?, self.kind_of(&backup)?) {
            (None, Some(kind)) => self.rename_relation(&backup, relation, kind),
            _ => Ok(()),
        }
    }

    /// Deletes every row of a table.
    pub fn truncate(&self, table: &Relation) -> Result<()> {
        self.execute(&format!("delete from {} where true", self.dialect().render(table))).map(drop)
    }
}
