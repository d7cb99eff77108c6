//! Finds the table in a file: its delimiter, and the line of its header.

use std::cmp::Reverse;

use itertools::Itertools;

use super::records::{Field, Records};
use crate::Diagnostic;

/// What spreadsheets and databases export with.
const USUAL_DELIMITERS: [char; 4] = [',', ';', '\t', '|'];

/// How many records are enough to judge a layout, and how many of them may be titles.
const SAMPLE_RECORDS: usize = 50;
const TITLE_RECORDS: usize = 20;

#[derive(Debug, Clone, Copy)]
pub(super) struct Layout {
    pub delimiter: char,
    /// Counted from 1.
    pub header_line: usize,
}

impl Layout {
    pub fn find(text: &str, configured: Option<&str>, notes: &mut Vec<String>) -> Result<Self, Diagnostic> {
        let configured = configured.map(one_character).transpose()?;
        if text.starts_with("```") {
            let error = Diagnostic::compilation("This file starts with a Markdown code fence.").at_line(1);
            return Err(error.hint("Remove that line, and the one that closes it."));
        }
        let announced = announced_delimiter(text);
        let first_line = if announced.is_some() { 2 } else { 1 };
        let sample = |delimiter| Sample::new(text, delimiter, first_line);
        let likeliest =
            || USUAL_DELIMITERS.map(sample).into_iter().min_by_key(Sample::rank).unwrap_or_else(|| sample(','));

        let chosen = configured.or(announced).map_or_else(likeliest, sample);
        let delimiter = chosen.delimiter;
        if configured.is_some() && chosen.width() == 1 {
            refuse_wrong_delimiter(delimiter, &likeliest())?;
        }
        if announced.is_some() {
            notes.push(format!("skipped the sep= line, and read the cells as separated by {delimiter:?}"));
        } else if configured.is_none() && delimiter != ',' {
            notes.push(format!("no delimiter is set; read the cells as separated by {delimiter:?}"));
        }
        let header_line = chosen.rows.get(chosen.header).map_or(first_line, |row| row.line);
        if chosen.header > 0 {
            notes.push(format!("skipped the title rows above the header, which is on line {header_line}"));
        }
        Ok(Self { delimiter, header_line })
    }
}

fn one_character(setting: &str) -> Result<char, Diagnostic> {
    // In YAML's single quotes, '\t' stays two characters.
    let setting = if setting == "\\t" { "\t" } else { setting };
    setting.chars().exactly_one().ok().filter(|it| !['"', '\n', '\r'].contains(it)).ok_or_else(|| {
        Diagnostic::compilation(format!("A seed's delimiter must be one character, not {setting:?}."))
            .hint("Set it to the character between the cells, or remove it to have that detected.")
    })
}

/// Excel's `sep=;` line.
fn announced_delimiter(text: &str) -> Option<char> {
    let line = text.lines().next()?.trim_matches(['"', ' ']);
    let (key, value) = line.split_once('=')?;
    value.chars().dedup().exactly_one().ok().filter(|_| key.eq_ignore_ascii_case("sep"))
}

fn refuse_wrong_delimiter(configured: char, likeliest: &Sample) -> Result<(), Diagnostic> {
    if likeliest.width() < 2 || !likeliest.is_even() {
        return Ok(());
    }
    let found = likeliest.delimiter;
    Err(Diagnostic::compilation(format!(
        "CSV syntax error: the delimiter is set to {configured:?}, but the header has none. Its cells are separated by {found:?}."
    ))
    .at_line(likeliest.rows[likeliest.header].line)
    .hint("Correct `delimiter`, or remove it."))
}

struct Row<'t> {
    line: usize,
    fields: Vec<Field<'t>>,
}

impl Row<'_> {
    fn filled(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| field.text.trim()).filter(|text| !text.is_empty())
    }

    /// How many cells it has, up to the last one that is filled.
    fn extent(&self) -> usize {
        self.fields.iter().rposition(|field| !field.is_blank()).map_or(0, |last| last + 1)
    }

    fn could_be_header(&self) -> bool {
        self.extent() > 1 && self.filled().count() == self.extent() && !self.filled().any(is_figure)
    }
}

/// A number, a date or a time.
fn is_figure(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit()) && !text.contains(char::is_alphabetic)
}

fn is_identifier(text: &str) -> bool {
    text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// The first records of a file, as one delimiter splits them.
struct Sample<'t> {
    delimiter: char,
    rows: Vec<Row<'t>>,
    /// The position of the header among `rows`.
    header: usize,
}

impl<'t> Sample<'t> {
    fn new(text: &'t str, delimiter: char, first_line: usize) -> Self {
        let mut records = Records::new(text, delimiter, first_line);
        records.skips_spaces = true;
        let next = || {
            let mut fields = Vec::new();
            records.read(&mut fields).ok().flatten().map(|line| Row { line, fields })
        };
        let mut sample = Self { delimiter, rows: std::iter::from_fn(next).take(SAMPLE_RECORDS).collect(), header: 0 };
        let first_filled = sample.rows.iter().position(|row| row.extent() > 0).unwrap_or_default();
        let mut candidates = first_filled + 1..sample.rows.len().min(TITLE_RECORDS);
        sample.header = candidates.find(|&row| sample.is_header_below_titles(row)).unwrap_or(first_filled);
        sample
    }

    /// A ragged file must not pass for one with titles, so this asks for more than that the widths differ.
    fn is_header_below_titles(&self, position: usize) -> bool {
        let (titles, [header, data @ ..]) = self.rows.split_at(position) else { return false };
        let width = header.extent();
        let fits = header.could_be_header()
            && !data.is_empty()
            && data.iter().filter(|row| row.extent() > width).count() * 2 < data.len()
            && titles.iter().all(|title| title.filled().count() < width);
        let is_set_apart = titles.last().is_some_and(|last| last.extent() == 0 || last.line + 1 < header.line);
        let has_figures_below = data.iter().any(|row| row.filled().any(is_figure));
        let looks_like_names = header.filled().all(|name| is_identifier(name) && !name.contains(char::is_uppercase));

        let Some(first) = titles.iter().find(|title| title.extent() > 0).filter(|_| fits) else { return false };
        match first.filled().collect_vec()[..] {
            // An exported data frame leaves the first column's name out.
            _ if first.fields[0].is_blank() => is_set_apart && has_figures_below,
            [word] if is_identifier(word) => has_figures_below || (is_set_apart && looks_like_names),
            [_] => has_figures_below || is_set_apart || looks_like_names,
            // Names for groups of columns, with gaps between them.
            ref cells if cells.len() < first.extent() => has_figures_below && looks_like_names,
            ref cells if cells.iter().all(|cell| is_identifier(cell)) => false,
            _ => has_figures_below && (is_set_apart || looks_like_names),
        }
    }

    fn width(&self) -> usize {
        self.rows.get(self.header).map_or(0, Row::extent)
    }

    /// Whether most rows are as wide as the header.
    fn is_even(&self) -> bool {
        let Some((header, data)) = self.rows[self.header..].split_first() else { return false };
        let fits = |row: &&Row| row.fields.len() >= header.extent() && row.extent() <= header.fields.len();
        data.iter().filter(fits).count() * 2 >= data.len()
    }

    /// Lower is likelier. Of equals the first wins, and that is the comma.
    fn rank(&self) -> impl Ord + use<> {
        let splits = self.width() > 1;
        let columns = self.rows.get(self.header).map_or(0, |header| header.fields.len());
        (!splits, splits && !self.is_even(), Reverse(columns))
    }
}
