//! Strips from a template or from SQL what cannot change the rows of a first run.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

/// SQL's tokens with one space between them: no comments, no layout, and one letter case outside quotes.
pub(super) fn words_of(sql: &str) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"--[^\n]*|(?s:/\*.*?\*/)|'[^']*'|"[^"]*"|`[^`]*`|\w+|\S"#).expect("the pattern is valid")
    });
    let tokens = TOKEN.find_iter(sql).map(|token| token.as_str());
    let code = tokens.filter(|token| !token.starts_with("--") && !token.starts_with("/*"));
    code.map(|token| if token.starts_with(['\'', '"', '`']) { token.to_owned() } else { token.to_lowercase() })
        .join(" ")
}

/// A template without its comments, its `config()` calls, its whitespace control, and what only an incremental run
/// reaches.
pub(super) fn code_of(template: &str) -> String {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)\{#.*?#\}|\{\{-?\s*config\s*\(.*?\)\s*-?\}\}|\{%[-+]?\s*((\w+).*?)\s*[-+]?%\}")
            .expect("the pattern is valid")
    });
    let (mut code, mut at, mut blocks) = (String::new(), 0, Vec::new());
    for tag in TAG.captures_iter(template) {
        let was_shown = !blocks.contains(&Block::Hidden);
        let (statement, keyword) = (tag.get(1).map_or("", |it| it.as_str()), tag.get(2).map_or("", |it| it.as_str()));
        let is_kept = match (keyword, blocks.last_mut()) {
            ("if", _) if is_incremental_only(statement) => {
                blocks.push(Block::Hidden);
                false
            }
            ("if", _) => {
                blocks.push(Block::Plain);
                true
            }
            ("for", _) => {
                blocks.push(Block::Plain);
                true
            }
            ("else" | "elif", Some(block @ Block::Hidden)) => {
                *block = if keyword == "else" { Block::Otherwise } else { Block::Plain };
                keyword == "elif"
            }
            ("endif" | "endfor", _) => blocks.pop() == Some(Block::Plain),
            _ => !statement.is_empty(),
        };
        if was_shown {
            code.push_str(&template[at..tag.get_match().start()]);
        }
        if is_kept && !blocks.contains(&Block::Hidden) {
            code.extend(["{% ", statement, " %}"]);
        }
        at = tag.get_match().end();
    }
    (code + &template[at..]).replace("{{-", "{{").replace("-}}", "}}")
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Block {
    Plain,
    /// The branch of an `if` that only an incremental run takes.
    Hidden,
    /// That `if`'s `else`, which a first run always takes.
    Otherwise,
}

fn is_incremental_only(statement: &str) -> bool {
    let words = statement.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|it| !it.is_empty());
    let words = words.collect_vec();
    words.contains(&"is_incremental")
        && !statement.contains(['=', '!'])
        && !words.iter().any(|word| ["not", "or", "is"].contains(word))
}

#[cfg(test)]
mod tests {
    use super::{code_of, words_of};

    fn essence(template: &str) -> String {
        words_of(&code_of(template))
    }

    #[test]
    fn comments_layout_settings_and_incremental_blocks_are_not_of_the_essence() {
        let plain = essence("select a+1 from t {% if x %}where b{% endif %}");
        for same in [
            "-- it's new\nSELECT a + 1 /* one */\nFROM t {# why's that #}{%- if x -%} where b {%- endif %}",
            "{{ config(tags=['a']) }} select a+1 from t {% if x %}where b{% endif %}",
            "select a+1 from t {% if x %}where b{% if is_incremental() and y %}{% if z %}c{% else %}d{% endif %}{% endif %}{% endif %}",
            "select a+1 {% if is_incremental() %}{% for i in l %}{% else %}e{% endfor %}{% else %}from t{% endif %} {% if x %}where b{% endif %}",
        ] {
            assert_eq!(essence(same), plain, "{same}");
        }
    }

    #[test]
    fn literals_and_first_run_branches_are() {
        for (one, other) in [
            ("select 'a  b'", "select 'a b'"),
            ("select '-- A'", "select '-- a'"),
            ("{% if not is_incremental() %}a{% endif %}", "{% if not is_incremental() %}b{% endif %}"),
            ("{% if is_incremental() or x %}a{% endif %}", "{% if is_incremental() or x %}b{% endif %}"),
        ] {
            assert_ne!(essence(one), essence(other));
        }
    }
}
