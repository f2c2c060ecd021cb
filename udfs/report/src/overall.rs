//! Data-Juicer's `overall.csv` and `overall.md`, which are pandas' `describe` of each statistic.

use dj_sql_terminal::escape::printable;
use dj_sql_terminal::text::{self, padded};

use crate::flow::Flow;
use crate::values::{count_labels, quantiles};
use crate::wording::{clipped, general, python};
use crate::{Analysis, Values};

#[derive(Clone)]
enum Cell {
    Number(f64),
    Label(String),
}

/// A statistic's name, and its cells by the name of their row.
type Description = (String, Vec<(String, Cell)>);

impl Analysis {
    /// Data-Juicer's `overall.csv` and `overall.md`, with the quartiles and these `percentiles`,
    /// which are shares from 0 to 1. As there, every sampled row counts, kept or not.
    pub fn overall(&self, percentiles: &[f64]) -> (String, String) {
        let mut shares = vec![0.25, 0.5, 0.75];
        shares.extend(
            percentiles
                .iter()
                .filter(|share| (0.0..=1.0).contains(*share))
                .map(|share| share.abs()),
        );
        shares.sort_by(f64::total_cmp);
        shares.dedup();
        let flows: Vec<Flow> = self.sections.iter().map(Flow::of).collect();
        let mut descriptions: Vec<Description> = Vec::new();
        for column in self.columns() {
            let (flow, values) = (&flows[column.section], &column.statistic.values);
            let rows = flow.rows().filter(|row| flow.is_measured(*row, column.step));
            let cells = match values {
                Values::Labels(labels) => describe_labels(&count_labels(labels, rows)),
                _ if rows.clone().all(|row| values.of(row).is_none()) => None,
                _ => Some(describe_numbers(values.numbers(rows), &shares)),
            };
            descriptions.extend(cells.map(|cells| (column.name, cells)));
        }
        let mut rows: Vec<&str> = Vec::new();
        for (row, _) in descriptions.iter().flat_map(|(_, cells)| cells) {
            if !rows.contains(&row.as_str()) {
                rows.push(row);
            }
        }
        (csv(&rows, &descriptions), markdown(&rows, &descriptions))
    }
}

fn describe_labels(counts: &[(&str, usize)]) -> Option<Vec<(String, Cell)>> {
    let (top, frequency) = counts.first()?;
    let count: usize = counts.iter().map(|(_, count)| count).sum();
    Some(vec![
        ("count".to_owned(), Cell::Number(count as f64)),
        ("unique".to_owned(), Cell::Number(counts.len() as f64)),
        ("top".to_owned(), Cell::Label((*top).to_owned())),
        ("freq".to_owned(), Cell::Number(*frequency as f64)),
    ])
}

fn describe_numbers(mut numbers: Vec<f64>, shares: &[f64]) -> Vec<(String, Cell)> {
    let count = numbers.len() as f64;
    let mean = sum(&numbers, |number| number) / count;
    let variance = sum(&numbers, |number| (number - mean).powi(2)) / (count - 1.0).max(0.0);
    let names = ["count", "mean", "std", "min"].map(str::to_owned).into_iter();
    let names = names.chain(percentile_names(shares)).chain(["max".to_owned()]);
    let quantiles = quantiles(&mut numbers, &[&[0.0], shares, &[1.0]].concat());
    names
        .zip([count, mean, variance.sqrt()].into_iter().chain(quantiles).map(Cell::Number))
        .collect()
}

/// Adds in pairs, so that the error does not grow with the count.
fn sum(numbers: &[f64], term: impl Fn(f64) -> f64 + Copy) -> f64 {
    if numbers.len() <= 128 {
        return numbers.iter().fold(0.0, |sum, number| sum + term(*number));
    }
    let (left, right) = numbers.split_at(numbers.len() / 2);
    sum(left, term) + sum(right, term)
}

/// With as many decimals as tell them apart, and from 0% and 100%.
fn percentile_names(shares: &[f64]) -> Vec<String> {
    let percents: Vec<f64> = shares.iter().map(|share| 100.0 * share).collect();
    let marks = [&[0.0], &percents[..], &[100.0]].concat();
    let gaps = marks.windows(2).map(|pair| pair[1] - pair[0]).filter(|gap| *gap > 0.0);
    let decimals = (-gaps.fold(1.0, f64::min).log10().floor()).clamp(1.0, 20.0) as usize;
    let name = |percent: &f64| {
        let digits = format!("{percent:.decimals$}");
        let digits = digits.trim_end_matches('0');
        match digits.strip_suffix('.') {
            Some(whole) if (percent - percent.round()).abs() < 1e-9 => format!("{whole}%"),
            Some(whole) => format!("{whole}.0%"),
            None => format!("{digits}%"),
        }
    };
    percents.iter().map(name).collect()
}

fn cell(description: &Description, row: &str) -> Cell {
    let found = description.1.iter().find(|(name, _)| name == row);
    found.map_or(Cell::Number(f64::NAN), |(_, cell)| cell.clone())
}

fn csv(rows: &[&str], descriptions: &[Description]) -> String {
    // Beside a column of numbers, pandas makes floats of the counts of labels.
    let has_floats = rows.contains(&"mean");
    let names: Vec<String> = descriptions.iter().map(|(name, _)| csv_text(name)).collect();
    let mut csv =
        if names.is_empty() { "\"\"\n".to_owned() } else { format!(",{}\n", names.join(",")) };
    for row in rows {
        csv += row;
        for description in descriptions {
            csv.push(',');
            csv += &match cell(description, row) {
                Cell::Number(number) if number.is_nan() => String::new(),
                Cell::Number(number) if has_floats => python(number),
                Cell::Number(number) => number.to_string(),
                Cell::Label(label) => csv_text(&label),
            };
        }
        csv.push('\n');
    }
    csv
}

/// An apostrophe keeps a spreadsheet from reading a formula, a number or a date.
fn csv_text(text: &str) -> String {
    let is_word = text.chars().next().is_none_or(|c| c.is_alphabetic() || c == '_');
    let text = format!("{}{text}", if is_word { "" } else { "'" });
    if text.contains([',', ';', '"', '\t', '\n', '\r']) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text
    }
}

fn markdown(rows: &[&str], descriptions: &[Description]) -> String {
    if descriptions.is_empty() {
        return String::new();
    }
    let mut columns =
        vec![markdown_column("", rows.iter().map(|row| (*row).to_owned()).collect(), true)];
    for description in descriptions {
        let has_labels = description.1.iter().any(|(_, cell)| matches!(cell, Cell::Label(_)));
        let text = |row: &&str| match cell(description, row) {
            Cell::Number(number) if !has_labels => general(number, 6),
            Cell::Number(number) if rows.contains(&"mean") => python(number),
            Cell::Number(number) => number.to_string(),
            Cell::Label(label) => markdown_text(&label),
        };
        let name = markdown_text(&description.0);
        columns.push(markdown_column(&name, rows.iter().map(text).collect(), has_labels));
    }
    let line = |index: usize| {
        let cells: Vec<&str> = columns.iter().map(|column| column[index].as_str()).collect();
        format!("|{}|\n", cells.join("|"))
    };
    (0..rows.len() + 2).map(line).collect()
}

/// A column's lines. Numbers line up at their points.
fn markdown_column(name: &str, mut cells: Vec<String>, is_text: bool) -> Vec<String> {
    if !is_text {
        let tail = |cell: &str| cell.find(['.', 'e']).map_or(0, |point| cell.len() - point);
        let longest = cells.iter().map(|cell| tail(cell)).max().unwrap_or(0);
        cells.iter_mut().for_each(|cell| *cell += &" ".repeat(longest - tail(cell)));
    }
    let width = cells.iter().map(|cell| text::width(cell)).fold(text::width(name) + 2, usize::max);
    let dashes = "-".repeat(width + 1);
    let rule = if is_text { format!(":{dashes}") } else { format!("{dashes}:") };
    let line = |text: &str| format!(" {} ", padded(text, width, !is_text));
    [line(name), rule].into_iter().chain(cells.iter().map(|cell| line(cell))).collect()
}

fn markdown_text(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(&clipped(text, 200)).chars() {
        match c {
            '<' => escaped += "&lt;",
            '&' => escaped += "&amp;",
            '\\' | '|' | '`' | '*' | '[' | ']' | '~' | '$' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}
