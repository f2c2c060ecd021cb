use std::any::Any;
use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;

use crate::{Media, OperatorError, Situation};

/// Something worked out from a text that several operators use, such as its words.
pub trait Derived: 'static {
    /// Works it out. It may build on other derived values of the document.
    fn derive(document: &Document<'_>) -> Self;
}

/// One row's text on its way through a chain of operators.
///
/// It remembers what has been derived from the text, for as long as no mapper changes it.
pub struct Document<'a> {
    text: Cow<'a, str>,
    media: Option<&'a Media<'a>>,
    situation: Option<&'a Situation<'a>>,
    derived: RefCell<Vec<Rc<dyn Any>>>,
}

impl<'a> Document<'a> {
    /// A document with this text.
    pub fn new(text: impl Into<Cow<'a, str>>) -> Self {
        Self { text: text.into(), media: None, situation: None, derived: RefCell::default() }
    }

    /// What an operator of media reads. The text is its second input, or empty.
    #[doc(hidden)]
    pub fn of_media(media: &'a Media<'a>, text: &'a str) -> Self {
        Self { media: Some(media), ..Self::new(text) }
    }

    /// See [`Self::of_media`].
    #[doc(hidden)]
    pub fn media(&self) -> Option<&'a Media<'a>> {
        self.media
    }

    /// The same, for an operator that [reaches](crate::Analyzer::REACH) beyond its row.
    #[doc(hidden)]
    pub fn situated(self, situation: &'a Situation<'a>) -> Self {
        Self { situation: Some(situation), ..self }
    }

    /// See [`Self::situated`].
    #[doc(hidden)]
    pub fn situation(&self) -> Result<&'a Situation<'a>, OperatorError> {
        self.situation.ok_or_else(|| OperatorError::fatal("it cannot run outside a job"))
    }

    /// The text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The `T` of this text, worked out on first use.
    #[doc(hidden)]
    pub fn derived<T: Derived>(&self) -> Rc<T> {
        let known = self.derived.borrow().iter().find(|value| value.is::<T>()).cloned();
        known.and_then(|value| value.downcast().ok()).unwrap_or_else(|| {
            let value = Rc::new(T::derive(self));
            self.derived.borrow_mut().push(value.clone());
            value
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Length(usize);

    impl Derived for Length {
        fn derive(document: &Document<'_>) -> Self {
            Self(document.text().len())
        }
    }

    #[test]
    fn derives_once() {
        let document = Document::new("four");
        let first = document.derived::<Length>();
        assert_eq!(first.0, 4);
        assert!(Rc::ptr_eq(&first, &document.derived::<Length>()));
    }
}
