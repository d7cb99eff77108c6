//! One message, and its spelling in each log format.

use std::borrow::Cow;

use chrono::Utc;
use serde::Deserialize;
use serde_json::json;
use siltstone_core::{Json, artifact, secret};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    Debug,
    #[default]
    Info,
    Warn,
    Error,
    None,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    #[serde(alias = "default")]
    Text,
    /// Text, with the level and the thread.
    Debug,
    Json,
}

/// The name and code of a kind of message. Orchestrators match on them, so they are dbt's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kind(pub &'static str, pub &'static str);

impl Kind {
    pub const NOTE: Self = Self("Note", "Z050");
    pub const BLANK: Self = Self("Formatting", "Z017");
    /// What a command was asked to print: no time before it, and shown even under `--quiet`.
    pub const PRINT: Self = Self("PrintEvent", "Z052");
}

/// One message.
#[derive(Debug, Clone)]
pub struct Record {
    pub kind: Kind,
    pub level: Level,
    /// May hold colour codes.
    pub message: String,
    /// The `data` of the JSON format.
    pub data: Option<Json>,
}

impl Record {
    pub fn new(kind: Kind, level: Level, message: impl Into<String>) -> Self {
        Self { kind, level, message: message.into(), data: None }
    }

    /// The record as whole lines, with its secrets masked.
    pub fn spell(&self, format: Format, colour: bool, invocation_id: &str) -> String {
        let message = secret::scrub(&self.message);
        let keeps_codes = (colour && format != Format::Json) || !message.contains('\x1b');
        let message = if keeps_codes { Cow::Borrowed(&*message) } else { console::strip_ansi_codes(&message) };
        let (now, thread) = (Utc::now(), std::thread::current());
        let (level, thread): (&str, _) = (self.level.into(), thread.name().unwrap_or("main"));
        match format {
            Format::Text | Format::Debug if self.kind == Kind::PRINT => format!("{message}\n"),
            Format::Text => format!("{}  {message}\n", now.format("%H:%M:%S")),
            Format::Debug => format!("{} [{level:<5}] [{thread}]: {message}\n", now.format("%H:%M:%S%.6f")),
            Format::Json => {
                let data = self.data.as_ref().map_or_else(|| json!({"msg": message}), secret::scrub_json);
                let info = json!({
                    "category": "",
                    "code": self.kind.1,
                    "extra": artifact::custom_env(),
                    "invocation_id": invocation_id,
                    "level": level,
                    "msg": message,
                    "name": self.kind.0,
                    "pid": std::process::id(),
                    "thread": thread,
                    "ts": artifact::timestamp(now),
                });
                format!("{}\n", json!({"data": data, "info": info}))
            }
        }
    }
}
