//! The one shape in which an error reaches the user: where, why, and what to do.

use std::fmt;
use std::path::{Path, PathBuf};

/// The stage that found a fault. Scripts match these headings, so they are dbt's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Stage {
    #[strum(to_string = "Parsing Error")]
    Parsing,
    #[strum(to_string = "Compilation Error")]
    Compilation,
    #[strum(to_string = "Database Error")]
    Database,
    #[strum(to_string = "Runtime Error")]
    Runtime,
}

/// A fault, ready to show. Boxed, so that a `Result` stays small on the path that succeeds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic(Box<Details>);

/// The parts of a [`Diagnostic`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Details {
    pub stage: Stage,
    pub cause: String,
    /// What was being worked on, such as `model orders (models/orders.sql)`.
    pub subject: Option<String>,
    /// Relative to the project's root, for a file inside it.
    pub file: Option<PathBuf>,
    /// Counted from 1.
    pub line: Option<usize>,
    pub source_line: Option<String>,
    /// Further facts, such as the macros that led here.
    pub notes: Vec<String>,
    /// What to do about it.
    pub hint: Option<String>,
}

impl Diagnostic {
    pub fn new(stage: Stage, cause: impl fmt::Display) -> Self {
        Self(Box::new(Details {
            stage,
            cause: cause.to_string(),
            subject: None,
            file: None,
            line: None,
            source_line: None,
            notes: Vec::new(),
            hint: None,
        }))
    }

    /// A file that is not what dbt expects.
    pub fn parsing(cause: impl fmt::Display) -> Self {
        Self::new(Stage::Parsing, cause)
    }

    /// A template or a setting that cannot become SQL.
    pub fn compilation(cause: impl fmt::Display) -> Self {
        Self::new(Stage::Compilation, cause)
    }

    /// A refusal by the warehouse.
    pub fn database(cause: impl fmt::Display) -> Self {
        Self::new(Stage::Database, cause)
    }

    /// Anything else that stops work.
    pub fn runtime(cause: impl fmt::Display) -> Self {
        Self::new(Stage::Runtime, cause)
    }

    /// A file that could not be read or written. `action` is a verb, such as `read`.
    pub fn io(action: &str, path: &Path, error: impl fmt::Display) -> Self {
        Self::runtime(format!("Could not {action} {}: {error}", path.display()))
    }

    /// Names what was being worked on, unless that is already known.
    #[must_use]
    pub fn about(mut self, subject: impl fmt::Display) -> Self {
        self.0.subject.get_or_insert_with(|| subject.to_string());
        self
    }

    /// Names the file, unless a more exact place is already known.
    #[must_use]
    pub fn in_file(mut self, file: impl Into<PathBuf>) -> Self {
        self.0.file.get_or_insert_with(|| file.into());
        self
    }

    /// Names the line, counted from 1.
    #[must_use]
    pub fn at_line(mut self, line: usize) -> Self {
        self.0.line = Some(line);
        self
    }

    /// Names the line, and quotes it from the whole text of its file.
    #[must_use]
    pub fn quoting(mut self, text: &str, line: usize) -> Self {
        const WIDTH: usize = 200;
        self.0.source_line = text.lines().nth(line.saturating_sub(1)).map(|it| it.chars().take(WIDTH).collect());
        self.at_line(line)
    }

    #[must_use]
    pub fn note(mut self, note: impl fmt::Display) -> Self {
        self.0.notes.push(note.to_string());
        self
    }

    #[must_use]
    pub fn hint(mut self, hint: impl fmt::Display) -> Self {
        self.0.hint = Some(hint.to_string());
        self
    }

    /// Suggests the candidate that `written` is a likely slip for, if there is one.
    #[must_use]
    pub fn did_you_mean<'a>(self, written: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match nearest(written, candidates) {
            Some(name) => self.hint(format!("Did you mean '{name}'?")),
            None => self,
        }
    }
}

/// The candidate within a few keystrokes of `written`.
pub fn nearest<'a>(written: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let written = written.to_lowercase();
    let allowed = (written.len() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(written.len()) <= allowed)
        .map(|candidate| (strsim::osa_distance(&written, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}

impl std::ops::Deref for Diagnostic {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl std::ops::DerefMut for Diagnostic {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.stage)?;
        if let Some(subject) = &self.subject {
            write!(f, " in {subject}")?;
        }
        for line in self.cause.lines() {
            write!(f, "\n  {line}")?;
        }
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "\n  --> {}:{line}", file.display())?,
            (Some(file), None) => write!(f, "\n  --> {}", file.display())?,
            (None, _) => {}
        }
        if let (Some(line), Some(text)) = (self.line, &self.source_line) {
            write!(f, "\n  {line:>4} | {text}")?;
        }
        for note in &self.notes {
            write!(f, "\n  {note}")?;
        }
        if let Some(hint) = &self.hint {
            write!(f, "\n  hint: {hint}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Diagnostic {}

/// Every fault that a step found, so that the user mends them in one round.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    /// Keeps the error of `result`, or hands back its value.
    pub fn keep<T>(&mut self, result: Result<T, impl Into<Diagnostics>>) -> Option<T> {
        result.map_err(|errors| self.0.extend(errors.into().0)).ok()
    }

    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    /// Fails if anything was found.
    pub fn into_result(self) -> Result<(), Diagnostics> {
        if self.0.is_empty() { Ok(()) } else { Err(self) }
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", itertools::join(&self.0, "\n\n"))
    }
}

impl std::error::Error for Diagnostics {}
