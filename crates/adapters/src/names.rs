//! Names of scratch relations, and the reading of names that users write.

use sha2::{Digest, Sha256};
use siltstone_core::relation::Quoting;
use siltstone_core::{Diagnostic, Relation};

use crate::capabilities::Case;
use crate::{Column, Dialect};

/// A pattern for a relation's name in SQL, whose one group is its identifier with any quotes.
pub fn pattern() -> String {
    const PART: &str = r#"(?:"[^"]*"|`[^`]*`|[^ \t\r\n"`.,;()]+)"#;
    format!(r"(?:{PART}\.)*({PART})")
}

/// The suffix of a relation that is being built, or that holds a batch.
pub const STAGING: &str = "__dbt_tmp";
/// The suffix of a table that is set aside while another takes its name.
pub const BACKUP: &str = "__dbt_backup";

/// A relation beside `target` for work in progress. Its name is the same on every run, so that a run finds what an
/// interrupted one left. A name that would be too long is cut and given a hash, so that two never collide.
pub fn scratch(dialect: &dyn Dialect, target: &Relation, suffix: &str) -> Relation {
    let (name, room) = (target.name(), dialect.capabilities().max_name_bytes);
    if name.len() + suffix.len() <= room {
        return target.sibling(format!("{name}{suffix}"));
    }
    let hash = short_hash(name);
    let kept = name.floor_char_boundary(room.saturating_sub(suffix.len() + hash.len() + 1));
    target.sibling(format!("{}_{hash}{suffix}", &name[..kept]))
}

/// Refuses a name that the warehouse would cut short, and so could confuse with another.
pub(crate) fn check_length(dialect: &dyn Dialect, relation: &Relation) -> crate::Result<()> {
    let room = dialect.capabilities().max_name_bytes;
    match relation.identifier.as_ref().filter(|name| name.len() > room) {
        Some(name) => Err(Diagnostic::runtime(format!("Relation name '{name}' is longer than {room} characters"))
            .hint("Give the model a shorter alias. The limit is on the name's bytes.")),
        None => Ok(()),
    }
}

/// Twelve hex digits that stand for a text.
pub fn short_hash(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..6])
}

/// A relation's identifier alone, as a temporary table or the new name in a `rename` is written.
pub fn unqualified(relation: &Relation) -> Relation {
    Relation { database: None, schema: None, ..relation.clone() }
}

/// The relation that a catalog lists under `name` in `schema`.
pub fn listed(schema: &Relation, name: &str) -> Relation {
    Relation { quoting: Quoting { identifier: true, ..schema.quoting }, ..schema.sibling(name) }
}

/// The name in `written`, and whether it was in quotes. `None` for anything but one identifier.
pub fn identifier(written: &str) -> Option<(String, bool)> {
    let written = written.trim();
    for quote in ['"', '`'] {
        if let Some(inner) = written.strip_prefix(quote).and_then(|rest| rest.strip_suffix(quote)) {
            let doubled = format!("{quote}{quote}");
            let is_one = !inner.replace(&doubled, "").contains(quote);
            return is_one.then(|| (inner.replace(&doubled, &quote.to_string()), true));
        }
    }
    let is_bare = written.starts_with(|first: char| !first.is_ascii_digit()) && written.chars().all(is_name_char);
    is_bare.then(|| (written.to_owned(), false))
}

/// The column that a name means. One that matches as written is taken even if the warehouse would want it quoted.
pub fn find_column<'a>(case: Case, columns: &'a [Column], name: &str, quoted: bool) -> Option<&'a Column> {
    let wanted = case.fold_column(name, quoted);
    let folded = columns.iter().find(|column| case.fold_column(&column.name, true) == wanted);
    folded.or_else(|| columns.iter().find(|column| column.name == name))
}

/// The column that a setting names, with or without quotes. Failing that, one that differs from it only in case.
pub fn find_written<'a>(case: Case, columns: &'a [Column], written: &str) -> Option<&'a Column> {
    let (name, quoted) = identifier(written).unwrap_or_else(|| (written.to_owned(), true));
    find_column(case, columns, &name, quoted).or_else(|| columns.iter().find(|it| it.name.eq_ignore_ascii_case(&name)))
}

/// Whether SQL holds `name`, which may have dots, as a whole word in any case or quoting.
pub fn mentions(sql: &str, name: &str) -> bool {
    let plain = |text: &str| text.replace(['"', '`'], "").to_lowercase();
    let (sql, name) = (plain(sql), plain(name));
    sql.match_indices(&name)
        .any(|(at, _)| !sql[..at].ends_with(is_name_char) && !sql[at + name.len()..].starts_with(is_name_char))
}

/// Whether SQL names a relation by its schema and identifier.
pub fn reads(sql: &str, relation: &Relation) -> bool {
    mentions(sql, &format!("{}.{}", relation.schema.as_deref().unwrap_or_default(), relation.name()))
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}
