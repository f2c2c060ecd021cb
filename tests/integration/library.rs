//! The engine inside another program.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Int64Type, UInt64Type};
use dj_sql::datafusion::datasource::MemTable;
use dj_sql::datafusion::execution::FunctionRegistry;
use dj_sql::datafusion::execution::object_store::ObjectStoreUrl;
use dj_sql::datafusion::prelude::{DataFrame, col, lit};
use dj_sql::operator::{
    Accelerator, BatchOperator, Device, Document, Mapper, Operator, OperatorError,
};
use dj_sql::{Engine, Event};
use object_store::ObjectStoreExt;
use object_store::memory::InMemory;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::scratch::Scratch;

/// Fails on 13, and panics on "boom".
#[derive(Deserialize, JsonSchema)]
struct Fussy {}

impl Mapper for Fussy {
    const NAME: &str = "fussy_mapper";

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        assert_ne!(document.text(), "boom");
        if document.text() == "13" {
            Err(OperatorError::new("unlucky"))
        } else {
            Ok(document.text().into())
        }
    }
}

/// Parses numbers. A batch fails if it has more than four rows, or 77.
#[derive(Deserialize, JsonSchema)]
struct Parse {}

impl BatchOperator for Parse {
    const NAME: &str = "parse";
    const ACCELERATOR: Accelerator = Accelerator::Cuda;

    fn output_type(&self) -> DataType {
        DataType::Int64
    }

    fn memory(&self) -> u64 {
        1
    }

    fn run(&self, texts: &[&str], _: Device) -> Result<ArrayRef, OperatorError> {
        if texts.len() > 4 || texts.contains(&"77") {
            return Err(OperatorError::new("too much"));
        }
        Ok(Arc::new(Int64Array::from_iter_values(texts.iter().map(|text| text.parse().unwrap()))))
    }
}

fn builder() -> dj_sql::EngineBuilder {
    Engine::builder()
        .threads(4)
        .operator(Operator::mapper::<Fussy>())
        .operator(Operator::batch::<Parse>())
}

async fn numbers(frame: DataFrame) -> Vec<i64> {
    let batches = frame.collect().await.unwrap();
    batches
        .iter()
        .flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values().to_vec())
        .collect()
}

#[tokio::test]
async fn a_failing_row_costs_one_row_and_the_order_is_restored() {
    let scratch = Scratch::with(
        "in.jsonl",
        (0..200).map(|n| format!("{{\"text\": \"{n}\"}}\n")).collect::<String>(),
    );
    let rejected = Arc::new(Mutex::new(Vec::new()));
    let heard = rejected.clone();
    let listen = move |event: Event<'_>| {
        if let Event::Rejected(row) = event {
            heard.lock().unwrap().push((
                row.line.unwrap(),
                row.op.clone().unwrap(),
                row.reason.clone(),
            ));
        }
    };
    let engine = builder().on_event(listen).build().unwrap();
    let sql = format!(
        "SELECT parse(fussy(text), batch_size => 9) FROM '{}'",
        scratch.path("in.jsonl").display()
    );
    let expected: Vec<i64> = (0..200).filter(|n| ![13, 77].contains(n)).collect();
    assert_eq!(numbers(engine.sql(&sql).await.unwrap()).await, expected);
    let reasons =
        [(14, "fussy_mapper".into(), "unlucky".into()), (78, "parse".into(), "too much".into())];
    assert_eq!(*rejected.lock().unwrap(), reasons);
    let summary = engine.last_summary().unwrap();
    assert_eq!((summary.read, summary.kept, summary.rejected), (200, 198, 2));

    let strict =
        engine.sql(&format!("SET dj.skip_op_error = false; {sql}")).await.unwrap().collect().await;
    assert!(strict.unwrap_err().to_string().contains("line 14: fussy_mapper: unlucky"));
}

#[tokio::test]
async fn a_copy_counts_only_the_rows_that_it_has_written() {
    let scratch = Scratch::with("in.jsonl", "{\"images\": [\"gone.jpg\"]}\n{\"images\": []}\n");
    let (from, to) = (scratch.path("in.jsonl"), scratch.path("o.tar"));
    let sql = format!("COPY (FROM '{}') TO '{}'", from.display(), to.display());
    let engine = builder().build().unwrap();
    let counts = engine.sql(&sql).await.unwrap().collect().await.unwrap();
    assert_eq!(counts[0].column(0).as_primitive::<UInt64Type>().value(0), 1);
}

#[tokio::test]
async fn a_panic_fails_its_job_and_no_other() {
    let engine = builder().build().unwrap();
    let failed = engine.sql("SELECT fussy('boom')").await.unwrap().collect().await;
    assert!(failed.unwrap_err().to_string().contains("boom"));
    let failed = engine.sql("SELECT parse('x')").await.unwrap().collect().await;
    assert!(failed.unwrap_err().to_string().contains("ParseIntError"));
    assert_eq!(numbers(engine.sql("SELECT parse(fussy('5'))").await.unwrap()).await, [5]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_of_your_own_keeps_its_order_through_sql_and_the_dataframe_api() {
    let part = |n: i64| {
        let ids = Arc::new(Int64Array::from_iter_values(n * 50..n * 50 + 50));
        let texts = Arc::new(StringArray::from_iter_values(
            (0..50).map(|row| "x".repeat(row + n as usize)),
        ));
        vec![RecordBatch::try_from_iter([("id", ids as ArrayRef), ("text", texts)]).unwrap()]
    };
    let engine = builder().build().unwrap();
    let table = MemTable::try_new(part(0)[0].schema(), (0..4).map(part).collect()).unwrap();
    engine.session().register_table("docs", Arc::new(table)).unwrap();
    let firsts: Vec<i64> = (0..50).chain([99, 149, 199]).collect();
    assert_eq!(
        numbers(engine.sql("SELECT id FROM dedup_exact(docs)").await.unwrap()).await,
        firsts
    );

    let long = engine.session().udf("text_length_filter").unwrap().call(vec![col("text"), lit(51)]);
    assert_eq!(
        numbers(engine.session().table("docs").await.unwrap().filter(long).unwrap()).await,
        [149, 198, 199]
    );
    assert_eq!(engine.last_summary().unwrap().steps[0].rows_in, 200);
}

#[tokio::test]
async fn a_table_in_an_object_store_comes_through_the_session() {
    let (engine, store) = (builder().build().unwrap(), Arc::new(InMemory::new()));
    store.put(&"docs/a.csv".into(), "text\none\none\nthree\n".into()).await.unwrap();
    engine
        .session()
        .register_object_store(ObjectStoreUrl::parse("memory://").unwrap().as_ref(), store);
    let sql = "CREATE EXTERNAL TABLE docs STORED AS CSV LOCATION 'memory:///docs/';
               SELECT text_len(text) FROM dedup_exact(docs)";
    assert_eq!(numbers(engine.sql(sql).await.unwrap()).await, [3, 5]);
}

#[test]
fn a_name_cannot_be_taken_twice() {
    let error = builder().operator(Operator::mapper::<Fussy>()).build().unwrap_err();
    assert!(error.to_string().contains("`fussy_mapper`"));
}
