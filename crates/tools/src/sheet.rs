//! A table of text, as a capture tool or a spreadsheet saves it.

use anyhow::{Context, Result, bail};
use csv::{ReaderBuilder, StringRecord, Trim};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many rows are searched for the header, which has the names of the columns.
const MAX_TITLE_ROWS: usize = 200;

#[derive(Debug)]
pub struct Sheet<'a> {
    /// The names of the columns, in lower case and with no spaces or underscores.
    pub names: Vec<String>,
    separator: u8,
    /// The text from the header on.
    text: &'a str,
    /// The number of lines before the header.
    skipped: u64,
}

#[derive(Debug)]
pub struct Row {
    cells: StringRecord,
    pub line: u64,
}

fn plain(name: &str) -> String {
    name.replace([' ', '_'], "").to_lowercase()
}

pub fn number(cell: &str) -> Option<f64> {
    cell.replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite())
}

fn records(text: &str, separator: u8) -> csv::StringRecordsIntoIter<&[u8]> {
    let mut reader = ReaderBuilder::new();
    reader
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes())
        .into_records()
}

impl<'a> Sheet<'a> {
    /// Finds the first row that `is_header` accepts with any of the separators, and takes it as the header.
    pub fn open(text: &'a str, is_header: impl Fn(&[String]) -> bool) -> Option<Self> {
        let mut offset = 0;
        for line in text.split_inclusive(['\n', '\r']).take(2 * MAX_TITLE_ROWS) {
            for separator in SEPARATORS {
                let names = records(line, separator).next().and_then(Result::ok).unwrap_or_default();
                let names: Vec<_> = names.iter().map(plain).collect();
                // A lone column's numbers may have decimal commas.
                let separator = if names.len() == 1 { b';' } else { separator };
                if is_header(&names) {
                    return Some(Self {
                        names,
                        separator,
                        text: &text[offset..],
                        skipped: text[..offset].lines().count() as u64,
                    });
                }
            }
            offset += line.len();
        }
        None
    }

    /// The first column that has any of `names`.
    pub fn column(&self, names: &[&str]) -> Option<usize> {
        self.names.iter().position(|name| names.contains(&name.as_str()))
    }

    /// The rows that are not empty. The header is left out, also where it comes again in captures that were joined.
    pub fn rows(&self) -> impl Iterator<Item = Result<Row>> {
        self.rows_where(|_| true)
    }

    /// The rows of [`Self::rows`] whose first cell passes `is_wanted`.
    pub fn rows_where(&self, is_wanted: fn(&str) -> bool) -> impl Iterator<Item = Result<Row>> {
        let is_names =
            |cells: &StringRecord| cells.iter().zip(&self.names).all(|(cell, name)| plain(cell) == *name);
        let rows = records(self.text, self.separator).filter(move |cells| {
            !cells.as_ref().is_ok_and(|cells| {
                cells.iter().all(str::is_empty) || is_names(cells) || !is_wanted(&cells[0])
            })
        });
        rows.map(|cells| {
            let cells = cells?;
            let line = self.skipped + cells.position().map_or(0, csv::Position::line);
            if cells.iter().skip(self.names.len()).any(|cell| !cell.is_empty()) {
                let found = cells.len();
                let named = self.names.len();
                bail!("line {line} has {found} cells under {named} names: if its numbers have decimal commas, save it with semicolons");
            }
            Ok(Row { cells, line })
        })
    }
}

impl Row {
    pub fn text(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default()
    }

    /// A cell's number, or `None` if the tool had no figure for it. `name` is for the error message.
    pub fn number(&self, column: usize, name: &str) -> Result<Option<f64>> {
        let cell = self.text(column);
        if ["", "na", "n/a"].iter().any(|blank| cell.eq_ignore_ascii_case(blank)) {
            return Ok(None);
        }
        let hint =
            if cell.matches(['.', ',']).count() > 1 { ": save it with no thousands separators" } else { "" };
        let shown = || fogline_protocol::one_line(cell);
        number(cell).map(Some).with_context(|| {
            format!("line {}: {name} is {:?}, which is not a number{hint}", self.line, shown())
        })
    }
}
