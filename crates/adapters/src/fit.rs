//! Whether values survive in a column of another type.

use itertools::Itertools;

use crate::{Column, Dialect, Type};

const MAX_PRECISION: u16 = 38;

/// A condition that is true of a value of `from` which a column of the type `to` would round, cut or lose.
/// `None` if there can be no such value, or if the warehouse's own cast is the judge.
pub fn misfit(dialect: &dyn Dialect, from: &Column, to: &str) -> Option<String> {
    let (old, new) = (dialect.classify(&from.data_type), dialect.classify(to));
    if from.data_type.eq_ignore_ascii_case(to) || new.holds(old) {
        return None;
    }
    let value = dialect.quote(&from.name);
    let text = dialect.type_name(Type::TEXT);
    let stored = dialect.try_cast(&value, to);
    let differs = |left: &str, right: &str| Some(format!("{value} is not null and {left} is distinct from {right}"));
    // Text has many spellings of one value, so it is compared in a type that is finer than the column's.
    let differs_as = |finer: Type| {
        let finer = dialect.type_name(finer);
        differs(&dialect.try_cast(&stored, &finer), &dialect.try_cast(&value, &finer))
    };
    match (old, new) {
        (_, Type::Text { length: Some(length) }) => Some(format!("length(cast({value} as {text})) > {length}")),
        (Type::Text { .. }, Type::Integer { .. } | Type::Decimal { .. }) => {
            // A double sees a fraction of any size, and a decimal sees the digits past a double's last.
            let room = new.digits().map(|(whole, _)| MAX_PRECISION.saturating_sub(whole));
            let exact = room.filter(|room| *room > 0);
            let exact = exact.and_then(|scale| differs_as(Type::Decimal { precision: MAX_PRECISION, scale }));
            Some(differs_as(Type::DOUBLE).into_iter().chain(exact).map(|it| format!("({it})")).join(" or "))
        }
        (Type::Text { .. }, Type::Date | Type::Timestamp { digits: ..6, .. }) => differs_as(Type::TIMESTAMP),
        // A float stands for the shortest decimal that reads back as it, which its text shows and a cast does not.
        (Type::Decimal { .. } | Type::Numeric, Type::Float { .. }) => {
            differs(&dialect.try_cast(&format!("cast({stored} as {text})"), &from.data_type), &value)
        }
        (Type::Timestamp { .. } | Type::Other, Type::Time { .. }) => Some(format!("{value} is not null")),
        // A cast by position would put the values of reordered fields under each other's names.
        (Type::Nested, Type::Nested) if !dialect.capabilities().assignment_casts => {
            let is_same = dialect.cast_type(&from.data_type).eq_ignore_ascii_case(&dialect.cast_type(to));
            (!is_same).then(|| format!("{value} is not null"))
        }
        _ if are_akin(old, new) => differs(&dialect.try_cast(&stored, &from.data_type), &value),
        _ => None,
    }
}

/// Whether values can be cast both ways between two types.
pub fn are_akin(one: Type, other: Type) -> bool {
    match (one, other) {
        (Type::Date | Type::Timestamp { .. }, Type::Date | Type::Timestamp { .. })
        | (Type::Time { .. }, Type::Time { .. })
        | (Type::Nested, Type::Nested) => true,
        (number, Type::Boolean) => number.is_number(),
        _ => one.is_number() && other.is_number(),
    }
}

/// The narrowest decimal that holds every value of two exact types, if there is one.
pub fn common_decimal(one: Type, other: Type) -> Option<Type> {
    let (one, other) = (one.digits()?, other.digits()?);
    let scale = one.1.max(other.1);
    let precision = one.0.max(other.0) + scale;
    (precision <= MAX_PRECISION).then_some(Type::Decimal { precision, scale })
}
