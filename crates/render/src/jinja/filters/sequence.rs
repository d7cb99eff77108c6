//! The filters for lists and dicts.

use std::hash::BuildHasher;

use indexmap::IndexSet;

use crate::jinja::error::undefined;
use crate::jinja::value::{self, Operator, generator, kept_list, sort_by_key};
use crate::jinja::{
    Arg, Args, Result, State, Value, ValueKind, bind, budget, fail, is_undefined, items, pairs, to_str, tuple,
    type_name,
};

/// Follows a path such as `config.tags.0` into `item`.
fn follow(item: &Value, path: &Value, default: Option<&Value>) -> Result<Value> {
    let Some(path) = path.as_str() else { return Ok(value::item(item, path).unwrap_or_default()) };
    let mut previous = "";
    path.split('.').try_fold(item.clone(), |found, step| {
        if found.is_undefined() {
            return Err(undefined(previous));
        }
        previous = step;
        let key = step.parse::<u64>().map_or_else(|_| step.into(), Value::from);
        Ok(value::item(&found, &key).or_else(|| default.cloned()).unwrap_or_default())
    })
}

fn follow_if_given(item: &Value, path: &Arg) -> Result<Value> {
    path.optional().map_or_else(|| Ok(item.clone()), |path| follow(item, path, None))
}

/// What an item is compared by. Unless told otherwise, Jinja ignores letter case.
fn folded(key: Value, case_sensitive: &Arg) -> Value {
    key.as_str().filter(|_| !case_sensitive.flag(false)).map(|text| text.to_lowercase().into()).unwrap_or(key)
}

/// The items of `value`, where `none` and anything else that is false has none.
fn items_if_true(value: &Value) -> Result<Vec<Value>> {
    if value.is_true() { items(value) } else { Ok(Vec::new()) }
}

pub fn list(_: &mut State, args: &[Value]) -> Result<Value> {
    kept_list(items(&args[0])?)
}

pub fn length(_: &mut State, args: &[Value]) -> Result<Value> {
    let length = if args[0].is_undefined() { Some(0) } else { args[0].len() };
    length.map(Value::from).ok_or_else(|| fail(format!("Object of type '{}' has no len()", type_name(&args[0]))))
}

pub fn first(state: &mut State, args: &[Value]) -> Result<Value> {
    Ok(value::iterate(&args[0])?.next().unwrap_or_else(|| crate::jinja::frame::missing(state)))
}

pub fn last(state: &mut State, args: &[Value]) -> Result<Value> {
    let last =
        if args[0].kind() == ValueKind::Seq { value::item(&args[0], &(-1).into()) } else { items(&args[0])?.pop() };
    Ok(last.unwrap_or_else(|| crate::jinja::frame::missing(state)))
}

pub fn random(_: &mut State, args: &[Value]) -> Result<Value> {
    let items = items(&args[0])?;
    let draw = std::hash::RandomState::new().hash_one(()) as usize;
    Ok(draw.checked_rem(items.len()).map(|index| items[index].clone()).unwrap_or_default())
}

pub fn reverse(_: &mut State, args: &[Value]) -> Result<Value> {
    match args[0].as_str() {
        Some(text) => Ok(text.chars().rev().collect::<String>().into()),
        None => kept_list(items(&args[0])?.into_iter().rev().collect()),
    }
}

pub fn attr(_: &mut State, args: &[Value]) -> Result<Value> {
    let [name] = bind("attr", &args[1..], ["name"])?;
    // Unlike a dot, this never falls back on a dict's items.
    let is_dict = args[0].downcast_object_ref::<value::Dict>().is_some();
    let owner = if is_dict { value::dict::<&str, ()>([]) } else { args[0].clone() };
    let name = name.str()?;
    Ok(value::attribute(&owner, name).and_then(|_| value::attribute(&args[0], name)).unwrap_or_default())
}

pub fn entries(_: &mut State, args: &[Value]) -> Result<Value> {
    Ok(generator(if is_undefined(&args[0]) { Vec::new() } else { value::collect(pairs(&args[0])?.map(Value::from))? }))
}

pub fn join(_: &mut State, args: &[Value]) -> Result<Value> {
    let [separator, path] = bind("join", &args[1..], ["d", "attribute"])?;
    let parts: Vec<_> = items(&args[0])?.iter().map(|item| follow_if_given(item, &path)).collect::<Result<_>>()?;
    value::join(&parts, &to_str(&separator.or(""))?)
}

pub fn sum(_: &mut State, args: &[Value]) -> Result<Value> {
    let [path, start] = bind("sum", &args[1..], ["attribute", "start"])?;
    items(&args[0])?.iter().try_fold(start.or(0), |sum, item| Operator::Add.apply(&sum, &follow_if_given(item, &path)?))
}

pub fn extreme(name: &str, args: &[Value]) -> Result<Value> {
    let [case_sensitive, path] = bind(name, &args[1..], ["case_sensitive", "attribute"])?;
    let mut best: Option<(Value, Value)> = None;
    for item in items(&args[0])? {
        let key = folded(follow_if_given(&item, &path)?, &case_sensitive);
        let beats = |best: &Value| if name == "max" { value::less(best, &key) } else { value::less(&key, best) };
        if best.as_ref().map_or(Ok(true), |(best, _)| beats(best))? {
            best = Some((key, item));
        }
    }
    Ok(best.map(|(_, item)| item).unwrap_or_default())
}

pub fn sort(_: &mut State, args: &[Value]) -> Result<Value> {
    let [reverse, case_sensitive, paths] = bind("sort", &args[1..], ["reverse", "case_sensitive", "attribute"])?;
    let paths: Vec<Value> = match paths.optional().and_then(Value::as_str) {
        Some(paths) => paths.split(',').map(Value::from).collect(),
        None => paths.optional().cloned().into_iter().collect(),
    };
    let key = |item: &Value| {
        let keys = paths.iter().map(|path| Ok(folded(follow(item, path, None)?, &case_sensitive)));
        if paths.is_empty() {
            Ok(folded(item.clone(), &case_sensitive))
        } else {
            keys.collect::<Result<Vec<_>>>().map(tuple)
        }
    };
    kept_list(sort_by_key(items(&args[0])?, key, reverse.flag(false))?)
}

pub fn dictsort(_: &mut State, args: &[Value]) -> Result<Value> {
    let [case_sensitive, by, reverse] = bind("dictsort", &args[1..], ["case_sensitive", "by", "reverse"])?;
    let side = ["key", "value"].iter().position(|side| by.or("key").as_str() == Some(side));
    let side = side.ok_or_else(|| by.expected("'key' or 'value'"))?;
    let key = |entry: &Value| Ok(folded(entry.get_item_by_index(side)?, &case_sensitive));
    kept_list(sort_by_key(value::collect(pairs(&args[0])?.map(Value::from))?, key, reverse.flag(false))?)
}

pub fn unique(_: &mut State, args: &[Value]) -> Result<Value> {
    let [case_sensitive, path] = bind("unique", &args[1..], ["case_sensitive", "attribute"])?;
    let (mut seen, mut kept) = (IndexSet::new(), Vec::new());
    for item in items(&args[0])? {
        let key = folded(follow_if_given(&item, &path)?, &case_sensitive);
        value::check_hashable(&key)?;
        kept.extend(seen.insert(key).then_some(item));
    }
    Ok(generator(kept))
}

pub fn map(state: &mut State, args: &[Value]) -> Result<Value> {
    let items = items_if_true(&args[0])?;
    budget::spend(items.len())?;
    let mapped: Result<_> = match Args::new(&args[1..]).positional.first() {
        Some(filter) => items.iter().map(|item| super::apply(state, filter, item, &args[2..]).and_then(kept)).collect(),
        None => {
            let [path, default] = bind("map", &args[1..], ["attribute", "default"])?;
            items.iter().map(|item| follow(item, path.value()?, default.optional())).collect()
        }
    };
    mapped.map(generator)
}

fn kept(item: Value) -> Result<Value> {
    budget::convert_text(item.as_str().map_or(0, str::len)).map(|()| item)
}

pub fn select(args: &[Value], wanted: bool) -> Result<Value> {
    keep_where(&args[0], None, &args[1..], wanted)
}

pub fn select_by_attribute(args: &[Value], wanted: bool) -> Result<Value> {
    let (path, test) = args[1..].split_first().ok_or_else(|| fail("Missing parameter for attribute name"))?;
    keep_where(&args[0], Some(path), test, wanted)
}

fn keep_where(sequence: &Value, path: Option<&Value>, test: &[Value], wanted: bool) -> Result<Value> {
    let mut kept = Vec::new();
    for item in items_if_true(sequence)? {
        let tested = path.map_or_else(|| Ok(item.clone()), |path| follow(&item, path, None))?;
        let passes =
            test.split_first().map_or(Ok(tested.is_true()), |(name, args)| super::test(name, &tested, args))?;
        kept.extend((passes == wanted).then_some(item));
    }
    Ok(generator(kept))
}

fn size(count: &Arg) -> Result<usize> {
    let size = usize::try_from(count.int()?).ok().filter(|size| *size > 0);
    let size = size.ok_or_else(|| count.expected("a number above zero"))?;
    budget::check_items(size).map(|()| size)
}

fn filled(mut row: Vec<Value>, length: usize, fill: &Arg) -> Result<Value> {
    fill.optional().into_iter().for_each(|fill| row.resize(length, fill.clone()));
    kept_list(row)
}

pub fn batch(_: &mut State, args: &[Value]) -> Result<Value> {
    let [count, fill] = bind("batch", &args[1..], ["linecount", "fill_with"])?;
    let size = size(&count)?;
    items(&args[0])?.chunks(size).map(|row| filled(row.to_vec(), size, &fill)).collect::<Result<_>>().map(generator)
}

pub fn slice(_: &mut State, args: &[Value]) -> Result<Value> {
    let [count, fill] = bind("slice", &args[1..], ["slices", "fill_with"])?;
    let (count, mut items) = (size(&count)?, items(&args[0])?.into_iter());
    let (short, longer) = (items.len() / count, items.len() % count);
    let column = |index| filled(items.by_ref().take(short + usize::from(index < longer)).collect(), short + 1, &fill);
    (0..count).map(column).collect::<Result<_>>().map(generator)
}

pub fn group_by(_: &mut State, args: &[Value]) -> Result<Value> {
    let [path, default, case_sensitive] = bind("groupby", &args[1..], ["attribute", "default", "case_sensitive"])?;
    let grouper = |item: &Value| follow(item, path.value()?, default.optional());
    let key = |item: &Value| Ok(folded(grouper(item)?, &case_sensitive));
    let mut groups: Vec<(Value, Vec<Value>)> = Vec::new();
    for item in sort_by_key(items(&args[0])?, key, false)? {
        match groups.last_mut() {
            Some((_, members)) if value::equal(&key(&members[0])?, &key(&item)?)? => members.push(item),
            _ => groups.push((grouper(&item)?, vec![item])),
        }
    }
    let group = |(grouper, members)| value::named_tuple(&["grouper", "list"], [grouper, value::list::<Value>(members)]);
    kept_list(groups.into_iter().map(group).collect())
}
