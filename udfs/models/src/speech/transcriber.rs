//! From windows of sound to their texts, and from those to the text of each file.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, BooleanArray, LargeStringArray, StringViewArray};
use dj_sql_assets::{Repository, Vocabulary};
use dj_sql_core::{Footprint, OperatorError, Partition, Setup};
use dj_sql_wire::{ModelSpec, RunError, Task};

use super::generation::{Generation, Wishes};
use super::sizes::Sizes;
use super::windows::Window;
use crate::checkpoint::Checkpoint;
use crate::pipeline::{Compute, lists, struct_of};

/// Gives each window's text, and passes on whether the window is the last of its file.
pub(crate) struct Transcriber {
    model: ModelSpec,
    footprint: Footprint,
    generation: Generation,
    vocabulary: Vocabulary,
}

impl Transcriber {
    /// Whatever can be refused is refused before the weights are fetched.
    pub fn load(name: &str, wishes: &Wishes<'_>, setup: &Setup<'_>) -> Result<Self, OperatorError> {
        let repository = Repository::open(name, Some(setup.progress))?;
        let (sizes, generation) = (Sizes::read(&repository)?, Generation::read(&repository)?);
        let decoding = generation.decoding(wishes).map_err(|problem| repository.error(problem))?;
        let vocabulary = Vocabulary::load(&repository)?;
        let checkpoint = Checkpoint::fetch(&repository, setup.dtype.unwrap_or_default())?;
        let footprint = sizes.footprint(&checkpoint);
        let model = ModelSpec { weights: checkpoint.weights, task: Task::Transcribe(decoding) };
        Ok(Self { model, footprint, generation, vocabulary })
    }

    fn decode(&self, tokens: &[u32]) -> Result<String, RunError> {
        let words =
            Vec::from_iter(tokens.iter().copied().filter(|it| self.generation.is_text(*it)));
        self.vocabulary.decode(&words).map_err(|error| RunError::Batch(error.to_string()))
    }
}

impl Compute for Transcriber {
    fn footprint(&self) -> Footprint {
        self.footprint.clone()
    }

    fn run(&self, items: &ArrayRef, partition: &dyn Partition) -> Result<ArrayRef, RunError> {
        let (windows, is_last) = Window::read(items)?;
        let ends = windows.offsets().clone();
        let reply = partition.infer(&self.model, &(Arc::new(windows) as ArrayRef))?;
        let no_text = || {
            let path = self.model.weights.path.display();
            RunError::Fatal(format!("model `{path}`: it gives no text for an item"))
        };
        let written = reply.as_list_opt::<i64>().filter(|it| it.len() == items.len());
        let written = written.ok_or_else(no_text)?;
        let texts = ends.lengths().enumerate().map(|(item, samples)| {
            let tokens = written.value(item);
            let tokens = tokens.as_primitive_opt::<UInt32Type>().ok_or_else(no_text)?.values();
            // Whisper would hear only padding, and make something of it.
            self.decode(if samples == 0 { &[] } else { tokens })
        });
        Ok(outputs(texts.collect::<Result<_, _>>()?, is_last))
    }

    fn no_outputs(&self) -> ArrayRef {
        outputs(Vec::new(), Arc::new(BooleanArray::new_null(0)))
    }
}

fn outputs(texts: Vec<String>, is_last: ArrayRef) -> ArrayRef {
    struct_of([("text", Arc::new(LargeStringArray::from(texts))), ("is_last", is_last)])
}

/// Gives each row a list with the text of each of its files.
pub(crate) fn transcripts(outputs: ArrayRef, counts: &[usize]) -> ArrayRef {
    let outputs = outputs.as_struct();
    let (texts, is_last) = (outputs.column(0).as_string::<i64>(), outputs.column(1).as_boolean());
    let mut windows = texts.iter().flatten().map(str::trim).zip(is_last.values());
    let (mut files, mut parts) = (Vec::new(), Vec::new());
    let counts = Vec::from_iter(counts.iter().map(|count| {
        let before = files.len();
        for (text, is_last) in windows.by_ref().take(*count) {
            parts.extend(Some(text).filter(|text| !text.is_empty()));
            if is_last {
                files.push(parts.join(" "));
                parts.clear();
            }
        }
        files.len() - before
    }));
    lists(Arc::new(StringViewArray::from(files)), &counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_windows_of_a_file_are_joined_by_one_space() {
        let texts = [" One,", "", "two. ", " Three.", " ", " Four."].map(str::to_owned);
        let is_last = BooleanArray::from(vec![false, false, true, true, true, true]);
        let rows = transcripts(outputs(texts.into(), Arc::new(is_last)), &[4, 0, 2]);
        let expected = StringViewArray::from(vec!["One, two.", "Three.", "", "Four."]);
        assert_eq!(&rows, &lists(Arc::new(expected), &[2, 0, 2]));
    }
}
