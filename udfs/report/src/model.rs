//! What the engine measured.

use std::collections::HashMap;

use dj_sql_core::Quota;

/// A pipeline's steps, each run on every row of a sample, whether an earlier one drops it or not.
#[derive(Debug, Clone, Default)]
pub struct Analysis {
    /// The recipe or the data, as the user named it.
    pub subject: String,
    /// The readable rows of the whole data set. The sample is the first section's rows.
    pub total_rows: u64,
    /// What the sample was drawn with.
    pub seed: u64,
    /// What else the reader should know, in a sentence or two each.
    pub notes: Vec<String>,
    /// There is one, unless a step splits or groups rows.
    pub sections: Vec<Section>,
}

/// Steps that all see the same rows. A row is an index, and each list of values has one a row.
#[derive(Debug, Clone, Default)]
pub struct Section {
    /// The size of each row's text before the first step.
    pub bytes: Vec<u32>,
    /// The rows that are set aside before the first step, because they have no text.
    pub rejected: Vec<u32>,
    /// In their order.
    pub steps: Vec<Step>,
}

/// One step of the pipeline.
#[derive(Debug, Clone)]
pub struct Step {
    /// From 1, as in a job's summary.
    pub number: usize,
    /// The operator. A recipe can have it more than once.
    pub op: String,
    /// The rows that it fails on. Its values for them and those of later steps mean nothing.
    pub rejected: Vec<u32>,
    /// For a selector, how many rows it keeps. An empty one stands for the share that it has kept.
    pub quota: Option<Quota>,
    /// Whether it reads images or videos. A page shows fewer of those than of texts.
    pub has_pictures: bool,
    /// What it did.
    pub work: Work,
}

/// What a step did.
#[derive(Debug, Clone)]
pub enum Work {
    /// It rewrites or labels rows.
    Maps {
        /// The size of each row's text after it.
        bytes: Vec<u32>,
        /// Whether it changed the row.
        changed: Vec<bool>,
    },
    /// It judges each row alone.
    Filters {
        /// What it measures, if anything. Several have a range only if they are lists with a value
        /// for each of a row's files, and then one file must be within all of them.
        statistics: Vec<Statistic>,
        /// Whether it keeps the row, as the recipe stands.
        passes: Vec<bool>,
    },
    /// It compares rows, as a deduplicator or a selector does, so it saw only those that reach it
    /// as the recipe stands.
    Chooses {
        /// The rows that it dropped, each with the duplicate that stayed, if that is why.
        removed: Vec<(u32, Option<u32>)>,
    },
    /// It makes the next section's rows of those that reach it, and so is its own section's last.
    Reshapes,
}

/// What a filter measures.
#[derive(Debug, Clone)]
pub struct Statistic {
    /// Data-Juicer's key, such as `num_words`.
    pub name: String,
    /// One for each row.
    pub values: Values,
    /// Whether its values are integers.
    pub is_count: bool,
    /// The values that the filter keeps.
    pub range: Option<Range>,
}

/// The values of a statistic.
#[derive(Debug, Clone)]
pub enum Values {
    /// `None` is a row without a value, which no range keeps. NaN and infinities occur.
    Numbers(Vec<Option<f64>>),
    /// Such as one for each image of a row. Any range keeps a row with an empty list.
    Lists(Vec<Option<Vec<f64>>>),
    /// Such as a language.
    Labels(Vec<Option<String>>),
}

/// A filter's bounds. [`dj_sql_core::Bounds`] has their meaning.
#[derive(Debug, Clone)]
pub struct Range {
    /// The lower end.
    pub min: End,
    /// The upper end.
    pub max: End,
    /// Whether it keeps what lies outside.
    pub is_reversed: bool,
    /// For lists: whether all values must be in range, or any one.
    pub needs_all: bool,
    /// The rows that the filter drops whatever the bounds, such as those in another language.
    pub fail_anyway: Vec<u32>,
}

/// One end of a [`Range`].
#[derive(Debug, Clone)]
pub struct End {
    /// The argument that sets it, such as `min_num`. Without one it cannot be moved.
    pub argument: Option<String>,
    /// Whether that argument takes only integers.
    pub is_integer: bool,
    /// It is infinite, or as large as `i64::MAX`, where there is no limit.
    pub value: f64,
    /// Whether a value equal to it is kept.
    pub is_closed: bool,
}

/// A row's text as it reaches a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Spot {
    /// The index of the section.
    pub section: usize,
    /// The index of the step in the section.
    pub step: usize,
    /// The row.
    pub row: u32,
}

/// The texts that a page shows. They are fetched once it is known which those are.
#[derive(Debug, Clone, Default)]
pub struct Texts {
    /// Each is whole, and can be very long. One that could not be had is left out.
    pub at: HashMap<Spot, String>,
    /// The text that a mapper made, by the mapper's own spot: the next step may read another field.
    pub after: HashMap<Spot, String>,
    /// Small JPEG files of the first few images, or frames, that a step reads.
    pub pictures: HashMap<Spot, Vec<Vec<u8>>>,
    /// Where each of those rows, by section and row, came from, such as `docs.jsonl, line 17`.
    pub origins: HashMap<(usize, u32), String>,
}
