use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow_array::{Array, StringViewArray, UInt64Array};
use dj_sql_core::{Deduplicator, Method, OperatorError, Signed, Signer, Values};
use dj_sql_hash::{Level, SimHash};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::signing::shingler::{Shingler, Shingling};

/// Keeps the first of the texts whose 64-bit SimHashes differ in few bits.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct SimHashDeduplicator {
    #[serde(flatten)]
    shingling: Shingling,
    /// The tokens in a shingle.
    window_size: NonZeroUsize,
    /// Must exceed `hamming_distance` and be at most 64. It does not change the result.
    num_blocks: u32,
    /// The most bits in which the hashes of duplicates differ.
    hamming_distance: u32,
}

impl Default for SimHashDeduplicator {
    fn default() -> Self {
        Self {
            shingling: Shingling::default(),
            window_size: const { NonZeroUsize::new(6).unwrap() },
            num_blocks: 6,
            hamming_distance: 4,
        }
    }
}

impl Deduplicator for SimHashDeduplicator {
    const NAME: &str = "document_simhash_deduplicator";
    const ALIAS: Option<&str> = Some("dedup_simhash");
    const SIGNATURE: Option<&str> = Some("simhash");
    const HASH: Option<&str> = Some("__dj__simhash");
    const BOUNDS: &[&str] = &["num_blocks", "hamming_distance"];

    fn signer(self) -> Result<Arc<dyn Signer>, OperatorError> {
        let Self { shingling, window_size, num_blocks: blocks, hamming_distance: distance } = self;
        if blocks > 64 {
            let message = format!("argument `num_blocks`: expected at most 64, found {blocks}");
            return Err(OperatorError::new(message));
        }
        if distance >= blocks {
            return Err(OperatorError::new(format!(
                "argument `hamming_distance`: {distance} is not less than `num_blocks`, which is \
                 {blocks}. Lower it, or raise `num_blocks` to at most 64."
            )));
        }
        Ok(Arc::new(SimHashSigner {
            shingler: shingling.shingler("simhash-md5", window_size, None)?,
            distance,
        }))
    }
}

struct SimHashSigner {
    shingler: Shingler,
    distance: u32,
}

impl Signer for SimHashSigner {
    fn method(&self) -> Method {
        Method::SimHash { distance: self.distance }
    }

    fn parameters(&self) -> Values {
        self.shingler.parameters()
    }

    fn sign(&self, texts: &StringViewArray) -> Signed {
        let (level, mut simhash) = (Level::best(), SimHash::default());
        let mut signatures = vec![0; texts.len()];
        let update = |shingles: &_| simhash.update(level, shingles, &mut signatures);
        let (nulls, rejected) = self.shingler.batches(texts, update);
        Signed { signatures: Arc::new(UInt64Array::new(signatures.into(), nulls)), rejected }
    }

    fn take_notice(&self) -> Option<String> {
        self.shingler.take_notice()
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::cast::AsArray;
    use arrow_array::types::UInt64Type;
    use dj_sql_core::Definition;
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{SAMPLE, refusal, signer};

    fn signature(arguments: Value, text: &str) -> u64 {
        let texts = vec![Some("another text"), None, Some(text)].into();
        let signatures = signer::<SimHashDeduplicator>(arguments).sign(&texts).signatures;
        assert!(signatures.is_null(1));
        signatures.as_primitive::<UInt64Type>().value(2)
    }

    #[test]
    fn gives_data_juicers_signatures() {
        for (arguments, recorded) in [
            (json!({}), 13854900624544293445),
            (json!({"tokenization": "punctuation"}), 2678815644687907845),
            (json!({"tokenization": "character", "lowercase": false}), 11982646164162151569),
            (json!({"ignore_pattern": "\\p{P}"}), 1527302285064499501),
        ] {
            assert_eq!(signature(arguments, SAMPLE), recorded);
        }
    }

    #[test]
    fn a_short_text_has_its_own_hash_unless_they_merge() {
        assert_eq!(signature(json!({}), " ABC "), 0x9001_5098_3cd2_4fb0);
        assert_eq!(signature(json!({}), " "), 0xd41d_8cd9_8f00_b204);
        assert_eq!(signature(json!({"short_texts": "merge"}), "abc"), 0);
    }

    #[test]
    fn refuses_the_blocks_that_data_juicer_refuses() {
        let refusal =
            |arguments| refusal(Definition::deduplicator::<SimHashDeduplicator>(), arguments);
        assert!(refusal(json!({"hamming_distance": 6})).starts_with("argument `hamming_distance`"));
        assert!(refusal(json!({"num_blocks": 65})).starts_with("argument `num_blocks`"));
        let widest =
            signer::<SimHashDeduplicator>(json!({"num_blocks": 64, "hamming_distance": 63}));
        assert_eq!(widest.method(), Method::SimHash { distance: 63 });
    }
}
