//! Adds the operators to a DataFusion session of your own.

use dj_sql::datafusion::assert_batches_eq;
use dj_sql::datafusion::error::Result;
use dj_sql::datafusion::prelude::SessionContext;

#[tokio::main]
pub(crate) async fn main() -> Result<()> {
    let session = SessionContext::new();
    dj_sql::register_operators(&session)?;

    // DataFusion takes named arguments only without gaps. A struct can hold any of them.
    let sql = "SELECT clean_email(text, {repl: '<email>'}) AS text
               FROM (VALUES ('Write to ann@example.org today'), ('Hi')) AS notes(text)
               WHERE words_num_filter(text, min_num => 3)";
    let rows = session.sql(sql).await?.collect().await?;
    assert_batches_eq!(
        [
            "+------------------------+",
            "| text                   |",
            "+------------------------+",
            "| Write to <email> today |",
            "+------------------------+",
        ],
        &rows
    );
    Ok(())
}
