//! What a job shows while it runs, and when it has ended.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::machine::Machine;
use crate::output::signal;
use crate::scratch::{Scratch, lines, repository};
use crate::terminal::Terminal;

/// The number that stands before `unit`.
#[track_caller]
fn figure(text: &str, unit: &str) -> f64 {
    let before = text.split_once(unit).unwrap_or_else(|| panic!("no {unit:?} in {text}")).0;
    before.rsplit([' ', '\n']).next().unwrap().replace(',', "").parse().unwrap()
}

/// A job whose input is soon read, and whose model then takes `micros` a row on each of two cards.
fn slow_job(machine: &Machine, table: &str, micros: u32) -> Command {
    machine.scratch.write("model.pt", "");
    let tokenizer = repository("tests/reference/tokenizers/bert");
    let model = format!(
        "torchscript(text, model => 'model.pt', tokenizer => '{}', batch_size => 8)",
        tokenizer.display()
    );
    let sql =
        format!("COPY (SELECT id, {model} AS score FROM {table} WHERE id % 2 = 0) TO 'out.jsonl'");
    let mut command = machine.command(&["-c", &sql]);
    command.env("STAND_IN", format!("width=1 micros={micros}"));
    command
}

#[test]
fn a_terminal_shows_how_far_a_model_is_and_then_only_the_steps() {
    let machine = Machine::with_texts(4000, "20000 20000");
    let mut terminal = Terminal::run(slow_job(&machine, "'in.jsonl'", 4000), 80);
    let text = terminal.until_all(&[
        "█",
        "░ reading",
        " left",
        "KiB of ",
        "B/s",
        "rows kept",
        "cuda:0",
        "cuda:1",
        "busy",
    ]);
    assert!(text.lines().count() <= 3, "{text}");
    assert!((figure(&text, "%") - figure(&text, " rows kept") / 20.0).abs() <= 2.0, "{text}");
    assert!(figure(&text, "% busy") > 0.0, "{text}");

    let text = terminal.ends_with(0);
    let words: Vec<Vec<_>> = text.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(words[0], ["step", "operator", "rows", "in", "rows", "out", "seconds"], "{text}");
    assert_eq!(
        (&words[2][..2], &words[3][..4]),
        (&["1", "WHERE"][..], &["2", "torchscript", "2000", "2000"][..])
    );
    assert!(
        text.contains("\nread 4000, kept 2000, dropped 2000, rejected 0\n")
            && text.ends_with("explains them"),
        "{text}"
    );
}

#[test]
fn the_display_is_cleared_however_a_job_ends() {
    let machine = Machine::with_texts(4000, "20000 20000");
    let start = |table: &str, no_color: &str| {
        let mut command = slow_job(&machine, table, 20_000);
        command.env("NO_COLOR", no_color);
        let mut terminal = Terminal::run(command, 60);
        terminal.until_all(&["░ 2nd pass", "rows kept"]);
        assert_eq!(terminal.has_written("\x1b[0m"), no_color.is_empty());
        terminal
    };
    let mut terminal = start("dedup_exact('in.jsonl')", "");
    terminal.press("\x03");
    assert_eq!(terminal.ends_with(130), "cancelled");

    let mut terminal = start("(SELECT * FROM 'in.jsonl' ORDER BY text)", "1");
    signal(&terminal.child, libc::SIGTERM);
    assert_eq!(terminal.ends_with(143), "cancelled");

    let sql = "COPY (SELECT torchscript(text, model => 'model.pt', tokenizer => 'TOKENIZER', batch_size => 8), \
               1 / (id - 3999) FROM 'in.jsonl') TO 'out.jsonl'";
    let sql =
        sql.replace("TOKENIZER", repository("tests/reference/tokenizers/bert").to_str().unwrap());
    let mut failing = machine.command(&["-c", &sql]);
    failing.env("STAND_IN", "width=1 micros=1000");
    let mut terminal = Terminal::run(failing, 60);
    let text = terminal.ends_with(1);
    assert!(
        terminal.has_written("rows kept")
            && text.starts_with("error: ")
            && text.lines().count() == 1,
        "{text}"
    );
}

#[test]
fn a_download_shows_its_bytes() {
    let scratch = Scratch::with("r.yaml", "process: [stopwords_filter: ]");
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = scratch.command(&["assets", "fetch", "--config", "r.yaml"]);
    command.env("DJ_SQL_ASSET_MIRROR", format!("http://{}", server.local_addr().unwrap()));
    let mut terminal = Terminal::run(command, 80);
    // It keeps the connection, and the second half of the file.
    let _stalled = std::thread::spawn(move || {
        let (mut stream, _) = server.accept().unwrap();
        BufReader::new(&stream).lines().map(Result::unwrap).find(String::is_empty).unwrap();
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", 4 << 20).unwrap();
        stream.write_all(&vec![b' '; 2 << 20]).map(|()| stream)
    });
    terminal.until_all(&["downloading stopwords.json (4.0 MiB)\n█", "MiB of 4.0 MiB"]);
}

/// A query that stands still, because only the first of its result has been taken.
struct Stalled(Child);

impl Stalled {
    fn after(rows: usize, mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let taken = BufReader::new(child.stdout.as_mut().unwrap()).lines().take(rows);
        assert_eq!(taken.map(Result::unwrap).count(), rows);
        Self(child)
    }
}

impl Drop for Stalled {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
fn a_log_gets_plain_lines_that_are_right_for_any_format_unless_it_is_quiet() {
    let scratch = Scratch::new();
    let names = ["a.jsonl", "a.jsonl.gz", "a.csv", "a.parquet", "a.arrow"];
    let rows = "SELECT value AS id, repeat(md5(value::VARCHAR), 4) AS text FROM range(40000)";
    scratch.sql(&names.map(|name| format!("COPY ({rows}) TO '{name}';")).concat()).ok();
    let start = |name: &str, more: &[&str]| {
        let sql = format!("FROM '{name}'");
        Stalled::after(16_000, scratch.command(&[&["--format", "csv", "-c", &sql], more].concat()))
    };
    let mut quiet = start(names[0], &["--quiet"]);
    for (name, mut query) in names.map(|name| (name, start(name, &[]))) {
        let mut said = BufReader::new(query.0.stderr.take().unwrap()).lines().map(Result::unwrap);
        let line = said
            .find(|it| it.contains("rows kept") && figure(it, " rows kept") >= 16_000.0)
            .unwrap();
        assert!(
            line.starts_with("progress: reading ") && !line.contains(char::is_control),
            "{line}"
        );
        assert!(
            (figure(&line, "%") - figure(&line, " rows kept") / 400.0).abs() <= 5.0,
            "{name}: {line}"
        );
    }
    quiet.0.kill().unwrap();
    let mut said = String::new();
    quiet.0.stderr.take().unwrap().read_to_string(&mut said).unwrap();
    assert_eq!(said, "");
}

#[test]
fn quiet_leaves_warnings_and_errors() {
    let rows = lines([json!({"text": "a", "n": 1}), json!({"text": "b", "n": "c"})]);
    let scratch = Scratch::with("in.jsonl", rows + "{bad\n");
    let sql = "COPY (SELECT n, text_len(text) FROM 'in.jsonl') TO 'out.parquet'";
    let said = scratch.run(&["-c", sql]).ok().stderr;
    assert!(said.starts_with("note: ") && said.contains("rows in"), "{said}");
    let said = scratch.run(&["-qc", sql]).ok().stderr;
    assert!(said.starts_with("warning: 1 row was rejected") && said.lines().count() == 2, "{said}");
    scratch.run(&["-qc", "SELECT x"]).fails(1, &["error: "]);
}
