//! Python's two kinds of string formatting: `'%05.1f' % x` and `'{:05.1f}'.format(x)`.

use super::print::{float, signed_exponent};
use super::{Number, attribute, item, items, repr, to_str, type_name};
use crate::jinja::modules::Temporal;
use crate::jinja::{Args, Result, Value, ValueKind, budget, fail};

/// The most digits after the point that a float has, with room to spare.
const PRECISION_DIGITS: usize = 1_100;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Align {
    Left,
    Right,
    Center,
    /// Centred, with the odd space on the left.
    CenterRight,
    AfterSign,
}

/// Fills `text` out to `width` characters.
pub(super) fn pad(text: &str, width: usize, fill: char, align: Align) -> Result<String> {
    budget::spend_text(width.saturating_mul(fill.len_utf8()))?;
    let gap = width.saturating_sub(text.chars().count());
    let before = match align {
        Align::Left => 0,
        Align::Right | Align::AfterSign => gap,
        Align::Center => gap / 2,
        Align::CenterRight => gap.div_ceil(2),
    };
    let (sign, text) = text.split_at(usize::from(align == Align::AfterSign && text.starts_with(['+', '-', ' '])));
    let fill = fill.to_string();
    Ok([sign, &fill.repeat(before), text, &fill.repeat(gap - before)].concat())
}

/// How one value is to be written, in either syntax.
#[derive(Debug, Default)]
struct Spec {
    fill: Option<char>,
    align: Option<Align>,
    sign: Option<char>,
    prefixed: bool,
    zeros: bool,
    width: usize,
    grouping: Option<char>,
    precision: Option<usize>,
    kind: Option<char>,
}

impl Spec {
    fn text(&self, text: &str) -> Result<String> {
        let cut = self.precision.and_then(|count| text.char_indices().nth(count)).map_or(text.len(), |(at, _)| at);
        pad(&text[..cut], self.width, self.fill.unwrap_or(' '), self.align.unwrap_or(Align::Left))
    }

    fn number(&self, number: Number) -> Result<String> {
        let digits = match (number, self.kind) {
            (Number::Int(whole), None | Some('d' | 'n')) => whole.unsigned_abs().to_string(),
            (Number::Int(whole), Some('x' | 'X')) => format!("{:x}", whole.unsigned_abs()),
            (Number::Int(whole), Some('o')) => format!("{:o}", whole.unsigned_abs()),
            (Number::Int(whole), Some('b')) => format!("{:b}", whole.unsigned_abs()),
            _ => self.float(number.to_float().abs())?,
        };
        let prefix = match self.kind {
            Some(kind @ ('x' | 'X' | 'o' | 'b')) if self.prefixed => format!("0{kind}"),
            _ => String::new(),
        };
        let sign = if number.to_float().is_sign_negative() { Some('-') } else { self.sign.filter(|it| *it != '-') };
        let mut text = String::from_iter(sign) + &prefix + &self.grouped(digits);
        if self.kind.is_some_and(char::is_uppercase) {
            text.make_ascii_uppercase();
        }
        let (fill, align) = if self.zeros { ('0', Align::AfterSign) } else { (' ', Align::Right) };
        pad(&text, self.width, self.fill.unwrap_or(fill), self.align.unwrap_or(align))
    }

    fn float(&self, number: f64) -> Result<String> {
        let precision = self.precision.unwrap_or(6).min(PRECISION_DIGITS);
        Ok(match self.kind {
            _ if !number.is_finite() => float(number),
            None if self.precision.is_none() => float(number),
            Some('f' | 'F') => format!("{number:.precision$}"),
            Some('%') => format!("{:.precision$}%", number * 100.0),
            Some('e' | 'E') => signed_exponent(format!("{number:.precision$e}")),
            None => significant(number, precision.max(1)).parse().map_or_else(|_| float(number), float),
            Some('g' | 'G' | 'n') => significant(number, precision.max(1)),
            Some(kind) => return Err(fail(format!("Unknown format code '{kind}' for this number"))),
        })
    }

    fn grouped(&self, mut digits: String) -> String {
        if let Some(separator) = self.grouping {
            let whole = digits.find(|it: char| !it.is_ascii_digit()).unwrap_or(digits.len());
            (1..whole).rev().skip(2).step_by(3).for_each(|at| digits.insert(at, separator));
        }
        digits
    }
}

/// `%g`: so many significant digits, with an exponent only where that is shorter, and no trailing zeros.
fn significant(number: f64, digits: usize) -> String {
    let trim = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
    };
    let scientific = format!("{number:.*e}", digits - 1);
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    match exponent.parse::<isize>().unwrap_or(0) {
        exponent if (-4..digits as isize).contains(&exponent) => {
            trim(&format!("{number:.*}", (digits as isize - 1 - exponent) as usize))
        }
        exponent => format!("{}e{exponent:+03}", trim(mantissa)),
    }
}

/// The unread part of a format string.
struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn one_of(&mut self, allowed: &str) -> Option<char> {
        let next = self.0.chars().next().filter(|it| allowed.contains(*it))?;
        self.0 = &self.0[next.len_utf8()..];
        Some(next)
    }

    fn until(&mut self, is_end: impl Fn(char) -> bool) -> &'a str {
        let read;
        (read, self.0) = self.0.split_at(self.0.find(is_end).unwrap_or(self.0.len()));
        read
    }

    fn count(&mut self) -> usize {
        let digits = self.until(|it| !it.is_ascii_digit());
        if digits.is_empty() { 0 } else { digits.parse().unwrap_or(usize::MAX) }
    }
}

/// `template % values`.
pub fn percent(template: &str, values: &Value) -> Result<Value> {
    let mut positional = if values.is_tuple() { items(values)? } else { vec![values.clone()] }.into_iter();
    let mut next = || positional.next().ok_or_else(|| fail("Not enough arguments for format string"));
    let mut reader = Reader(template);
    let mut out = reader.until(|it| it == '%').to_owned();
    while reader.one_of("%").is_some() {
        if reader.one_of("%").is_some() {
            out.push('%');
        } else {
            let key = reader.one_of("(").map(|_| (reader.until(|it| it == ')'), reader.one_of(")")).0);
            let spec = percent_spec(&mut reader, &mut next)?;
            out += &percent_field(spec, &key.map_or_else(&mut next, |key| named(values, key))?)?;
        }
        out += reader.until(|it| it == '%');
        budget::check_text(out.len())?;
    }
    let is_container = !values.is_tuple() && matches!(values.kind(), ValueKind::Map | ValueKind::Seq);
    if next().is_ok() && !is_container {
        return Err(fail("Not all arguments converted during string formatting"));
    }
    Ok(out.into())
}

fn named(mapping: &Value, key: &str) -> Result<Value> {
    let found = mapping.as_object().and_then(|mapping| mapping.get_value_by_str(key));
    found.ok_or_else(|| fail(format!("The format string needs a value for '{key}'")))
}

fn percent_spec(reader: &mut Reader, next: &mut impl FnMut() -> Result<Value>) -> Result<Spec> {
    let flags = reader.until(|it| !"-+ #0".contains(it));
    let mut count = |reader: &mut Reader| match reader.one_of("*") {
        Some(_) => usize::try_from(next()?),
        None => Ok(reader.count()),
    };
    let width = count(reader)?;
    let precision = reader.one_of(".").map(|_| count(reader)).transpose()?;
    reader.one_of("hlL");
    let kind = reader.one_of("diuxXoeEfFgGcsra").ok_or_else(|| fail("Unsupported format character after '%'"))?;
    let zeros = flags.contains('0') && !flags.contains('-') && !"csra".contains(kind);
    Ok(Spec {
        align: (!zeros).then_some(if flags.contains('-') { Align::Left } else { Align::Right }),
        sign: ['+', ' '].into_iter().find(|it| flags.contains(*it)),
        prefixed: flags.contains('#'),
        kind: Some(if "iu".contains(kind) { 'd' } else { kind }),
        ..Spec { zeros, width, precision, ..Spec::default() }
    })
}

fn percent_field(spec: Spec, value: &Value) -> Result<String> {
    match (spec.kind, super::real(value)) {
        (Some('r' | 'a'), _) => spec.text(&repr(value)?),
        (Some('c'), Some(Number::Int(code))) => spec.text(&String::from_iter(char::from_u32(code as u32))),
        (Some('s' | 'c'), _) => spec.text(&to_str(value)?),
        (Some('d'), Some(Number::Float(number))) => spec.number(Number::Int(number as i128)),
        (_, Some(number)) => spec.number(number),
        (kind, None) => Err(fail(format!("%{} needs a number, not {}", String::from_iter(kind), type_name(value)))),
    }
}

/// `template.format(args)`, or `template.format_map(mapping)`.
pub(super) fn braces(template: &str, args: &[Value], mapping: Option<&Value>) -> Result<Value> {
    Fields { args: Args::new(args), mapping, next: 0 }.fill(template).map(Value::from)
}

struct Fields<'a> {
    args: Args<'a>,
    mapping: Option<&'a Value>,
    next: usize,
}

impl Fields<'_> {
    fn fill(&mut self, template: &str) -> Result<String> {
        let mut reader = Reader(template);
        let mut out = String::new();
        loop {
            out += reader.until(|it| it == '{' || it == '}');
            budget::check_text(out.len())?;
            match reader.one_of("{}") {
                None => return Ok(out),
                Some(brace) if reader.one_of(brace.encode_utf8(&mut [0; 4])).is_some() => out.push(brace),
                Some('{') => out += &budget::nested(|| self.field(&mut reader))?,
                Some(_) => return Err(fail("Single '}' encountered in format string")),
            }
        }
    }

    fn field(&mut self, reader: &mut Reader) -> Result<String> {
        let mut value = self.value(reader)?;
        match reader.one_of("!").and_then(|_| reader.one_of("rsa")) {
            Some('s') => value = to_str(&value)?.as_ref().into(),
            Some(_) => value = repr(&value)?.into(),
            None => {}
        }
        let mut spec = String::new();
        if reader.one_of(":").is_some() {
            spec += reader.until(|it| it == '{' || it == '}');
            while reader.one_of("{").is_some() {
                spec += &budget::nested(|| self.field(reader))?;
                spec += reader.until(|it| it == '{' || it == '}');
            }
        }
        reader.one_of("}").ok_or_else(|| fail("Expected '}' before end of format string"))?;
        format_value(&value, &spec)
    }

    fn value(&mut self, reader: &mut Reader) -> Result<Value> {
        let is_end = |it| ".[!:}".contains(it);
        let name = reader.until(is_end);
        let position = if name.is_empty() { Some(self.next) } else { name.parse().ok() };
        self.next += usize::from(name.is_empty());
        let mut value = match (position, self.mapping) {
            (Some(position), _) => self.args.positional.get(position).cloned(),
            (None, Some(mapping)) => Some(named(mapping, name)?),
            (None, None) => self.args.keyword(name),
        }
        .ok_or_else(|| fail(format!("format() got no value for {{{name}}}")))?;
        while let Some(step) = reader.one_of(".[") {
            let found = if step == '.' {
                attribute(&value, reader.until(is_end))
            } else {
                let key = (reader.until(|it| it == ']'), reader.one_of("]")).0;
                item(&value, &key.parse::<i64>().map_or_else(|_| key.into(), Value::from))
            };
            value = found.unwrap_or_default();
        }
        Ok(value)
    }
}

fn format_value(value: &Value, spec: &str) -> Result<String> {
    if spec.is_empty() {
        return Ok(to_str(value)?.into_owned());
    }
    if let Some(temporal) = value.downcast_object_ref::<Temporal>() {
        return temporal.strftime(spec);
    }
    let parsed = braces_spec(spec).ok_or_else(|| fail(format!("Invalid format specifier '{spec}'")))?;
    match (super::real(value), parsed.kind) {
        (Some(number), _) => parsed.number(number),
        (None, None | Some('s')) => parsed.text(&to_str(value)?),
        (None, Some(kind)) => {
            Err(fail(format!("Unknown format code '{kind}' for object of type '{}'", type_name(value))))
        }
    }
}

fn braces_spec(spec: &str) -> Option<Spec> {
    let mut characters = spec.chars();
    let fill = characters.next().filter(|_| characters.as_str().starts_with(['<', '>', '^', '=']));
    let mut reader = Reader(if fill.is_some() { characters.as_str() } else { spec });
    let align = reader.one_of("<>^=").map(|align| match align {
        '<' => Align::Left,
        '>' => Align::Right,
        '^' => Align::Center,
        _ => Align::AfterSign,
    });
    let (sign, prefixed, zeros) = (reader.one_of("+- "), reader.one_of("#").is_some(), reader.one_of("0").is_some());
    let (width, grouping) = (reader.count(), reader.one_of(",_"));
    let (precision, kind) = (reader.one_of(".").map(|_| reader.count()), reader.one_of("sdnxXobeEfFgG%"));
    let fill = fill.or(zeros.then_some('0'));
    reader.0.is_empty().then_some(Spec { fill, align, sign, prefixed, zeros, width, grouping, precision, kind })
}
