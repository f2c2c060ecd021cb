//! Runs a query and a recipe with an engine, and reads the accounts.

use dj_sql::datafusion::arrow::util::pretty::print_batches;
use dj_sql::datafusion::error::Result;
use dj_sql::{Engine, Event};

#[tokio::main]
pub(crate) async fn main() -> Result<()> {
    let engine = Engine::builder()
        .threads(2)
        .on_event(|event| {
            if let Event::Rejected(row) = event {
                eprintln!("set aside: {row}");
            }
        })
        .build()?;

    let sql = "SELECT id, num_words(text) AS words FROM dedup_exact('data/docs.jsonl')
               WHERE words_num_filter(text, min_num => 38)";
    print_batches(&engine.sql(sql).await?.collect().await?)?;
    let summary = engine.last_summary().unwrap_or_default();
    assert_eq!((summary.read, summary.kept + summary.dropped), (30, 30));

    // A recipe gives a DataFrame too.
    let rows = engine.recipe("sql/clean.yaml").await?;
    assert_eq!(rows.select_columns(&["id"])?.count().await?, 18);
    Ok(())
}
