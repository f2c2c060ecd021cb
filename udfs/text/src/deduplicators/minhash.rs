use std::num::NonZeroUsize;
use std::sync::Arc;

use dj_sql_core::{Deduplicator, Method, OperatorError, Signer};
use dj_sql_hash::MinHash;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::signing::bands;
use crate::signing::minhash::MinHashSigner;
use crate::signing::shingler::Shingling;

/// A signature then takes 64 KiB, whatever the length of its text.
const MAX_PERMUTATIONS: usize = 16_384;

/// Keeps the first of the texts that share most of their shingles, as MinHash estimates it.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct MinHashDeduplicator {
    #[serde(flatten)]
    shingling: Shingling,
    /// The tokens in a shingle.
    window_size: NonZeroUsize,
    /// The numbers in a signature. More of them estimate the similarity better.
    num_permutations: NonZeroUsize,
    /// The Jaccard similarity, from 0 to 1, around which texts become duplicates.
    jaccard_threshold: f64,
    /// The bands of a signature, of which duplicates share at least one. Unless
    /// `num_rows_per_band` is given too, both follow from the threshold.
    num_bands: Option<NonZeroUsize>,
    /// The numbers in a band. Unless `num_bands` is given too, both follow from the threshold.
    num_rows_per_band: Option<NonZeroUsize>,
    /// The model for `tokenization: sentencepiece`: a path, or a file in Data-Juicer's cache.
    tokenizer_model: Option<String>,
    /// Texts that share a band are duplicates only if their whole signatures reach the threshold.
    verify: bool,
}

impl Default for MinHashDeduplicator {
    fn default() -> Self {
        Self {
            shingling: Shingling::default(),
            window_size: const { NonZeroUsize::new(5).unwrap() },
            num_permutations: const { NonZeroUsize::new(256).unwrap() },
            jaccard_threshold: 0.7,
            num_bands: None,
            num_rows_per_band: None,
            tokenizer_model: None,
            verify: false,
        }
    }
}

impl Deduplicator for MinHashDeduplicator {
    const NAME: &str = "document_minhash_deduplicator";
    const ALIAS: Option<&str> = Some("dedup_minhash");
    const SIGNATURE: Option<&str> = Some("minhash");
    const BOUNDS: &[&str] = &["jaccard_threshold", "num_bands", "num_rows_per_band", "verify"];

    fn signer(self) -> Result<Arc<dyn Signer>, OperatorError> {
        let (permutations, threshold) = (self.num_permutations.get(), self.jaccard_threshold);
        if permutations > MAX_PERMUTATIONS {
            return Err(OperatorError::new(format!(
                "argument `num_permutations`: expected at most {MAX_PERMUTATIONS}, \
                 found {permutations}"
            )));
        }
        if !(0.0..=1.0).contains(&threshold) {
            return Err(OperatorError::new(format!(
                "argument `jaccard_threshold`: expected a number from 0 to 1, found {threshold}"
            )));
        }
        let (bands, rows) = match self.num_bands.zip(self.num_rows_per_band) {
            Some((bands, rows)) => bands::chosen(bands.get(), rows.get(), permutations)?,
            None => bands::best(threshold, permutations),
        };
        let model = self.tokenizer_model.as_deref();
        let min_similarity = self.verify.then_some(threshold);
        Ok(Arc::new(MinHashSigner {
            shingler: self.shingling.shingler("minhash-sha1", self.window_size, model)?,
            minhash: MinHash::new(permutations),
            method: Method::MinHash { permutations, bands, rows, min_similarity },
        }))
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::cast::AsArray;
    use arrow_array::types::UInt32Type;
    use dj_sql_core::Definition;
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{SAMPLE, refusal, signer};

    fn signature(mut arguments: Value, text: &str) -> Vec<u32> {
        arguments["num_permutations"] = 3.into();
        let signer = signer::<MinHashDeduplicator>(arguments);
        let signatures =
            signer.sign(&vec![Some("another text"), None, Some(text)].into()).signatures;
        assert_eq!(*signatures.data_type(), signer.method().signature_type());
        assert!(signatures.is_null(1));
        signatures.as_fixed_size_list().value(2).as_primitive::<UInt32Type>().values().to_vec()
    }

    #[test]
    fn gives_data_juicers_signatures() {
        for (arguments, recorded) in [
            (json!({}), [189528319, 321126723, 403251716]),
            (json!({"tokenization": "punctuation"}), [2700019, 148356776, 107609554]),
            (
                json!({"tokenization": "character", "lowercase": false}),
                [119350475, 76041118, 44412745],
            ),
            (json!({"ignore_pattern": "\\p{P}"}), [283918197, 128157547, 95926771]),
        ] {
            assert_eq!(signature(arguments, SAMPLE), recorded);
        }
    }

    #[test]
    fn a_short_text_is_one_shingle_unless_they_merge() {
        assert_eq!(
            signature(json!({}), " Two  words"),
            signature(json!({"window_size": 2}), "two words")
        );
        assert_ne!(signature(json!({}), "two words"), signature(json!({}), "other words"));
        assert_eq!(signature(json!({}), "  "), signature(json!({}), ""));
        assert_eq!(signature(json!({"short_texts": "merge"}), "two words"), [u32::MAX; 3]);
    }

    #[test]
    fn comparing_follows_the_bounds_and_leaves_the_parameters_alone() {
        let default = signer::<MinHashDeduplicator>(json!({}));
        for (arguments, bands, rows, min_similarity) in [
            (json!({"num_bands": 2}), 25, 10, None),
            (json!({"num_bands": 2, "num_rows_per_band": 3}), 2, 3, None),
            (json!({"jaccard_threshold": 0.8, "verify": true}), 17, 15, Some(0.8)),
        ] {
            let signer = signer::<MinHashDeduplicator>(arguments);
            let method = Method::MinHash { permutations: 256, bands, rows, min_similarity };
            assert_eq!((signer.method(), signer.parameters()), (method, default.parameters()));
        }
    }

    #[test]
    fn refusals_name_the_argument() {
        for (name, value) in [
            ("num_permutations", json!(0)),
            ("num_permutations", json!(1_u64 << 40)),
            ("jaccard_threshold", json!(1.5)),
            ("window_size", json!(0)),
            ("short_texts", json!("keep")),
        ] {
            let definition = Definition::deduplicator::<MinHashDeduplicator>();
            let message = refusal(definition, json!({name: value}));
            assert!(message.starts_with(&format!("argument `{name}`: ")), "{message}");
        }
    }
}
