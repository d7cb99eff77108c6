//! What a user's SQL does to the connection that runs it, as far as its words tell.

use crate::{names, split};

/// What a statement does to the transaction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Control {
    Begin,
    End,
}

/// Each statement of a script that begins or ends a transaction.
pub fn controls(sql: &str) -> impl Iterator<Item = Control> {
    // After a procedure's `begin`, an `end` closes that block.
    let mut is_in_block = false;
    split::statements(sql).into_iter().filter_map(move |statement| {
        let code = split::from_first_word(statement).lines().map(|line| line.split("--").next().unwrap_or_default());
        let mut words = code.flat_map(str::split_whitespace).take_while(|word| !word.starts_with("/*"));
        let (verb, noun) = (words.next()?.to_ascii_lowercase(), words.next().map(str::to_ascii_lowercase));
        match (verb.as_str(), noun.as_deref(), words.next()) {
            ("begin", None | Some("transaction" | "work"), None) | ("start", Some("transaction"), None) => {
                Some(Control::Begin)
            }
            ("commit" | "rollback" | "abort", None | Some("transaction" | "work"), None) => Some(Control::End),
            ("end", None | Some("transaction" | "work"), None) if !is_in_block => Some(Control::End),
            _ => {
                is_in_block |= names::mentions(statement, "begin");
                None
            }
        }
    })
}

/// Whether SQL may change a setting or make a temporary object. A wrong yes only costs a new connection.
pub(super) fn alters_connection(sql: &str) -> bool {
    const WORDS: [&str; 8] = ["set", "use", "temp", "temporary", "session", "pragma", "prepare", "set_config"];
    let mut words = sql.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.any(|word| WORDS.iter().any(|known| word.eq_ignore_ascii_case(known)))
}
