//! Reads the header and the rows into columns of text, and refuses a file whose rows do not line up.

use std::collections::HashSet;

use super::cells::{Cells, spells_null};
use super::layout::Layout;
use super::records::{Field, Records};
use crate::Diagnostic;
use crate::files::line_after;

pub(super) struct RawColumn {
    pub name: String,
    pub cells: Cells,
}

pub(super) struct Table {
    pub columns: Vec<RawColumn>,
    /// The line on which each row starts.
    pub lines: Vec<usize>,
}

impl Table {
    pub fn read(text: &str, layout: &Layout, notes: &mut Vec<String>) -> Result<Self, Diagnostic> {
        let records = Records::new(text, layout.delimiter, layout.header_line);
        Self::from_records(records, notes).map_err(|error| match error.line {
            Some(line) => error.quoting(text, line),
            None => error,
        })
    }

    fn from_records(mut records: Records, notes: &mut Vec<String>) -> Result<Self, Diagnostic> {
        let mut fields = Vec::new();
        records.skips_spaces = is_spaced_out(records.clone());
        if records.skips_spaces {
            notes.push("skipped the spaces after each delimiter".to_owned());
        }
        let header_line =
            records.read(&mut fields)?.filter(|_| !fields.iter().all(Field::is_blank)).ok_or_else(|| {
                Diagnostic::compilation("This seed is empty.").hint("Its first line must name the columns.")
            })?;
        // Growing a column would copy it.
        let share = records.rest().len() / fields.len();
        let rows = share.min(line_after(records.rest()));
        let column = |field: &Field| RawColumn {
            name: field.text.trim().to_owned(),
            cells: Cells::with_capacity(rows, 2 * share),
        };
        let mut table = Self { columns: fields.iter().map(column).collect(), lines: Vec::with_capacity(rows) };
        let named = table.columns.iter().rposition(|column| !column.name.is_empty()).map_or(0, |last| last + 1);

        // The first row shows whether rows end in a delimiter. All others must agree with it.
        let mut row_width = None;
        let mut filled_rows = 0;
        while let Some(line) = records.read(&mut fields)? {
            let is_filled = !fields.iter().all(Field::is_blank);
            let fits = (named..=table.columns.len()).contains(&fields.len())
                || (fields.len() > named
                    && fields[table.columns.len()..].iter().all(Field::is_blank)
                    && row_width.is_none_or(|width| width == fields.len()));
            if is_filled && !fits {
                return Err(ragged(line, fields.len(), named));
            }
            row_width.get_or_insert(fields.len());
            table.push(line, &fields);
            if is_filled {
                filled_rows = table.lines.len();
            }
        }
        if records.blank_lines > 0 && named == 1 {
            notes.push("skipped the blank lines; write null for a row that is NULL".to_owned());
        } else if records.blank_lines > 0 {
            notes.push("skipped the blank lines".to_owned());
        }
        table.drop_padding(filled_rows, named, notes)?;
        table.settle_names(notes).map_err(|error| error.at_line(header_line))?;
        Ok(table)
    }

    fn push(&mut self, line: usize, fields: &[Field]) {
        for (position, column) in self.columns.iter_mut().enumerate() {
            let field = fields.get(position).filter(|field| field.is_quoted || !spells_null(&field.text));
            column.cells.push(field.map_or("", |field| &field.text));
        }
        self.lines.push(line);
    }

    /// Drops what a spreadsheet writes for cells that were once used. One row of bare delimiters stays, as a row of
    /// NULLs: that is how people write one.
    fn drop_padding(&mut self, filled_rows: usize, named: usize, notes: &mut Vec<String>) -> Result<(), Diagnostic> {
        let empty_rows = self.lines.len() - filled_rows;
        if filled_rows > 0 && empty_rows > 1 {
            notes.push(format!("skipped {empty_rows} rows of empty cells at the end"));
            self.lines.truncate(filled_rows);
            self.columns.iter_mut().for_each(|column| column.cells.truncate(filled_rows));
        }
        let unnamed = self.columns.split_off(named);
        if let Some((row, value)) = unnamed.iter().filter_map(|column| column.cells.values().next()).min() {
            return Err(Diagnostic::compilation(format!(
                "The cell '{value}' lies beyond the last column that has a name."
            ))
            .at_line(self.lines[row])
            .hint("Name its column in the header, or put a cell that holds the delimiter in double quotes."));
        }
        if !unnamed.is_empty() {
            notes.push("skipped the empty, unnamed column at the end".to_owned());
        }
        Ok(())
    }

    fn settle_names(&mut self, notes: &mut Vec<String>) -> Result<(), Diagnostic> {
        let mut taken = HashSet::new();
        for column in self.columns.iter().filter(|column| !column.name.is_empty()) {
            if !taken.insert(column.name.to_lowercase()) {
                return Err(Diagnostic::compilation(format!(
                    "The column name '{}' is repeated in the header.",
                    column.name
                ))
                .hint("Give each column a name of its own. Letter case does not tell names apart."));
            }
        }
        for (position, column) in self.columns.iter_mut().enumerate().filter(|(_, column)| column.name.is_empty()) {
            // dbt names such a column by its position: a to z, then aa, bb.
            column.name = char::from(b'a' + (position % 26) as u8).to_string().repeat(position / 26 + 1);
            while !taken.insert(column.name.clone()) {
                column.name.push('_');
            }
            notes.push(format!("column {} has no name, so it is called '{}'", position + 1, column.name));
        }
        Ok(())
    }
}

/// Whether the header has a space after each delimiter, as in `id, name`.
fn is_spaced_out(mut records: Records) -> bool {
    let mut fields = Vec::new();
    let is_read = records.read(&mut fields).is_ok();
    let mut later = fields.iter().skip(1).filter(|field| !field.is_blank()).peekable();
    is_read && later.peek().is_some() && later.all(|field| !field.is_quoted && field.text.starts_with(' '))
}

fn ragged(line: usize, cells: usize, columns: usize) -> Diagnostic {
    let hint = if cells > columns {
        "Put a cell that holds the delimiter in double quotes."
    } else {
        "Write a delimiter for each empty cell, and put a cell that holds a line break in double quotes."
    };
    let cells = if cells == 1 { "1 cell".to_owned() } else { format!("{cells} cells") };
    Diagnostic::compilation(format!("This row has {cells}, but the header has {columns}.")).at_line(line).hint(hint)
}
