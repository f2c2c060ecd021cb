//! Codes every row, so that the page can count. `page/load.js` reads the columns in this order.

use foldhash::HashMap;

use super::bits::Bits;
use super::plan::{Plan, Planned, Scale};
use crate::flow::Flow;
use crate::{Analysis, Values, Work};

/// The most rows times columns that a browser counts without a wait.
const MOST_CELLS: usize = 16_000_000;

/// What a filter does with a row.
const BY_RANGE: u32 = 0;
const DROPS: u32 = 1;
const KEEPS: u32 = 2;

pub(super) struct Rows {
    /// For each section, the rows that the page holds, ascending.
    pub(super) held: Vec<Vec<usize>>,
    pub(super) packed: Vec<u8>,
}

impl Rows {
    /// All rows if they fit in so many bytes, and else a uniform part of them.
    pub(super) fn within(bytes: usize, analysis: &Analysis, plan: &Plan<'_>) -> Self {
        let cells = |planned: &Planned<'_>| {
            plan.flows[planned.section].rows().len() * planned.charts.len().max(1)
        };
        let cells: usize = plan
            .steps
            .iter()
            .map(cells)
            .chain(plan.flows.iter().map(|flow| flow.rows().len()))
            .sum();
        let mut share = (MOST_CELLS as f64 / cells.max(1) as f64).min(1.0);
        loop {
            let draw =
                |flow: &Flow| flow.rows().filter(|row| lot(analysis.seed, *row) < share).collect();
            let held: Vec<Vec<usize>> = plan.flows.iter().map(draw).collect();
            let packed = pack(analysis, plan, &held);
            if packed.len() <= bytes {
                return Self { held, packed };
            }
            // At most by half, since one row with a huge list may be all that is in the way.
            share *= (0.98 * bytes as f64 / packed.len() as f64).max(0.5);
        }
    }
}

/// SplitMix64, as a number from 0 to below 1.
fn lot(seed: u64, row: usize) -> f64 {
    let mut bits = (!seed).wrapping_add((row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((bits ^ (bits >> 31)) >> 11) as f64 / (1u64 << 53) as f64
}

fn pack(analysis: &Analysis, plan: &Plan<'_>, held: &[Vec<usize>]) -> Vec<u8> {
    let mut bits = Bits::default();
    for (section, (flow, rows)) in plan.flows.iter().zip(held).enumerate() {
        let mut sizes = &analysis.sections[section].bytes;
        bits.push_column(rows.iter().map(|row| sizes[*row]));
        bits.push_column(rows.iter().map(|row| flow.rejection(*row).map_or(0, |stage| stage + 1)));
        for planned in plan.steps.iter().filter(|planned| planned.section == section) {
            match &planned.step.work {
                Work::Maps { bytes, changed } => {
                    let growth = |row: &usize| bytes[*row].wrapping_sub(sizes[*row]) as i32;
                    bits.push_column(
                        rows.iter().map(growth).map(|n| ((n << 1) ^ (n >> 31)) as u32),
                    );
                    bits.push_column(rows.iter().map(|row| u32::from(changed[*row])));
                    sizes = bytes;
                }
                Work::Filters { passes, .. } => pack_filter(&mut bits, planned, passes, flow, rows),
                Work::Chooses { removed } => {
                    // 0 stays, 1 goes, and from 2 it goes as a duplicate of the row with that place.
                    let mut fates = vec![0; flow.rows().len()];
                    for (row, stayed) in removed {
                        let stayed = stayed
                            .map(|row| row as usize)
                            .filter(|row| flow.is_judged(*row, planned.index));
                        let place = stayed.and_then(|row| rows.binary_search(&row).ok());
                        fates[*row as usize] = place.map_or(1, |place| place as u32 + 2);
                    }
                    bits.push_column(rows.iter().map(|row| fates[*row]));
                }
                Work::Reshapes => {}
            }
        }
    }
    bits.0
}

fn pack_filter(
    bits: &mut Bits,
    planned: &Planned<'_>,
    passes: &[bool],
    flow: &Flow,
    rows: &[usize],
) {
    let mut fails_anyway = vec![false; passes.len()];
    for row in planned.ranged().flat_map(|(_, range, _)| &range.fail_anyway) {
        fails_anyway[*row as usize] = true;
    }
    // Where the ranges do not explain the filter's verdict, the verdict stands.
    bits.push_column(rows.iter().map(|&row| match planned.keeps(row) {
        Some(keeps) if !fails_anyway[row] && keeps == passes[row] => BY_RANGE,
        _ if passes[row] => KEEPS,
        _ => DROPS,
    }));
    for (statistic, scale) in &planned.charts {
        let values = &statistic.values;
        let numbers = rows
            .iter()
            .map(|row| values.of(*row).filter(|_| flow.is_measured(*row, planned.index)));
        match (values, scale) {
            (Values::Labels(labels), Scale::Labels(shown)) => {
                // 0 is no label, and 1 one that is not shown.
                let codes: HashMap<&str, u32> = shown.iter().copied().zip(2..).collect();
                let code = |label: &str| codes.get(label).copied().unwrap_or(1);
                bits.push_column(rows.iter().map(|row| labels[*row].as_deref().map_or(0, code)));
            }
            (Values::Lists(_), Scale::Numbers(axis)) => {
                bits.push_column(
                    numbers.clone().map(|list| list.map_or(0, |list| list.len() as u32 + 1)),
                );
                bits.push_column(numbers.flatten().flatten().map(|number| axis.code(*number)));
            }
            (_, Scale::Numbers(axis)) => {
                bits.push_column(
                    numbers.map(|number| number.map_or(0, |number| axis.code(number[0]))),
                );
            }
            (_, Scale::Labels(_)) => unreachable!("only labels are charted as labels"),
        }
    }
}
