//! The filters that lowered code is made of. Templates cannot name them.

use std::sync::Arc;

use minijinja::Environment;

use super::environment::add_filter;
use super::error::{fail, undefined};
use super::value::{self, Comparison, Namespace, Operator};
use super::{Enumerator, Object, ObjectRepr, Result, State, Value, ValueKind, budget, filters, frame, native};

/// Where a `break` or `continue` is noted on its way out of a block.
const JUMP: &str = "jump";

pub(super) fn register(environment: &mut Environment<'static>) {
    for (name, operator) in [
        ("_add", Operator::Add),
        ("_subtract", Operator::Subtract),
        ("_multiply", Operator::Multiply),
        ("_divide", Operator::Divide),
        ("_floor_divide", Operator::FloorDivide),
        ("_remainder", Operator::Remainder),
        ("_power", Operator::Power),
    ] {
        environment.add_filter(name, move |left: &Value, right: &Value| operator.apply(left, right));
    }
    environment.add_filter("_negate", value::negate);
    environment.add_filter("_plus", |operand: &Value| value::negate(&value::negate(operand)?));
    environment.add_filter("_concat", |parts: &[Value]| value::join(parts, ""));
    environment.add_filter("_compare", compare);

    environment.add_filter("_list", |items: &Value| value::kept_list(value::items(items)?));
    environment.add_filter("_dict", dict_literal);
    environment.add_filter("_tuple", |tuple: &Value| value::check_tuple(tuple).map(|()| tuple.clone()));

    environment.add_filter("_attr", attribute);
    environment.add_filter("_item", item);
    environment.add_filter("_assign", assign);
    add_filter(environment, "_method", call_method);
    add_filter(environment, "_call", call);
    environment.add_filter("_keywords", |mapping: Value| {
        if value::is_undefined(&mapping) { Value::from_pairs::<_, &str, ()>([]) } else { mapping }
    });
    add_filter(environment, "_filter", |state, args| filters::apply(state, &args[1], &args[0], &args[2..]));
    add_filter(environment, "_is", |_, args| Ok(filters::test(&args[1], &args[0], &args[2..])?.into()));
    add_filter(environment, "_is_not", |_, args| Ok((!filters::test(&args[1], &args[0], &args[2..])?).into()));

    environment.add_filter("_iterate", iterate);
    environment.add_filter("_where", passing_items);
    environment.add_filter("_is_last", is_last);
    environment.add_filter("_jump", |state: &mut State, keyword: Value| state.set_temp(JUMP, keyword));
    environment.add_filter(
        "_jumped",
        |state: &mut State, clear: bool| {
            if clear { state.set_temp(JUMP, ().into()) } else { state.get_temp(JUMP) }
        },
    );
    environment.add_filter("_captured", |text: &Value| {
        budget::unwrite(text.as_str().map_or(0, str::len));
        text.clone()
    });
    environment.add_filter("_closure", |state: &State, index: usize| frame::closure(state, index));
    environment.add_filter("_called", called);
    environment.add_filter("_piece", native::keep_piece);
    environment.add_filter("_mark", native::mark);
}

/// `a < b <= c` arrives as `a, <, b, <=, c`, with each operator as its number.
fn compare(first: &Value, rest: &[Value]) -> Result<bool> {
    let mut left = first;
    for [operator, right] in rest.as_chunks().0 {
        let comparison = operator.as_usize().and_then(Comparison::from_repr).unwrap_or(Comparison::Equal);
        if !comparison.holds(left, right)? {
            return Ok(false);
        }
        left = right;
    }
    Ok(true)
}

fn dict_literal(keys_and_values: &Value) -> Result<Value> {
    let flat = value::items(keys_and_values)?;
    value::checked_dict(flat.as_chunks().0.iter().map(|[key, value]| (key.clone(), value.clone())))
}

/// Refuses to look inside an undefined value. `label` is its source text.
fn defined<'a>(value: &'a Value, label: &Value) -> Result<&'a Value> {
    if value.is_undefined() { Err(undefined(label.as_str().unwrap_or_default())) } else { Ok(value) }
}

fn attribute(state: &State, base: &Value, label: &Value, name: &Value) -> Result<Value> {
    let found = value::attribute(defined(base, label)?, name.as_str().unwrap_or_default());
    found.map_or_else(|| Ok(frame::missing(state)), valid)
}

fn item(state: &State, base: &Value, label: &Value, keys: &[Value]) -> Result<Value> {
    let base = defined(base, label)?;
    let found = match keys {
        [start, stop, step] => Some(value::slice(base, start, stop, step)?),
        _ => keys.first().and_then(|key| value::item(base, key)),
    };
    found.map_or_else(|| Ok(frame::missing(state)), valid)
}

/// An object whose attribute cannot be worked out answers with an error as the value.
fn valid(value: Value) -> Result<Value> {
    match value.kind() {
        ValueKind::Invalid => Value::from(vec![value]).try_iter()?.checked().next().unwrap_or(Ok(Value::UNDEFINED)),
        _ => Ok(value),
    }
}

fn assign(namespace: &Value, name: &Value, value: &Value) -> Result<()> {
    let namespace = namespace.downcast_object_ref::<Namespace>();
    namespace.ok_or_else(|| fail("Only an attribute of a namespace() can be assigned to"))?.set(name, value)
}

fn call_method(state: &mut State, args: &[Value]) -> Result<Value> {
    let (label, name) = (args[1].as_str().unwrap_or_default(), args[2].as_str().unwrap_or_default());
    match value::call_method(state, defined(&args[0], &args[1])?, name, &args[3..])? {
        Some(result) => Ok(result),
        None => {
            let chained = frame::missing(state);
            if chained.is_undefined() { Err(value::no_attribute(&args[0], label, name)) } else { Ok(chained) }
        }
    }
}

fn call(state: &mut State, args: &[Value]) -> Result<Value> {
    defined(&args[0], &args[1])?.call(state, &args[2..])
}

/// What a call block puts out.
fn called(result: &Value) -> Result<Value> {
    match result.as_str() {
        Some(_) => Ok(result.clone()),
        None if result.is_none() || value::is_undefined(result) => Ok("".into()),
        None => Err(fail(format!("A call block must give text, but gave {}", value::type_name(result)))),
    }
}

fn iterate(iterable: &Value) -> Result<Value> {
    // minijinja does not know a string's length in a loop, and `loop.last` needs it.
    let iterable = if iterable.as_str().is_some() { value::items(iterable)?.into() } else { iterable.clone() };
    drop(value::iterate(&iterable)?);
    Ok(Value::from_object(Metered(iterable)))
}

/// The items for which the closure `test` prints something, each tested only when it is asked for.
fn passing_items(iterable: &Value, test: Value) -> Result<Value> {
    let passing = move |item: Value| match valid(item.clone()).and_then(|item| super::call(&test, &[item])) {
        Ok(printed) => printed.is_true().then_some(item),
        Err(error) => Some(error.into()),
    };
    Ok(Value::make_one_shot_iterator(value::iterate(iterable)?.filter_map(passing)))
}

/// `loop.last`, which minijinja knows only when it knows the loop's length.
fn is_last(current: &Value) -> Result<Value> {
    let last = defined(current, &"loop".into())?.get_attr("last")?;
    if last.kind() == ValueKind::Bool && current.get_attr("length")?.is_undefined() {
        return Ok(current.get_attr("nextitem")?.is_undefined().into());
    }
    Ok(last)
}

/// What a `for` runs over. Each turn is paid for, and an error in place of an item ends the loop.
#[derive(Debug)]
struct Metered(Value);

impl Object for Metered {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Iterable
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let Some(items) = self.0.as_object().and_then(|object| object.try_iter()) else { return Enumerator::Empty };
        let pay = |(turn, item)| budget::turn(turn).map_or_else(Value::from, |()| item);
        Enumerator::Iter(Box::new(items.enumerate().map(pay)))
    }
}
