//! A query's result, which behaves as the agate table that dbt gives.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use rayon::prelude::*;
use siltstone_adapters::{Table, Type, Value as Cell};

use super::sequence::{Kind, Sequence};
use super::{Record, bound_method, table_text};
use crate::jinja::{self, Arg, Enumerator, Object, ObjectRepr, Result, State, Value, ValueKind, bind, fail};

const METHODS: &str = "rename select exclude limit order_by distinct group_by print_table print_csv print_json \
    print_structure to_csv to_json";

/// A result with fewer rows is converted on its own thread.
const ROWS_A_TASK: usize = 4096;

/// Rows under named columns.
#[derive(Debug, Default)]
pub(in crate::context) struct TableValue {
    pub(super) names: Arc<[Value]>,
    pub(super) rows: Vec<Arc<[Value]>>,
    /// Each column's type, if it has a value to tell it by.
    types: Vec<Option<Type>>,
    /// The file of a seed.
    pub path: Option<PathBuf>,
    /// Templates index these in loops, so each is made once.
    views: [OnceLock<Value>; 2],
}

impl From<Table> for TableValue {
    fn from(table: Table) -> Self {
        // dbt tells apart columns of one name as `a`, `a_2`, `a_3`.
        let mut counts = foldhash::HashMap::<&str, usize>::default();
        let names = table.columns.iter().map(|name| match counts.entry(name).and_modify(|it| *it += 1).or_insert(1) {
            1 => Value::from(name.as_str()),
            count => format!("{name}_{count}").into(),
        });
        let names = names.collect();
        let type_at = |index: usize| table.rows.iter().find_map(|row| cell_type(row.get(index)?));
        let types = (0..table.columns.len()).map(type_at).collect();
        let rows = table
            .rows
            .into_par_iter()
            .with_min_len(ROWS_A_TASK)
            .map(|row| row.into_iter().map(cell_value).collect())
            .collect();
        Self { names, rows, types, ..Self::default() }
    }
}

/// agate has ints, decimals, dates, datetimes and booleans. Everything else is text.
fn cell_value(cell: Cell) -> Value {
    match cell {
        Cell::Null => ().into(),
        Cell::Bool(truth) => truth.into(),
        Cell::Int(number) => i64::try_from(number).map_or_else(|_| number.into(), Value::from),
        Cell::Float(number) => jinja::decimal(&format!("{number:?}")).unwrap_or_else(|| number.into()),
        Cell::Decimal(digits) => jinja::decimal(&digits).unwrap_or_else(|| digits.into()),
        Cell::Text(text) => text.into(),
        Cell::Bytes(bytes) => Value::from_bytes(bytes),
        Cell::Date(date) => jinja::date(date),
        Cell::Time(time) => jinja::time(time).to_string().into(),
        Cell::Timestamp(moment) => jinja::datetime(moment),
        Cell::TimestampTz(moment) => jinja::datetime_utc(moment.to_utc()),
        Cell::Interval(span) => jinja::timedelta(span).to_string().into(),
    }
}

fn cell_type(cell: &Cell) -> Option<Type> {
    Some(match cell {
        Cell::Null => return None,
        Cell::Bool(_) => Type::Boolean,
        Cell::Int(_) => Type::BIGINT,
        Cell::Float(_) | Cell::Decimal(_) => Type::DOUBLE,
        Cell::Date(_) => Type::Date,
        Cell::Timestamp(_) | Cell::TimestampTz(_) => Type::TIMESTAMP,
        Cell::Text(_) | Cell::Bytes(_) | Cell::Time(_) | Cell::Interval(_) => Type::TEXT,
    })
}

impl TableValue {
    /// `load_result(...).data`: the rows as tuples.
    pub fn matrix(&self) -> Value {
        jinja::list(self.rows.iter().map(|row| jinja::tuple(row.iter().cloned())))
    }

    /// A table of a template's own values.
    pub fn of(names: &Value, rows: &Value) -> Result<Self> {
        let rows = jinja::iterate(rows)?.map(|row| jinja::items(&row).map(Arc::from)).collect::<Result<_>>()?;
        let names: Arc<[Value]> = jinja::items(names)?.into();
        Ok(Self { types: vec![Some(Type::TEXT); names.len()], names, rows, ..Self::default() })
    }

    /// The same rows with each cell as its text.
    pub fn as_text(&self) -> Table {
        let cell = |value: &Value| if value.is_none() { Cell::Null } else { Cell::Text(value.to_string()) };
        let rows = self.rows.iter().map(|row| row.iter().map(cell).collect()).collect();
        Table { columns: self.names.iter().map(Value::to_string).collect(), rows }
    }

    pub fn type_of(&self, column: usize) -> Type {
        self.types.get(column).copied().flatten().unwrap_or(Type::INTEGER)
    }

    pub(super) fn type_name(&self, column: usize) -> &'static str {
        match self.type_of(column) {
            Type::Boolean => "Boolean",
            Type::Integer { .. } => "Integer",
            Type::Float { .. } => "Number",
            Type::Date => "Date",
            Type::Timestamp { .. } => "DateTime",
            _ => "Text",
        }
    }

    fn type_value(&self, column: usize) -> Value {
        Record::of(jinja::dict::<Value, Value>([])).with_text(format!("<agate.{}>", self.type_name(column))).into()
    }

    fn row(&self, index: usize) -> Option<Value> {
        let values = self.rows.get(index)?.clone();
        Some(Value::from_object(Sequence { kind: Kind::Row, values, names: Some(self.names.clone()) }))
    }

    fn row_sequence(&self) -> Value {
        let values = (0..self.rows.len()).filter_map(|index| self.row(index)).collect();
        Value::from_object(Sequence { kind: Kind::Collection, values, names: None })
    }

    fn column_sequence(&self) -> Value {
        let columns = self.names.iter().enumerate().map(|(index, name)| {
            let kind = Kind::Column { name: name.clone(), index, data_type: self.type_value(index) };
            Value::from_object(Sequence {
                kind,
                values: self.rows.iter().map(|row| row[index].clone()).collect(),
                names: None,
            })
        });
        Value::from_object(Sequence {
            kind: Kind::Collection,
            values: columns.collect(),
            names: Some(self.names.clone()),
        })
    }

    /// The positions of one column or a list of them.
    fn positions(&self, key: &Arg) -> Result<Vec<usize>> {
        let key = key.value()?;
        let keys = if key.kind() == ValueKind::Seq { jinja::items(key)? } else { vec![key.clone()] };
        let position = |key: &Value| {
            let by_number = key.as_usize().filter(|index| *index < self.names.len());
            let found = by_number.or_else(|| self.names.iter().position(|name| name == key));
            found.ok_or_else(|| {
                fail(format!("The result has no column '{key}'. It has: {}", self.names.iter().join(", ")))
            })
        };
        keys.iter().map(position).collect()
    }

    fn with_rows(&self, rows: impl IntoIterator<Item = Arc<[Value]>>) -> Self {
        Self {
            names: self.names.clone(),
            rows: rows.into_iter().collect(),
            types: self.types.clone(),
            ..Self::default()
        }
    }

    fn with_columns(&self, positions: &[usize]) -> Self {
        Self {
            names: pick(&self.names, positions).into(),
            rows: self.rows.iter().map(|row| pick(row, positions).into()).collect(),
            types: pick(&self.types, positions),
            ..Self::default()
        }
    }

    fn renamed(&self, names: &Arg) -> Result<Self> {
        let Some(given) = names.optional() else { return Ok(self.with_rows(self.rows.clone())) };
        let new_name = |(index, name): (usize, &Value)| {
            let key = if given.kind() == ValueKind::Map { name.clone() } else { index.into() };
            given.get_item(&key).ok().filter(|new| !new.is_undefined()).unwrap_or_else(|| name.clone())
        };
        Ok(Self { names: self.names.iter().enumerate().map(new_name).collect(), ..self.with_rows(self.rows.clone()) })
    }

    fn grouped(&self, column: usize) -> Value {
        let mut groups = indexmap::IndexMap::<Value, Vec<Arc<[Value]>>>::new();
        self.rows.iter().for_each(|row| groups.entry(row[column].clone()).or_default().push(row.clone()));
        let names = Some(groups.keys().cloned().collect());
        let values = groups.into_values().map(|rows| Value::from_object(self.with_rows(rows))).collect();
        Value::from_object(Sequence { kind: Kind::Collection, values, names })
    }

    fn derive(&self, method: &str, args: &[Value]) -> Result<Self> {
        let rows = self.rows.iter().cloned();
        Ok(match method {
            "rename" => self.renamed(&bind(method, args, ["column_names"])?[0])?,
            "select" => self.with_columns(&self.positions(&bind(method, args, ["key"])?[0])?),
            "exclude" => {
                let excluded = self.positions(&bind(method, args, ["key"])?[0])?;
                self.with_columns(&(0..self.names.len()).filter(|index| !excluded.contains(index)).collect_vec())
            }
            "limit" => {
                let [first, stop] = bind(method, args, ["start_or_stop", "stop"])?;
                let (start, stop) =
                    if stop.optional().is_some() { (first.int()?, stop.int()?) } else { (0, first.int()?) };
                self.with_rows(rows.take(stop.try_into().unwrap_or(0)).skip(start.try_into().unwrap_or(0)))
            }
            "order_by" => {
                let [key, reverse] = bind(method, args, ["key", "reverse"])?;
                let positions = self.positions(&key)?;
                let key =
                    |row: &[Value]| positions.iter().map(|at| (row[*at].is_none(), row[*at].clone())).collect_vec();
                let order = |a: &Arc<[Value]>, b: &Arc<[Value]>| key(a).cmp(&key(b));
                self.with_rows(rows.sorted_by(|a, b| if reverse.flag(false) { order(b, a) } else { order(a, b) }))
            }
            "distinct" => {
                let [key] = bind(method, args, ["key"])?;
                let positions = key.optional().map_or(Ok((0..self.names.len()).collect()), |_| self.positions(&key))?;
                self.with_rows(rows.unique_by(|row| pick(row, &positions)))
            }
            _ => return Err(jinja::unknown_method()),
        })
    }
}

fn pick<T: Clone>(items: &[T], positions: &[usize]) -> Vec<T> {
    positions.iter().filter_map(|index| items.get(*index).cloned()).collect()
}

impl Object for TableValue {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let Some(name) = key.as_str() else { return self.row(key.as_usize()?) };
        Some(match name {
            "rows" => self.views[0].get_or_init(|| self.row_sequence()).clone(),
            "columns" => self.views[1].get_or_init(|| self.column_sequence()).clone(),
            "column_names" => jinja::tuple(self.names.iter().cloned()),
            "column_types" => jinja::tuple((0..self.names.len()).map(|index| self.type_value(index))),
            "row_names" => ().into(),
            "original_abspath" => self.path.as_ref()?.to_string_lossy().as_ref().into(),
            _ => return bound_method(self, METHODS, name),
        })
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.rows.len())
    }

    fn call_method(self: &Arc<Self>, state: &mut State, method: &str, args: &[Value]) -> Result<Value> {
        match method {
            "group_by" => match self.positions(&bind(method, args, ["key", "key_name"])?[0])?[..] {
                [column] => Ok(self.grouped(column)),
                _ => Err(fail("group_by() takes one column")),
            },
            "print_table" | "print_csv" | "print_json" | "print_structure" | "to_csv" | "to_json" => {
                table_text::output(self, state, method, args)
            }
            _ => self.derive(method, args).map(Value::from_object),
        }
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&table_text::structure(self))
    }
}
