//! Python's `re`, on `fancy-regex`.

mod found;
mod syntax;

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use fancy_regex::{Regex, RegexBuilder};
use siltstone_core::limits;

use self::found::Found;
use self::syntax::{Anchor, Flags, translate};
use crate::jinja::builtins::pure;
use crate::jinja::value::{generator, kept_list};
use crate::jinja::{
    Arg, Object, ObjectRepr, Result, State, Value, bind, budget, fail, function, method, to_str, tuple,
};

/// How many compiled patterns a thread keeps.
const CACHED_PATTERNS: usize = 512;

/// Compiling a pattern takes about as long as this many turns of a loop.
const STEPS_PER_COMPILE: usize = 1_000;

const METHODS: [&str; 8] = ["match", "fullmatch", "search", "findall", "finditer", "split", "sub", "subn"];

pub fn member(name: &str) -> Option<Value> {
    match name {
        "compile" => Some(pure("compile", compile)),
        "escape" => Some(pure("escape", escape)),
        "NOFLAG" => Some(0.into()),
        _ => match METHODS.into_iter().find(|method| *method == name) {
            Some(name) => Some(function(name, move |state, args| call(state, name, args))),
            None => Flags::named(name).map(Value::from),
        },
    }
}

fn compile(args: &[Value]) -> Result<Value> {
    let [pattern, flags] = bind("compile", args, ["pattern", "flags"])?;
    let pattern = Pattern::new(&pattern, &flags)?;
    pattern.regex(Anchor::Anywhere, "").map(|_| Value::from_object(pattern))
}

fn escape(args: &[Value]) -> Result<Value> {
    let [text] = bind("escape", args, ["pattern"])?;
    let backslash = |it: char| "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(it).then_some('\\');
    let escaped: String = text.str()?.chars().flat_map(|it| backslash(it).into_iter().chain([it])).collect();
    budget::spend_text(escaped.len()).map(|()| escaped.into())
}

/// `re.name(pattern, ...)`, which is the pattern's method of the same name.
fn call(state: &mut State, name: &str, args: &[Value]) -> Result<Value> {
    match name {
        "sub" | "subn" => {
            let [pattern, with, text, count, flags] =
                bind(name, args, ["pattern", "repl", "string", "count", "flags"])?;
            Pattern::new(&pattern, &flags)?.substitute(state, name, &with, &text, &count)
        }
        "split" => {
            let [pattern, text, count, flags] = bind(name, args, ["pattern", "string", "maxsplit", "flags"])?;
            Pattern::new(&pattern, &flags)?.split(&text, &count)
        }
        _ => {
            let [pattern, text, flags] = bind(name, args, ["pattern", "string", "flags"])?;
            Pattern::new(&pattern, &flags)?.find(name, &text)
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Pattern {
    source: String,
    flags: Flags,
}

impl Pattern {
    fn new(pattern: &Arg, flags: &Arg) -> Result<Self> {
        match pattern.value()?.downcast_object_ref::<Self>() {
            Some(compiled) => Ok(compiled.clone()),
            None => Ok(Self { source: pattern.str()?.to_owned(), flags: Flags(flags.int_or(0)?) }),
        }
    }

    fn regex(&self, anchor: Anchor, text: &str) -> Result<Arc<Regex>> {
        thread_local! {
            static CACHE: RefCell<HashMap<(Pattern, Anchor, bool), Arc<Regex>>> = RefCell::default();
        }
        let key = (self.clone(), anchor, text.ends_with('\n') && self.source.contains('$'));
        if let Some(regex) = CACHE.with_borrow(|cache| cache.get(&key).cloned()) {
            return Ok(regex);
        }
        budget::spend(STEPS_PER_COMPILE + self.source.len() * 10)?;
        let mut builder = RegexBuilder::new(&translate(&self.source, self.flags, anchor, key.2));
        let regex = Arc::new(builder.backtrack_limit(limits::REGEX_BACKTRACKS).build().map_err(|it| self.fault(&it))?);
        CACHE.with_borrow_mut(|cache| {
            if cache.len() >= CACHED_PATTERNS {
                cache.clear();
            }
            cache.insert(key, regex.clone())
        });
        Ok(regex)
    }

    fn fault(&self, error: &fancy_regex::Error) -> crate::jinja::Error {
        let cause = match error {
            // The position is one in the rewritten pattern.
            fancy_regex::Error::ParseError(_, cause) => cause.to_string(),
            other => other.to_string(),
        };
        fail(format!("The regular expression '{}' failed: {cause}", self.source))
    }

    /// The matches from left to right, up to `most` of them if that is above zero.
    fn matches(&self, anchor: Anchor, text: &Arg, most: i64) -> Result<Vec<Found>> {
        let regex = self.regex(anchor, text.str()?)?;
        let (whole, text) = (text.value()?, text.str()?);
        budget::spend_text(text.len())?;
        let (mut all, mut from) = (Vec::new(), 0);
        while from <= text.len() && (most <= 0 || (all.len() as i64) < most) {
            let Some(captures) = regex.captures_from_pos(text, from).map_err(|it| self.fault(&it))? else { break };
            let found = Found::new(&regex, whole, captures.iter().map(|group| group.map(|it| it.range())).collect());
            let span = found.span();
            from =
                span.end + if span.is_empty() { text[span.end..].chars().next().map_or(1, char::len_utf8) } else { 0 };
            all.push(found);
            budget::turn(all.len() * regex.captures_len())?;
        }
        Ok(all)
    }

    fn find(&self, name: &str, text: &Arg) -> Result<Value> {
        let anchor = match name {
            "match" => Anchor::Start,
            "fullmatch" => Anchor::Whole,
            _ => Anchor::Anywhere,
        };
        let mut matches = self.matches(anchor, text, (!name.starts_with("find")).into())?.into_iter();
        match name {
            "findall" => kept_list(matches.map(|found| found.summary()).collect()),
            "finditer" => Ok(generator(matches.map(Value::from_object).collect())),
            _ => Ok(matches.next().map(Value::from_object).into()),
        }
    }

    fn split(&self, text: &Arg, most: &Arg) -> Result<Value> {
        let (mut parts, mut from) = (Vec::new(), 0);
        for found in self.matches(Anchor::Anywhere, text, most.int_or(0)?)? {
            parts.push(text.str()?.get(from..found.span().start).into());
            parts.extend(found.groups(&().into()));
            from = found.span().end;
        }
        parts.push(text.str()?[from..].into());
        kept_list(parts)
    }

    fn substitute(&self, state: &mut State, name: &str, with: &Arg, text: &Arg, most: &Arg) -> Result<Value> {
        let matches = self.matches(Anchor::Anywhere, text, most.int_or(0)?)?;
        let (with, text, count) = (with.value()?, text.str()?, matches.len());
        let (mut out, mut from) = (String::new(), 0);
        for found in matches {
            out += text.get(from..found.span().start).unwrap_or_default();
            from = found.span().end;
            match with.as_str() {
                Some(template) => found.expand(template, &mut out)?,
                None => out += &to_str(&with.call(state, &[Value::from_object(found)])?)?,
            }
            budget::check_text(out.len())?;
        }
        let result = Value::from(out + &text[from..]);
        Ok(if name == "subn" { tuple([result, count.into()]) } else { result })
    }
}

impl Object for Pattern {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match key.as_str()? {
            "pattern" => Some(self.source.as_str().into()),
            "flags" => Some((self.flags.0 | Flags::named("UNICODE")?).into()),
            "groups" => Some((self.regex(Anchor::Anywhere, "").ok()?.captures_len() - 1).into()),
            name => METHODS.contains(&name).then(|| method(Value::from_dyn_object(self.clone()), name)),
        }
    }

    fn call_method(self: &Arc<Self>, state: &mut State, name: &str, args: &[Value]) -> Result<Value> {
        match name {
            "sub" | "subn" => {
                let [with, text, count] = bind(name, args, ["repl", "string", "count"])?;
                self.substitute(state, name, &with, &text, &count)
            }
            "split" => bind(name, args, ["string", "maxsplit"]).and_then(|[text, count]| self.split(&text, &count)),
            _ if METHODS.contains(&name) => self.find(name, &bind(name, args, ["string"])?[0]),
            _ => Err(crate::jinja::unknown_method()),
        }
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "re.compile({:?})", Value::from(&self.source))
    }
}
