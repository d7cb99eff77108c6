//! What an unquoted word means in YAML 1.1.

use std::sync::LazyLock;

use regex::Regex;

use crate::Json;

static INTEGER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[-+]?(0b[01_]+|0x[0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*(:[0-5]?[0-9])*)$"));
static FLOAT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^([-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)([eE][-+][0-9]+)?$"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a constant pattern")
}

/// The value of an unquoted word, unless it is text.
pub(super) fn resolve(word: &str) -> Option<Json> {
    match word {
        "" | "~" | "null" | "Null" | "NULL" => Some(Json::Null),
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Some(true.into()),
        "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Some(false.into()),
        _ if !word.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => None,
        _ if INTEGER.is_match(word) => integer(&word.replace('_', "")).map(Json::from),
        _ if FLOAT.is_match(word) => word.replace('_', "").parse::<f64>().ok().map(Json::from),
        _ => None,
    }
}

fn integer(word: &str) -> Option<i64> {
    let digits = word.trim_start_matches(['-', '+']);
    let size = if let Some(binary) = digits.strip_prefix("0b") {
        i64::from_str_radix(binary, 2).ok()?
    } else if let Some(hex) = digits.strip_prefix("0x") {
        i64::from_str_radix(hex, 16).ok()?
    } else if digits.starts_with('0') {
        i64::from_str_radix(digits, 8).ok()?
    } else {
        digits.split(':').try_fold(0_i64, |sum, part| sum.checked_mul(60)?.checked_add(part.parse().ok()?))?
    };
    Some(if word.starts_with('-') { -size } else { size })
}
