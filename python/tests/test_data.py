"""Rows from and to other libraries."""

import gc
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import dj_sql
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

CURATE = "SELECT * FROM dedup_exact(docs) WHERE words_num_filter(text, min_num => 2)"
KEPT = {"id": [1, 4], "text": ["one two", "一 二 三"]}

PRODUCERS = {
    "table": lambda table: table,
    "batch": lambda table: table.to_batches()[0],
    "reader": lambda table: table.to_reader(max_chunksize=1),
    "slice": lambda table: pa.concat_tables([table, table]).combine_chunks().slice(4),
    "pandas": lambda table: pd.DataFrame(table.to_pydict()),
    "polars": lambda table: pl.DataFrame(table.to_pydict()),
    "duckdb": lambda table: duckdb.from_arrow(table),
    "result": lambda table: dj_sql.sql("SELECT * FROM docs", tables={"docs": table}),
}


def through_duckdb(result):
    return pa.table(duckdb.connect().sql("SELECT * FROM result")).to_pydict()


CONSUMERS = {
    "pyarrow": lambda result: pa.table(result).to_pydict(),
    "pandas": lambda result: pd.DataFrame.from_arrow(result).to_dict("list"),
    "polars": lambda result: pl.DataFrame(result).to_dict(as_series=False),
    "duckdb": through_duckdb,
}


def same(table):
    return dj_sql.sql("SELECT * FROM docs", tables={"docs": table})


@pytest.mark.parametrize("producer", PRODUCERS)
def test_operators_run_on_the_table_of(producer, docs):
    result = dj_sql.sql(CURATE, tables={"docs": PRODUCERS[producer](docs)})
    assert pa.table(result).to_pydict() == KEPT


@pytest.mark.parametrize("consumer", CONSUMERS)
def test_a_result_is_read_again_and_from_any_thread_by(consumer, docs):
    result = same(docs)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(CONSUMERS[consumer], [result] * 3)) == [docs.to_pydict()] * 3


@pytest.mark.parametrize("consumer", CONSUMERS)
def test_no_rows_keep_their_columns_in(consumer, docs):
    assert CONSUMERS[consumer](same(docs.schema.empty_table())) == {"id": [], "text": []}


def test_duckdb_joins_a_result_with_itself(docs):
    result = same(docs)
    assert len(result) == 4
    pairs = duckdb.sql("SELECT count(*) FROM result a JOIN result b USING (text)")
    assert pairs.fetchall() == [(6,)]


def test_a_stream_outlives_its_result(docs):
    reader = pa.RecordBatchReader.from_stream(same(docs))
    gc.collect()
    assert reader.read_all() == docs


def test_a_stream_that_is_read_once_is_scanned_twice(docs):
    query = "SELECT count(*) AS n FROM docs a JOIN docs b ON a.text = b.text"
    result = dj_sql.sql(query, tables={"docs": docs.to_reader()})
    assert pa.table(result).to_pydict() == {"n": [6]}


def test_two_relations_of_one_connection():
    tables = {"docs": duckdb.sql("FROM range(5000)"), "more": duckdb.sql("FROM range(7)")}
    assert len(dj_sql.sql("SELECT * FROM docs", tables=tables)) == 5000


def test_a_generator_runs_on_the_calling_thread():
    cursor = sqlite3.connect(":memory:").execute("SELECT 'a' UNION ALL SELECT 'b'")
    batches = (pa.record_batch({"text": list(row)}) for row in cursor)
    reader = pa.RecordBatchReader.from_batches(pa.schema({"text": pa.string()}), batches)
    assert pa.table(same(reader)).to_pydict() == {"text": ["a", "b"]}


@pytest.mark.parametrize(
    ("raised", "expected"),
    [(OSError("no disk"), dj_sql.Error), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_generator_that_fails_is_not_taken_for_a_short_table(docs, raised, expected):
    def batches():
        yield from docs.to_batches()
        raise raised

    with pytest.raises(expected, match=str(raised) or None):
        same(pa.RecordBatchReader.from_batches(docs.schema, batches()))


def test_views_come_out_as_plain_types():
    def schema(text, data):
        nested = pa.struct({"tags": pa.list_(text)})
        return pa.schema({"text": text, "data": data, "meta": nested})

    rows = [{"text": "a" * 20, "data": b"\0", "meta": {"tags": ["b", None]}}, {}]
    table = pa.table(same(pa.Table.from_pylist(rows, schema(pa.string_view(), pa.binary_view()))))
    assert table == pa.Table.from_pylist(rows, schema(pa.large_string(), pa.large_binary()))


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([None, None]),
        pl.Series([[], [None]]),
        pl.Series(["a", None], dtype=pl.Categorical),
        pl.Series([[0.5, 1.0], None], dtype=pl.Array(pl.Float32, 2)),
    ],
    ids=["null", "list of null", "categorical", "vector"],
)
def test_a_column_of_polars_passes_through(column):
    result = same(pl.DataFrame({"it": column}))
    assert pa.table(result)["it"].to_pylist() == column.to_list()


def test_what_is_no_table_is_refused():
    with pytest.raises(TypeError, match="`docs` is a list"):
        same([{"text": "a"}])
    with pytest.raises(dj_sql.Error, match="cannot read `docs`"):
        same(pa.chunked_array([[1]]))
