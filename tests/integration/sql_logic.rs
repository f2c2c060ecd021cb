//! Runs the sqllogictest files in `tests/sql/`.

use arrow::util::display::{ArrayFormatter, FormatOptions};
use async_trait::async_trait;
use dj_sql::Engine;
use dj_sql::datafusion::error::DataFusionError;
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner};

struct Database(Engine);

#[async_trait]
impl AsyncDB for Database {
    type Error = DataFusionError;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, DataFusionError> {
        let frame = self.0.sql(sql).await?;
        let types = vec![DefaultColumnType::Any; frame.schema().fields().len()];
        let (options, mut rows) = (FormatOptions::new().with_null("NULL"), Vec::new());
        for batch in frame.collect().await? {
            let columns =
                batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
            let columns = columns.collect::<Result<Vec<_>, _>>()?;
            let row = |row| columns.iter().map(|column| column.value(row).to_string()).collect();
            rows.extend((0..batch.num_rows()).map(row));
        }
        Ok(if types.is_empty() {
            DBOutput::StatementComplete(0)
        } else {
            DBOutput::Rows { types, rows }
        })
    }

    async fn shutdown(&mut self) {}
}

#[tokio::test(flavor = "multi_thread")]
async fn the_files_pass() {
    let files: Vec<_> = glob::glob("tests/sql/*.slt").unwrap().flatten().collect();
    assert!(!files.is_empty());
    for file in files {
        let mut runner =
            Runner::new(|| async { Engine::builder().threads(3).build().map(Database) });
        if let Err(error) = runner.run_file_async(file).await {
            panic!("{}", error.display(false));
        }
    }
}
