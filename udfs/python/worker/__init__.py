"""The Python side of dj-sql's Python operators. `src/worker.rs` describes the protocol."""
