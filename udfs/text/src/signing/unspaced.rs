//! Notices text that is written without spaces, which word shingles cannot compare.

use std::sync::Mutex;

/// Few texts in a spaced script average this many bytes to a token.
pub const BYTES_PER_TOKEN: usize = 16;

/// One text in so many is worth a notice.
const NOTABLE: u64 = 20;

/// Counts texts, and those of them that were long yet had fewer tokens than the window.
#[derive(Default)]
pub struct Unspaced(Mutex<(u64, u64)>);

impl Unspaced {
    /// Adds a batch.
    pub fn count(&self, texts: u64, unspaced: u64) {
        if let Ok(mut counts) = self.0.lock() {
            *counts = (counts.0 + texts, counts.1 + unspaced);
        }
    }

    /// The notice, if one is due, with the `consequence` for those texts. The count starts afresh.
    pub fn take_notice(&self, window: usize, consequence: &str) -> Option<String> {
        let (texts, unspaced) = std::mem::take(&mut *self.0.lock().ok()?);
        (unspaced > 0 && unspaced * NOTABLE >= texts).then(|| {
            format!(
                "{unspaced} of {texts} texts are long but have fewer than {window} tokens, so \
                 {consequence}. For text without spaces, such as Chinese, set \
                 `tokenization: character`."
            )
        })
    }
}
