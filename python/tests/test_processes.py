"""The command, and Ctrl-C."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import dj_sql
import pytest

COMMAND = Path(sys.executable).with_name("dj-sql")
ENDLESS = "SELECT sum(value % 7) AS n FROM range(1000000000000000)"
ENDLESS_COPY = f"COPY ({ENDLESS}) TO 'kept.jsonl'"
SLEEPER = """
CREATE FUNCTION slow(a TEXT) RETURNS TEXT LANGUAGE PYTHON AS $$
import pathlib, time
pathlib.Path("started").touch()
time.sleep(600)
return a
$$;
COPY (SELECT slow(text) AS text FROM (VALUES ('a')) AS docs(text)) TO 'out/kept.jsonl'"""


def command(*words):
    return subprocess.run([COMMAND, *words], capture_output=True, text=True, check=False)


def wait_for(path):
    deadline = time.monotonic() + 60
    while not Path(path).exists() and time.monotonic() < deadline:
        time.sleep(0.02)


def interrupt(query, when):
    """Sends Ctrl-C to `query` as soon as `when` returns, for which it must let threads run."""
    sent = []

    def send():
        when()
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    # A shell starts a background job with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=send, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        dj_sql.sql(query)
    assert time.monotonic() - sent[0] < 5


def test_the_command_runs_a_query():
    done = command("--format", "csv", "-c", "SELECT 1 + 1 AS n")
    assert (done.returncode, done.stdout.split()) == (0, ["n", "2"])


def test_the_command_has_the_version_and_exit_codes_of_the_program():
    assert command("--version").stdout.split() == ["dj-sql", dj_sql.__version__]
    for words, code in [(["-c", "SELEC 1"], 1), (["--no-such-flag"], 2)]:
        done = command(*words)
        assert done.returncode == code
        assert done.stderr.startswith("error:") and "Traceback" not in done.stderr


def test_ctrl_c_ends_the_command():
    with subprocess.Popen([COMMAND, "-c", SLEEPER], stderr=subprocess.PIPE, text=True) as process:
        wait_for("started")
        process.send_signal(signal.SIGINT)
        _, messages = process.communicate(timeout=30)
    assert process.returncode == 130
    assert "cancelled" in messages and "Traceback" not in messages


def test_ctrl_c_stops_a_job_and_leaves_the_old_output():
    Path("kept.jsonl").write_text("old")
    interrupt(ENDLESS_COPY, lambda: time.sleep(1))
    assert Path("kept.jsonl").read_text() == "old"
    assert not list(Path().glob(".*"))
    before = time.process_time()
    time.sleep(1)
    assert time.process_time() - before < 0.3
    assert len(dj_sql.sql("SELECT 1")) == 1


def test_ctrl_c_does_not_wait_for_a_long_step():
    interrupt(SLEEPER, lambda: wait_for("started"))
    assert not Path("out/kept.jsonl").exists() and not list(Path("out").glob(".*"))


def test_ctrl_c_does_not_wait_for_planning():
    # Planning reads the recipe, and nobody writes to this one yet.
    os.mkfifo("r.yaml")
    Path("in.jsonl").write_text('{"text": "a"}\n')
    writers = []
    query = "COPY (SELECT * FROM recipe('r.yaml')) TO 'kept.jsonl'"
    interrupt(query, lambda: writers.append(os.open("r.yaml", os.O_WRONLY)))
    os.write(writers[0], b"dataset_path: in.jsonl\nprocess:\n  - fix_unicode_mapper:\n")
    os.close(writers[0])
    time.sleep(1)
    assert not Path("kept.jsonl").exists()
