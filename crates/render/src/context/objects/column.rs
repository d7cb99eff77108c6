//! A column as templates see it, and `api.Column`.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use minijinja::value::DynObject;
use siltstone_adapters::{Column, Type, Warehouse};

use super::bound_method;
use crate::context::Library;
use crate::jinja::{self, Arg, Object, ObjectRepr, Result, State, Value, bind, fail};

const CLASS_METHODS: &str = "create translate_type string_type numeric_type from_description";
const METHODS: &str =
    "is_string is_number is_numeric is_integer is_float is_struct string_size can_expand_to literal flatten";

/// What dbt takes the size of a string to be when none is stated.
const DEFAULT_STRING_SIZE: i64 = 256;

#[derive(Debug, Clone)]
struct ColumnValue {
    warehouse: Warehouse,
    name: String,
    dtype: String,
    char_size: Option<i64>,
    precision: Option<i64>,
    scale: Option<i64>,
    /// The whole type as the warehouse gave it, where `dtype` is only its first part.
    reported: Option<String>,
}

/// A relation's columns, for a template.
pub(crate) fn columns_value(warehouse: &Warehouse, columns: &[Column]) -> Value {
    jinja::list(columns.iter().map(|Column { name, data_type }| {
        Value::from_object(match warehouse.dialect().capabilities().whole_dtypes {
            true => ColumnValue::new(warehouse, name, data_type),
            false => {
                ColumnValue { reported: Some(data_type.clone()), ..ColumnValue::split(warehouse, name, data_type) }
            }
        })
    }))
}

/// The columns that a template passed: ours, or dicts with a `name` and perhaps a `data_type`.
pub(in crate::context) fn columns_of(arg: &Arg) -> Result<Vec<Column>> {
    let column = |value: Value| {
        let text = |name| value.get_attr(name).ok().and_then(|it| it.as_str().map(str::to_owned));
        let name = text("name").ok_or_else(|| arg.expected("a list of columns"))?;
        // A size that dbt only assumes must not reach the warehouse, where it would cut values.
        let exact = value.downcast_object_ref::<ColumnValue>().filter(|it| it.is_string() && it.char_size.is_none());
        Ok(Column::new(name, exact.map(|it| it.dtype.clone()).or_else(|| text("data_type")).unwrap_or_default()))
    };
    arg.optional().map(jinja::items).transpose()?.into_iter().flatten().map(column).collect()
}

impl ColumnValue {
    fn new(warehouse: &Warehouse, name: &str, dtype: &str) -> Self {
        let (warehouse, name, dtype) = (warehouse.clone(), name.to_owned(), dtype.to_owned());
        Self { warehouse, name, dtype, char_size: None, precision: None, scale: None, reported: None }
    }

    /// A column whose type's size, or precision and scale, are kept apart from its name.
    fn split(warehouse: &Warehouse, name: &str, data_type: &str) -> Self {
        let whole = Self::new(warehouse, name, data_type);
        let Some((head, rest)) = data_type.split_once('(') else { return whole };
        let Some((sizes, tail)) = rest.split_once(')') else { return whole };
        let dtype = format!("{}{tail}", head.trim_end());
        match sizes.split(',').map(|size| size.trim().parse().ok()).collect::<Option<Vec<i64>>>().as_deref() {
            Some(&[size]) => Self { dtype, char_size: Some(size), ..whole },
            Some(&[precision, scale]) => Self { dtype, precision: Some(precision), scale: Some(scale), ..whole },
            _ => whole,
        }
    }

    /// dbt compares `dtype` with lists of bare names, so one with a size in it is of no known kind.
    fn kind(&self) -> Type {
        if self.dtype.contains('(') { Type::Other } else { self.warehouse.dialect().classify(&self.dtype) }
    }

    fn is_string(&self) -> bool {
        matches!(self.kind(), Type::Text { .. })
    }

    fn is_numeric(&self) -> bool {
        matches!(self.kind(), Type::Numeric | Type::Decimal { .. })
    }

    fn string_size(&self) -> Result<i64> {
        if !self.is_string() {
            return Err(fail(format!("string_size() was called on '{}', which is of type {}", self.name, self.dtype)));
        }
        Ok(self.char_size.unwrap_or(DEFAULT_STRING_SIZE))
    }

    fn data_type(&self) -> String {
        match (&self.reported, self.string_size()) {
            (Some(reported), _) => reported.clone(),
            (None, Ok(size)) => string_type(&self.warehouse, size),
            (None, Err(_)) if self.is_numeric() => numeric_type(&self.dtype, self.precision, self.scale),
            (None, Err(_)) => self.dtype.clone(),
        }
    }

    /// The members of a struct, from `STRUCT(a INTEGER, "b c" DECIMAL(4,2))` or `STRUCT<a INT64>`.
    fn fields(&self) -> Vec<Self> {
        let is_struct = self.dtype.get(..6).is_some_and(|head| head.eq_ignore_ascii_case("struct"));
        let Some(members) = self.dtype.strip_suffix([')', '>']).filter(|_| is_struct).and_then(|it| it.get(7..)) else {
            return Vec::new();
        };
        let member = |text: &str| {
            let mut words = split_outside_brackets(text.trim(), ' ');
            let (name, _) = siltstone_adapters::names::identifier(words.next()?)?;
            Some(Self::new(&self.warehouse, &name, &itertools::join(words, " ")))
        };
        split_outside_brackets(members, ',').filter_map(member).collect()
    }

    fn flatten(&self) -> Vec<Self> {
        let fields = self.fields();
        if fields.is_empty() {
            return vec![self.clone()];
        }
        let leaves = fields.iter().flat_map(Self::flatten);
        leaves.map(|leaf| Self { name: format!("{}.{}", self.name, leaf.name), ..leaf }).collect()
    }
}

fn split_outside_brackets(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut depth, mut is_quoted) = (0_i32, false);
    text.split(move |c| {
        match c {
            '"' | '`' => is_quoted = !is_quoted,
            '(' | '<' if !is_quoted => depth += 1,
            ')' | '>' if !is_quoted => depth -= 1,
            _ => {}
        }
        c == separator && depth == 0 && !is_quoted
    })
}

/// dbt's spelling of a text of some length, unless the warehouse's own has no length.
fn string_type(warehouse: &Warehouse, size: impl fmt::Display) -> String {
    let own = warehouse.dialect().type_name(Type::Text { length: Some(1) });
    if own.contains('(') { format!("character varying({size})") } else { own }
}

fn numeric_type(dtype: &str, precision: Option<impl fmt::Display>, scale: Option<impl fmt::Display>) -> String {
    precision.zip(scale).map_or_else(|| dtype.to_owned(), |(precision, scale)| format!("{dtype}({precision},{scale})"))
}

fn call_class_method(warehouse: &Warehouse, method: &str, args: &[Value]) -> Result<Value> {
    let dialect = warehouse.dialect();
    Ok(match method {
        "translate_type" => dialect.translate_type(bind(method, args, ["dtype"])?[0].str()?).into(),
        "string_type" => string_type(warehouse, bind(method, args, ["size"])?[0].value()?).into(),
        "numeric_type" => {
            let [dtype, precision, scale] = bind(method, args, ["dtype", "precision", "scale"])?;
            numeric_type(dtype.str()?, precision.optional(), scale.optional()).into()
        }
        "create" => {
            let [name, label] = bind(method, args, ["name", "label_or_dtype"])?;
            Value::from_object(ColumnValue::new(warehouse, name.str()?, dialect.translate_type(label.str()?)))
        }
        "from_description" => {
            let [name, data_type] = bind(method, args, ["name", "raw_data_type"])?;
            Value::from_object(ColumnValue::split(warehouse, name.str()?, data_type.str()?))
        }
        _ => return Err(jinja::unknown_method()),
    })
}

impl Object for ColumnValue {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(match key.as_str()? {
            "name" | "column" => self.name.as_str().into(),
            "quoted" => self.warehouse.dialect().quote(&self.name).into(),
            "dtype" => self.dtype.as_str().into(),
            "data_type" | "expanded_data_type" => self.data_type().into(),
            "char_size" => self.char_size.into(),
            "numeric_precision" => self.precision.into(),
            "numeric_scale" => self.scale.into(),
            "fields" => jinja::list(self.fields().into_iter().map(Value::from_object)),
            name => return bound_method(self, METHODS, name).or_else(|| bound_method(self, CLASS_METHODS, name)),
        })
    }

    fn call_method(self: &Arc<Self>, _: &mut State, method: &str, args: &[Value]) -> Result<Value> {
        Ok(match method {
            "is_string" => self.is_string().into(),
            "is_number" => self.kind().is_number().into(),
            "is_numeric" => self.is_numeric().into(),
            "is_integer" => matches!(self.kind(), Type::Integer { .. }).into(),
            "is_float" => matches!(self.kind(), Type::Float { .. }).into(),
            "is_struct" => (!self.fields().is_empty()).into(),
            "string_size" => self.string_size()?.into(),
            "flatten" => jinja::list(self.flatten().into_iter().map(Value::from_object)),
            "literal" => format!("{}::{}", bind(method, args, ["value"])?[0].value()?, self.data_type()).into(),
            "can_expand_to" => {
                let [other] = bind(method, args, ["other_column"])?;
                let wider = other.value()?.downcast_object_ref::<Self>().ok_or_else(|| other.expected("a column"))?;
                matches!((self.string_size(), wider.string_size()), (Ok(own), Ok(other)) if other > own).into()
            }
            _ => call_class_method(&self.warehouse, method, args)?,
        })
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        let other = other.downcast_ref::<Self>()?;
        Some((&self.name, self.data_type()).cmp(&(&other.name, other.data_type())))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Column(column='{}', dtype='{}')", self.name, self.dtype)
    }
}

/// `api.Column`.
#[derive(Debug)]
pub(in crate::context) struct ColumnClass(Warehouse);

impl ColumnClass {
    pub fn value(library: &Library) -> Value {
        Value::from_object(Self(library.warehouse.clone()))
    }
}

impl Object for ColumnClass {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        bound_method(self, CLASS_METHODS, key.as_str()?)
    }

    fn call(self: &Arc<Self>, _: &mut State, args: &[Value]) -> Result<Value> {
        let [name, dtype, char_size, precision, scale] =
            bind("Column", args, ["column", "dtype", "char_size", "numeric_precision", "numeric_scale"])?;
        let size = |arg: &Arg| arg.optional().and_then(|size| size.to_string().parse().ok());
        let column = ColumnValue::new(&self.0, name.str()?, dtype.str()?);
        let (char_size, precision, scale) = (size(&char_size), size(&precision), size(&scale));
        Ok(Value::from_object(ColumnValue { char_size, precision, scale, ..column }))
    }

    fn call_method(self: &Arc<Self>, _: &mut State, method: &str, args: &[Value]) -> Result<Value> {
        call_class_method(&self.0, method, args)
    }
}
