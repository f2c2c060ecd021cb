//! The README's program.

use dj_sql::Engine;
use dj_sql::datafusion::error::Result;

#[tokio::main]
pub(crate) async fn main() -> Result<()> {
    let engine = Engine::builder().build()?;
    let sql = "SELECT id, num_words(text) AS words FROM dedup_exact('data/docs.jsonl') LIMIT 3";
    engine.sql(sql).await?.show().await
}
