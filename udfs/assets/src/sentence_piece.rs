//! A SentencePiece model, whose pieces the operators of a row share.

use std::cell::RefCell;
use std::rc::Rc;

use dj_sql_core::{Derived, Document, OperatorError};
use dj_sql_pieces::{Model, Pieces};

use crate::ModelFile;

/// The handle of a SentencePiece model.
pub type SentencePiece = ModelFile<Model>;

impl SentencePiece {
    /// The model with this file name or path.
    pub fn named(name: &str) -> Self {
        Self::new(name, Model::open)
    }

    /// Data-Juicer's model for a language.
    pub fn for_language(language: &str) -> Self {
        Self::named(&format!("{language}.sp.model"))
    }

    /// The pieces of the document's text, found once for all operators that use this model.
    pub fn pieces(&self, document: &Document<'_>) -> Result<Rc<Pieces>, OperatorError> {
        self.derived(document, || {
            let pieces = self.get()?.encode(document.text());
            pieces.map_err(|error| OperatorError::new(error.to_string()))
        })
    }

    /// The document's `T` for this model, which `derive` works out on first use.
    pub fn derived<T: 'static>(
        &self,
        document: &Document<'_>,
        derive: impl FnOnce() -> Result<T, OperatorError>,
    ) -> Result<Rc<T>, OperatorError> {
        let (model, known) = (self.get()?.fingerprint(), document.derived::<ByModel<T>>());
        if let Some((_, value)) = known.0.borrow().iter().find(|(key, _)| *key == model) {
            return Ok(value.clone());
        }
        let value = Rc::new(derive()?);
        known.0.borrow_mut().push((model, value.clone()));
        Ok(value)
    }
}

struct ByModel<T>(RefCell<Vec<(u128, Rc<T>)>>);

impl<T: 'static> Derived for ByModel<T> {
    fn derive(_: &Document<'_>) -> Self {
        Self(RefCell::default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_is_split_once_by_each_model() {
        let document = Document::new("the tide");
        let [first, other, again] = ["word", "char", "word"].map(|name| {
            let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/reference/pieces");
            SentencePiece::for_language(&format!("{folder}/{name}")).pieces(&document).unwrap()
        });
        assert!(Rc::ptr_eq(&first, &again));
        assert_eq!(Vec::from_iter(first.iter()), ["▁the", "▁tide"]);
        assert_eq!(other.iter().len(), 9);
    }
}
