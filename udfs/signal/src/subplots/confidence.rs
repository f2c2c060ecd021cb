//! Data-Juicer's score for how much some lines look like a grid.

/// A line that runs along one axis.
pub struct Line {
    length: f64,
    /// Where its middle is on the other axis.
    position: f64,
}

impl Line {
    pub fn new(along: [f64; 2], across: [f64; 2]) -> Self {
        Self { length: (along[1] - along[0]).abs(), position: (across[0] + across[1]) / 2.0 }
    }
}

/// `wanted` is how many horizontal and vertical lines earn full marks.
pub fn score(
    [horizontal, vertical]: [Vec<Line>; 2],
    wanted: [u64; 2],
    (width, height): (usize, usize),
) -> f64 {
    let (width, height) = (width as f64, height as f64);
    let (rows, columns) = (horizontal.len() as f64, vertical.len() as f64);
    let density = rows * columns / (width * height) * 10000.0;
    let crossings = if rows.min(columns) < 2.0 { 0.0 } else { (density / 10.0).min(1.0) };
    let total = (rows / wanted[0] as f64).min(1.0) * 0.2
        + (columns / wanted[1] as f64).min(1.0) * 0.2
        + evenness(&spacings(&horizontal), height * 0.05) * 0.15
        + evenness(&spacings(&vertical), width * 0.05) * 0.15
        + crossings * 0.2
        + evenness(&lengths(&horizontal), width * 0.3) * 0.05
        + evenness(&lengths(&vertical), height * 0.3) * 0.05;
    total.min(1.0)
}

fn spacings(lines: &[Line]) -> Vec<f64> {
    let mut positions: Vec<f64> = lines.iter().map(|line| line.position).collect();
    positions.sort_by(f64::total_cmp);
    positions.array_windows().map(|[first, second]| second - first).collect()
}

/// None for a single line, which has nothing to be compared with.
fn lengths(lines: &[Line]) -> Vec<f64> {
    if lines.len() < 2 { Vec::new() } else { lines.iter().map(|line| line.length).collect() }
}

/// 1 less the coefficient of variation, and half of that if the mean is under `small`.
fn evenness(values: &[f64], small: f64) -> f64 {
    let (total, count) = (values.iter().sum::<f64>(), values.len() as f64);
    if total == 0.0 {
        return 0.0;
    }
    let mean = total / count;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
    (1.0 - variance.sqrt() / mean).max(0.0) * if mean < small { 0.5 } else { 1.0 }
}
