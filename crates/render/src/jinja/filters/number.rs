//! The filters for numbers.

use crate::jinja::value::{self, Decimal, Number};
use crate::jinja::{Result, State, Value, bind, fail, is_undefined, type_name};

/// More places than a float has on either side of the point.
const PLACES: i64 = 400;

fn number(filter: &str, value: &Value) -> Result<Number> {
    value::real(value).ok_or_else(|| fail(format!("{filter} needs a number, but got {}", type_name(value))))
}

/// A number, or text that spells one. An undefined value is an error, not a reason to take the default.
fn read(filter: &str, value: &Value) -> Result<Option<Number>> {
    // A decimal's own digits are more exact than its float.
    let digits = value.downcast_object_ref::<Decimal>().map(|_| value.to_string());
    let Some(text) = digits.as_deref().or(value.as_str()) else {
        return if is_undefined(value) { number(filter, value).map(Some) } else { Ok(value::real(value)) };
    };
    let text = text.trim();
    let digits = if text.split('_').any(str::is_empty) { text.to_owned() } else { text.replace('_', "") };
    Ok(digits.parse().map(Number::Int).ok().or_else(|| digits.parse().map(Number::Float).ok()))
}

pub fn abs(_: &mut State, args: &[Value]) -> Result<Value> {
    let negated = value::negate(&args[0])?;
    Ok(if value::less(&args[0], &negated)? { negated } else { args[0].clone() })
}

pub fn int(_: &mut State, args: &[Value]) -> Result<Value> {
    let [default, base] = bind("int", &args[1..], ["default", "base"])?;
    let base = u32::try_from(base.int_or(10)?).ok().filter(|base| (2..=36).contains(base) && *base != 10);
    let in_base = base.zip(args[0].as_str()).and_then(|(base, text)| {
        let prefix = [(2, "0b"), (8, "0o"), (16, "0x")].iter().find(|it| it.0 == base).map_or("", |it| it.1);
        i128::from_str_radix(&text.trim().to_lowercase().replacen(prefix, "", 1), base).ok().map(Number::Int)
    });
    Ok(match in_base.or(read("int", &args[0])?) {
        Some(Number::Float(number)) if number.is_finite() => Number::Int(number as i128).into(),
        Some(whole @ Number::Int(_)) => whole.into(),
        _ => default.or(0),
    })
}

pub fn float(_: &mut State, args: &[Value]) -> Result<Value> {
    let [default] = bind("float", &args[1..], ["default"])?;
    Ok(read("float", &args[0])?.map_or_else(|| default.or(0.0), |number| number.to_float().into()))
}

pub fn round(_: &mut State, args: &[Value]) -> Result<Value> {
    let [precision, method] = bind("round", &args[1..], ["precision", "method"])?;
    let places = precision.int_or(0)?.clamp(-PLACES, PLACES);
    let method_name = method.optional_str()?.unwrap_or("common");
    if let Some(decimal) = args[0].downcast_object_ref::<Decimal>().filter(|_| method_name == "common") {
        return Ok(decimal.round(places));
    }
    let (number, scale) = (number("round", &args[0])?, 10_f64.powi(places.abs() as i32));
    let scaled = |round: fn(f64) -> f64| match places {
        ..0 => round(number.to_float() / scale) * scale,
        _ => round(number.to_float() * scale) / scale,
    };
    Ok(match (method_name, number) {
        ("ceil", _) => scaled(f64::ceil).into(),
        ("floor", _) => scaled(f64::floor).into(),
        ("common", Number::Int(_)) if places >= 0 => number.into(),
        ("common", Number::Int(_)) => Number::Int(scaled(f64::round_ties_even) as i128).into(),
        ("common", _) if places < 0 => scaled(f64::round_ties_even).into(),
        // Printing rounds the exact binary value, as Python does. Scaling first would not.
        ("common", Number::Float(float)) => format!("{float:.*}", places as usize).parse().unwrap_or(float).into(),
        _ => return Err(method.expected("'common', 'ceil' or 'floor'")),
    })
}

pub fn file_size(_: &mut State, args: &[Value]) -> Result<Value> {
    let binary = bind("filesizeformat", &args[1..], ["binary"])?[0].flag(false);
    let bytes = read("filesizeformat", &args[0])?.map_or_else(|| number("filesizeformat", &args[0]), Ok)?.to_float();
    let (base, prefixes, unit) = if binary { (1024_f64, "KMGTPEZY", "iB") } else { (1000.0, "kMGTPEZY", "B") };
    let power = (1..=8).take_while(|power| bytes >= base.powi(*power)).count();
    Ok(Value::from(match power {
        0 if bytes == 1.0 => "1 Byte".to_owned(),
        0 => format!("{} Bytes", bytes.trunc()),
        _ => format!("{:.1} {}{unit}", bytes / base.powi(power as i32), &prefixes[power - 1..power]),
    }))
}
