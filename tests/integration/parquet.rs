//! Reading and writing Parquet.

use std::fs::File;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, Float64Array, Int32Array, Int64Array, LargeStringArray, RecordBatch, StringArray,
};
use arrow::datatypes::DataType;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::properties::WriterProperties;
use serde_json::json;

use crate::scratch::{Scratch, column};

fn write(scratch: &Scratch, name: &str, columns: Vec<(&str, ArrayRef)>) {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(100)).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    scratch.write(name, writer.into_inner().unwrap());
}

/// Ten row groups. Row 950 has no text.
fn thousand() -> Scratch {
    let scratch = Scratch::new();
    let texts: StringArray = (0..1000).map(|id| (id != 950).then(|| format!("row {id}"))).collect();
    let ids = Arc::new(Int64Array::from_iter_values(0..1000));
    write(
        &scratch,
        "in.parquet",
        vec![("id", ids.clone()), ("text", Arc::new(texts)), ("unused", ids)],
    );
    scratch
}

#[test]
fn columns_and_row_groups_are_pruned_below_operators() {
    let scratch = thousand();
    let sql = "SELECT text FROM (SELECT * REPLACE (clean_email(text) AS text) FROM 'in.parquet')
               WHERE text_length_filter(text, min_len => 1) AND id BETWEEN 250 AND 349";
    assert_eq!(scratch.query(sql).len(), 100);
    assert_eq!(scratch.totals(), [200, 100, 100, 0]);
    let plan = scratch.run(&["-c", &format!("EXPLAIN {sql}")]).ok().stdout;
    assert!(
        plan.contains("ParquetScanExec: in.parquet, files=1, columns=[id, text, <row id>], prune="),
        "{plan}"
    );
    assert_eq!(plan.matches("OpChainExec").count(), 1, "{plan}");
    assert!(
        plan.contains(
            "clean_email(text) -> text_len(text) -> keep text_length_filter(text, min_len => 1)"
        ),
        "{plan}"
    );
}

#[test]
fn pruning_loses_no_row_with_nan() {
    let scratch = Scratch::new();
    let scores = (0..300).map(|id| if id % 100 == 7 { f64::NAN } else { 1.0 });
    let scores: ArrayRef = Arc::new(Float64Array::from_iter_values(scores));
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..300));
    write(&scratch, "in.parquet", vec![("score", scores), ("id", ids)]);
    for test in ["score > 5", "score <> 1"] {
        let sql = format!("SELECT id FROM 'in.parquet' WHERE {test} AND id >= 100");
        assert_eq!(column(&scratch.query(&sql), "id"), json!([107, 207]));
        assert_eq!(scratch.totals(), [200, 2, 198, 0]);
    }
}

#[test]
fn a_rejected_row_keeps_its_position_past_pruned_row_groups() {
    let scratch = thousand();
    scratch.sql("COPY (SELECT * FROM 'in.parquet' WHERE id >= 900 AND require_text(text)) TO 'o.parquet'").ok();
    let rejected = scratch.rows("_o.run/rejected.jsonl");
    assert_eq!(
        (column(&rejected, "file"), column(&rejected, "position")),
        (json!(["in.parquet"]), json!([950]))
    );
}

#[test]
fn schemas_merge_by_name_or_the_conflict_is_named() {
    let scratch = Scratch::new();
    write(
        &scratch,
        "in/a.parquet",
        vec![
            ("id", Arc::new(Int32Array::from(vec![1]))),
            ("text", Arc::new(StringArray::from(vec!["a"]))),
        ],
    );
    let large = Arc::new(LargeStringArray::from(vec!["b"]));
    write(
        &scratch,
        "in/b.parquet",
        vec![
            ("text", large.clone()),
            ("lang", large.clone()),
            ("id", Arc::new(Int64Array::from(vec![1 << 40]))),
        ],
    );
    let rows = [
        json!({"id": 1, "text": "a", "lang": null}),
        json!({"id": 1i64 << 40, "text": "b", "lang": "b"}),
    ];
    assert_eq!(scratch.query("SELECT * FROM 'in' WHERE id > 0"), rows);
    assert_eq!(scratch.query("SELECT * FROM 'in' WHERE lang IS NULL"), rows[..1]);

    write(&scratch, "in/c.parquet", vec![("id", large)]);
    scratch.sql("SELECT * FROM 'in'").fails(1, &["`id`", "a.parquet", "c.parquet"]);
    scratch.write("in/c.parquet", "PAR1 and no more");
    scratch.sql("SELECT * FROM 'in'").fails(1, &["cannot read in/c.parquet"]);
}

#[test]
fn values_that_json_lacks_are_spelt_as_in_python_or_refused() {
    let rows = "{\"x\":NaN}\n{\"x\":-Infinity}\n{\"x\":0.1}\n{\"x\":null}\n";
    let scratch = Scratch::with("in.jsonl", rows);
    assert_eq!(scratch.sql("COPY 'in.jsonl' TO 'o.parquet'; FROM 'o.parquet'").ok().stdout, rows);
    let endless = "SELECT arrow_cast(9223372036854775807, 'Timestamp(Second, None)') AS day";
    scratch.sql(endless).fails(1, &["cannot write column `day` as JSON"]);
}

#[test]
fn json_survives_a_round_trip_and_strings_are_stored_as_plain_strings() {
    let rows = [
        json!({"text": "a", "big": u64::MAX, "year": 2020, "meta": {"tags": ["x"], "n": 1.5}, "empty": {}}),
        json!({"text": "b", "big": 1, "year": "2021", "meta": {"tags": [], "n": null}, "empty": {}}),
    ];
    let scratch = Scratch::with("in.jsonl", format!("{}\n{}\n", rows[0], rows[1]));
    scratch.sql("COPY 'in.jsonl' TO 'o.parquet'").ok();
    assert_eq!(scratch.query("SELECT * FROM 'o.parquet'"), rows);
    let reader =
        ParquetRecordBatchReaderBuilder::try_new(File::open(scratch.path("o.parquet")).unwrap())
            .unwrap();
    assert_eq!(reader.schema().field(0).data_type(), &DataType::Utf8);
}
