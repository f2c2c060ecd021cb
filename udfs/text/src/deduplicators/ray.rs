//! The names of Data-Juicer's deduplicators for Ray. Their extra arguments only tune Ray.

#![expect(dead_code, reason = "those arguments are accepted and listed, but never read")]

use std::sync::Arc;

use dj_sql_core::{Deduplicator, OperatorError, Signer};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::document::DocumentDeduplicator;
use super::minhash::MinHashDeduplicator;
use super::minhash_with_uid::MinHashWithUid;

/// Defines `$name` as the operator `$same`, with the arguments of each `$tuning` as well.
macro_rules! alias {
    ($type:ident, $name:literal, $same:ty, $same_name:literal, $($field:ident: $tuning:ty),+) => {
        #[doc = concat!("Runs `", $same_name, "`, and needs no Ray.")]
        #[derive(Deserialize, JsonSchema)]
        pub struct $type {
            #[serde(flatten)]
            same: $same,
            $(#[serde(flatten)] $field: $tuning,)+
        }

        impl Deduplicator for $type {
            const NAME: &str = $name;
            const BOUNDS: &[&str] = <$same>::BOUNDS;
            const KEEP_MIN: Option<&str> = <$same>::KEEP_MIN;
            const NOTICE: Option<&str> = Some(concat!(
                "`", $name, "` runs as `", $same_name, "`, without Ray. ",
                "Its arguments for Ray have no effect."
            ));

            fn signer(self) -> Result<Arc<dyn Signer>, OperatorError> {
                self.same.signer()
            }
        }
    };
}

alias!(
    RayDocument, "ray_document_deduplicator",
    DocumentDeduplicator, "document_deduplicator",
    backend: Backend
);
alias!(
    RayMinHash, "ray_bts_minhash_deduplicator",
    MinHashDeduplicator, "document_minhash_deduplicator",
    union_find: UnionFind, actors: Actors
);
alias!(
    RayMinHashWithUid, "ray_bts_minhash_deduplicator_with_uid",
    MinHashWithUid, "document_minhash_deduplicator_with_uid",
    union_find: UnionFind, actors: Actors
);
alias!(
    RayMinHashCpp, "ray_bts_minhash_cpp_deduplicator",
    MinHashDeduplicator, "document_minhash_deduplicator",
    union_find: UnionFind
);

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Backend {
    /// Has no effect.
    backend: Value,
    /// Has no effect.
    redis_address: Value,
    /// Has no effect.
    dedup_set_num: Value,
}

impl Default for Backend {
    fn default() -> Self {
        Self {
            backend: "ray_actor".into(),
            redis_address: "redis://localhost:6379".into(),
            dedup_set_num: "auto".into(),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct UnionFind {
    /// Has no effect.
    union_find_parallel_num: Value,
    /// Has no effect.
    union_threshold: Value,
    /// Has no effect.
    max_pending_edge_buffer_task: Value,
    /// Has no effect.
    num_edge_buffer_task_returns: Value,
    /// Has no effect.
    max_pending_filter_tasks: Value,
    /// Has no effect.
    num_filter_task_returns: Value,
    /// Has no effect.
    merge_batch_size: Value,
}

impl Default for UnionFind {
    fn default() -> Self {
        Self {
            union_find_parallel_num: "auto".into(),
            union_threshold: 256.into(),
            max_pending_edge_buffer_task: 20.into(),
            num_edge_buffer_task_returns: 10.into(),
            max_pending_filter_tasks: 20.into(),
            num_filter_task_returns: 10.into(),
            merge_batch_size: 1000.into(),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Actors {
    /// Has no effect.
    minhash_batch_size: Value,
    /// Has no effect.
    memory_per_sample: Value,
    /// Has no effect.
    actor_memory: Value,
    /// Has no effect.
    task_memory: Value,
}

impl Default for Actors {
    fn default() -> Self {
        Self {
            minhash_batch_size: "auto".into(),
            memory_per_sample: 0.1.into(),
            actor_memory: Value::Null,
            task_memory: Value::Null,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::signer;

    #[test]
    fn signs_as_the_plain_operator_whatever_ray_is_told() {
        let ray = signer::<RayMinHashWithUid>(json!({"window_size": 3, "union_threshold": null}));
        let plain = signer::<MinHashDeduplicator>(json!({"window_size": 3}));
        assert_eq!((ray.method(), ray.parameters()), (plain.method(), plain.parameters()));
        assert_eq!(RayMinHashWithUid::KEEP_MIN, Some("__dj__uid"));
        let ray = signer::<RayDocument>(json!({"lowercase": true, "backend": "redis"}));
        assert_eq!(ray.parameters()["lowercase"], true);
    }
}
