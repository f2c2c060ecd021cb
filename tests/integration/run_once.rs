//! Each operator runs once per row that reaches it, however the query is written.
//!
//! The operators here count their own calls, so these tests do not take the summary's word for it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, Int64Array, StructArray};
use arrow::datatypes::{DataType, Field, Fields};
use dj_sql::Engine;
use dj_sql::operator::{
    Accelerator, BatchOperator, Device, Document, Filter, Mapper, Operator, OperatorError,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::scratch::Scratch;

static CALLS: Mutex<BTreeMap<String, u64>> = Mutex::new(BTreeMap::new());

fn count(name: String, rows: usize) {
    *CALLS.lock().unwrap().entry(name).or_default() += rows as u64;
}

fn number(text: &str) -> u64 {
    text.trim().parse().unwrap()
}

/// `m`: adds a space.
#[derive(Deserialize, JsonSchema)]
struct Pad {}

impl Mapper for Pad {
    const NAME: &str = "m_mapper";

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        count("m".to_owned(), 1);
        Ok(format!("{} ", document.text()).into())
    }
}

/// `s(text, n)` is bit `n` of the number, so each keeps half of what the others leave.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Bit {
    n: u32,
}

impl Filter for Bit {
    const NAME: &str = "s_filter";
    const STAT: &str = "s";
    const BOUNDS: &[&str] = &[];
    type Stat = u64;

    fn measure(&self, document: &Document<'_>) -> Result<u64, OperatorError> {
        count(format!("s{}", self.n), 1);
        Ok(number(document.text()) >> (self.n - 1) & 1)
    }

    fn range(&self) -> RangeInclusive<f64> {
        1.0..=1.0
    }
}

/// `pair`: the two lowest bits as a struct, on the device executor.
#[derive(Deserialize, JsonSchema)]
struct Pair {}

fn pair_fields() -> Fields {
    ["a", "b"].map(|name| Field::new(name, DataType::Int64, true)).into_iter().collect()
}

impl BatchOperator for Pair {
    const NAME: &str = "pair";
    const ACCELERATOR: Accelerator = Accelerator::Cuda;

    fn output_type(&self) -> DataType {
        DataType::Struct(pair_fields())
    }

    fn memory(&self) -> u64 {
        1
    }

    fn run(&self, texts: &[&str], _: Device) -> Result<ArrayRef, OperatorError> {
        count("pair".to_owned(), texts.len());
        let bit = |n: u32| {
            Int64Array::from_iter_values(texts.iter().map(|text| (number(text) >> n & 1) as i64))
        };
        Ok(Arc::new(StructArray::new(
            pair_fields(),
            vec![Arc::new(bit(0)), Arc::new(bit(1))],
            None,
        )))
    }
}

/// A query over `t`, the rows that it gives, and the rows that each operator sees.
/// `t` has 1,000 rows. `k = 0` and `tag LIKE 'x%'` each keep 100, with all bits evenly spread.
#[rustfmt::skip]
const SHAPES: &[(&str, usize, &str)] = &[
    ("SELECT * FROM (SELECT m(text) AS text FROM t) WHERE length(text) > 3", 900, "m=1000"),
    ("SELECT * FROM (SELECT *, s(text, 3) AS c FROM (SELECT *, s(text, 2) AS b FROM (SELECT *, s(text, 1) AS a
      FROM (SELECT m(text) AS text FROM t)) WHERE a = 1) WHERE b = 1) WHERE c = 1", 125, "m=1000 s1=1000 s2=500 s3=250"),
    ("SELECT *, s(x, 1), s(x, 2), s(x, 3) FROM (SELECT m(text) AS x FROM t)
      WHERE s_filter(x, 1) AND s_filter(x, 2) AND s_filter(x, 3)", 125, "m=1000 s1=1000 s2=500 s3=250"),
    ("SELECT id FROM t WHERE s(text, 1) = 1 AND s(text, 2) = 1", 250, "s1=1000 s2=500"),
    ("SELECT id FROM (SELECT * FROM t WHERE s(text, 1) = 1) WHERE s(text, 2) = 1", 250, "s1=1000 s2=500"),
    ("SELECT id FROM t WHERE s(text, 1) BETWEEN 0 AND 5", 1000, "s1=1000"),
    ("SELECT id FROM t WHERE k = 0 AND s(text, 1) BETWEEN 0 AND 5", 100, "s1=100"),
    ("SELECT id FROM t WHERE s(text, 1) BETWEEN 0 AND 5 AND tag LIKE 'x%'", 100, "s1=100"),
    ("SELECT * FROM (SELECT k, s(text, 1) AS x FROM t) WHERE x >= 0 AND k = 0", 100, "s1=100"),
    ("SELECT s(text, 1) FROM t WHERE s(text, 1) = 1", 500, "s1=1000"),
    ("SELECT p['a'], p['b'] FROM (SELECT pair(text) AS p FROM t)", 1000, "pair=1000"),
    ("SELECT pair(text)['a'], pair(text)['b'] FROM t WHERE pair(text)['a'] = 1 AND pair(text)['b'] = 1", 250, "pair=1000"),
    ("SET datafusion.execution.parquet.pushdown_filters = true;
      SELECT * FROM (SELECT id, s(text, 1) AS x FROM t) WHERE x = 1", 500, "s1=1000"),
    ("WITH c AS (SELECT * FROM t WHERE s_filter(text, 1)) SELECT id FROM c UNION ALL SELECT k FROM c", 1000, "s1=1000"),
    ("WITH c AS (SELECT id, s(text, 1) AS x FROM t) SELECT a.id FROM c a JOIN c b ON a.id = b.id + 1 WHERE b.x = 1", 499, "s1=1000"),
    ("WITH c AS (SELECT s(text, 1) AS x FROM t) SELECT * FROM c WHERE x > (SELECT avg(x) FROM c)", 500, "s1=1000"),
    ("EXPLAIN SELECT s('7', 1)", 2, ""),
    // Through renaming, repeated predicates and nesting.
    ("SELECT s(body, 1) FROM (SELECT text AS body FROM t WHERE s_filter(text, 1)) x WHERE s_filter(x.body, n => 1)", 500, "s1=1000"),
    ("SELECT m(text), s(m(text), 1) FROM t WHERE s_filter(m(text), 1) ORDER BY m(text)", 500, "m=1000 s1=1000"),
    ("SELECT s(text, 1), count(*), sum(s(text, 2)) FROM t GROUP BY s(text, 1) HAVING sum(s(text, 2)) > 0", 2, "s1=1000 s2=1000"),
    ("SELECT sum(s(text, 1)) OVER (PARTITION BY s(text, 2)), s(text, 1) FROM t", 1000, "s1=1000 s2=1000"),
    ("SELECT a.id FROM t a JOIN (VALUES (1), (1), (0)) v(x) ON s(a.text, 1) = v.x", 1500, "s1=1000"),
    ("SELECT s(text, 1) FROM dedup_exact((SELECT * FROM t WHERE s_filter(text, 1)))", 500, "s1=1000"),
    ("SELECT a.id FROM t a, t b WHERE m(a.text) = m(b.text)", 1000, "m=2000"),
    ("SELECT id FROM t QUALIFY row_number() OVER (PARTITION BY k ORDER BY s(text, 1), id) = 1", 10, "s1=1000"),
    ("SELECT count(*) FILTER (WHERE s_filter(text, 1)), array_agg(id ORDER BY s(text, 1)) FROM t", 1, "s1=1000"),
    ("SELECT s(text, 1), count(*) FROM t GROUP BY ROLLUP (s(text, 1))", 3, "s1=1000"),
    ("SELECT id FROM t WHERE EXISTS (SELECT 1 FROM t u WHERE u.id = t.k AND s_filter(u.text, 1))", 500, "s1=1000"),
    // Only on the rows that get as far.
    ("SELECT m(text) FROM (SELECT * FROM t WHERE k = 0)", 100, "m=100"),
    ("SELECT pair(text) FROM t LIMIT 7", 7, "pair=7"),
    ("SELECT id FROM (SELECT id, pair(m(m(m(m(text))))) AS unread FROM t)", 1000, ""),
    ("SELECT CASE WHEN k = 0 THEN s(text, 1) WHEN k = 1 THEN s(text, 2) ELSE s(text, 3) END FROM t", 1000, "s1=100 s2=100 s3=800"),
    ("SELECT id FROM t WHERE k > 0 OR s_filter(text, 1)", 950, "s1=100"),
    ("SELECT id FROM t WHERE s_filter(text, 1) OR pair(text)['b'] = 1", 750, "pair=500 s1=1000"),
    ("SELECT coalesce(nullif(k, 0), s(text, 1)) FROM t", 1000, "s1=100"),
    ("SELECT sum(s(text, 1)) FILTER (WHERE k = 0) FROM t", 1, "s1=100"),
    ("SELECT CASE WHEN k = 0 THEN s(text, 1) END, CASE WHEN k < 3 THEN s(text, 1) END FROM t", 1000, "s1=300"),
];

#[tokio::test(flavor = "multi_thread")]
async fn every_shape_of_query_runs_each_operator_once_a_row() {
    let scratch = Scratch::new();
    let rows = "SELECT value AS id, CAST(value AS VARCHAR) AS text, value / 100 AS k,
                CASE WHEN value >= 900 THEN 'xy' ELSE 'y' END AS tag FROM range(1000)";
    let mut sources = vec![format!("({rows})")];
    for file in ["t.parquet", "t.jsonl"] {
        scratch.sql(&format!("COPY ({rows}) TO '{file}'")).ok();
        sources.push(format!("'{}'", scratch.path(file).display()));
    }
    for source in sources {
        let builder = Engine::builder().threads(3).operator(Operator::mapper::<Pad>());
        let engine = builder
            .operator(Operator::filter::<Bit>())
            .operator(Operator::batch::<Pair>())
            .build()
            .unwrap();
        engine.sql(&format!("CREATE VIEW t AS SELECT * FROM {source}")).await.unwrap();
        for (sql, rows, calls) in SHAPES {
            let batches = engine.sql(sql).await.expect(sql).collect().await.expect(sql);
            let counted = std::mem::take(&mut *CALLS.lock().unwrap());
            let listed: Vec<String> =
                counted.iter().map(|(name, rows)| format!("{name}={rows}")).collect();
            let found = batches.iter().map(|batch| batch.num_rows()).sum::<usize>();
            assert_eq!((found, listed.join(" ").as_str()), (*rows, *calls), "{sql} over {source}");
            if !sql.starts_with("EXPLAIN") {
                let summary = engine.last_summary().unwrap();
                let steps = summary
                    .steps
                    .iter()
                    .filter(|step| ["m_mapper", "s_filter", "pair"].contains(&&*step.op));
                assert_eq!(
                    steps.map(|step| step.rows_in).sum::<u64>(),
                    counted.values().sum::<u64>(),
                    "{sql}"
                );
                assert_eq!(summary.read, summary.kept + summary.dropped, "{sql}");
            }
        }
    }
}

#[test]
fn the_summary_names_steps_as_data_juicer_does() {
    let scratch = Scratch::with("in.jsonl", crate::scratch::corpus(700));
    scratch.query(
        "SELECT id FROM dedup_exact((SELECT * REPLACE (clean_links(text) AS text) FROM 'in.jsonl' WHERE id < 350))
         WHERE num_words(text) BETWEEN 5 AND 420",
    );
    let steps = [
        "WHERE id < 350 699>350",
        "clean_links_mapper 350>350",
        "document_deduplicator 350>252",
        "words_num_filter 252>251",
    ];
    assert_eq!(scratch.steps(), steps);
    assert_eq!(scratch.totals(), [700, 251, 448, 1]);
}

#[test]
fn a_random_predicate_is_drawn_once_and_stays_above_a_deduplicator() {
    let scratch = Scratch::with("in.jsonl", "{\"text\": \"same\"}\n".repeat(500));
    scratch.query("SELECT * FROM dedup_exact('in.jsonl') WHERE random() < 0.5");
    assert_eq!(scratch.steps()[0], "document_deduplicator 500>1");

    let drawn = scratch.query(
        "SELECT r FROM (SELECT random() AS r FROM 'in.jsonl' WHERE text > '') WHERE r < 0.5",
    );
    assert!(drawn.iter().all(|row| row["r"].as_f64().unwrap() < 0.5));
    let guarded = scratch.query(
        "SELECT CASE WHEN random() < 0.5 THEN text_len(text) ELSE 0 END AS n FROM 'in.jsonl'",
    );
    assert!(guarded.iter().all(|row| row["n"] == 0 || row["n"] == 4));
}
