//! Python's `Decimal`, which is how exact numbers come back from a query.

use std::cmp::Ordering;
use std::fmt;
use std::num::NonZero;
use std::sync::Arc;

use bigdecimal::{BigDecimal, FromPrimitive, RoundingMode, ToPrimitive, Zero};

use super::{Number, Operator, division_by_zero};
use crate::jinja::{Object, ObjectRepr, Result, State, Value, fail, method, tuple, unknown_method};

/// The significant digits that Python keeps in a result.
const PRECISION: NonZero<u64> = NonZero::new(28).unwrap();

/// The largest exponent either way. It holds every float, and keeps sums of numbers far apart small.
const EXPONENT: i64 = 1_000;

const METHODS: [&str; 5] = ["as_tuple", "is_zero", "normalize", "to_integral", "to_integral_value"];

/// The decimal that `digits` spells, with its trailing zeros, or `None` if it is no finite number.
pub fn decimal(digits: &str) -> Option<Value> {
    from_exact(digits.parse().ok()?)
}

fn from_exact(number: BigDecimal) -> Option<Value> {
    (number.fractional_digit_count().abs() <= EXPONENT).then(|| Value::from_object(Decimal(number)))
}

/// The object behind a decimal.
#[derive(Debug)]
pub struct Decimal(BigDecimal);

impl Decimal {
    pub fn to_float(&self) -> f64 {
        self.0.to_scientific_notation().parse().unwrap_or(f64::NAN)
    }

    pub fn round(&self, places: i64) -> Value {
        Value::from_object(Self(self.0.with_scale_round(places, RoundingMode::HalfEven)))
    }

    /// The result, if one side is a decimal and the other a decimal or a whole number. Python refuses a float.
    pub(super) fn operate(operator: Operator, left: &Value, right: &Value) -> Option<Result<Value>> {
        let (left, right) = exact_pair(left, right, |_| None)?;
        let whole_quotient = || (&left / &right).with_scale_round(0, RoundingMode::Down);
        let result = match operator {
            Operator::Add => &left + &right,
            Operator::Subtract => &left - &right,
            Operator::Multiply => product(&left, &right),
            Operator::Power => BigDecimal::from_f64(left.to_f64()?.powf(right.to_f64()?))?,
            _ if right.is_zero() => return Some(Err(division_by_zero())),
            Operator::Divide => quotient(&left, &right),
            Operator::FloorDivide => whole_quotient(),
            Operator::Remainder => &left - product(&whole_quotient(), &right),
        };
        let too_long = result.digits() > PRECISION.get();
        let rounded = if too_long { result.with_precision_round(PRECISION, RoundingMode::HalfEven) } else { result };
        Some(from_exact(rounded).ok_or_else(|| fail("The decimal is too large or too small")))
    }

    /// The order, if one side is a decimal and the other any number.
    pub(super) fn order(left: &Value, right: &Value) -> Option<Ordering> {
        exact_pair(left, right, BigDecimal::from_f64).map(|(left, right)| left.cmp(&right))
    }
}

/// A product with as many places as both factors together, which `BigDecimal` does not keep when one of them is 1.
fn product(left: &BigDecimal, right: &BigDecimal) -> BigDecimal {
    (left * right).with_scale(left.fractional_digit_count() + right.fractional_digit_count())
}

/// An exact quotient has the places of the dividend less those of the divisor, or more if it needs them.
fn quotient(left: &BigDecimal, right: &BigDecimal) -> BigDecimal {
    let shortest = (left / right).normalized();
    let ideal = left.fractional_digit_count() - right.fractional_digit_count();
    shortest.with_scale(shortest.fractional_digit_count().max(ideal))
}

fn exact_pair(left: &Value, right: &Value, float: fn(f64) -> Option<BigDecimal>) -> Option<(BigDecimal, BigDecimal)> {
    left.downcast_object_ref::<Decimal>().or(right.downcast_object_ref())?;
    let exact = |value: &Value| match Number::of(value) {
        Some(Number::Int(number)) => Some(number.into()),
        Some(Number::Float(number)) => float(number),
        None => value.downcast_object_ref::<Decimal>().map(|decimal| decimal.0.clone()),
    };
    exact(left).zip(exact(right))
}

impl Object for Decimal {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    // Packages tell a decimal from other numbers by whether `normalize` is defined.
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let name = key.as_str().filter(|name| METHODS.contains(name))?;
        Some(method(Value::from_dyn_object(self.clone()), name))
    }

    fn is_true(self: &Arc<Self>) -> bool {
        !self.0.is_zero()
    }

    fn call_method(self: &Arc<Self>, _: &mut State, name: &str, _: &[Value]) -> Result<Value> {
        match name {
            "normalize" => Ok(Value::from_object(Self(self.0.normalized()))),
            "to_integral_value" | "to_integral" => Ok(self.round(0)),
            "as_tuple" => {
                let (number, places) = self.0.as_bigint_and_exponent();
                let digits = number.magnitude().to_radix_be(10);
                Ok(tuple([Value::from(u8::from(self.0 < BigDecimal::zero())), tuple(digits), (-places).into()]))
            }
            "is_zero" => Ok(self.0.is_zero().into()),
            _ => Err(unknown_method()),
        }
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = self.0.fractional_digit_count();
        let exponent = self.0.digits() as i64 - 1 - places;
        if places >= 0 && exponent >= -6 {
            return self.0.write_plain_string(f);
        }
        let mantissa = BigDecimal::new(self.0.as_bigint_and_exponent().0, places + exponent);
        write!(f, "{}E{exponent:+}", mantissa.to_plain_string())
    }
}
