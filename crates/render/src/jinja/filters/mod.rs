//! Jinja2's filters and tests, and the five filters that dbt adds.

mod number;
mod predicate;
mod sequence;
mod text;

pub(super) use predicate::test;

use super::environment::Filter;
use super::value::{List, is_undefined};
use super::{Result, State, Value, bind, fail};

pub(super) const ALL: &[(&str, Filter)] = &[
    ("abs", number::abs),
    ("as_bool", unchanged),
    ("as_native", unchanged),
    ("as_number", unchanged),
    ("as_text", unchanged),
    ("attr", sequence::attr),
    ("batch", sequence::batch),
    ("capitalize", |_, args| text::by_method("capitalize", args)),
    ("center", text::center),
    ("count", sequence::length),
    ("d", default),
    ("default", default),
    ("dictsort", sequence::dictsort),
    ("e", text::escape),
    ("escape", text::escape),
    ("filesizeformat", number::file_size),
    ("first", sequence::first),
    ("float", number::float),
    ("forceescape", text::force_escape),
    ("format", text::format),
    ("groupby", sequence::group_by),
    ("indent", text::indent),
    ("int", number::int),
    ("is_list", |_, args| Ok(args[0].downcast_object_ref::<List>().is_some().into())),
    ("items", sequence::entries),
    ("join", sequence::join),
    ("last", sequence::last),
    ("length", sequence::length),
    ("list", sequence::list),
    ("lower", |_, args| text::by_method("lower", args)),
    ("map", sequence::map),
    ("max", |_, args| sequence::extreme("max", args)),
    ("min", |_, args| sequence::extreme("min", args)),
    ("pprint", text::pretty),
    ("random", sequence::random),
    ("reject", |_, args| sequence::select(args, false)),
    ("rejectattr", |_, args| sequence::select_by_attribute(args, false)),
    ("replace", text::replace),
    ("reverse", sequence::reverse),
    ("round", number::round),
    ("safe", text::safe),
    ("select", |_, args| sequence::select(args, true)),
    ("selectattr", |_, args| sequence::select_by_attribute(args, true)),
    ("slice", sequence::slice),
    ("sort", sequence::sort),
    ("string", text::string),
    ("striptags", text::strip_tags),
    ("sum", sequence::sum),
    ("title", text::title),
    ("tojson", text::to_json),
    ("trim", |_, args| text::by_method("strip", args)),
    ("truncate", text::truncate),
    ("unique", sequence::unique),
    ("upper", |_, args| text::by_method("upper", args)),
    ("urlencode", text::url_encode),
    ("wordcount", text::word_count),
    ("wordwrap", text::word_wrap),
    ("xmlattr", text::xml_attributes),
];

pub(super) fn find(name: &str) -> Option<Filter> {
    ALL.iter().find(|(known, _)| *known == name).map(|(_, filter)| *filter)
}

/// Applies the filter that a value names.
pub(super) fn apply(state: &mut State, name: &Value, value: &Value, args: &[Value]) -> Result<Value> {
    match name.as_str().and_then(find) {
        Some(filter) => filter(state, &[std::slice::from_ref(value), args].concat()),
        None if name.as_str() == Some("urlize") => Err(fail("The filter 'urlize' is not supported")),
        None => Err(fail(format!("No filter named '{name}'"))),
    }
}

fn unchanged(_: &mut State, args: &[Value]) -> Result<Value> {
    Ok(args[0].clone())
}

fn default(_: &mut State, args: &[Value]) -> Result<Value> {
    let [default, boolean] = bind("default", &args[1..], ["default_value", "boolean"])?;
    let replace = is_undefined(&args[0]) || boolean.flag(false) && !args[0].is_true();
    Ok(if replace { default.or("") } else { args[0].clone() })
}
