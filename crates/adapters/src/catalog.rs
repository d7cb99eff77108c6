//! The run's memory of which relations exist, so that each schema is listed once.
//!
//! Our own DDL updates it. After a user's DDL or a rollback, the names involved are only *doubted*: the next look-up
//! of one asks the warehouse again.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use regex::Regex;
use siltstone_core::Relation;

use crate::capabilities::Case;
use crate::{Listed, Result, names};

pub(crate) struct Catalog {
    case: Case,
    schemas: Mutex<HashMap<(String, String), Arc<Slot>>>,
}

#[derive(Default)]
struct Slot {
    /// Held while the warehouse is asked, so that workers who need the same schema share one query.
    relations: Mutex<Option<BTreeMap<String, Listed>>>,
    /// Lower-case identifiers. Apart from `relations`, so that casting doubt never waits for a query.
    doubted: Mutex<HashSet<String>>,
}

/// What can no longer be taken on trust.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Doubt {
    /// Relations of this identifier, in any schema.
    Name(String),
    Everything,
}

impl Catalog {
    pub fn new(case: Case) -> Self {
        Self { case, schemas: Mutex::default() }
    }

    /// One relation. `list` asks the warehouse about its schema.
    pub fn get(&self, relation: &Relation, list: impl FnOnce() -> Result<Vec<Listed>>) -> Result<Option<Listed>> {
        self.read(relation, Some(relation.name()), list, |relations| relations.get(&self.key(relation)).cloned())
    }

    /// All of a schema's relations, by name.
    pub fn all(&self, schema: &Relation, list: impl FnOnce() -> Result<Vec<Listed>>) -> Result<Vec<Listed>> {
        self.read(schema, None, list, |relations| relations.values().cloned().collect())
    }

    /// Whether a relation is known to exist, without asking the warehouse.
    pub fn is_certain(&self, relation: &Relation) -> bool {
        let slot = self.slot(relation);
        let is_listed = slot.relations.lock().as_ref().is_some_and(|known| known.contains_key(&self.key(relation)));
        is_listed && !slot.doubted.lock().contains(&relation.name().to_lowercase())
    }

    /// Notes that a relation now exists, or no longer does.
    pub fn set(&self, relation: &Relation, listed: Option<Listed>) {
        if let Some(relations) = self.slot(relation).relations.lock().as_mut() {
            match listed {
                Some(listed) => relations.insert(self.key(relation), listed),
                None => relations.remove(&self.key(relation)),
            };
        }
    }

    /// Notes that a schema holds nothing.
    pub fn set_empty(&self, schema: &Relation) {
        *self.slot(schema).relations.lock() = Some(BTreeMap::new());
    }

    pub fn doubt(&self, doubt: &Doubt) {
        let mut schemas = self.schemas.lock();
        match doubt {
            Doubt::Everything => schemas.clear(),
            Doubt::Name(name) => schemas.values().for_each(|slot| _ = slot.doubted.lock().insert(name.to_lowercase())),
        }
    }

    fn read<T>(
        &self,
        schema: &Relation,
        name: Option<&str>,
        list: impl FnOnce() -> Result<Vec<Listed>>,
        pick: impl FnOnce(&BTreeMap<String, Listed>) -> T,
    ) -> Result<T> {
        let slot = self.slot(schema);
        let mut relations = slot.relations.lock();
        let doubted: HashSet<String> = match name {
            Some(name) => slot.doubted.lock().take(&name.to_lowercase()).into_iter().collect(),
            None => std::mem::take(&mut slot.doubted.lock()),
        };
        if relations.is_none() || !doubted.is_empty() {
            let fresh = list().inspect_err(|_| slot.doubted.lock().extend(doubted.iter().cloned()))?;
            // The asker's transaction may predate other workers' commits, so it speaks only for what was in doubt.
            let is_first = relations.is_none();
            let is_wanted = |listed: &Listed| is_first || doubted.contains(&listed.name.to_lowercase());
            let known = relations.get_or_insert_default();
            known.retain(|_, listed| !is_wanted(listed));
            known.extend(fresh.into_iter().filter(is_wanted).map(|it| (self.case.fold(&it.name, true), it)));
        }
        Ok(pick(relations.get_or_insert_default()))
    }

    fn slot(&self, relation: &Relation) -> Arc<Slot> {
        let fold = |part: &Option<String>, quoted| self.case.fold(part.as_deref().unwrap_or_default(), quoted);
        let quoting = relation.quoting;
        let key = (fold(&relation.database, quoting.database), fold(&relation.schema, quoting.schema));
        self.schemas.lock().entry(key).or_default().clone()
    }

    fn key(&self, relation: &Relation) -> String {
        self.case.fold(relation.name(), relation.quoting.identifier)
    }
}

/// What a user's SQL may have created, dropped or renamed. Doubting too much only costs a query.
pub(crate) fn doubts_in(sql: &str) -> Vec<Doubt> {
    static DDL: LazyLock<Regex> = LazyLock::new(|| {
        let noun = r"(?i-u:\b(?:table|view|rename\s+to|swap\s+with)\s+(?:if\s+(?:not\s+)?exists\s+)?)";
        let name = names::pattern();
        let pattern = format!(r"{noun}{name}( *,)?|(?i-u:\b(?:drop|alter)\s+(?:schema|database)\b)");
        Regex::new(&pattern).expect("the pattern is valid")
    });
    let lower = sql.to_ascii_lowercase();
    if !["create", "drop", "alter"].iter().any(|verb| lower.split_whitespace().any(|word| word.ends_with(verb))) {
        return Vec::new();
    }
    let doubt = |found: regex::Captures| match (found.get(1), found.get(2)) {
        (Some(name), None) => Doubt::Name(name.as_str().trim_matches(['"', '`']).to_owned()),
        _ => Doubt::Everything,
    };
    DDL.captures_iter(sql).map(doubt).collect()
}

#[cfg(test)]
mod tests {
    use super::{Doubt, doubts_in};

    #[test]
    fn ddl_casts_doubt_on_the_names_it_touches() {
        let name = |name: &str| Doubt::Name(name.into());
        assert_eq!(doubts_in(r#"CREATE TABLE IF NOT EXISTS "db"."s"."my t"(id int)"#), [name("my t")]);
        assert_eq!(doubts_in("select 1;alter table s.a rename to b"), [name("a"), name("b")]);
        assert_eq!(doubts_in("drop table a, b"), [Doubt::Everything]);
        assert_eq!(doubts_in("drop schema s cascade"), [Doubt::Everything]);
        assert_eq!(doubts_in("select created_at from table_of_events"), []);
    }
}
