//! What a flag is, and how its value is read from the command line, a variable or the project.

use clap::{Arg, ArgAction, ArgMatches};
use itertools::Itertools;
use siltstone_core::{Diagnostic, Json, JsonMap, yaml};

/// One of dbt's flags, or one of ours.
#[derive(Debug, Clone, Copy)]
pub struct Flag {
    pub long: &'static str,
    pub kind: Kind,
    pub reach: Reach,
    help: &'static str,
    shorts: &'static str,
    aliases: &'static [&'static str],
}

/// The values that a flag takes.
#[derive(Debug, Clone, Copy)]
pub enum Kind {
    /// `--name` or `--no-name`, with its default.
    Switch(Option<bool>),
    /// A switch for one of dbt's mechanisms that is always on or always off here. The help says why.
    Fixed(bool),
    /// Any text, with the name that `--help` gives it.
    Text(&'static str),
    /// An argument with no `--name` before it.
    Positional,
    /// The first is the default.
    Choice(&'static [&'static str]),
    Number(Option<i64>),
    /// One value or more.
    Words(&'static str),
    /// A YAML mapping.
    Mapping,
}

/// Where a flag can be set. Each includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    CommandLine,
    /// `DBT_<NAME>` or `DBT_ENGINE_<NAME>`.
    Environment,
    /// `flags:` in `dbt_project.yml`.
    Project,
}

impl Flag {
    pub const fn new(long: &'static str, kind: Kind, reach: Reach, help: &'static str) -> Self {
        Self { long, kind, reach, help, shorts: "", aliases: &[] }
    }

    /// Gives it one-letter names.
    pub const fn short(self, shorts: &'static str) -> Self {
        Self { shorts, ..self }
    }

    pub const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    /// Its name in `run_results.json`, in the project's `flags:` and in [`super::Args`].
    pub fn key(&self) -> String {
        self.long.replace('-', "_")
    }

    pub fn default(&self) -> Option<Json> {
        match self.kind {
            Kind::Switch(default) => default.map(Json::from),
            Kind::Fixed(always) => Some(always.into()),
            Kind::Choice(choices) => choices.first().map(|choice| Json::from(*choice)),
            Kind::Number(default) => default.map(Json::from),
            Kind::Words(_) => Some(Json::Array(Vec::new())),
            Kind::Mapping => Some(JsonMap::new().into()),
            Kind::Text(_) | Kind::Positional => None,
        }
    }

    /// What to tell a user who asks for a mechanism that we do not have.
    pub fn notice(&self, value: &Json) -> Option<String> {
        let Kind::Fixed(always) = self.kind else { return None };
        (value != always).then(|| format!("Setting {} to {value} has no effect. {}.", self.key(), self.help))
    }

    pub fn arguments(&self) -> Vec<Arg> {
        if let Kind::Positional = self.kind {
            return vec![Arg::new(self.long).value_name(self.key().to_uppercase()).help(self.help)];
        }
        let mut shorts = self.shorts.chars();
        let arg = Arg::new(self.long).long(self.long).short(shorts.next()).short_aliases(shorts);
        let arg = arg.aliases(self.aliases).help(self.help);
        match self.kind {
            Kind::Switch(default) => {
                let (on, off) = self.switches(arg);
                vec![on.hide(default == Some(true)), off.hide(default != Some(true))]
            }
            Kind::Fixed(_) => <[Arg; 2]>::from(self.switches(arg)).map(|arg| arg.hide(true)).into(),
            Kind::Choice(choices) => vec![arg.value_name("CHOICE").value_parser(choices.to_vec()).ignore_case(true)],
            Kind::Number(_) => vec![arg.value_name("N").allow_negative_numbers(true)],
            Kind::Words(name) => vec![arg.value_name(name).num_args(1..).action(ArgAction::Append)],
            Kind::Mapping => vec![arg.value_name("YAML")],
            Kind::Text(name) => vec![arg.value_name(name).allow_hyphen_values(name == "SQL")],
            Kind::Positional => vec![arg],
        }
    }

    fn switches(&self, arg: Arg) -> (Arg, Arg) {
        let off = Arg::new(self.negated()).long(self.negated()).help(self.help).overrides_with(self.long);
        (arg.action(ArgAction::SetTrue), off.action(ArgAction::SetTrue))
    }

    fn negated(&self) -> String {
        format!("no-{}", self.long)
    }

    pub fn on_command_line(&self, matches: &ArgMatches) -> Result<Option<Json>, Diagnostic> {
        match self.kind {
            Kind::Switch(_) | Kind::Fixed(_) if matches.get_flag(&self.negated()) => Ok(Some(false.into())),
            Kind::Switch(_) | Kind::Fixed(_) => Ok(matches.get_flag(self.long).then_some(true.into())),
            Kind::Words(_) => Ok(matches.get_many::<String>(self.long).map(|words| words.cloned().collect())),
            _ => {
                let text = matches.get_one::<String>(self.long);
                text.map(|text| self.read(text, &format!("--{}", self.long))).transpose()
            }
        }
    }

    pub fn in_environment(&self) -> Result<Option<Json>, Diagnostic> {
        if self.reach < Reach::Environment {
            return Ok(None);
        }
        let name = self.key().to_uppercase();
        [format!("DBT_ENGINE_{name}"), format!("DBT_{name}")]
            .into_iter()
            .find_map(|variable| {
                let text = std::env::var(&variable).ok().filter(|text| !text.is_empty())?;
                Some(self.read(&text, &variable))
            })
            .transpose()
    }

    pub fn in_project(&self, flags: &JsonMap) -> Result<Option<Json>, Diagnostic> {
        let value = flags.get(&self.key()).filter(|value| self.reach == Reach::Project && !value.is_null());
        let text = value.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        text.map(|text| self.read(&text, &format!("flags.{} in dbt_project.yml", self.key()))).transpose()
    }

    fn read(&self, text: &str, origin: &str) -> Result<Json, Diagnostic> {
        let refuse = |wanted: &str| Diagnostic::runtime(format!("{origin} must be {wanted}, not '{text}'."));
        let word = text.trim().to_lowercase();
        match self.kind {
            Kind::Switch(_) | Kind::Fixed(_) => match word.as_str() {
                "1" | "true" | "t" | "yes" | "y" | "on" => Ok(true.into()),
                "0" | "false" | "f" | "no" | "n" | "off" => Ok(false.into()),
                _ => Err(refuse("true or false")),
            },
            Kind::Choice(choices) if choices.contains(&word.as_str()) => Ok(word.into()),
            Kind::Choice(choices) => Err(refuse(&format!("one of {}", choices.iter().join(", ")))),
            Kind::Number(_) => word.parse::<i64>().map(Json::from).map_err(|_| refuse("a whole number")),
            Kind::Words(_) => Ok(text.split_whitespace().collect()),
            Kind::Mapping => match yaml::parse(text).map_err(|error| error.about(origin))? {
                Json::Null => Ok(JsonMap::new().into()),
                mapping @ Json::Object(_) => Ok(mapping),
                _ => Err(refuse("a YAML mapping, such as '{key: value}'")),
            },
            Kind::Text(_) | Kind::Positional => Ok(text.into()),
        }
    }
}
