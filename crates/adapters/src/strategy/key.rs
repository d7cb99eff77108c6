//! A `unique_key`, and the condition under which a stored row has the key of a row in the batch.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use siltstone_core::{Diagnostic, Json};

use crate::{Column, Dialect, Result, names};

/// The parts of a `unique_key`. A model with none has an empty key.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Key {
    pub parts: Vec<KeyPart>,
    /// Whether a row whose every part is NULL is to match nothing, although some of its parts match NULL.
    pub null_is_distinct: bool,
}

/// One column or expression of a key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KeyPart {
    pub sql: String,
    /// Whether NULL matches NULL. It is off where the batch has no NULL, as `=` is the quickest join everywhere.
    pub matches_null: bool,
    /// The stored column's type, if the batch has the column in a type that must be cast before they are compared.
    pub cast: Option<String>,
}

impl Key {
    /// Reads the setting: a column, an expression, or a list of them.
    pub fn parse(setting: Option<&Json>) -> Result<Self> {
        let written = match setting {
            None | Some(Json::Null | Json::Bool(false)) => Vec::new(),
            Some(Json::String(text)) => split_columns(text),
            Some(Json::Array(items)) if items.iter().all(Json::is_string) => {
                items.iter().filter_map(Json::as_str).collect()
            }
            Some(other) => {
                return Err(Diagnostic::compilation(format!("The unique_key {other} is not valid"))
                    .hint("Give a column, an expression, or a list of columns."));
            }
        };
        let written = written.into_iter().map(str::trim).filter(|part| !part.is_empty()).unique().collect_vec();
        let is_composite = written.len() > 1;
        let part = |sql: &str| KeyPart { sql: sql.to_owned(), matches_null: is_composite, cast: None };
        Ok(Self { parts: written.into_iter().map(part).collect(), null_is_distinct: is_composite })
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// Compares the parts, given how to write each one for the batch and for the table.
    pub fn matches<D: Dialect + ?Sized>(
        &self,
        dialect: &D,
        batch: impl Fn(usize, &KeyPart) -> String,
        stored: impl Fn(&KeyPart) -> String,
    ) -> Vec<String> {
        let batch = self.parts.iter().enumerate().map(|(index, part)| batch(index, part)).collect_vec();
        let compare = |(part, new): (&KeyPart, &String)| match part.matches_null {
            true => dialect.null_safe_equal(new, &stored(part)),
            false => format!("{new} = {}", stored(part)),
        };
        let mut conditions = self.parts.iter().zip(&batch).map(compare).collect_vec();
        if self.null_is_distinct && self.parts.iter().all(|part| part.matches_null) {
            conditions.push(batch.iter().map(|part| format!("{part} is not null")).join(" or "));
        }
        conditions
    }

    /// True of a row whose every part is NULL.
    pub fn is_null(&self) -> String {
        self.parts.iter().map(|part| format!("{} is null", part.of(None))).join(" and ")
    }
}

impl KeyPart {
    pub fn is_column(&self) -> bool {
        names::identifier(&self.sql).is_some()
    }

    /// The part for a stored row. An expression is left as it is, so its columns resolve by scope.
    pub fn of(&self, alias: Option<&str>) -> String {
        match alias {
            _ if !self.is_column() => super::parenthesised(&self.sql),
            Some(alias) => format!("{alias}.{}", self.sql),
            None => self.sql.clone(),
        }
    }

    /// The same for a row of the batch, as it will be stored.
    pub fn of_batch(&self, alias: Option<&str>) -> String {
        self.as_stored(self.of(alias))
    }

    /// A value of the batch in the stored column's type.
    pub fn as_stored(&self, value: String) -> String {
        match &self.cast {
            Some(data_type) => format!("cast({value} as {data_type})"),
            None => value,
        }
    }

    /// The part with each of its columns given an alias, for where the table and the batch have the same names.
    pub fn qualified<D: Dialect + ?Sized>(&self, dialect: &D, alias: &str, columns: &[Column]) -> String {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r#"'[^']*'|(::\s*|\.|(?i:\bas\s+))?("[^"]*"|`[^`]*`|[\w$]+)(\s*[('])?"#;
            Regex::new(pattern).expect("the pattern is valid")
        });
        if self.is_column() {
            return self.of(Some(alias));
        }
        let case = dialect.capabilities().case;
        let is_column = |word: &str| {
            names::identifier(word)
                .is_some_and(|(name, quoted)| names::find_column(case, columns, &name, quoted).is_some())
        };
        let (expression, mut result, mut at) = (self.of(None), String::new(), 0);
        while let Some(token) = TOKEN.captures_at(&expression, at) {
            // After `::`, `.` or `as` a word is a type or a field. Before `(` or a literal it is a function or a type.
            let stands_alone = token.get(1).is_none() && token.get(3).is_none();
            let end = token.get(2).unwrap_or(token.get_match()).end();
            match token.get(2).filter(|word| stands_alone && is_column(word.as_str())) {
                Some(word) => result.extend([&expression[at..word.start()], alias, ".", word.as_str()]),
                None => result.push_str(&expression[at..end]),
            }
            at = end;
        }
        result + &expression[at..]
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.parts.iter().map(|part| &part.sql).format(", "))
    }
}

/// `'a, b'` and `'(a, b)'` are lists of columns. Any other text is one expression.
pub(crate) fn split_columns(text: &str) -> Vec<&str> {
    let inner = text.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(text);
    let parts = inner.split(',').collect_vec();
    if parts.iter().all(|part| names::identifier(part).is_some()) { parts } else { vec![text] }
}
