"""Queries and recipes: their results, failures and messages."""

import json
import multiprocessing
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dj_sql
import pyarrow as pa
import pytest

ROOT = Path(__file__).parents[2]
STEPS = "process:\n  - words_num_filter: {min_num: 2}\n  - document_deduplicator:\n"


def values(result, column):
    return pa.table(result)[column].to_pylist()


def test_the_public_names():
    assert dj_sql.__all__ == ["Error", "Result", "recipe", "sql"]
    assert [name for name in dir(dj_sql.Result) if name[0] != "_"] == ["summary"]
    package = Path(dj_sql.__file__).parent
    assert package.is_relative_to(sys.prefix)
    assert (package / "py.typed").exists() and (package / "_native.pyi").exists()


def test_the_example_in_the_manual():
    page = (ROOT / "docs/python-api.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(example, {})  # noqa: S102


def test_a_copy_runs_though_nobody_reads_its_result(docs):
    query = "COPY (SELECT * FROM dedup_exact(docs)) TO 'kept.jsonl'"
    summary = dj_sql.sql(query, tables={"docs": docs}, threads=2, memory_limit="256M").summary
    lines = Path("kept.jsonl").read_text().splitlines()
    assert [json.loads(line)["id"] for line in lines] == [1, 2, 4]
    assert [summary[key] for key in ("read", "kept", "dropped", "rejected")] == [4, 3, 1, 0]


def test_a_statement_without_rows():
    assert len(dj_sql.sql("SET dj.ledger = false")) == 0


def test_a_recipe_on_a_table(docs):
    path = Path("it's.yaml")
    path.write_text("dataset_path: absent.jsonl\n" + STEPS)
    result = dj_sql.recipe(path, docs)
    assert values(result, "id") == [1, 4]
    steps = [step["op"] for step in result.summary["steps"]]
    assert steps == ["words_num_filter", "document_deduplicator"]


def test_a_recipe_on_its_own_data_set_logs_notices_and_writes_nothing(docs, caplog):
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in docs.to_pylist()))
    keys = "dataset_path: in.jsonl\nexport_path: kept.jsonl\nexecutor_type: ray\n"
    Path("r.yaml").write_text(keys + STEPS)
    assert values(dj_sql.recipe("r.yaml"), "id") == [1, 4]
    assert not Path("kept.jsonl").exists()
    assert any(it.name == "dj_sql" and "Ray" in it.getMessage() for it in caplog.records)


def test_rejected_rows_of_any_statement_give_a_warning():
    Path("in.jsonl").write_text('{"text": "a"}\n{"text": \n{"text": "b"}\n')
    with pytest.warns(RuntimeWarning, match=r"(?s)rejected 1 of 3 rows.*line 2") as caught:
        dj_sql.sql("COPY (SELECT * FROM 'in.jsonl') TO 'kept.jsonl'; SELECT 1")
    assert caught[0].filename == __file__
    with pytest.raises(dj_sql.Error):
        dj_sql.sql("SET dj.skip_op_error = false; SELECT * FROM 'in.jsonl'")


@pytest.mark.parametrize(
    ("query", "message"),
    [("SELEC 1", "SELEC"), ("SELECT * FROM 'absent.jsonl'", "absent.jsonl"), ("", "no statement")],
)
def test_a_failure_is_an_error(query, message):
    with pytest.raises(dj_sql.Error, match=message):
        dj_sql.sql(query)


@pytest.mark.parametrize("options", [{"threads": 0}, {"memory_limit": "x"}, {"memory_limit": 5}])
def test_a_wrong_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        dj_sql.sql("SELECT 1", **options)


def test_deep_sql_does_not_need_the_stack_of_its_caller():
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(dj_sql.sql, f"SELECT {' + '.join(['1'] * 500)} AS n").result()
    assert values(result, "n") == [500]
    with pytest.raises(dj_sql.Error):
        dj_sql.sql(f"SELECT {'(' * 50_000}1{')' * 50_000}")


def test_python_operators_run_with_this_interpreter():
    result = dj_sql.sql("""
        CREATE FUNCTION which_python(a TEXT) RETURNS TEXT LANGUAGE PYTHON AS $$
import sys
return sys.prefix
$$;
        SELECT which_python(text) AS prefix FROM (VALUES ('a')) AS docs(text)""")
    assert values(result, "prefix") == [sys.prefix]


def test_a_forked_child_runs_jobs(docs):
    def job():
        assert len(dj_sql.sql("SELECT * FROM dedup_exact(docs)", tables={"docs": docs})) == 3

    job()
    child = multiprocessing.get_context("fork").Process(target=job, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
