//! The REPL, through a pseudo-terminal and through a pipe.

use std::fs::File;
use std::process::Command;

use serde_json::json;
use vt100::Color;

use crate::machine::stand_in_worker;
use crate::output::signal;
use crate::scratch::{Outcome, Scratch, lines, parse_lines};
use crate::terminal::Terminal;

const PROMPT: &str = "dj>";
/// It would set the title, clear the screen in two ways, ring, and turn the line around.
const HOSTILE: &str = "\x1b]0;x\x07\x1b[2J\u{9b}2J\u{202e}";

fn scratch() -> Scratch {
    let row = |id, text| json!({"id": id, "text": text, "meta": {"topic": "t"}});
    Scratch::with("data/docs.jsonl", lines([row(1, "one two three"), row(2, "四")]))
}

fn command(scratch: &Scratch) -> Command {
    let mut command = scratch.command(&[]);
    command.env("XDG_STATE_HOME", scratch.path("state"));
    command
}

struct Repl(Terminal);

impl Repl {
    fn of(command: Command, columns: u16) -> Self {
        let mut terminal = Terminal::run(command, columns);
        terminal.until(|text| text.ends_with(PROMPT));
        Self(terminal)
    }

    fn open(scratch: &Scratch) -> Self {
        Self::of(command(scratch), 100)
    }

    /// Presses `keys`, and gives what lies between the entry's first line and the next prompt.
    #[track_caller]
    fn answer(&mut self, keys: &str) -> String {
        let prompts = |text: &str| text.lines().filter(|line| line.starts_with(PROMPT)).count();
        let before = prompts(&self.0.text());
        self.0.press(keys);
        let text = self.0.until(|text| text.ends_with(PROMPT) && prompts(text) > before);
        let entry = text.rsplit(PROMPT).nth(1).unwrap();
        entry.split_once('\n').unwrap().1.to_owned()
    }

    #[track_caller]
    fn enter(&mut self, line: &str) -> String {
        self.answer(&format!("{line}\r"))
    }

    /// Presses `keys`, waits for all of `parts` on the screen, and drops the entry.
    #[track_caller]
    fn shows(&mut self, keys: &str, parts: &[&str]) {
        self.0.press(keys);
        self.0.until_all(parts);
        self.answer("\x03");
        self.0.press("\x0c");
        self.0.until(|text| text == PROMPT);
    }

    fn leave(mut self) {
        self.0.press("\x04");
        self.0.ends_with(0);
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in\n{text}"));
}

#[test]
fn statements_span_lines_and_history_outlives_the_session() {
    let scratch = Scratch::new();
    let mut repl = Repl::open(&scratch);
    repl.0.press("SELECT text_len('a;') *\r");
    repl.0.until_all(&["a semicolon ends the statement"]);
    assert_has(&repl.enter("617;"), &["1234", "1 row\n", "Time: "]);
    repl.leave();

    let mut repl = Repl::open(&scratch);
    assert_has(&repl.enter("\x1b[A"), &["1234"]);
    repl.leave();
}

#[test]
fn ctrl_c_cancels_the_query_and_not_the_session() {
    let scratch = Scratch::new();
    let mut repl = Repl::open(&scratch);
    repl.0.press("SELECT sum(text_len(CAST(value AS VARCHAR))) FROM range(1000000000000);\r");
    repl.0.until_all(&["running", "so far"]);
    assert_eq!(repl.answer("\x03"), "cancelled\n");
    repl.0.press("FROM range(1000000000000);\r");
    repl.0.until_all(&["39 │\n└"]);
    assert_has(&repl.answer("\x03"), &["┘\ncancelled\n"]);
    assert_has(&repl.enter("SELECT 2 * 617;"), &["1234"]);
    repl.leave();
}

#[test]
fn a_signal_at_the_prompt_leaves_the_terminal_usable() {
    let scratch = Scratch::new();
    let Repl(mut terminal) = Repl::open(&scratch);
    assert!(!terminal.echoes());
    signal(&terminal.child, libc::SIGTERM);
    terminal.ends_with(128 + libc::SIGTERM);
    assert!(terminal.echoes() && !terminal.screen().bracketed_paste());
}

#[test]
fn tab_completes_what_can_stand_there() {
    let scratch = scratch();
    let mut repl = Repl::open(&scratch);
    repl.enter("CREATE VIEW corpus AS SELECT 1 AS score;");
    let cases: &[(&str, &[&str])] = &[
        (
            "FROM 'da\t\t WHERE words_n\tte\t",
            &["FROM 'data/docs.jsonl' WHERE words_num_filter(text"],
        ),
        ("FROM 'data/docs.jsonl'\rWHERE met\t.\t", &["\nWHERE meta.topic"]),
        ("SELECT num_words(text, \t", &["max_num =>", "min_num =>", "tokenization =>"]),
        (
            "SELECT num_words(text, min_n\t",
            &["min_num => -- integer, default 10. The fewest words"],
        ),
        ("FROM dedup_ex\tcor\t, lower\t", &["FROM dedup_exact(corpus, lowercase =>"]),
        ("SELECT sco FROM corpus\x1bb\x1bb\x02\t", &["SELECT score FROM corpus"]),
        ("SELECT regexp_co\t", &["regexp_count("]),
        ("SET dj.skip\t", &["SET dj.skip_op_error"]),
        (".mo\tj\t", &[".mode jsonl"]),
        (".help clean_ht\t", &["clean_html_mapper"]),
    ];
    cases.iter().for_each(|(keys, parts)| repl.shows(keys, parts));
    repl.leave();
}

#[test]
fn sql_is_coloured_unless_that_is_refused() {
    let scratch = Scratch::new();
    let colours = |no_color: &str| {
        let mut command = command(&scratch);
        command.env("NO_COLOR", no_color);
        let mut repl = Repl::of(command, 100);
        repl.0.press("SELECT text_len('a'), text_lem(1)");
        let row = repl.0.until_all(&["lem(1)"]).lines().count() as u16 - 1;
        let colours =
            [4, 11, 20, 26].map(|column| repl.0.screen().cell(row, column).unwrap().fgcolor());
        repl.enter(";");
        repl.enter("SELECT 1;");
        (colours, repl.0.has_written("\x1b[0m"))
    };
    assert_eq!(colours(""), ([Color::Idx(2), Color::Idx(6), Color::Idx(3), Color::Default], true));
    assert_eq!(colours("1"), ([Color::Default; 4], false));
}

#[test]
fn a_table_fits_the_terminal_with_long_text_chinese_and_vectors() {
    let row = |text: String| json!({"id": 7, "text": text, "vector": vec![0.123456789; 384]});
    let scratch = Scratch::with(
        "a.jsonl",
        lines(["many words ", "山里的早晨很凉，"].map(|it| row(it.repeat(300)))),
    );
    for columns in [24, 47, 80] {
        let mut repl = Repl::of(command(&scratch), columns);
        let table = repl.enter("FROM 'a.jsonl';");
        let (text, screen) = (repl.0.text(), repl.0.screen());
        let framed =
            (0..).zip(text.lines()).filter(|(_, line)| line.starts_with(['┌', '│', '├', '└']));
        let ends = framed
            .map(|(row, _)| (0..columns).rfind(|it| screen.cell(row, *it).unwrap().has_contents()));
        let ends: Vec<_> = ends.collect();
        assert!(ends.len() > 6 && ends.iter().all(|end| *end == ends[0]), "{table}");
        assert!(
            (0..text.lines().count() as u16).skip(3).all(|row| !screen.row_wrapped(row)),
            "{table}"
        );
        match columns {
            24 => assert_has(&table, &["3 columns (1"]),
            _ => assert_has(
                &table,
                &["many words", "山里的早晨", "[0.1235,", "×384", "double[]", "2 rows\n"],
            ),
        }
    }
}

#[test]
fn a_large_result_is_cut_off_with_its_count() {
    let scratch = Scratch::new();
    let mut repl = Repl::open(&scratch);
    assert_has(&repl.enter("FROM range(123456);"), &["39 │\n└", "123,456 rows (40 shown"]);
    repl.enter(".maxrows 2");
    assert_has(&repl.enter("FROM range(3);"), &["1 │\n└", "3 rows (2 shown"]);
    assert_has(&repl.enter("FROM range(2);"), &["1 │\n└", "2 rows\n"]);
    assert_has(&repl.enter("FROM range(0);"), &["value", "0 rows\n"]);
    repl.enter(".maxrows all");
    assert_has(&repl.enter("FROM range(50);"), &["49 │\n└", "50 rows\n"]);
    assert_eq!(scratch.run(&["-c", "FROM range(500)"]).ok().stdout.lines().count(), 502);
}

#[test]
fn commands_choose_formats_and_explain() {
    let scratch = scratch();
    scratch.write("my view.sql", "CREATE VIEW v AS SELECT id, text FROM 'data/docs.jsonl' LIMIT 1");
    let mut repl = Repl::open(&scratch);
    repl.enter(".timer off");
    assert_eq!(repl.enter(".read my view.sql"), "");
    assert_has(&repl.enter(".tables"), &["│ v    │ view │"]);
    assert_has(&repl.enter("DESCRIBE 'data/docs.jsonl';"), &["│ id ", "│ text ", "topic"]);
    for (mode, expected) in [
        ("csv", "id,text\n1,one two three\n"),
        ("jsonl", "{\"id\":1,\"text\":\"one two three\"}\n"),
        ("line", "  id  1\ntext  one two three\n\n1 row\n"),
    ] {
        repl.enter(&format!(".mode {mode}"));
        assert_eq!(repl.enter("FROM v;"), expected);
    }
    assert_has(&repl.enter(".help"), &[".maxrows N|all"]);
    assert_has(&repl.enter(".help num_words"), &["The fewest words", "Example:\n  SELECT"]);
    assert_has(&repl.enter("\\? lower"), &["lower(str)"]);
    assert_has(&repl.enter(".mode yaml"), &["error: the command is .mode table|line"]);
    assert_has(&repl.enter(".tabels"), &["Did you mean `tables`?"]);
    repl.enter(".mode table");
    assert_has(&repl.enter(".ops"), &["\nFilters\n", "embed (GPU)  "]);
    repl.0.press(".quit\r");
    repl.0.ends_with(0);
}

#[test]
fn a_paste_stops_at_its_first_failure() {
    let scratch = Scratch::new();
    let answer = Repl::open(&scratch)
        .enter("\x1b[200~.mode csv\nSELECT\t2 * 617;\nSELECT x;\nSELECT 4 * 617;\x1b[201~");
    assert!(
        answer.contains("\n1234\n") && answer.contains("error:") && !answer.contains("2468"),
        "{answer}"
    );
}

#[test]
fn controls_in_data_names_and_paths_never_reach_the_terminal() {
    let scratch = Scratch::with("a.jsonl", lines([json!({"text": HOSTILE, HOSTILE: [HOSTILE]})]));
    scratch.write(&format!("in/{HOSTILE}.jsonl"), "{\"text\": \"\u{9b}2J\u{202e}\"}\n{bad\n");
    let mut repl = Repl::open(&scratch);
    for mode in ["table", "line", "csv", "jsonl"] {
        repl.enter(&format!(".mode {mode}"));
        for sql in [
            "FROM 'a.jsonl';",
            "DESCRIBE 'a.jsonl';",
            "FROM 'in/';",
            "SELECT text::INT FROM 'a.jsonl';",
        ] {
            assert_has(&repl.enter(sql), &["202e"]);
        }
    }
    repl.shows("FROM 'a.jsonl' WHERE \t", &["WHERE text"]);
    repl.shows("FROM 'in/\t", &["2J?.jsonl'"]);
    for raw in ["\x1b]", "\x1b[2J", "\u{9b}", "\u{202e}"] {
        assert!(!repl.0.has_written(raw), "{raw:?}");
    }
    // What is not for a terminal stays as it is.
    assert_has(&scratch.run(&["--format", "csv", "-c", "FROM 'a.jsonl'"]).ok().stdout, &[HOSTILE]);
}

#[test]
fn an_error_points_at_its_place() {
    let scratch = scratch();
    let mut repl = Repl::open(&scratch);
    let expected = " 2 | WHERE '四' = txet;\n   |              ^^^^\n";
    assert_has(
        &repl.enter("SELECT * FROM 'data/docs.jsonl'\rWHERE '四' = txet;"),
        &["error: ", expected],
    );

    // The place is between the bars.
    for case in [
        "SELECT 1 +|;| SELECT 2",
        "SELECT (1||",
        "SELECT 1; SELECT |'open|",
        "SELECT id FROM docs; SELECT |txet|, txet FROM docs",
        "WITH a AS (SELECT id FROM docs WHERE text > '') SELECT |text| FROM a",
        "SELECT |text_lem|(text) FROM docs",
        "FROM |dogs|",
        "FROM |dedup_exakt|(docs)",
        "SELECT num_words(text), num_words(text, |min_nun| => 1) FROM docs",
        "SELECT * FROM docs WHERE words_num_filter(text, |min_num| => 'a')",
        "SELECT id, |clean_html|(id) FROM docs",
        "SELECT 'a' FROM |'data/dogs.jsonl'|",
    ] {
        let [before, place, after] = case.split('|').collect::<Vec<_>>()[..] else { panic!() };
        let sql = format!("CREATE VIEW docs AS FROM 'data/docs.jsonl';\n{before}{place}{after}");
        let carets =
            format!("   | {}{}\n", " ".repeat(before.len()), "^".repeat(place.len().max(1)));
        scratch.run(&["-c", &sql]).fails(1, &[&format!(" 2 | {before}"), &carets]);
    }
    let address = "FROM 'http://user:secret@127.0.0.1:1/a.jsonl' a b";
    scratch.run(&["-c", address]).fails(1, &[" 1 | FROM 'http://127.0.0.1:1/a.jsonl' a b"]);
}

#[test]
fn each_example_in_the_help_can_be_planned() {
    let row = json!({"text": "a", "text_second": "b", "query": "c", "url": "d", "images": ["e"],
                     "videos": ["f"], "audios": ["g"], "__dj__uid": 1,
                     "meta": {"lang": "en", "score": 1, "suffix": ".txt"}});
    let scratch = Scratch::with("recipe.yaml", "process: [clean_html_mapper: ]");
    for name in ["docs.jsonl", "more.jsonl", "benchmark.jsonl"] {
        scratch.write(name, lines([row.clone()]));
    }
    // The length of a vector is part of the plan. A folder with a model's name stands in for it.
    let config =
        |kind: &str| json!({"model_type": kind, "hidden_size": 4, "projection_dim": 4}).to_string();
    scratch.write("sentence-transformers/all-MiniLM-L6-v2/config.json", config("bert"));
    scratch.write("openai/clip-vit-base-patch32/config.json", config("clip"));
    let piped = |script: String| {
        scratch.write("script", script);
        let mut command = scratch.command(&[]);
        command.env("DJ_SQL_WORKER", stand_in_worker()).env("HF_HUB_OFFLINE", "1");
        Outcome::of(command.stdin(File::open(scratch.path("script")).unwrap())).ok().stdout
    };
    let operators = parse_lines(&scratch.run(&["ops", "--format", "jsonl"]).ok().stdout);
    let names =
        operators.iter().filter(|it| it["reason"].is_null()).map(|it| it["name"].as_str().unwrap());
    let names: Vec<_> = names.chain(["decontaminate", "files", "recipe", "tee"]).collect();
    let help = piped(names.iter().map(|name| format!(".help {name}\n")).collect());
    let examples = help.split("\nExample:\n").skip(1).map(|rest| rest.lines().next().unwrap());
    let described = piped(examples.map(|sql| format!("DESCRIBE {sql}\n")).collect());
    assert_eq!(described.matches("column_name").count(), names.len());
}

#[test]
fn piped_statements_all_run_and_a_failure_sets_the_exit_code() {
    let scratch = Scratch::with(
        "q.sql",
        "\\format csv\nSELECT nonsense;\nCREATE VIEW v AS\nSELECT 7 AS n;\nSELECT * FROM v",
    );
    let outcome =
        Outcome::of(scratch.command(&[]).stdin(File::open(scratch.path("q.sql")).unwrap()));
    assert_eq!(outcome.stdout, "n\n7\n");
    outcome.fails(1, &["nonsense"]);
}
