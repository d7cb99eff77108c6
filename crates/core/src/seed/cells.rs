//! The values of one column, in one buffer.

/// A column's values. No value is empty: as in dbt, an empty cell is NULL.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Cells {
    text: String,
    /// A seed's limit keeps these within 32 bits.
    ends: Vec<u32>,
}

impl Cells {
    /// How many rows there are.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The value in a row, or `None` for NULL.
    pub fn get(&self, row: usize) -> Option<&str> {
        let end = *self.ends.get(row)? as usize;
        let start = row.checked_sub(1).map_or(0, |previous| self.ends[previous] as usize);
        (start < end).then(|| &self.text[start..end])
    }

    /// Every value, from the first row on.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        let mut start = 0;
        self.ends
            .iter()
            .map(|&end| end as usize)
            .map(move |end| Some(&self.text[std::mem::replace(&mut start, end)..end]).filter(|it| !it.is_empty()))
    }

    pub(super) fn with_capacity(rows: usize, bytes: usize) -> Self {
        Self { text: String::with_capacity(bytes), ends: Vec::with_capacity(rows) }
    }

    pub(super) fn push(&mut self, value: &str) {
        self.text.push_str(value);
        self.ends.push(self.text.len() as u32);
    }

    pub(super) fn truncate(&mut self, rows: usize) {
        self.ends.truncate(rows);
        self.text.truncate(self.ends.last().map_or(0, |&end| end as usize));
    }

    /// The values as a column that is not text sees them, with their rows: trimmed, and without the NULLs.
    pub(super) fn values(&self) -> impl Iterator<Item = (usize, &str)> {
        self.iter().enumerate().filter_map(|(row, cell)| Some((row, typed_value(cell?)?)))
    }

    /// Has `write` spell each of [`Cells::values`] anew. Fails with the first row for which it returns `None`.
    pub(super) fn respell(&self, mut write: impl FnMut(&str, &mut String) -> Option<()>) -> Result<Self, usize> {
        let mut respelled = Self::with_capacity(self.len(), self.text.len());
        for (row, cell) in self.iter().enumerate() {
            if let Some(value) = cell.and_then(typed_value) {
                write(value, &mut respelled.text).ok_or(row)?;
            }
            respelled.ends.push(respelled.text.len().try_into().map_err(|_| row)?);
        }
        Ok(respelled)
    }
}

fn typed_value(cell: &str) -> Option<&str> {
    let is_trimmed = [cell.bytes().next(), cell.bytes().next_back()].iter().flatten().all(u8::is_ascii_graphic);
    Some(if is_trimmed { cell } else { cell.trim() }).filter(|value| !value.is_empty() && !spells_null(value))
}

pub(super) fn spells_null(cell: &str) -> bool {
    cell.trim_ascii().eq_ignore_ascii_case("null")
}
