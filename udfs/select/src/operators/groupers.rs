use dj_sql_core::{Arrangement, Arranger, Kind, OperatorError, Rule};
use schemars::JsonSchema;
use serde::Deserialize;

/// Makes one row of all rows whose fields are equal, with a list in each column. Groups come in
/// the order of their first rows, and each must fit in memory.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct KeyValue {
    /// The fields. Dots lead into objects and lists.
    group_by_keys: Option<Vec<String>>,
    /// The field to group by if there are none.
    text_key: String,
}

impl Default for KeyValue {
    fn default() -> Self {
        Self { group_by_keys: None, text_key: "text".to_owned() }
    }
}

impl Arranger for KeyValue {
    const NAME: &str = "key_value_grouper";
    const KIND: Kind = Kind::Grouper;

    fn arrangement(self) -> Result<Arrangement, OperatorError> {
        let keys = self.group_by_keys.filter(|keys| !keys.is_empty());
        Ok(Arrangement { fields: keys.unwrap_or(vec![self.text_key]), rule: Rule::Group })
    }
}

/// Makes one row of all rows, with a list in each column. It must fit in memory.
#[derive(Deserialize, JsonSchema)]
pub struct Naive {}

impl Arranger for Naive {
    const NAME: &str = "naive_grouper";
    const KIND: Kind = Kind::Grouper;

    fn arrangement(self) -> Result<Arrangement, OperatorError> {
        Ok(Arrangement { fields: Vec::new(), rule: Rule::Group })
    }
}

/// Undoes a grouper: gives a row for each place in the row's lists. A column that is not a list is
/// repeated, and `__dj__batch_meta__` is left out.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NaiveReverse {
    /// A JSONL file that gets each group's `__dj__batch_meta__`.
    batch_meta_export_path: Option<String>,
}

impl Arranger for NaiveReverse {
    const NAME: &str = "naive_reverse_grouper";
    const KIND: Kind = Kind::Grouper;

    fn arrangement(self) -> Result<Arrangement, OperatorError> {
        let rule = Rule::Ungroup { meta_path: self.batch_meta_export_path };
        Ok(Arrangement { fields: Vec::new(), rule })
    }
}
