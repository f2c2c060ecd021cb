//! Runs every block of SQL and every recipe in the manual, on samples under the names that they use.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use dj_sql_llm::testing::{Answer, Server};

use crate::model_recipes::CHECKPOINTS;
use crate::scratch::{Outcome, Scratch, installed, repository};

/// What the examples name, but a test cannot have, and what stands in for it.
const STAND_INS: &[(&str, &str)] = &[
    ("'intfloat/e5-small-v2'", "'models/bert'"),
    ("'google-bert/bert-base-uncased'", "'models/bert'"),
    (
        "torchscript(text, model => 'scorer.pt'",
        "torchscript(text, model => 'models/text-scorer.pt'",
    ),
    ("'scorer.pt'", "'models/image-scorer.pt'"),
    ("'s3://bucket/", "'bucket/"),
    (
        "type: remote, source: s3, path: 's3://books/all.parquet', aws_region: eu-west-1",
        "type: local, path: books.jsonl",
    ),
    ("model_params: {base_url: 'http://localhost:8000/v1'}", ""),
    (", enable_vllm => true", ""),
    ("label => 'hq'", "label => 'en'"),
    (") AS said", ", model => 'openai/whisper-tiny') AS said"),
    ("(videos)[1] AS said", "(videos, model => 'openai/whisper-tiny')[1] AS said"),
    ("task => 'translate'", "task => 'translate', model => 'openai/whisper-tiny'"),
];

const DOCS: &str = "CREATE VIEW docs AS SELECT id, text, text AS question, 'Ann Lee' AS author, 'en' AS lang, \
                    2026 AS year, id AS quality, {score: id, site: id % 2} AS meta FROM 'data/docs.jsonl' LIMIT 4;\
                    CREATE VIEW photos AS SELECT images[1] AS image FROM 'photos/';";

fn samples() -> Scratch {
    let scratch = Scratch::with("clean.py", "def process_single(row):\n    return row\n");
    for (name, source) in [
        ("data", "data".to_owned()),
        ("sql", "sql".to_owned()),
        ("quality.bin", "tests/reference/lm/lid.176.bin".to_owned()),
        ("photos/a.jpg", "data/media/fractal.jpg".to_owned()),
        ("talk.mp4", installed("speech/en-0880.wav")),
        ("appel.wav", installed("speech/en-0880.wav")),
        ("models", CHECKPOINTS.clone()),
    ] {
        fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
        symlink(repository(&source), scratch.path(name)).unwrap();
    }
    let ffmpeg = ["-v", "error", "-i", "data/media/still.mp4", "-i", "talk.mp4", "clips/a.mp4"];
    fs::create_dir(scratch.path("clips")).unwrap();
    Outcome::of(Command::new("ffmpeg").current_dir(scratch.path("")).args(ffmpeg)).ok();
    let files = "in.jsonl in.jsonl.gz docs.jsonl books.jsonl prompts.jsonl gsm8k.jsonl web/a.jsonl \
                 2025/a.jsonl 2026/a.jsonl reviews.parquet crawl/a.parquet";
    let copies = files.split_whitespace().map(|name| format!("COPY docs TO '{name}';"));
    let shard =
        "COPY (SELECT text AS txt, {url: 'u', width: 600} AS json FROM docs) TO 'shards/00000.tar'";
    scratch.sql(&format!("{DOCS}{}{shard}", String::from_iter(copies))).ok();
    for shard in 1..100 {
        symlink("00000.tar", scratch.path(&format!("shards/{shard:05}.tar"))).unwrap();
    }
    scratch.run(&["process", "--config", "sql/clean.yaml"]).ok();
    scratch
}

#[test]
fn the_manuals_sql_and_recipes_run() {
    let (scratch, mut failures, mut count) = (samples(), Vec::new(), 0);
    let server = Server::start(|_| Answer::text(r#"{"stars": 4, "dimension_scores": {}}"#));
    let pages = glob::glob("docs/*.md").unwrap().flatten().chain(["README.md".into()]);
    for page in pages {
        for block in fs::read_to_string(&page).unwrap().split("```").skip(1).step_by(2) {
            let (language, text) = block.split_once('\n').unwrap();
            let text =
                STAND_INS.iter().fold(text.to_owned(), |text, (old, new)| text.replace(old, new));
            let args: &[&str] = match language {
                "sql" => &["-f", "example"],
                "yaml" if !text.starts_with("apiVersion") => &["process", "--config", "example"],
                _ => continue,
            };
            let start = match language {
                "sql" => DOCS,
                _ if text.starts_with("dataset:") => "export_path: o.jsonl\nprocess: []\n",
                _ => "export_path: o.jsonl\ndataset_path: in.jsonl\n",
            };
            scratch.write("example", start.to_owned() + &text);
            let mut command = scratch.command(args);
            command.env("OPENAI_BASE_URL", server.url());
            let outcome = Outcome::of(&mut command);
            if outcome.code != Some(0) {
                failures.push(format!("{}:\n{text}{}", page.display(), outcome.stderr));
            }
            count += 1;
        }
    }
    assert!(failures.is_empty() && count > 20, "{count} ran\n{}", failures.join("\n"));
}

#[test]
fn the_readme_shows_a_program_that_is_run() {
    let readme = fs::read_to_string("README.md").unwrap();
    let shown = readme.split_once("```rust\n").unwrap().1.split_once("```").unwrap().0;
    let program = fs::read_to_string("examples/readme.rs").unwrap().replace("pub(crate) ", "");
    assert!(program.ends_with(shown), "{shown}");
}

#[test]
fn links_lead_to_files_and_headings() {
    let pages = glob::glob("docs/*.md").unwrap().flatten();
    for page in pages.chain(["README.md".into(), "CONTRIBUTING.md".into()]) {
        let text = fs::read_to_string(&page).unwrap();
        let prose = String::from_iter(text.split('`').step_by(2));
        for link in prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                let anchor = |line: &str| {
                    let words =
                        line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
                    words.replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
                };
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            let leads = target.exists() && (heading.is_empty() || has_heading());
            assert!(leads || link.starts_with("https://"), "{}: {link}", page.display());
        }
    }
}
