//! Reads a seed's CSV file into named, typed columns that a warehouse can bulk-load.
//!
//! Cells stay text. Those of a typed column are respelled as plain SQL spells them, so that every warehouse casts
//! them alike.

mod cells;
mod dates;
mod declared;
mod infer;
mod layout;
mod numbers;
mod records;
mod table;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::Path;

use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;

pub use self::cells::Cells;
use self::layout::Layout;
use self::table::{RawColumn, Table};
use crate::node::NodeKind;
use crate::{Diagnostic, Node, limits};

/// A seed file, read.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Seed {
    /// In the file's order. There is at least one, and all have the same length.
    pub columns: Vec<SeedColumn>,
    /// What was skipped or inferred, for the log.
    pub notes: Vec<String>,
}

/// One column of a seed.
#[derive(Debug, Clone, PartialEq)]
pub struct SeedColumn {
    /// As the header has it, without spaces around it.
    pub name: String,
    /// What its cells show. It is [`SeedType::Text`] where a type is declared.
    pub kind: SeedType,
    /// Its SQL type from `column_types`, which outranks `kind`.
    pub declared: Option<String>,
    /// Its values.
    pub cells: Cells,
}

/// The types that a column can be inferred to have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SeedType {
    /// `true` or `false`.
    Boolean,
    /// Fits 32 bits. A column with no values is this too, as in dbt.
    Integer,
    /// Fits 64 bits.
    BigInteger,
    /// A double holds every value. Cells may be `NaN`, `Infinity` or `-Infinity`.
    Float,
    /// Has digits that a double would lose. The precision is at most 38.
    Decimal { precision: usize, scale: usize },
    /// `2026-03-14`.
    Date,
    /// `2026-03-14 10:30:00`, perhaps with a fraction, and never with a zone.
    Timestamp,
    /// Anything else, as written.
    Text,
}

/// The settings of a seed that decide how its file is read.
#[derive(Debug, Clone, Default)]
pub struct SeedOptions {
    /// `delimiter`. With none, the file shows which it uses.
    pub delimiter: Option<String>,
    /// `column_types`.
    pub column_types: IndexMap<String, String>,
}

impl SeedOptions {
    fn of(node: &Node) -> Result<Self, Diagnostic> {
        Ok(Self {
            delimiter: node.config.parse("delimiter")?.filter(|_| node.config.written("delimiter").is_some()),
            column_types: node.config.parse("column_types")?.unwrap_or_default(),
        })
    }
}

impl Seed {
    /// Reads a seed node's file, under its settings.
    pub fn read(node: &Node) -> Result<Self, Diagnostic> {
        let NodeKind::Seed { root_path } = &node.kind else {
            return Err(Diagnostic::compilation(format!(
                "Only a seed has a CSV file to load, not a {}",
                node.resource_type()
            )));
        };
        let file = &node.original_file_path;
        let read = || Self::parse(&read_bounded(&root_path.join(file))?, &SeedOptions::of(node)?);
        let mut seed = read().map_err(|error| error.in_file(file))?;
        seed.notes.iter_mut().for_each(|note| *note = format!("{}: {note}", file.display()));
        Ok(seed)
    }

    /// Reads the bytes of a CSV file. An error names the line, but no file.
    pub fn parse(bytes: &[u8], options: &SeedOptions) -> Result<Self, Diagnostic> {
        let text = records::decode(bytes)?;
        let mut notes = Vec::new();
        let layout = Layout::find(&text, options.delimiter.as_deref(), &mut notes)?;
        let Table { columns, lines } = Table::read(&text, &layout, &mut notes)?;

        let unknown = options.column_types.keys().filter(|key| !columns.iter().any(|column| column.name == key.trim()));
        if let Some(unknown) = Some(unknown.format(", ").to_string()).filter(|names| !names.is_empty()) {
            notes.push(format!("column_types names columns that the file does not have: {unknown}"));
        }

        let typed: Vec<_> = columns.into_par_iter().map(|column| with_type(column, options, &layout, &lines)).collect();
        let mut seed = Self { columns: Vec::new(), notes };
        for result in typed {
            let (column, note) = result.map_err(|(line, error)| error.quoting(&text, line))?;
            seed.notes.extend(note.map(|note| format!("column '{}' {note}", column.name)));
            seed.columns.push(column);
        }
        Ok(seed)
    }

    /// How many rows it has.
    pub fn row_count(&self) -> usize {
        self.columns.first().map_or(0, |column| column.cells.len())
    }

    /// Drops every row and keeps the columns and their types, for `--empty`.
    pub fn clear_rows(&mut self) {
        self.columns.iter_mut().for_each(|column| column.cells = Cells::default());
    }
}

/// A typed column with what there is to say about it, or the line and the reason of a refusal.
fn with_type(
    RawColumn { name, cells }: RawColumn,
    options: &SeedOptions,
    layout: &Layout,
    lines: &[usize],
) -> Result<(SeedColumn, Option<String>), (usize, Diagnostic)> {
    let Some((_, declared)) = options.column_types.iter().find(|(key, _)| key.trim() == name) else {
        let infer::Inferred { kind, cells, note } = infer::column(cells, lines);
        return Ok((SeedColumn { name, kind, declared: None, cells }, note));
    };
    let (cells, note) = declared::column(cells, declared, layout.delimiter).map_err(|misfit| {
        let cause = format!("Column '{name}' is declared as {declared}, but {}", misfit.reason);
        (lines[misfit.row], Diagnostic::compilation(cause).hint(misfit.hint))
    })?;
    Ok((SeedColumn { name, kind: SeedType::Text, declared: Some(declared.clone()), cells }, note))
}

fn read_bounded(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let failed = |error| Diagnostic::io("read", path, error);
    if fs::metadata(path).map_err(failed)?.len() > limits::SEED_BYTES {
        return Err(Diagnostic::compilation(format!(
            "This seed is larger than the limit of {} MB.",
            limits::SEED_BYTES >> 20
        ))
        .hint("Load it with the warehouse's own tools, and declare it as a source."));
    }
    fs::read(path).map_err(failed)
}
