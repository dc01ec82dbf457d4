//! Fits a table to the terminal's width.

use std::ops::Range;

use ratatui::layout::{Alignment, Constraint};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Cell, HighlightSpacing, Row, Table};

use super::prose::styled;
use crate::cli::text::Filled;

/// Titles take two lines, so that a long one does not make a column of short figures wide.
pub(super) const HEADER: u16 = 2;
const GAP: usize = 2;
const MARKER: &str = "▌";
/// Names are cut no shorter than this to make a table fit.
const SHORTEST_NAME: usize = 8;

/// The table of the rows in `shown`. Its widths are those of all rows, so scrolling moves nothing.
pub(super) fn table(columns: Vec<Filled>, shown: Range<usize>, width: usize) -> Table<'static> {
    let columns = fit(columns, width.saturating_sub(1));
    let alignment =
        |column: &Filled| if column.is_figure { Alignment::Right } else { Alignment::Left };
    let titles = columns.iter().map(|(column, _)| {
        let lines = stacked(column.title).map(Line::from);
        Cell::from(Text::from(lines.to_vec()).alignment(alignment(column)))
    });
    let rows = shown.map(|index| {
        Row::new(columns.iter().map(|(column, width)| {
            let cell = column.cells.get(index).map(|cell| styled(&cell.clone().cut_to(*width)));
            Line::from(cell.unwrap_or_default()).alignment(alignment(column))
        }))
    });
    let widths = columns.iter().map(|&(_, width)| Constraint::Length(width as u16));
    Table::new(rows, widths)
        .header(Row::new(titles).height(HEADER).bold())
        .column_spacing(GAP as u16)
        .row_highlight_style(Style::new().bold())
        .highlight_symbol(Span::from(MARKER).cyan())
        .highlight_spacing(HighlightSpacing::Always)
}

/// A title's two lines.
fn stacked(title: &'static str) -> [&'static str; 2] {
    title.rsplit_once(' ').map_or(["", title], <[_; 2]>::from)
}

/// Drops spare columns, and then cuts the longest names, until the rest fit.
fn fit(columns: Vec<Filled>, width: usize) -> Vec<(Filled, usize)> {
    let measured = columns.into_iter().map(|column| {
        let cells = column.cells.iter().map(|cell| cell.width());
        let widest = cells.chain(stacked(column.title).map(str::len)).max().unwrap_or(0);
        (column, widest)
    });
    let mut columns = Vec::from_iter(measured);
    while columns.iter().map(|(_, widest)| widest + GAP).sum::<usize>() > width + GAP {
        let sparest = (0..columns.len()).max_by_key(|&index| columns[index].0.spare);
        if let Some(index) = sparest.filter(|&index| columns[index].0.spare > 0) {
            columns.remove(index);
            continue;
        }
        let names = columns.iter_mut().filter(|(column, _)| !column.is_figure);
        match names.map(|(_, width)| width).max() {
            Some(longest) if *longest > SHORTEST_NAME => *longest -= 1,
            // A figure that is cut would be read as another figure.
            _ => _ = columns.pop(),
        }
    }
    columns
}
