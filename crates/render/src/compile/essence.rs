//! Strips from a template or from SQL what cannot change the rows of a first run.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

/// A string in Jinja.
const STRING: &str = r#"'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*""#;

/// SQL's tokens with one space between them: no comments, no layout, and one letter case outside quotes.
pub(super) fn words_of(sql: &str) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"--[^\n]*|(?s:/\*.*?\*/)|'[^']*'|"[^"]*"|`[^`]*`|(?s:\$\$.*?\$\$)|\b[eE]'(?s:\\.|[^'\\])*'|\w+|\S"#,
        )
        .expect("the pattern is valid")
    });
    let tokens = TOKEN.find_iter(sql).map(|token| token.as_str());
    let code = tokens.filter(|token| !token.starts_with("--") && !token.starts_with("/*"));
    code.map(|token| if token.ends_with(['\'', '"', '`', '$']) { token.to_owned() } else { token.to_lowercase() })
        .join(" ")
}

/// A template without its comments, its `config()` calls, its whitespace control, and what only an incremental run
/// reaches.
pub(super) fn code_of(template: &str) -> String {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        let config = format!(r#"\{{\{{-?\s*config\s*\((?:{STRING}|[^'"])*?\)\s*-?\}}\}}"#);
        Regex::new(&format!(r"(?s)\{{#.*?#\}}|{config}|\{{%[-+]?\s*((\w+).*?)\s*[-+]?%\}}"))
            .expect("the pattern is valid")
    });
    let (mut code, mut at, mut blocks) = (String::new(), 0, Vec::new());
    for tag in TAG.captures_iter(template) {
        let was_shown = is_shown(&blocks);
        let (statement, keyword) = (tag.get(1).map_or("", |it| it.as_str()), tag.get(2).map_or("", |it| it.as_str()));
        let is_kept = match (keyword, blocks.last_mut()) {
            ("if", _) if is_incremental_only(statement) => {
                blocks.push(Block::Hidden);
                false
            }
            ("if", _) if conjuncts(statement) == ["not is_incremental"] => {
                blocks.push(Block::FirstRun);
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
            ("else" | "elif", Some(block @ Block::FirstRun)) => {
                *block = Block::Unreached;
                false
            }
            ("elif", Some(block @ Block::Plain)) if is_incremental_only(statement) => {
                *block = Block::HiddenLater;
                false
            }
            ("else" | "elif", Some(block @ Block::HiddenLater)) => {
                *block = Block::Plain;
                true
            }
            ("endif" | "endfor", _) => matches!(blocks.pop(), Some(Block::Plain | Block::HiddenLater)),
            _ => !statement.is_empty(),
        };
        if was_shown {
            code.push_str(&template[at..tag.get_match().start()]);
        }
        if is_kept && is_shown(&blocks) {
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
    /// An `elif` that only an incremental run takes.
    HiddenLater,
    /// The branch of an `if` that a first run always takes.
    FirstRun,
    /// That `if`'s other branches.
    Unreached,
}

fn is_shown(blocks: &[Block]) -> bool {
    !blocks.iter().any(|block| matches!(block, Block::Hidden | Block::HiddenLater | Block::Unreached))
}

fn is_incremental_only(statement: &str) -> bool {
    conjuncts(statement).iter().any(|it| it == "is_incremental")
}

/// The conditions that must all hold for an `if` or an `elif`, without what they have in quotes or brackets.
fn conjuncts(statement: &str) -> Vec<String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"\(\s*is_incremental\(\)\s*\)|{STRING}|\w+|\S")).expect("the pattern is valid")
    });
    let (mut words, mut depth) = (Vec::new(), 0);
    for token in TOKEN.find_iter(statement).skip(1).map(|token| token.as_str()) {
        match token {
            "(" => depth += 1,
            ")" => depth -= 1,
            _ if depth > 0 => {}
            "or" | "if" => return Vec::new(),
            _ if token.starts_with('(') => words.push("is_incremental"),
            _ => words.push(token),
        }
    }
    words.split(|word| *word == "and").map(|words| words.join(" ").replace("dbt . ", "")).collect()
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
            "{{ config(post_hook=\"{{ f('}}') }}\", tags=['a']) }} select a+1 from t {% if x %}where b{% endif %}",
            "select a+1 from t {% if x %}where b{% elif is_incremental() and (y != 'or' or z) %}c{% endif %}",
            "select a+1 {% if not is_incremental() %}from t{% else %}from u{% endif %} {% if x %}where b{% endif %}",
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
            ("select $$A$$", "select $$a$$"),
            (r"select e'\' A'", r"select e'\' a'"),
            ("{% if not is_incremental() %}a{% endif %}", "{% if not is_incremental() %}b{% endif %}"),
            ("{% if is_incremental() or x %}a{% endif %}", "{% if is_incremental() or x %}b{% endif %}"),
        ] {
            assert_ne!(essence(one), essence(other));
        }
    }
}
