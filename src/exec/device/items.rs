//! The prepared items of one window, and what came of them.

use arrow::array::{Array, ArrayRef, new_null_array};
use arrow::compute::interleave;
use datafusion::common::{Result, internal_datafusion_err};
use dj_sql_core::{OperatorError, Prepared};

use super::runner::Runner;

/// The items of several calls to `prepare`, numbered through.
#[derive(Default)]
pub struct Items {
    chunks: Vec<ArrayRef>,
    /// For each item: its chunk and its place there, its length, and its row among all prepared.
    places: Vec<(usize, usize)>,
    pub tokens: Vec<u32>,
    pub owners: Vec<u32>,
}

/// For each row that was prepared, how many items it has, or why it is rejected.
pub type Counts = Vec<Result<usize, OperatorError>>;

impl Items {
    pub fn join(chunks: Vec<Prepared>) -> (Self, Counts) {
        let (mut all, mut counts) = (Self::default(), Counts::new());
        for Prepared { items, tokens, rows } in chunks {
            let chunk = all.chunks.len();
            all.places.extend((0..items.len()).map(|place| (chunk, place)));
            all.chunks.extend((!items.is_empty()).then_some(items));
            all.tokens.extend(tokens);
            for count in rows {
                let items = *count.as_ref().unwrap_or(&0);
                all.owners.extend(std::iter::repeat_n(counts.len() as u32, items));
                counts.push(count);
            }
        }
        (all, counts)
    }

    pub fn take(&self, picks: &[u32]) -> Result<ArrayRef> {
        let places: Vec<_> = picks.iter().map(|item| self.places[*item as usize]).collect();
        pick(&self.chunks, &places)
    }

    /// How many rows have their first item among `picks`.
    pub fn rows_among(&self, picks: &[u32]) -> u64 {
        let is_first = |item: usize| item == 0 || self.owners[item - 1] != self.owners[item];
        picks.iter().filter(|item| is_first(**item as usize)).count() as u64
    }
}

fn pick(arrays: &[ArrayRef], places: &[(usize, usize)]) -> Result<ArrayRef> {
    Ok(interleave(&arrays.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>(), places)?)
}

/// The outputs of a window's items, as they come in.
pub struct Outputs {
    pub counts: Counts,
    arrays: Vec<ArrayRef>,
    places: Vec<Option<(usize, usize)>>,
}

impl Outputs {
    pub fn new(items: &Items, counts: Counts) -> Self {
        Self { counts, arrays: Vec::new(), places: vec![None; items.tokens.len()] }
    }

    pub fn add(&mut self, picks: &[u32], outputs: ArrayRef) {
        for (place, item) in picks.iter().enumerate() {
            self.places[*item as usize] = Some((self.arrays.len(), place));
        }
        self.arrays.push(outputs);
    }

    /// A value for each row that is not rejected.
    pub fn finish(&self, owners: &[u32], runner: &Runner) -> Result<ArrayRef> {
        let kept =
            self.places.iter().zip(owners).filter(|(_, row)| self.counts[**row as usize].is_ok());
        let places: Option<Vec<_>> = kept.map(|(place, _)| *place).collect();
        let places = places.ok_or_else(|| internal_datafusion_err!("a batch got no answer"))?;
        let outputs = (!places.is_empty()).then(|| pick(&self.arrays, &places)).transpose()?;
        let counts: Vec<usize> = self.counts.iter().flatten().copied().collect();
        let values = runner.inference.finish(outputs.as_ref(), &counts);
        let values = values.map_err(|error| runner.error(error))?;
        if *values.data_type() != runner.value_type {
            let (found, declared) = (values.data_type(), &runner.value_type);
            return Err(runner.error(format!("it gave values of type {found}, not {declared}")));
        }
        Ok(values)
    }
}

/// A column of `rows` values: those of `values` from `first` on in the `answered` rows, and in the
/// others what is `known`.
pub fn spread(
    values: &ArrayRef,
    first: usize,
    answered: &[u32],
    known: Option<&ArrayRef>,
    rows: usize,
) -> Result<ArrayRef> {
    let otherwise = known.cloned().unwrap_or_else(|| new_null_array(values.data_type(), 1));
    let mut places: Vec<_> = (0..rows).map(|row| (0, known.map_or(0, |_| row))).collect();
    for (index, row) in answered.iter().enumerate() {
        places[*row as usize] = (1, first + index);
    }
    pick(&[otherwise, values.clone()], &places)
}
