//! Everything that the user sees: the console, `dbt.log`, and the reports for CI.

pub mod drift;
pub mod github;
pub mod junit;
mod log_file;
pub mod nodes;
mod record;
pub mod summary;
pub mod table;
mod warnings;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, PoisonError};

use console::style;
use indicatif::ProgressBar;
use serde_json::json;
use siltstone_core::event::EventSink;
use siltstone_core::project::ProjectFile;
use siltstone_core::{Diagnostic, Diagnostics, Event, Json, NodeId, Warning};

use self::log_file::LogFile;
pub use self::record::{Format, Kind, Level, Record};
use self::warnings::{Treatment, WarningPolicy};
use crate::args::Args;

/// Sends each record to the console and to the log file, from any thread.
#[derive(Default)]
pub struct Reporter {
    console: Filter,
    file: Option<(Filter, Mutex<LogFile>)>,
    colour: bool,
    quiet: bool,
    hides_prints: bool,
    warnings: WarningPolicy,
    invocation_id: String,
    project_root: PathBuf,
    /// The live progress, which has to make way for each line.
    progress: OnceLock<ProgressBar>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Filter {
    level: Level,
    format: Format,
}

impl Reporter {
    /// A reporter as `args` ask, with a log file if there is a project.
    pub fn new(args: &Args, invocation_id: &str, project: Option<&ProjectFile>) -> Result<Self, Diagnostic> {
        let level = match (args.quiet, args.debug) {
            (true, _) => args.log_level.max(Level::Error),
            (false, true) => Level::Debug,
            (false, false) => args.log_level,
        };
        let no_color = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let colour = args.use_colors.unwrap_or(!no_color && (io::stdout().is_terminal() || github::is_running()));
        console::set_colors_enabled(colour);
        let file_filter = Filter { level: args.log_level_file, format: args.log_format_file };
        let open = |project: &ProjectFile| {
            let folder = args.log_path.clone().unwrap_or_else(|| project.log_path());
            LogFile::open(&folder, args.log_file_max_bytes).map(|file| (file_filter, Mutex::new(file)))
        };
        let file = project.filter(|_| file_filter.level != Level::None).map(open).transpose()?;
        Ok(Self {
            console: Filter { level, format: args.log_format },
            file,
            colour,
            quiet: args.quiet,
            hides_prints: !args.print,
            warnings: WarningPolicy::new(args)?,
            invocation_id: invocation_id.to_owned(),
            project_root: project.map(|project| project.root.clone()).unwrap_or_default(),
            progress: OnceLock::new(),
        })
    }

    /// What to say about warnings that the user names and we never give.
    pub fn notices(&self) -> impl Iterator<Item = String> {
        self.warnings.notices()
    }

    pub fn info(&self, message: impl Into<String>) {
        self.write(&Record::new(Kind::NOTE, Level::Info, message));
    }

    pub fn error(&self, message: impl Into<String>) {
        self.write(&Record::new(Kind::NOTE, Level::Error, message));
    }

    pub fn blank_line(&self) {
        self.write(&Record::new(Kind::BLANK, Level::Info, ""));
    }

    /// Prints what the command was asked for.
    pub fn print(&self, text: impl Into<String>) {
        self.write(&Record::new(Kind::PRINT, Level::Info, text));
    }

    /// Prints what the command was asked for under `heading`, which `--quiet` leaves out.
    pub fn answer(&self, kind: Kind, heading: Option<&str>, text: &str, data: impl FnOnce() -> Json) {
        match heading {
            _ if self.quiet => self.print(text),
            Some(heading) => self.say(kind, Level::Info, format!("{heading}\n{text}"), data),
            None => self.say(kind, Level::Info, text, data),
        }
    }

    /// Reports what stopped the command.
    pub fn fatal(&self, errors: &Diagnostics) {
        let message = format!("{} Encountered an error:\n{errors}", style("[ERROR]").red());
        self.say(Kind("MainEncounteredError", "Z002"), Level::Error, message, || json!({"exc": errors.to_string()}));
        errors.0.iter().for_each(|error| github::annotate_error(self, error));
    }

    /// Writes a message. `data` is called only if a JSON log will show it.
    pub fn say(&self, kind: Kind, level: Level, message: impl Into<String>, data: impl FnOnce() -> Json) {
        let wants_data = self.filters().any(|filter| filter.format == Format::Json && level >= filter.level);
        self.write(&Record { data: wants_data.then(data), ..Record::new(kind, level, message) });
    }

    fn filters(&self) -> impl Iterator<Item = Filter> {
        std::iter::once(self.console).chain(self.file.as_ref().map(|(filter, _)| *filter))
    }

    /// A full disk or a closed pipe must not stop a load halfway, so failed writes are dropped.
    fn write(&self, record: &Record) {
        if record.level >= self.console.level || record.kind == Kind::PRINT {
            self.to_console(&record.spell(self.console.format, self.colour, &self.invocation_id));
        }
        if let Some((filter, file)) = self.file.as_ref().filter(|(filter, _)| record.level >= filter.level) {
            let text = record.spell(filter.format, false, &self.invocation_id);
            file.lock().unwrap_or_else(PoisonError::into_inner).write(&text).ok();
        }
    }

    fn to_console(&self, text: &str) {
        let write = || io::stdout().write_all(text.as_bytes()).ok();
        match self.progress.get() {
            Some(progress) => progress.suspend(write),
            None => write(),
        };
    }

    /// Whether a person is watching the console's ordinary lines.
    fn is_live(&self) -> bool {
        self.console.level == Level::Info && self.console.format == Format::Text && io::stdout().is_terminal()
    }
}

impl EventSink for Reporter {
    fn emit(&self, node: Option<&NodeId>, event: Event) {
        let (kind, level, message) = match event {
            Event::Debug(message) => (Kind::NOTE, Level::Debug, message),
            Event::Sql(sql) => {
                let message = format!("On {}: {sql}", node.map_or("master", |id| id));
                (Kind("SQLQuery", "E016"), Level::Debug, message)
            }
            Event::Info(message) => (Kind("JinjaLogInfo", "I062"), Level::Info, message),
            Event::Print(_) if self.hides_prints => return,
            Event::Print(message) => (Kind::PRINT, Level::Info, message),
            Event::Warning { name, .. } if self.warnings.treatment(name) == Treatment::Silence => return,
            Event::Warning { name, message } => {
                (Kind(name.into(), ""), Level::Warn, format!("{}: {message}", style("[WARNING]").yellow()))
            }
            Event::Batch(batch) => nodes::batch_line(&batch),
            Event::Notice(message) => (Kind("Notice", ""), Level::Warn, format!("{} {message}", style("note:").cyan())),
        };
        let data = || json!({"msg": console::strip_ansi_codes(&message), "node_info": {"unique_id": node}});
        self.say(kind, level, message.as_str(), data);
    }

    fn is_fatal(&self, warning: Warning) -> bool {
        self.warnings.treatment(warning) == Treatment::Fail
    }
}
