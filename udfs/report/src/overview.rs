//! The analysis as plain text, for a terminal.

use dj_sql_terminal::escape::printable;
use dj_sql_terminal::text::{self, grouped, padded, shortened};

use crate::axis::Axis;
use crate::flow::Flow;
use crate::values::{count_labels, quantiles};
use crate::wording::{percent, short, size};
use crate::{Analysis, End, Range, Statistic, Step, Values, Work};

const QUANTILES: [(&str, f64); 7] = [
    ("min", 0.0),
    ("5%", 0.05),
    ("25%", 0.25),
    ("50%", 0.5),
    ("75%", 0.75),
    ("95%", 0.95),
    ("max", 1.0),
];
const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const LABELS: usize = 6;
const NARROWEST: usize = 40;

impl Analysis {
    /// The funnel, and each statistic's distribution over the rows that reach its step, in lines of
    /// at most `width` columns, or 40.
    pub fn overview(&self, width: usize) -> String {
        let width = width.max(NARROWEST);
        let flows: Vec<Flow> = self.sections.iter().map(Flow::of).collect();
        let mut lines = wrapped(&format!("{}: {}", self.subject, self.sampling()), width, "");
        lines.extend(self.notes.iter().flat_map(|note| wrapped(note, width, "")));
        lines.push(String::new());
        lines.extend(self.funnel(&flows, width));
        for (section, flow) in self.sections.iter().zip(&flows) {
            for (index, step) in section.steps.iter().enumerate() {
                let Work::Filters { statistics, passes } = &step.work else { continue };
                let rows: Vec<usize> =
                    flow.rows().filter(|row| flow.is_judged(*row, index)).collect();
                let kept = rows.iter().filter(|row| passes[**row]).count();
                if !statistics.is_empty() {
                    lines.push(String::new());
                    lines.extend(wrapped(&heading(step, kept, rows.len()), width, ""));
                }
                lines.extend(statistics.iter().flat_map(|one| distribution(one, &rows, width)));
            }
        }
        lines.iter().map(|line| shortened(line.trim_end(), width) + "\n").collect()
    }

    pub(crate) fn sampled_rows(&self) -> usize {
        self.sections.first().map_or(0, |section| section.bytes.len())
    }

    pub(crate) fn sampling(&self) -> String {
        let (sampled, total) = (self.sampled_rows() as u64, self.total_rows);
        match (sampled, total) {
            (0, 0) => "There are no rows.".to_owned(),
            (1, ..=1) => "The one row was measured.".to_owned(),
            _ if sampled >= total => format!("All {} rows were measured.", grouped(sampled)),
            _ => format!(
                "A uniform sample of {} of {} rows was measured, drawn with seed {}.",
                grouped(sampled),
                grouped(total),
                self.seed
            ),
        }
    }

    fn funnel(&self, flows: &[Flow], width: usize) -> Vec<String> {
        let mut table =
            vec![["step", "rows out", "left", "dropped", "rejected", "text"].map(str::to_owned)];
        let mut name = "read".to_owned();
        for (section, flow) in self.sections.iter().zip(flows) {
            let mut rows = section.bytes.len();
            let whole = rows;
            for (stage, tally) in flow.tallies(section).into_iter().enumerate() {
                if let Some(step) = stage.checked_sub(1).map(|index| &section.steps[index]) {
                    name = format!("{} {}", step.number, printable(&step.op));
                    // Its line is the next section's first, which has the rows that it made.
                    if matches!(step.work, Work::Reshapes) {
                        continue;
                    }
                }
                let count =
                    |rows: usize| if rows == 0 { String::new() } else { grouped(rows as u64) };
                table.push([
                    name.clone(),
                    grouped(tally.rows as u64),
                    percent(tally.rows, whole),
                    count(rows - tally.rows - tally.rejected),
                    count(tally.rejected),
                    size(tally.bytes),
                ]);
                rows = tally.rows;
            }
        }
        let widest =
            |column: usize| table.iter().map(|line| text::width(&line[column])).max().unwrap_or(0);
        let mut shown: Vec<(usize, usize)> = (1..6)
            .filter(|column| table[1..].iter().any(|line| !line[*column].is_empty()))
            .map(|column| (column, widest(column) + 2))
            .collect();
        let used = |shown: &[(usize, usize)]| shown.iter().map(|(_, width)| width).sum::<usize>();
        while used(&shown) + widest(0).min(20) > width {
            shown.pop();
        }
        let names = widest(0).min(width - used(&shown));
        let line = |cells: &[String; 6]| {
            let numbers = shown.iter().map(|(column, width)| padded(&cells[*column], *width, true));
            [padded(&shortened(&cells[0], names), names, false)]
                .into_iter()
                .chain(numbers)
                .collect()
        };
        table.iter().map(line).collect()
    }
}

fn heading(step: &Step, kept: usize, rows: usize) -> String {
    let (number, op, share) = (step.number, &step.op, percent(kept, rows));
    match rows {
        0 => format!("{number} {op}: no row reaches it, or it fails on all that do"),
        _ => format!(
            "{number} {op} keeps {share}: {} of {}",
            grouped(kept as u64),
            grouped(rows as u64)
        ),
    }
}

fn distribution(statistic: &Statistic, rows: &[usize], width: usize) -> Vec<String> {
    let bounds = statistic.bounds().map_or(String::new(), |range| format!(": {}", rule(range)));
    let title = |scale: &str| wrapped(&format!("{}{scale}{bounds}", statistic.name), width, "  ");
    let mut lines = title("");
    if let Values::Labels(labels) = &statistic.values {
        let counts = count_labels(labels, rows.iter().copied());
        let share = |(label, count): &(&str, usize)| {
            format!("{} {}", shortened(label, 20), percent(*count, rows.len()))
        };
        let mut shares: Vec<String> = counts.iter().take(LABELS).map(share).collect();
        if counts.len() > LABELS {
            shares.push(format!("{} more", grouped((counts.len() - LABELS) as u64)));
        }
        lines.extend(packed(&shares, "   ", width, "  "));
        return lines;
    }
    let mut numbers = statistic.values.numbers(rows.iter().copied());
    if !numbers.is_empty() {
        let axis = Axis::new(statistic, &numbers, 100);
        if axis.knee.is_some() {
            lines = title(" (log scale)");
        }
        let chart = histogram(statistic, &axis, &numbers, (width - 2).min(72));
        lines.extend(chart.iter().map(|line| format!("  {line}")));
        let values = quantiles(&mut numbers, &QUANTILES.map(|(_, share)| share));
        let named =
            QUANTILES.iter().zip(values).map(|((name, _), n)| format!("{name} {}", short(n)));
        lines.extend(packed(&named.collect::<Vec<_>>(), "   ", width, "  "));
    }
    let lacks =
        |row: &&usize| statistic.values.of(**row).is_none_or(|n| n.iter().any(|n| n.is_nan()));
    match rows.iter().filter(lacks).count() {
        0 => {}
        count => lines.push(format!("  rows with no value or NaN: {}", grouped(count as u64))),
    }
    lines
}

/// The bounds, as the recipe has them.
fn rule(range: &Range) -> String {
    let limit = |end: &End, unnamed: &str| {
        let open = if end.is_closed { "" } else { " (open)" };
        let name = end.argument.as_deref().unwrap_or(unnamed);
        end.is_limit().then(|| format!("{name} {}{open}", end.value))
    };
    let mut parts: Vec<String> =
        limit(&range.min, "min").into_iter().chain(limit(&range.max, "max")).collect();
    if parts.is_empty() {
        parts.push("no limits".to_owned());
    }
    parts.extend(range.is_reversed.then(|| "reversed".to_owned()));
    parts.join(", ")
}

/// Two lines of bars, a line that is heavy where values are kept, and the axis' labels.
fn histogram(statistic: &Statistic, axis: &Axis, numbers: &[f64], columns: usize) -> [String; 4] {
    let inner = &axis.edges[1..axis.edges.len() - 1];
    let (first, last) = (axis.edges[0], axis.edges[axis.edges.len() - 1]);
    let mut counts = vec![0.0; inner.len() + 1];
    for number in numbers.iter().filter(|number| (first..=last).contains(*number)) {
        counts[inner.partition_point(|edge| edge <= number)] += 1.0;
    }
    // A column gets its part of each bin that it overlaps.
    let places: Vec<f64> =
        axis.edges.iter().map(|edge| axis.position(*edge) * columns as f64).collect();
    let height = |column: usize| -> f64 {
        let overlap =
            |bin: &[f64]| (bin[1].min(column as f64 + 1.0) - bin[0].max(column as f64)).max(0.0);
        let parts = places.windows(2).zip(&counts).filter(|(bin, _)| overlap(bin) > 1e-6);
        parts.map(|(bin, count)| count * overlap(bin) / (bin[1] - bin[0])).sum()
    };
    let heights: Vec<f64> = (0..columns).map(height).collect();
    let tallest = heights.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let bars = |floor: f64| -> String {
        let eighths = |height: &f64| ((16.0 * height / tallest).ceil() - floor).clamp(0.0, 8.0);
        heights.iter().map(|height| BLOCKS[eighths(height) as usize]).collect()
    };

    let column_of = |value: f64| (axis.position(value) * columns as f64).floor();
    let mark = |column: usize| {
        let Some(range) = statistic.bounds() else { return '─' };
        let column = column as f64;
        let [min, max] = range.ends().map(|end| match end.value {
            value if value < first => -1.0,
            value if value == last => columns as f64 - 1.0,
            value => column_of(value),
        });
        let bin = places.partition_point(|place| *place <= column + 0.5).clamp(1, counts.len()) - 1;
        // The bar of one integer lies to the right of it, so beyond a maximum that keeps it.
        let is_kept = if statistic.is_count && axis.edges[bin + 1] - axis.edges[bin] == 1.0 {
            range.keeps(Some(&axis.edges[bin..=bin]))
        } else {
            (min < column && column < max) != range.is_reversed
        };
        match column {
            _ if column == min || column == max => '╋',
            _ if is_kept => '━',
            _ => '┄',
        }
    };
    let mut labels = String::new();
    for tick in &axis.ticks {
        let text = short(*tick);
        let start = (column_of(*tick) as usize).saturating_sub(text.len() / 2);
        let start = start.min(columns.saturating_sub(text.len()));
        if labels.is_empty() || start > labels.len() {
            labels = padded(&labels, start, false) + &text;
        }
    }
    [bars(8.0), bars(0.0), (0..columns).map(mark).collect(), labels]
}

fn wrapped(text: &str, width: usize, indent: &str) -> Vec<String> {
    packed(&printable(text).split(' ').map(str::to_owned).collect::<Vec<_>>(), " ", width, indent)
}

/// The items in as few lines as hold them.
fn packed(items: &[String], gap: &str, width: usize, indent: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut() {
            Some(line) if text::width(line) + gap.len() + text::width(item) <= width => {
                *line += &format!("{gap}{item}")
            }
            _ => lines.push(format!("{indent}{item}")),
        }
    }
    lines
}
