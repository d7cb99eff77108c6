//! Cuts a script into statements, for a warehouse that takes one at a time.

use std::sync::LazyLock;

use regex::Regex;

/// Each statement of a script in standard SQL, without its semicolon. A piece that is only comments is left out.
pub fn statements(script: &str) -> Vec<&str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(--[^\n]*|(?s:/\*.*?\*/))|'[^']*'|"[^"]*"|[^\s;'"/-]+|\S"#).expect("the pattern is valid")
    });
    statements_by(&TOKEN, script)
}

/// A statement without the comments and the space before it.
pub(crate) fn from_first_word(statement: &str) -> &str {
    static PREAMBLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(\s|--[^\n]*|(?s:/\*.*?\*/))*").expect("the pattern is valid"));
    &statement[PREAMBLE.find(statement).map_or(0, |found| found.end())..]
}

/// [`statements`] in another dialect. `token` matches each of its literals and quoted names whole, each semicolon, all
/// other code, and each comment as its first group.
pub fn statements_by<'a>(token: &Regex, script: &'a str) -> Vec<&'a str> {
    let (mut found, mut start, mut has_code) = (Vec::new(), 0, false);
    for token in token.captures_iter(script).filter(|it| it.get(1).is_none()).map(|it| it.get_match()) {
        match token.as_str() {
            ";" => {
                found.extend(std::mem::take(&mut has_code).then(|| &script[start..token.start()]));
                start = token.end();
            }
            _ => has_code = true,
        }
    }
    found.extend(has_code.then(|| &script[start..]));
    found
}

#[cfg(test)]
mod tests {
    use super::statements;

    #[test]
    fn only_a_semicolon_in_code_ends_a_statement() {
        let script = "select 'it''s;' as \"a;\", 1-1/2--x;'\n;/* ; */ select 2;; -- the end";
        assert_eq!(statements(script), ["select 'it''s;' as \"a;\", 1-1/2--x;'\n", "/* ; */ select 2"]);
    }
}
