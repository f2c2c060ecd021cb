//! `__dj__stats__` and `__dj__meta__` while a recipe is written as SQL.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field, Schema};
use indexmap::{IndexMap, IndexSet};

use super::step::Step;
use crate::exec::export::STATS;
use crate::io::json::holds_json;
use crate::plan::{MEMBER, WITH_MEMBERS, member_field};
use crate::quoting::string;

pub fn member(column: &str, key: &str) -> String {
    format!("{MEMBER}({column}, {})", string(key))
}

/// One of the two. What steps add to it waits in columns of its own until something needs it whole.
pub struct Recorded {
    pub name: &'static str,
    /// Whether the rows have the column.
    pub is_there: bool,
    /// Whether members can be added to that.
    pub is_open: bool,
    /// The expression for each member that is still to be added.
    pub pending: IndexMap<String, String>,
    /// Whether one of those may be JSON text, which `named_struct` would take for a string.
    pub has_json: bool,
}

impl Recorded {
    pub fn new(name: &'static str, schema: &Schema) -> Self {
        let given = schema.field_with_name(name).ok();
        let is_open =
            given.is_some_and(|it| holds_json(it) || matches!(it.data_type(), DataType::Struct(_)));
        Self { name, is_there: given.is_some(), is_open, pending: IndexMap::new(), has_json: false }
    }

    /// Whether what came with the input gives way to what the steps add.
    pub fn is_replaced(&self) -> bool {
        self.is_there && !self.is_open && !self.pending.is_empty()
    }

    /// The item of a select list that gives it whole, if there is anything in it.
    pub fn item(&self) -> Option<String> {
        let name = self.name;
        let members = self.pending.iter().map(|(key, value)| format!("{}, {value}", string(key)));
        Some(match members.collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => self.is_there.then(|| name.to_owned())?,
            all if self.is_there && self.is_open => {
                format!("{WITH_MEMBERS}({name}, {all}) AS {name}")
            }
            all if self.has_json => format!("{WITH_MEMBERS}(NULL, {all}) AS {name}"),
            all => format!("named_struct({all}) AS {name}"),
        })
    }

    /// Takes note that [`Self::item`] has been selected.
    pub fn settle(&mut self) {
        if !std::mem::take(&mut self.pending).is_empty() {
            (self.is_there, self.is_open) = (true, true);
        }
    }
}

/// The statistics and hashes that came with the input, for as long as they can be reused.
#[derive(Default)]
pub struct Given {
    pub field: Option<Field>,
    /// The columns of hashes that no step has taken yet.
    pub hashes: Vec<&'static str>,
    /// The statistics that a step has since written anew.
    pub spent: Vec<String>,
    /// The keys and columns that steps take.
    pub taken: IndexSet<&'static str>,
    /// The measurement that each is taken for: the first that has its key.
    reused: IndexMap<&'static str, (String, String)>,
    /// For a field that a mapper has rewritten, the condition that it is still as it was read.
    pub unchanged: HashMap<String, String>,
}

impl Given {
    pub fn new(field: Option<Field>, hashes: Vec<&'static str>) -> Self {
        Self { field, hashes, ..Self::default() }
    }

    /// For a step after which nothing of it holds.
    pub fn forget(&mut self) {
        (self.field, self.hashes) = (None, Vec::new());
    }

    pub fn is_empty(&self) -> bool {
        self.field.is_none() && self.hashes.is_empty()
    }

    /// The hash of the field `name` that came with the input, where it still holds for this step.
    pub fn hash(&mut self, step: &Step, name: &str) -> Option<String> {
        let key = step.call.function.definition.output_key;
        let column = self.hashes.remove(self.hashes.iter().position(|it| Some(*it) == key)?);
        self.taken.insert(column);
        Some(
            self.unchanged
                .get(name)
                .map_or(column.to_owned(), |it| format!("CASE WHEN {it} THEN {column} END")),
        )
    }

    /// The value that came with the input, where it still holds for this step.
    pub fn known(&mut self, step: &Step, fields: &[&str], inputs: &str) -> Option<String> {
        let (given, keys) = (self.field.as_ref()?, step.call.statistics());
        let is_usable = |key: &&str| {
            member_field(given, key).is_ok_and(|field| {
                match (field.data_type(), step.value_type()) {
                    _ if self.spent.iter().any(|it| it == key) => false,
                    (_, Some(DataType::Struct(_))) => true,
                    (DataType::List(item), Some(DataType::List(_))) => {
                        item.data_type().is_numeric()
                    }
                    (_, Some(DataType::List(_))) => false,
                    (other, _) => other.is_numeric() || holds_json(&field),
                }
            })
        };
        let first = keys.first().filter(|_| keys.iter().all(is_usable))?;
        let measurement = (step.call.computation.clone(), inputs.to_owned());
        if *self.reused.entry(first).or_insert(measurement.clone()) != measurement {
            return None;
        }
        self.taken.extend(&keys);
        Some(stored(
            step,
            fields.iter().filter_map(|name| self.unchanged.get(*name).cloned()).collect(),
        ))
    }
}

/// The step's result as the statistics have it, where all `conditions` hold.
pub fn stored(step: &Step, mut conditions: Vec<String>) -> String {
    let keys = step.call.statistics();
    let value = match &keys[..] {
        [key] if step.call.analysis().is_none() => member(STATS, key),
        _ => {
            conditions.extend(keys.iter().map(|key| format!("{} IS NOT NULL", member(STATS, key))));
            let members = keys.iter().map(|key| format!("{}, {}", string(key), member(STATS, key)));
            format!("{WITH_MEMBERS}(NULL, {})", members.collect::<Vec<_>>().join(", "))
        }
    };
    match conditions.join(" AND ") {
        none if none.is_empty() => value,
        all => format!("CASE WHEN {all} THEN {value} END"),
    }
}
