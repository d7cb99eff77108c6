//! `is_incremental()`, and the mistake of leaving out its parentheses.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use regex::Regex;
use siltstone_core::{Diagnostic, RelationType};

use super::{Pass, Scope};

pub(super) const NAME: &str = "is_incremental";

impl Scope {
    /// Whether the node adds to a table that it built before. The first answer stands for the whole scope, so the
    /// hooks of a first build still see a first build once the table is there.
    pub(crate) fn is_incremental(&self) -> Result<bool, Diagnostic> {
        let Some(running) = self.running() else { return Ok(false) };
        if let Some(answer) = self.was_incremental.get() {
            return Ok(*answer);
        }
        let answer = self.node.materialized() == "incremental"
            && !self.node.config.full_refresh(self.library.base.invocation.full_refresh)
            && running.session.kind_of(&self.node.relation)? == Some(RelationType::Table);
        Ok(*self.was_incremental.get_or_init(|| answer))
    }

    /// The macro was taken for its result. It is always true, and never equal to `true`.
    pub(super) fn note_uncalled(&self) {
        self.has_uncalled.store(true, Relaxed);
    }

    /// A value cannot tell that it is being compared, so this reads the node's code.
    pub(super) fn look_for_comparison(&self) {
        static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [r"(?i)\{[{%][^}]*\bis_incremental\s*([=!]=|is\s+(not\s+)?(true|false))", r"\bis_incremental\s*=[^=]"]
                .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
        });
        let code = &self.node.raw_code;
        if matches!(self.pass, Pass::First(_)) && is_bare_in(code) {
            let [compared, assigned] = &*PATTERNS;
            if compared.is_match(code) && !assigned.is_match(code) {
                self.note_uncalled();
            }
        }
    }

    /// The error for a macro that was not called, if there was one, at the line where that most likely happened.
    pub(super) fn take_uncalled(&self) -> Option<Diagnostic> {
        if !self.has_uncalled.swap(false, Relaxed) {
            return None;
        }
        let error = Diagnostic::compilation("is_incremental is used without its parentheses, so it never changes")
            .hint("Write is_incremental().");
        let line_in = |code: &str| code.lines().position(|line| line.contains('{') && is_bare_in(line));
        if let Some(index) = line_in(&self.node.raw_code) {
            return Some(error.quoting(&self.node.raw_code, index + 1).at_line(self.node.line.unwrap_or(1) + index));
        }
        let mut macros = self.library.all_written().filter_map(|definition| definition.written.as_ref());
        Some(match macros.find_map(|written| Some((written, line_in(&written.macro_sql)?))) {
            Some((written, index)) => (error.quoting(&written.macro_sql, index + 1).at_line(written.line + index))
                .in_file(self.library.projects.file_of(&written.package_name, &written.original_file_path)),
            None => error,
        })
    }
}

fn is_bare_in(code: &str) -> bool {
    code.split(NAME).skip(1).any(|rest| !rest.trim_start().starts_with('('))
}
