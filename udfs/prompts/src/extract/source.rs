//! The text that an operator labels.

use crate::kit::*;

/// The default message.
pub const TEXT: &str = "<text>\n{text}\n</text>";
/// What a model is asked to end a list with.
pub const COMPLETE: &str = "<|COMPLETE|>";

arguments! {
    pub struct Source {
        /// The field with the text.
        pub text_key: String = "text",
        /// Whether that field is removed.
        drop_text: bool,
    }
}

impl Source {
    pub fn fields(&self) -> Fields {
        reads([self.text_key.as_str(), META])
    }

    pub fn writes(&self, labels: impl IntoIterator<Item = Field>) -> Vec<Written> {
        let removed = Written::column(Field::new(&self.text_key, DataType::Null, true));
        labels.into_iter().map(Written::label).chain(self.drop_text.then_some(removed)).collect()
    }

    /// The text, unless the row has all these labels already.
    pub fn unless_labelled(
        &self,
        document: &Document<'_>,
        keys: &[&str],
    ) -> Result<Option<String>> {
        let row = Row::of(document, &self.text_key)?;
        (!row.has_labels(keys)).then(|| row.text(&self.text_key)).transpose()
    }
}
