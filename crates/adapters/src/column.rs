//! A column of a relation, and enough understanding of its type to tell when a value could be lost.

use crate::Dialect;

/// A column as the warehouse reports it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    /// Whole, and fit for DDL: `DECIMAL(10,2)`, `character varying(20)`.
    pub data_type: String,
}

impl Column {
    pub fn new(name: impl Into<String>, data_type: impl Into<String>) -> Self {
        Self { name: name.into(), data_type: data_type.into() }
    }

    /// Whether two columns have one type, however it is spelled.
    pub fn has_type_of(&self, dialect: &dyn Dialect, other: &Self) -> bool {
        let kind = dialect.classify(&self.data_type);
        self.data_type.eq_ignore_ascii_case(&other.data_type)
            || (!matches!(kind, Type::Nested | Type::Other) && kind == dialect.classify(&other.data_type))
    }
}

/// A data type, apart from how a warehouse spells it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Boolean,
    Integer {
        bits: u8,
        signed: bool,
    },
    Decimal {
        precision: u16,
        scale: u16,
    },
    /// A decimal with no limit on its digits.
    Numeric,
    Float {
        bits: u8,
    },
    Text {
        length: Option<u32>,
    },
    Date,
    /// `digits` counts those after the second.
    Time {
        digits: u8,
    },
    Timestamp {
        digits: u8,
        zoned: bool,
    },
    /// A list, a struct or a map.
    Nested,
    /// The type of a bare NULL, which holds nothing else.
    Null,
    Other,
}

impl Type {
    pub const BIGINT: Self = Self::Integer { bits: 64, signed: true };
    pub const DOUBLE: Self = Self::Float { bits: 64 };
    pub const INTEGER: Self = Self::Integer { bits: 32, signed: true };
    pub const TEXT: Self = Self::Text { length: None };
    pub const TIMESTAMP: Self = Self::Timestamp { digits: 6, zoned: false };

    /// Reads the spellings that most warehouses share.
    pub fn parse(data_type: &str) -> Self {
        let lower = data_type.trim().to_ascii_lowercase();
        let (head, rest) = lower.split_once('(').unwrap_or((&lower, ""));
        let (arguments, tail) = rest.split_once(')').unwrap_or_default();
        let argument = |index| arguments.split(',').nth(index).and_then(|it: &str| it.trim().parse::<u32>().ok());
        let small = |index| argument(index).and_then(|it| u16::try_from(it).ok());
        let digits = argument(0).and_then(|it| u8::try_from(it).ok()).unwrap_or(6);
        let integer = |bits, signed| Self::Integer { bits, signed };
        if lower.ends_with([']', '>']) || matches!(head.trim(), "struct" | "map" | "row" | "array") {
            return Self::Nested;
        }
        match format!("{}{tail}", head.trim_end()).as_str() {
            "bool" | "boolean" => Self::Boolean,
            "tinyint" => integer(8, true),
            "smallint" | "int2" => integer(16, true),
            "int" | "integer" | "int4" => Self::INTEGER,
            "bigint" | "int8" | "int64" => Self::BIGINT,
            "hugeint" => integer(128, true),
            "utinyint" => integer(8, false),
            "usmallint" => integer(16, false),
            "uinteger" => integer(32, false),
            "ubigint" => integer(64, false),
            "uhugeint" => integer(128, false),
            "decimal" | "numeric" | "number" => {
                small(0).map_or(Self::Numeric, |precision| Self::Decimal { precision, scale: small(1).unwrap_or(0) })
            }
            "real" | "float4" => Self::Float { bits: 32 },
            "float" | "double" | "double precision" | "float8" | "float64" => Self::DOUBLE,
            "text" | "string" | "varchar" | "character varying" | "char" | "character" => {
                Self::Text { length: argument(0) }
            }
            "date" => Self::Date,
            "time" | "time without time zone" => Self::Time { digits },
            "timestamp" | "timestamp without time zone" | "datetime" | "timestamp_ntz" => {
                Self::Timestamp { digits, zoned: false }
            }
            "timestamptz" | "timestamp with time zone" | "timestamp_tz" | "timestamp_ltz" => {
                Self::Timestamp { digits, zoned: true }
            }
            _ => Self::Other,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer { .. } | Self::Decimal { .. } | Self::Numeric | Self::Float { .. })
    }

    /// The most digits that an exact number has before and after its point.
    pub fn digits(self) -> Option<(u16, u16)> {
        match self {
            Self::Integer { bits, signed } => {
                let largest = u128::MAX >> (128 - u32::from(bits) + u32::from(signed));
                Some((u16::try_from(largest.ilog10() + 1).ok()?, 0))
            }
            Self::Decimal { precision, scale } => Some((precision.saturating_sub(scale), scale)),
            _ => None,
        }
    }

    /// Whether every value of `other` is certain to survive in a column of this type.
    pub fn holds(self, other: Self) -> bool {
        match (self, other) {
            (Self::Text { length: None }, _) | (_, Self::Null) | (Self::Boolean, Self::Boolean) => true,
            (Self::Date | Self::Timestamp { .. }, Self::Date) => true,
            (Self::Text { length: Some(room) }, Self::Text { length: Some(needed) }) => room >= needed,
            (Self::Integer { bits: room, signed }, Self::Integer { bits, signed: negatives }) => {
                if signed == negatives { room >= bits } else { signed && room > bits }
            }
            (Self::Integer { signed: true, .. }, Self::Decimal { precision, scale: 0 }) => {
                self.digits().is_some_and(|(room, _)| room > precision)
            }
            (Self::Numeric, _) => other.digits().is_some() || other == Self::Numeric,
            (Self::Decimal { precision, scale }, _) => other
                .digits()
                .is_some_and(|(whole, fraction)| precision.saturating_sub(scale) >= whole && scale >= fraction),
            (Self::Float { bits: room }, Self::Float { bits }) => room >= bits,
            (Self::Float { bits }, _) => {
                let exact = if bits == 64 { f64::DIGITS } else { f32::DIGITS };
                other.digits().is_some_and(|(whole, fraction)| u32::from(whole + fraction) <= exact)
            }
            (Self::Time { digits: room }, Self::Time { digits }) => room >= digits,
            (Self::Timestamp { digits: room, zoned }, Self::Timestamp { digits, zoned: has_zone }) => {
                room >= digits && (zoned || !has_zone)
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Type;

    #[test]
    fn a_type_holds_only_what_cannot_be_rounded_or_cut() {
        for (wide, narrow) in [
            ("BIGINT", "integer"),
            ("integer", "USMALLINT"),
            ("DECIMAL(12,2)", "integer"),
            ("numeric", "numeric(10, 2)"),
            ("double precision", "DECIMAL(10,2)"),
            ("character varying(20)", "varchar(10)"),
            ("text", "date"),
            ("timestamp(6) with time zone", "timestamp(3) without time zone"),
        ] {
            assert!(Type::parse(wide).holds(Type::parse(narrow)), "{wide} holds {narrow}");
            assert!(!Type::parse(narrow).holds(Type::parse(wide)), "{narrow} does not hold {wide}");
        }
        for (one, other) in [("double", "bigint"), ("decimal(10,2)", "integer"), ("INTEGER[]", "DOUBLE[]")] {
            assert!(!Type::parse(one).holds(Type::parse(other)) && !Type::parse(other).holds(Type::parse(one)));
        }
    }
}
