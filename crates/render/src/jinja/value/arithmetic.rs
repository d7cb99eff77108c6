//! Python's arithmetic operators, on numbers, strings and sequences.

use super::{Decimal, items, kept_list, percent, set, tuple, type_name};
use crate::jinja::modules::Temporal;
use crate::jinja::{Error, Result, Value, ValueKind, budget, fail};

/// An `int`, a `bool` or a `float`. Whole numbers have 128 bits, and more is an error.
#[derive(Debug, Clone, Copy)]
pub enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    pub fn of(value: &Value) -> Option<Self> {
        match value.kind() {
            ValueKind::Bool => Some(Self::Int(value.is_true().into())),
            ValueKind::Number if value.is_integer() => i128::try_from(value.clone()).ok().map(Self::Int),
            ValueKind::Number => f64::try_from(value.clone()).ok().map(Self::Float),
            _ => None,
        }
    }

    pub fn to_float(self) -> f64 {
        match self {
            Self::Int(number) => number as f64,
            Self::Float(number) => number,
        }
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        match number {
            Number::Int(number) => i64::try_from(number).map_or_else(|_| number.into(), Self::from),
            Number::Float(number) => number.into(),
        }
    }
}

/// The binary operators that compute.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Operator {
    #[strum(to_string = "+")]
    Add,
    #[strum(to_string = "-")]
    Subtract,
    #[strum(to_string = "*")]
    Multiply,
    #[strum(to_string = "/")]
    Divide,
    #[strum(to_string = "//")]
    FloorDivide,
    #[strum(to_string = "%")]
    Remainder,
    #[strum(to_string = "**")]
    Power,
}

impl Operator {
    pub fn apply(self, left: &Value, right: &Value) -> Result<Value> {
        let is_sequence = |value: &Value| matches!(value.kind(), ValueKind::String | ValueKind::Seq);
        match (self, Number::of(left), Number::of(right)) {
            (_, Some(left), Some(right)) => return self.on_numbers(left, right).map(Value::from),
            (Self::Multiply, None, Some(Number::Int(times))) if is_sequence(left) => return repeat(left, times),
            (Self::Multiply, Some(Number::Int(times)), None) if is_sequence(right) => return repeat(right, times),
            _ => {}
        }
        let result = match (self, left.kind(), right.kind()) {
            (Self::Add, ValueKind::String, ValueKind::String) => Some(super::join(&[left.clone(), right.clone()], "")),
            (Self::Add, ValueKind::Seq, ValueKind::Seq) if left.is_tuple() == right.is_tuple() => {
                Some(like(left, [items(left)?, items(right)?].concat()))
            }
            (Self::Remainder, ValueKind::String, _) => Some(percent(left.as_str().unwrap_or_default(), right)),
            _ => (set::operate(self, left, right))
                .or_else(|| Decimal::operate(self, left, right))
                .or_else(|| Temporal::operate(self, left, right)),
        };
        result.unwrap_or_else(|| {
            Err(fail(format!("Unsupported operand types for {self}: '{}' and '{}'", type_name(left), type_name(right))))
        })
    }

    fn on_numbers(self, left: Number, right: Number) -> Result<Number> {
        let divides = matches!(self, Self::Divide | Self::FloorDivide | Self::Remainder);
        if divides && right.to_float() == 0.0 || self == Self::Power && left.to_float() == 0.0 && right.to_float() < 0.0
        {
            return Err(division_by_zero());
        }
        match (left, right) {
            (Number::Int(left), Number::Int(right)) if self != Self::Divide && (self != Self::Power || right >= 0) => {
                self.on_ints(left, right).map(Number::Int).ok_or_else(too_large)
            }
            _ => Ok(Number::Float(self.on_floats(left.to_float(), right.to_float()))),
        }
    }

    /// `None` on overflow or division by zero. Division rounds down, and a remainder has the divisor's sign.
    pub fn on_ints(self, left: i128, right: i128) -> Option<i128> {
        match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Power => left.checked_pow(right.try_into().ok()?),
            Self::Divide | Self::FloorDivide => {
                left.checked_sub(Self::Remainder.on_ints(left, right)?)?.checked_div(right)
            }
            Self::Remainder => {
                let remainder = left.checked_rem(right)?;
                Some(if remainder != 0 && (remainder < 0) != (right < 0) { remainder + right } else { remainder })
            }
        }
    }

    fn on_floats(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Power => left.powf(right),
            Self::FloorDivide => ((left - Self::Remainder.on_floats(left, right)) / right).round(),
            Self::Remainder => {
                let remainder = left % right;
                if remainder != 0.0 && (remainder < 0.0) != (right < 0.0) { remainder + right } else { remainder }
            }
        }
    }
}

pub fn division_by_zero() -> Error {
    fail("Division by zero")
}

fn too_large() -> Error {
    fail("The number is too large: whole numbers in templates have 38 digits")
}

/// `-value`.
pub fn negate(value: &Value) -> Result<Value> {
    match value.kind() {
        ValueKind::Number | ValueKind::Bool | ValueKind::Plain => Operator::Multiply.apply(value, &Value::from(-1)),
        _ => Err(fail(format!("Bad operand type for unary -: '{}'", type_name(value)))),
    }
}

fn repeat(sequence: &Value, times: i128) -> Result<Value> {
    let times = usize::try_from(times.max(0)).unwrap_or(usize::MAX);
    if let Some(text) = sequence.as_str() {
        budget::spend_text(text.len().saturating_mul(times))?;
        return Ok(if text.is_empty() { sequence.clone() } else { text.repeat(times).into() });
    }
    let items = items(sequence)?;
    let length = items.len().saturating_mul(times);
    budget::check_items(length)?;
    like(sequence, items.into_iter().cycle().take(length).collect())
}

/// A tuple if `model` is one, and otherwise a list.
fn like(model: &Value, items: Vec<Value>) -> Result<Value> {
    if model.is_tuple() { budget::spend_items(items.len()).map(|()| tuple(items)) } else { kept_list(items) }
}
