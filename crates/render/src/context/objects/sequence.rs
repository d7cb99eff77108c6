//! agate's sequences, whose items have both a position and a name: a row, a column, and a table's rows or columns.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

use super::bound_method;
use crate::jinja::{self, Enumerator, Object, ObjectRepr, Result, State, Value, bind, fail};

/// How many items are shown when one is printed.
const SHOWN: usize = 5;

#[derive(Debug)]
pub(super) struct Sequence {
    pub kind: Kind,
    pub values: Arc<[Value]>,
    pub names: Option<Arc<[Value]>>,
}

#[derive(Debug)]
pub(super) enum Kind {
    Row,
    Column { name: Value, index: usize, data_type: Value },
    Collection,
}

impl Sequence {
    fn find(&self, key: &Value) -> Option<Value> {
        let index = match key.as_str().is_none().then(|| key.as_i64()).flatten() {
            Some(index) if index < 0 => self.values.len().checked_sub(usize::try_from(index.unsigned_abs()).ok()?)?,
            Some(index) => usize::try_from(index).ok()?,
            None => self.names.as_ref()?.iter().position(|name| name == key)?,
        };
        self.values.get(index).cloned()
    }

    fn pairs(&self) -> Result<impl Iterator<Item = (Value, Value)>> {
        let names = self.names.as_ref().ok_or_else(|| fail("The items of this sequence have no names"))?;
        Ok(names.iter().cloned().zip(self.values.iter().cloned()))
    }
}

impl Object for Sequence {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match (&self.kind, key.as_str()) {
            (Kind::Column { name, .. }, Some("name")) => Some(name.clone()),
            (Kind::Column { index, .. }, Some("index")) => Some((*index).into()),
            (Kind::Column { data_type, .. }, Some("data_type")) => Some(data_type.clone()),
            _ => self.find(key).or_else(|| bound_method(self, "values keys items get dict", key.as_str()?)),
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.values.len())
    }

    fn call_method(self: &Arc<Self>, _: &mut State, method: &str, args: &[Value]) -> Result<Value> {
        let values = || self.values.iter().cloned();
        let present = || values().filter(|value| !value.is_none());
        Ok(match method {
            "values" => jinja::tuple(values()),
            "keys" => self.names.as_ref().map_or(().into(), |names| jinja::tuple(names.iter().cloned())),
            "items" => jinja::tuple(self.pairs()?.map(|(name, value)| jinja::tuple([name, value]))),
            "dict" => jinja::dict(self.pairs()?),
            "get" => {
                let [key, default] = bind(method, args, ["key", "default"])?;
                self.find(key.value()?).unwrap_or_else(|| default.or(()))
            }
            "values_distinct" => jinja::tuple(values().unique()),
            "values_without_nulls" => jinja::tuple(present()),
            "values_without_nulls_sorted" => jinja::list(present().sorted()),
            "values_sorted" => jinja::list(values().sorted_by_key(|value| (value.is_none(), value.clone()))),
            _ => return Err(jinja::unknown_method()),
        })
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let class = match self.kind {
            Kind::Row => "Row",
            Kind::Column { .. } => "Column",
            Kind::Collection => "MappedSequence",
        };
        let shown = self.values.iter().take(SHOWN).map(|value| jinja::repr(value).unwrap_or_default()).join(", ");
        write!(f, "<agate.{class}: ({shown}{})>", if self.values.len() > SHOWN { ", ..." } else { "" })
    }
}
