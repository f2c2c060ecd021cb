"""Exchange files with pyarrow, DuckDB and Hugging Face's datasets, and compare every value.

    interop.py PROGRAM

Run it with the Python that scripts/install-readers installs. Exits 1 and lists what differs.
"""

import bz2
import json
import lzma
import os
import subprocess
import sys
import tempfile
import zlib
from contextlib import chdir, contextmanager
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

# datasets reads these as it is imported.
SCRATCH = tempfile.TemporaryDirectory()
os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1", HF_HOME=SCRATCH.name)
os.environ.update(HF_DATASETS_CACHE=f"{SCRATCH.name}/cache")

import datasets
import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.json
import pyarrow.parquet as pq
import zstandard
from PIL import Image

TABLE = pa.table({
    "id": [0, 1, 2, 3, 4, 5],
    "text": ['a "b", c;\td\\n', "", None, "one\ntwo\r\nthree\n", " 😀 𝔘 中文 \u2028 ", "=1+1"],
    "big": [2**63 - 1, -(2**63) + 1, 2**53 + 1, 0, -1, 1],
    "ratio": [0.25, -1.5, None, 1e20, 3.5, 0.125],
    "flag": [True, False, None, True, False, True],
    "day": [date(2024, 2, 29), date(1969, 12, 31), None, *[date(2000, 1, 1)] * 3],
    "moment": [
        datetime(2024, 2, 29, 23, 59, 59, 123456, UTC),
        datetime(1969, 12, 31, 12, 0, 0, 1000, UTC),
        None,
        *[datetime(2000, 1, 1, tzinfo=UTC)] * 3,
    ],
    "tags": [["a", 'b"\n'], [], None, ["", None], ["😀"], ["c"]],
    "meta": [{"n": 1, "s": "x"}, {"n": None, "s": ""}, None, *[{"n": 2**53 + 1, "s": None}] * 3],
    "lang": ["en", "a/b c=%d", None, "中文", "en", "de"],
})
ROWS = TABLE.to_pylist()
NESTED = ["tags", "meta"]
FLAT = TABLE.drop_columns(NESTED)
DECOMPRESSORS = {
    "gz": lambda: zlib.decompressobj(wbits=31),
    "zst": lambda: zstandard.ZstdDecompressor().decompressobj(),
    "bz2": bz2.BZ2Decompressor,
    "xz": lzma.LZMADecompressor,
}
DUCKDB = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})

checks, failures = [], []


@contextmanager
def check(name):
    """Notes a failure and goes on, so that one run shows all."""
    checks.append(name)
    try:
        yield
    except Exception as error:  # noqa: BLE001
        failures.append(f"{name}: {type(error).__name__}: {error} {error.__cause__ or ''}")


def equal(found, expected, what="it"):
    """Unlike `==`, it tells 1 from 1.0 and from True, and minds the order of keys."""
    assert repr(found) == repr(expected), f"{what} is {found!r:.300}, not {expected!r:.300}"


def same_rows(found, expected):
    equal(len(found), len(expected), "the number of rows")
    for index, (row, right) in enumerate(zip(found, expected)):
        equal(list(row), list(right), f"the list of columns in row {index}")
        for name, value in row.items():
            equal(restored(name, value), restored(name, right[name]), f"`{name}` in row {index}")


def restored(name, value):
    """The value with the type that a text format has no way to give it."""
    if isinstance(value, Decimal) and value == int(value):  # DuckDB's widest integer.
        return int(value)
    if isinstance(value, str) and name in NESTED:
        return json.loads(value)
    if isinstance(value, str) and name in ("day", "moment"):
        value = datetime.fromisoformat(value)
    if isinstance(value, datetime) and name == "day":
        equal(value.time(), datetime.min.time(), "the time of a date")
        return value.date()
    if isinstance(value, datetime) and value.tzinfo:
        return datetime.fromisoformat(value.isoformat()).astimezone(UTC)
    return value


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


def run(*args):
    done = subprocess.run([PROGRAM, *args], capture_output=True, timeout=120, check=False)
    assert done.returncode == 0, f"{args} exits with {done.returncode}: {done.stderr.decode()}"
    return done.stdout


def copy(source, *targets):
    run("-c", ";".join(f"COPY ({source}) TO {target}" for target in targets))


def separator(path):
    return "\t" if ".tsv" in path else ","


def with_dj_sql(path):
    lines = run("--format", "jsonl", "-c", f"FROM '{path}'").split(b"\n")
    return [json.loads(line) for line in lines[:-1]]


def with_pyarrow(kind, paths):
    def read(path):
        if kind == "csv":
            parse = pa.csv.ParseOptions(delimiter=separator(path), newlines_in_values=True)
            nulls = pa.csv.ConvertOptions(
                strings_can_be_null=True, quoted_strings_can_be_null=False
            )
            return pa.csv.read_csv(path, parse_options=parse, convert_options=nulls)
        if kind == "arrow":
            return pa.ipc.open_file(path).read_all()
        return pq.read_table(path) if kind == "parquet" else pa.json.read_json(path)

    return [row for path in paths for row in read(path).to_pylist()]


def with_duckdb(kind, paths):
    options = ", allow_quoted_nulls = false" if kind == "csv" else ""
    return DUCKDB.sql(f"FROM read_{kind}({paths}{options})").to_arrow_table().to_pylist()


def load(kind, paths):
    options = {"sep": separator(paths[0])} if kind == "csv" else {}
    return datasets.load_dataset(kind, data_files=paths, split="train", **options)


def with_datasets(kind, paths):
    return load(kind, paths).to_list()


def without_empty_texts(rows):
    """pandas, with which datasets reads and writes CSV, has one cell for them and for null."""
    return [{name: None if value == "" else value for name, value in row.items()} for row in rows]


def read_back(kind, paths, readers, rows):
    for reader in readers:
        is_pandas = (kind, reader) == ("csv", with_datasets)
        with check(f"{paths[0]} {reader.__name__}"):
            same_rows(reader(kind, paths), without_empty_texts(rows) if is_pandas else rows)


ALL = [with_pyarrow, with_duckdb, with_datasets]
# For each suffix, the readers' name for the format and those that know it.
OUTPUTS = {
    "jsonl": ("json", ALL),
    "json": ("json", [with_duckdb, with_datasets]),
    "csv": ("csv", ALL),
    "tsv": ("csv", ALL),
    "parquet": ("parquet", ALL),
    "arrow": ("arrow", [with_pyarrow, with_datasets]),
}
COMPRESSED = {
    "jsonl.gz": ("json", ALL),
    "jsonl.zst": ("json", ALL),
    "jsonl.bz2": ("json", [with_pyarrow, with_datasets]),
    "jsonl.xz": ("json", [with_datasets]),
    "csv.gz": ("csv", ALL),
}


def single_files():
    copy("FROM 'table.parquet'", *(f"'one.{suffix}'" for suffix in OUTPUTS))
    for suffix, (kind, readers) in OUTPUTS.items():
        read_back(kind, [f"one.{suffix}"], readers, ROWS)
    first = json.loads(Path("one.jsonl").read_bytes().split(b"\n")[0])
    equal([first["day"], first["moment"]], ["2024-02-29", "2024-02-29T23:59:59.123456Z"])
    equal(pq.read_schema("one.parquet").types, pq.read_schema("table.parquet").types)
    equal(pa.ipc.open_file("one.arrow").schema.types, pq.read_schema("table.parquet").types)


def whole_seconds():
    """pyarrow and datasets find this type in JSON and CSV. Parquet has no such unit."""
    moments = [datetime(2024, 2, 29, 1, 2, 3, tzinfo=UTC)]
    table = pa.table({"moment": pa.array(moments, pa.timestamp("s", "UTC"))})
    with pa.ipc.new_file("seconds.arrow", table.schema) as writer:
        writer.write_table(table)
    copy("FROM 'seconds.arrow'", "'seconds.parquet'")
    read_back("parquet", ["seconds.parquet"], ALL, table.to_pylist())


def categories():
    """This is the type in which Polars saves them."""
    values = pa.array(["a", "more than twelve bytes"], pa.string_view())
    table = pa.table({"kind": pa.DictionaryArray.from_arrays([1, None, 0], values)})
    with pa.ipc.new_file("kinds.arrow", table.schema) as writer:
        writer.write_table(table)
    copy("FROM 'kinds.arrow'", "'kinds.parquet'")
    read_back("parquet", ["kinds.parquet"], ALL, table.to_pylist())


def several_members():
    rows = [{"id": index, "text": f"{index} 😀\n" + "word " * 2000} for index in range(500)]
    pq.write_table(pa.Table.from_pylist(rows), "long.parquet", row_group_size=50)
    copy("FROM 'long.parquet'", *(f"'long.{suffix}'" for suffix in COMPRESSED))
    for suffix, (kind, readers) in COMPRESSED.items():
        decompressor = DECOMPRESSORS[suffix.split(".")[1]]()
        decompressor.decompress(Path(f"long.{suffix}").read_bytes())
        assert decompressor.unused_data, f"long.{suffix} has only one member"
        read_back(kind, [f"long.{suffix}"], readers, rows)


def shards():
    # Each has every value, so that readers find the same types in all.
    rows = [{**row, "id": index} for index, row in enumerate(ROWS * 200)]
    pq.write_table(pa.Table.from_pylist(rows, TABLE.schema), "many.parquet")
    for suffix, (kind, readers) in OUTPUTS.items():
        copy("FROM 'many.parquet'", f"'shards/{suffix}.{suffix}' OPTIONS (shard_size 50000)")
        paths = sorted(map(str, Path("shards").glob(f"*.{suffix}")))
        assert len(paths) > 1, f"the only shards are {paths}"
        read_back(kind, paths, readers, rows)


def partitions():
    copy("FROM 'table.parquet'", "'parts' STORED AS PARQUET PARTITIONED BY (lang)",
         "'feathers' STORED AS ARROW PARTITIONED BY (lang)",
         "'parts.jsonl.gz' PARTITIONED BY (lang)")
    for folder, kind in ("parts", "parquet"), ("feathers", "arrow"):
        with check(f"{folder} with_pyarrow"):
            found = pa.dataset.dataset(folder, format=kind, partitioning="hive").to_table()
            same_rows(by_id(found.to_pylist()), ROWS)
    with check("parts with_duckdb"):
        same_rows(by_id(with_duckdb("parquet", ["parts/*/*"])), ROWS)
    with check("parts.jsonl.gz with_duckdb"):
        same_rows(by_id(with_duckdb("json", ["parts.jsonl.gz/*/*"])), ROWS)
    with check("parts with_datasets, which takes no column from a folder"):
        found = with_datasets("parquet", ["parts/*/*"])
        same_rows(by_id(found), TABLE.drop_columns("lang").to_pylist())


def escaped_formulas():
    copy("FROM 'table.parquet'", "'escaped.csv' OPTIONS (escape_formulas true)")
    read_back("csv", ["escaped.csv"], ALL, [*ROWS[:-1], {**ROWS[-1], "text": "'=1+1"}])


def read_theirs(paths, rows, order=list):
    for path in paths:
        with check(f"{path} with_dj_sql"):
            same_rows(order(with_dj_sql(path)), rows)


def from_pyarrow():
    codecs = ["none", "snappy", "gzip", "brotli", "lz4", "zstd"]
    for codec in codecs:
        pq.write_table(TABLE, f"pa-{codec}.parquet", compression=codec, write_page_checksum=True)
    for name, new, codec in [
        ("pa.arrow", pa.ipc.new_file, None),
        ("pa.feather", pa.ipc.new_file, "lz4"),
        ("pa.arrows", pa.ipc.new_stream, "zstd"),
    ]:
        with new(name, TABLE.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as writer:
            writer.write_table(TABLE, max_chunksize=4)
    read_theirs([f"pa-{codec}.parquet" for codec in codecs], ROWS)
    read_theirs(["pa.arrow", "pa.feather", "pa.arrows"], ROWS)
    pa.csv.write_csv(FLAT, "pa.csv")
    read_theirs(["pa.csv"], FLAT.to_pylist())
    pq.write_to_dataset(TABLE, "pa-parts", partition_cols=["lang"])
    read_theirs(["pa-parts"], ROWS, by_id)


def from_duckdb():
    def write(table, name, options=""):
        DUCKDB.register("source", table)
        DUCKDB.sql(f"COPY source TO '{name}' {options}")
        return name

    DUCKDB.sql("SET TimeZone = 'UTC'")
    names = ["duck.parquet", "duck.jsonl", "duck.jsonl.gz", "duck.jsonl.zst"]
    read_theirs([write(TABLE, name) for name in names], ROWS)
    read_theirs([write(TABLE, "duck.json", "(ARRAY true)")], ROWS)
    tables = [write(FLAT, "duck.csv"), write(FLAT, "duck.tsv", "(DELIMITER '\t')")]
    read_theirs(tables, FLAT.to_pylist())
    read_theirs([write(TABLE, "duck-parts", "(FORMAT parquet, PARTITION_BY lang)")], ROWS, by_id)


def from_datasets():
    data = datasets.Dataset(TABLE)
    data.to_parquet("hf.parquet")
    data.save_to_disk("hf-saved", num_shards=2)
    read_theirs(["hf.parquet", "hf-saved"], ROWS)
    # `map` leaves its result in the folder, where it is no part of the data set.
    data.save_to_disk("hf-used")
    datasets.load_from_disk("hf-used").map(lambda row: {"id": -1})
    assert list(Path("hf-used").glob("cache-*.arrow")), "`map` has left no file"
    read_theirs(["hf-used"], ROWS)
    # pandas would change the values of the other columns.
    data = data.select_columns(["id", "text", "big", "ratio", "flag", "tags"])
    data.to_json("hf.jsonl")
    read_theirs(["hf.jsonl"], data.to_list())
    data = data.remove_columns("tags")
    data.to_csv("hf.csv")
    read_theirs(["hf.csv"], without_empty_texts(data.to_list()))


def features():
    label, colours = datasets.ClassLabel(names=["bad", "good"]), [(9, 0, 0), (0, 9, 0), (0, 0, 9)]
    text, images = datasets.Value("string"), [Image.new("RGB", (2, 2), it) for it in colours]
    data = datasets.Dataset.from_dict(
        {"text": ["a  cat ", "a dog", "a dog"], "label": [1, 0, 1], "image": images},
        datasets.Features(text=text, label=label, image=datasets.Image()),
    )
    data.to_parquet("labelled.parquet")
    data.save_to_disk("labelled")

    def compare(path, labels, **changed):
        found = load(path.split(".")[1], [path])
        expected = {name: it for name, it in {**data.features, **changed}.items() if it}
        equal(dict(found.features), expected, "the list of features")
        equal([row.get("label") for row in found], labels, "the list of labels")
        equal([row["image"].getpixel((0, 0)) for row in found], colours[: len(labels)])

    source, number = "'labelled.parquet'", datasets.Value("int64")
    for name, query, labels, changed in [
        ("copied.parquet", f"FROM {source}", [1, 0, 1], {}),
        ("copied.arrow", f"FROM {source}", [1, 0, 1], {}),
        ("saved.parquet", "FROM 'labelled'", [1, 0, 1], {}),
        ("mapped.parquet", f"SELECT * REPLACE (fix_unicode(text) AS text) FROM {source}",
         [1, 0, 1], {}),
        ("filtered.parquet", f"SELECT * FROM {source} WHERE text_length_filter(text, min_len => 6)",
         [1], {}),
        ("distinct.parquet", f"FROM dedup_exact({source})", [1, 0], {}),
        ("added.parquet", f"SELECT *, 1 AS n FROM {source}", [1, 0, 1], {"n": number}),
        ("dropped.parquet", f"SELECT * EXCEPT (label) FROM {source}", [None] * 3, {"label": None}),
        ("retyped.parquet", f"SELECT * REPLACE ('is ' || label AS label) FROM {source}",
         ["is 1", "is 0", "is 1"], {"label": text}),
    ]:
        with check(f"the features of {name}"):
            copy(query, f"'{name}'")
            compare(name, labels, **changed)
    with check("the features after a recipe"):
        steps = ["whitespace_normalization_mapper", "document_deduplicator"]
        steps = [{"text_length_filter": {"min_len": 1}}, *({name: {}} for name in steps)]
        recipe = {"dataset_path": "labelled.parquet", "export_path": "done.parquet"}
        Path("recipe.yaml").write_text(json.dumps({**recipe, "process": steps}))
        run("process", "--config", "recipe.yaml")
        compare("done.parquet", [1, 0])


if __name__ == "__main__":
    if len(sys.argv) != 2 or not __debug__:
        raise SystemExit(__doc__)
    PROGRAM = Path(sys.argv[1]).resolve()
    datasets.disable_progress_bars()
    with SCRATCH, chdir(SCRATCH.name):
        pq.write_table(TABLE, "table.parquet")
        for section in (single_files, whole_seconds, categories, several_members, shards,
                        partitions, escaped_formulas, from_pyarrow, from_duckdb, from_datasets,
                        features):
            with check(section.__name__):
                section()
    print(*failures, f"{len(failures)} of {len(checks)} checks failed", sep="\n", file=sys.stderr)
    sys.exit(bool(failures))
