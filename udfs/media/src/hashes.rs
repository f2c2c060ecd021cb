//! Compares rows by the hashes of their media.

use std::sync::Arc;

use arrow_array::{ArrayRef, FixedSizeBinaryArray, StringViewArray, UInt64Array};
use dj_sql_core::{Method, Signed, Signer, Values};
use md5::{Digest, Md5};

/// Signs a row's hash, which may be followed by a line break and its text.
pub(crate) struct Hashes {
    /// What has made the hash.
    pub algorithm: serde_json::Value,
    pub considers_text: bool,
    /// The bits in which two perceptual hashes may differ.
    pub distance: u32,
}

fn digest(hash: &str, text: &str) -> [u8; 16] {
    // Python's `strip`, as in `document_deduplicator`.
    let text = text.trim_matches(|it: char| it.is_whitespace() || ('\x1c'..='\x1f').contains(&it));
    Md5::new().chain_update(hash).chain_update("\n").chain_update(text).finalize().into()
}

/// 64 bits that differ between two rows in no more places than their hashes do in all, if the rows
/// have as many images and the same text. Each hash is turned by its place, so that order counts.
fn folded(hash: &str, text: &str) -> u64 {
    let rest = u128::from_be_bytes(digest(&hash.len().to_string(), text)) as u64;
    let words =
        hash.as_bytes().chunks(16).map(|it| u64::from_str_radix(str::from_utf8(it).ok()?, 16).ok());
    words
        .flatten()
        .zip(0_u32..)
        .fold(rest, |all, (word, place)| all ^ word.rotate_left(place.wrapping_mul(23)))
}

impl Signer for Hashes {
    fn method(&self) -> Method {
        if self.distance == 0 { Method::Exact } else { Method::SimHash { distance: self.distance } }
    }

    fn parameters(&self) -> Values {
        Values::from_iter([
            ("algorithm".to_owned(), self.algorithm.clone()),
            ("consider_text".to_owned(), self.considers_text.into()),
            ("is_near".to_owned(), (self.distance > 0).into()),
        ])
    }

    fn sign(&self, texts: &StringViewArray) -> Signed {
        // A row with nothing to compare repeats no other.
        let parts = texts.iter().map(|text| {
            text.filter(|it| !it.is_empty()).map(|it| it.split_once('\n').unwrap_or((it, "")))
        });
        let signatures: ArrayRef = if self.distance > 0 {
            Arc::new(
                parts.map(|it| it.map(|(hash, text)| folded(hash, text))).collect::<UInt64Array>(),
            )
        } else {
            let (keys, are_there): (Vec<_>, Vec<_>) = parts
                .map(|it| (it.map_or([0; 16], |(hash, text)| digest(hash, text)), it.is_some()))
                .unzip();
            Arc::new(FixedSizeBinaryArray::new(
                16,
                keys.into_flattened().into(),
                Some(are_there.into()),
            ))
        };
        Signed { signatures, rejected: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folding_keeps_near_rows_near_and_others_far() {
        let (a, near_a, b) = ("f3d84478a3c3dc3c", "f3d84478a3c3dc3f", "1f1f3fbf81030686");
        let apart = |left: &[&str], right: &[&str], text| {
            (folded(&left.concat(), "") ^ folded(&right.concat(), text)).count_ones()
        };
        assert_eq!([apart(&[a], &[near_a], ""), apart(&[b, a], &[b, near_a], " ")], [2, 2]);
        for far in
            [apart(&[a, b], &[b, a], ""), apart(&[a, a], &[b, b], ""), apart(&[a], &[a], "text")]
        {
            assert!(far > 16, "{far}");
        }
    }
}
