import pyarrow as pa
import pytest


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DJ_SQL_PYTHON", raising=False)


@pytest.fixture
def docs():
    return pa.table({"id": [1, 2, 3, 4], "text": ["one two", "one", "one two", "一 二 三"]})
