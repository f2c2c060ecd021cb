//! Decides what the page shows of each step.

use foldhash::HashMap;

use crate::axis::Axis;
use crate::flow::Flow;
use crate::values::count_labels;
use crate::{Analysis, Range, Statistic, Step, Values, Work};

/// The most steps that are looked at, and the most statistics of each beside the one with a range.
const MOST_STEPS: usize = 1000;
const MOST_STATISTICS: usize = 24;
const MOST_LABELS: usize = 10;
/// The most texts for all filters, and for all other steps.
const FILTER_TEXTS: usize = 1800;
const OTHER_TEXTS: usize = 600;
/// The most rows for a filter of texts, and for one of pictures.
const TEXTS_PER_FILTER: usize = 240;
const PICTURES_PER_FILTER: usize = 80;
/// The rows that are shown on each side of a bound.
const NEIGHBOURS: usize = 3;
/// About how many rows are tried for the places along an axis, beside all that lie beyond it.
const CANDIDATES: usize = 20_000;

pub(super) struct Plan<'a> {
    /// One for each section that has a planned step, and at least for the first.
    pub(super) flows: Vec<Flow>,
    pub(super) steps: Vec<Planned<'a>>,
}

pub(super) struct Planned<'a> {
    pub(super) section: usize,
    pub(super) index: usize,
    pub(super) step: &'a Step,
    /// Those with a range come first.
    pub(super) charts: Vec<(&'a Statistic, Scale<'a>)>,
    /// The rows whose texts are shown.
    pub(super) examples: Vec<u32>,
    pub(super) clusters: Vec<Cluster>,
}

pub(super) enum Scale<'a> {
    Numbers(Axis),
    /// The most frequent.
    Labels(Vec<&'a str>),
}

/// A statistic that has a range.
pub(super) type Ranged<'a> = (&'a Values, &'a Range, &'a Axis);

pub(super) struct Cluster {
    pub(super) size: usize,
    /// The row that stayed, and a few others.
    pub(super) rows: Vec<u32>,
}

impl<'a> Plan<'a> {
    pub(super) fn of(analysis: &'a Analysis) -> Self {
        let mut steps = Vec::new();
        for (section, all) in analysis.sections.iter().enumerate() {
            for (index, step) in all.steps.iter().enumerate().take(MOST_STEPS - steps.len()) {
                steps.push(Planned {
                    section,
                    index,
                    step,
                    charts: Vec::new(),
                    examples: Vec::new(),
                    clusters: Vec::new(),
                });
            }
        }
        let sections = steps.last().map_or(1, |last| last.section + 2);
        let flows: Vec<Flow> = analysis.sections.iter().take(sections).map(Flow::of).collect();
        let filters =
            steps.iter().filter(|one| matches!(one.step.work, Work::Filters { .. })).count();
        let filter_texts = (FILTER_TEXTS / filters.max(1)).min(TEXTS_PER_FILTER);
        let other_texts = OTHER_TEXTS / (steps.len() - filters).max(1);
        let stops = (80_000 / filters.max(1)).clamp(80, 800);
        for planned in &mut steps {
            let (flow, index) = (&flows[planned.section], planned.index);
            let judged = flow.rows().filter(|row| flow.is_judged(*row, index));
            match &planned.step.work {
                Work::Filters { statistics, passes } => {
                    planned.charts = charts(statistics, flow, index, stops);
                    let ranged: Vec<_> = planned.ranged().collect();
                    let most = match planned.step.has_pictures {
                        true => filter_texts.min(PICTURES_PER_FILTER),
                        false => filter_texts,
                    };
                    let examples = if ranged.is_empty() {
                        let (kept, dropped): (Vec<_>, Vec<_>) =
                            judged.partition(|row| passes[*row]);
                        let each = (most / 2).min(2 * NEIGHBOURS);
                        [spread(&dropped, each), spread(&kept, each)].concat()
                    } else {
                        let each = most / ranged.len();
                        let along = |one: &Ranged<'_>| along_axis(*one, passes, flow, index, each);
                        let mut rows: Vec<u32> = ranged.iter().flat_map(along).collect();
                        rows.sort_unstable();
                        rows.dedup();
                        rows
                    };
                    planned.examples = examples;
                }
                Work::Maps { changed, .. } => {
                    let changed: Vec<usize> = judged.filter(|row| changed[*row]).collect();
                    planned.examples = spread(&changed, other_texts.min(12));
                }
                Work::Chooses { removed } => {
                    planned.clusters = largest_clusters(removed, (other_texts / 4).min(10));
                    let unmatched = removed.iter().filter(|(_, stayed)| stayed.is_none());
                    let rows: Vec<usize> = unmatched.map(|(row, _)| *row as usize).collect();
                    planned.examples = spread(&rows, (other_texts / 4).min(NEIGHBOURS));
                }
                Work::Reshapes => {}
            }
        }
        Self { flows, steps }
    }
}

impl Planned<'_> {
    pub(super) fn ranged(&self) -> impl Iterator<Item = Ranged<'_>> + Clone {
        self.charts.iter().map_while(|(statistic, scale)| match scale {
            Scale::Numbers(axis) => Some((&statistic.values, statistic.bounds()?, axis)),
            Scale::Labels(_) => None,
        })
    }

    /// Whether its ranges keep a row, if it has any.
    pub(super) fn keeps(&self, row: usize) -> Option<bool> {
        let mut ranged = self.ranged();
        let (values, range, _) = ranged.next()?;
        if ranged.next().is_none() {
            return Some(range.keeps(values.of(row)));
        }
        let Some(files) = values.of(row).map(<[f64]>::len) else { return Some(false) };
        let is_within = |file: &usize| {
            self.ranged().all(|(values, range, _)| {
                values.of(row).and_then(|it| it.get(*file)).is_some_and(|it| range.keeps_value(*it))
            })
        };
        let within = (0..files).filter(is_within).count();
        Some(within == files || (within > 0 && !range.needs_all))
    }

    /// The rows whose texts are shown.
    pub(super) fn rows(&self) -> impl Iterator<Item = u32> {
        self.examples.iter().chain(self.clusters.iter().flat_map(|cluster| &cluster.rows)).copied()
    }
}

fn charts<'a>(
    statistics: &'a [Statistic],
    flow: &Flow,
    step: usize,
    stops: usize,
) -> Vec<(&'a Statistic, Scale<'a>)> {
    let mut statistics: Vec<&Statistic> = statistics.iter().collect();
    statistics.sort_by_key(|statistic| statistic.bounds().is_none());
    // Rows that are dropped earlier count too, because a slider can bring them back.
    let rows = flow.rows().filter(|row| flow.is_measured(*row, step));
    let chart = |statistic: &'a Statistic| {
        let scale = match &statistic.values {
            Values::Labels(labels) => {
                let counts = count_labels(labels, rows.clone());
                Scale::Labels(counts.iter().take(MOST_LABELS).map(|(label, _)| *label).collect())
            }
            values => {
                let stops = if statistic.bounds().is_some() { stops } else { 60 };
                Scale::Numbers(Axis::new(statistic, &values.numbers(rows.clone()), stops))
            }
        };
        (statistic, scale)
    };
    statistics.into_iter().take(1 + MOST_STATISTICS).map(chart).collect()
}

/// The rows nearest to each bound, and then some all along the axis, for wherever a bound is moved.
fn along_axis(
    (values, range, axis): Ranged<'_>,
    passes: &[bool],
    flow: &Flow,
    step: usize,
    most: usize,
) -> Vec<u32> {
    let mut is_hopeless = vec![false; flow.rows().len()];
    range.fail_anyway.iter().for_each(|row| is_hopeless[*row as usize] = true);
    let codes = 2 * axis.stops.len() + 1;
    let cells = most.saturating_sub(4 * NEIGHBOURS).min(axis.stops.len());
    let room = most.saturating_sub(4 * NEIGHBOURS) / cells.max(1);
    // In each cell, rows that get here as the recipe stands go before those that do not.
    let mut by_cell = vec![[Vec::new(), Vec::new()]; cells];
    let mut nearest: [Vec<(f64, u32)>; 4] = Default::default();
    let drawn = axis.edges[0]..=axis.edges[axis.edges.len() - 1];
    let (stride, mut candidate) = ((flow.rows().len() / CANDIDATES) | 1, 0);
    // For each end, no row that is farther from it is among the nearest.
    let mut reaches = range.ends().map(|end| if end.is_limit() { f64::INFINITY } else { -1.0 });
    for row in flow.rows().filter(|row| flow.is_measured(*row, step) && !is_hopeless[*row]) {
        let numbers = values.of(row);
        let Some(value) = numbers.and_then(<[f64]>::first).filter(|value| !value.is_nan()) else {
            continue;
        };
        // Another range has dropped it, so it says nothing of this one.
        if !passes[row] && range.keeps(numbers) {
            continue;
        }
        let is_judged = flow.is_judged(row, step);
        if (row >= candidate || !drawn.contains(value))
            && let Some(cell) = by_cell.get_mut(axis.code(*value) as usize * cells / codes)
        {
            candidate = row + stride;
            let rows = &mut cell[usize::from(!is_judged)];
            if rows.len() < room.min(NEIGHBOURS) {
                rows.push(row as u32);
            }
        }
        for (index, end) in range.ends().into_iter().enumerate() {
            let distances =
                numbers.unwrap_or_default().iter().map(|value| (value - end.value).abs());
            let distance = distances.fold(f64::INFINITY, f64::min);
            if distance > reaches[index] || !is_judged {
                continue;
            }
            let side = &mut nearest[2 * index + usize::from(range.keeps(numbers))];
            if side.get(NEIGHBOURS - 1).is_none_or(|(farthest, _)| distance < *farthest) {
                side.insert(
                    side.partition_point(|(other, _)| *other <= distance),
                    (distance, row as u32),
                );
                side.truncate(NEIGHBOURS);
                let reach = |side: usize| {
                    nearest[side].get(NEIGHBOURS - 1).map_or(f64::INFINITY, |(last, _)| *last)
                };
                reaches[index] = reach(2 * index).max(reach(2 * index + 1));
            }
        }
    }
    let near =
        (0..NEIGHBOURS).flat_map(|rank| nearest.iter().filter_map(move |side| side.get(rank)));
    let along = by_cell.iter().flat_map(|cell| cell.iter().flatten().take(room));
    near.map(|(_, row)| row).chain(along).take(most).copied().collect()
}

/// At most so many of the rows, evenly spaced.
fn spread(rows: &[usize], most: usize) -> Vec<u32> {
    let count = most.min(rows.len());
    (0..count).map(|index| rows[index * rows.len() / count] as u32).collect()
}

fn largest_clusters(removed: &[(u32, Option<u32>)], most: usize) -> Vec<Cluster> {
    let mut sizes: HashMap<u32, usize> = HashMap::default();
    for stayed in removed.iter().filter_map(|(_, stayed)| *stayed) {
        *sizes.entry(stayed).or_insert(1) += 1;
    }
    let mut sizes: Vec<(u32, usize)> = sizes.into_iter().collect();
    sizes.sort_unstable_by_key(|&(stayed, size)| (std::cmp::Reverse(size), stayed));
    let cluster = |&(stayed, size): &(u32, usize)| {
        let others =
            removed.iter().filter(|(_, other)| *other == Some(stayed)).map(|(row, _)| *row);
        Cluster { size, rows: [stayed].into_iter().chain(others.take(2)).collect() }
    };
    sizes.iter().take(most).map(cluster).collect()
}
