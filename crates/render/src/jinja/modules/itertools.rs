//! The functions of Python's `itertools` that dbt offers.

use std::iter;

use itertools::Itertools;
use siltstone_core::limits;

use crate::jinja::builtins::pure;
use crate::jinja::value::{Operator, collect, generator};
use crate::jinja::{Arg, Args, Result, State, Value, bind, budget, function, items, iterate, tuple};

pub fn member(name: &str) -> Option<Value> {
    Some(match name {
        "accumulate" => function("accumulate", accumulate),
        "chain" => pure("chain", |args| finite(iterators(args)?.into_iter().flatten())),
        "combinations" => pure("combinations", |args| arrangements(args, |all, size| all.combinations(size))),
        "combinations_with_replacement" => pure("combinations_with_replacement", |args| {
            arrangements(args, |all, size| all.combinations_with_replacement(size))
        }),
        "compress" => pure("compress", compress),
        "count" => pure("count", count),
        "cycle" => pure("cycle", cycle),
        "islice" => pure("islice", islice),
        "permutations" => pure("permutations", |args| arrangements(args, |all, size| all.permutations(size))),
        "product" => pure("product", product),
        "repeat" => pure("repeat", repeat),
        "starmap" => function("starmap", starmap),
        "tee" => pure("tee", tee),
        "zip_longest" => pure("zip_longest", zip_longest),
        _ => return None,
    })
}

fn iterators(args: &[Value]) -> Result<Vec<impl Iterator<Item = Value> + use<>>> {
    Args::new(args).positional.iter().map(iterate).collect()
}

fn finite(values: impl Iterator<Item = Value>) -> Result<Value> {
    collect(values).map(generator)
}

/// An iterator that ends in an error at the limit on a loop, since minijinja reads all of one to unpack or compare it.
fn endless(values: impl Iterator<Item = Value> + Send + Sync + 'static) -> Value {
    let checked = |(turn, value)| budget::turn(turn).map_or_else(Value::from, |()| value);
    Value::make_one_shot_iterator(values.take(limits::TEMPLATE_ITEMS + 1).enumerate().map(checked))
}

/// Tuples, whose items all count towards the limit on a list's size.
fn rows(rows: impl Iterator<Item = Vec<Value>>) -> Result<Value> {
    let mut cells = 0;
    let row = |row: Vec<Value>| {
        cells += row.len().max(1);
        budget::check_items(cells).and_then(|()| budget::spend(row.len())).map(|()| tuple(row))
    };
    rows.map(row).collect::<Result<_>>().map(generator)
}

fn size(arg: &Arg, default: usize) -> Result<usize> {
    let size = arg.int_or(default as i64)?.try_into().map_err(|_| arg.expected("a number that is not negative"))?;
    budget::check_items(size).map(|()| size)
}

fn arrangements<I>(args: &[Value], arrange: fn(std::vec::IntoIter<Value>, usize) -> I) -> Result<Value>
where
    I: Iterator<Item = Vec<Value>>,
{
    let [iterable, length] = bind("itertools", args, ["iterable", "r"])?;
    let all = items(iterable.value()?)?;
    let length = size(&length, all.len())?;
    rows(arrange(all.into_iter(), length))
}

fn product(args: &[Value]) -> Result<Value> {
    let args = Args::new(args);
    let times = size(&bind("product", args.keyword("repeat").as_slice(), ["repeat"])?[0], 1)?;
    let pools: Vec<_> = args.positional.iter().map(items).try_collect()?;
    budget::check_items(pools.len() * times)?;
    rows(iter::repeat_n(&pools, times).flatten().map(|pool| pool.iter().cloned()).multi_cartesian_product())
}

fn zip_longest(args: &[Value]) -> Result<Value> {
    let (mut columns, fill) = (iterators(args)?, Value::from(Args::new(args).keyword("fillvalue")));
    rows(iter::from_fn(|| {
        let row: Vec<_> = columns.iter_mut().map(Iterator::next).collect();
        row.iter().any(Option::is_some).then(|| row.into_iter().map(|it| it.unwrap_or_else(|| fill.clone())).collect())
    }))
}

fn accumulate(state: &mut State, args: &[Value]) -> Result<Value> {
    let [iterable, function, initial] = bind("accumulate", args, ["iterable", "func", "initial"])?;
    let mut totals: Vec<Value> = initial.optional().cloned().into_iter().collect();
    for item in items(iterable.value()?)? {
        let total = match (totals.last(), function.optional()) {
            (None, _) => item,
            (Some(total), None) => Operator::Add.apply(total, &item)?,
            (Some(total), Some(function)) => function.call(state, &[total.clone(), item])?,
        };
        budget::convert_text(total.as_str().map_or(0, str::len))?;
        totals.push(total);
    }
    Ok(generator(totals))
}

fn starmap(state: &mut State, args: &[Value]) -> Result<Value> {
    let [function, iterable] = bind("starmap", args, ["function", "iterable"])?;
    items(iterable.value()?)?.iter().map(|row| function.value()?.call(state, &items(row)?)).try_collect().map(generator)
}

fn compress(args: &[Value]) -> Result<Value> {
    let [data, selectors] = bind("compress", args, ["data", "selectors"])?;
    let pairs = collect(iterate(data.value()?)?.zip(iterate(selectors.value()?)?))?;
    finite(pairs.into_iter().filter(|(_, selector)| selector.is_true()).map(|(item, _)| item))
}

fn islice(args: &[Value]) -> Result<Value> {
    let [iterable, first, second, step] = bind("islice", args, ["iterable", "start", "stop", "step"])?;
    let (start, stop) = if second.given().is_some() { (size(&first, 0)?, &second) } else { (0, &first) };
    let stop = stop.optional().map_or(Ok(usize::MAX), |_| size(stop, 0))?;
    finite(collect(iterate(iterable.value()?)?.take(stop))?.into_iter().skip(start).step_by(size(&step, 1)?.max(1)))
}

fn tee(args: &[Value]) -> Result<Value> {
    let [iterable, copies] = bind("tee", args, ["iterable", "n"])?;
    let (all, copies) = (items(iterable.value()?)?, size(&copies, 2)?);
    budget::spend_items(all.len() * copies)?;
    Ok(tuple(iter::repeat_n(all, copies).map(generator)))
}

fn count(args: &[Value]) -> Result<Value> {
    let [start, step] = bind("count", args, ["start", "step"])?;
    let (start, step) = (start.int_or(0)?, step.int_or(1)?);
    Ok(endless(iter::successors(Some(start), move |last| last.checked_add(step)).map(Value::from)))
}

fn cycle(args: &[Value]) -> Result<Value> {
    Ok(endless(items(bind("cycle", args, ["iterable"])?[0].value()?)?.into_iter().cycle()))
}

fn repeat(args: &[Value]) -> Result<Value> {
    let [item, times] = bind("repeat", args, ["object", "times"])?;
    let times = times.int_or(i64::MAX)?.try_into().unwrap_or(0);
    Ok(endless(iter::repeat_n(item.value()?.clone(), times)))
}
