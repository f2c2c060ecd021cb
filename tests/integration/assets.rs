//! Word lists and models that dj-sql does not ship.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::{fs, thread};

use serde_json::json;

use crate::scratch::{Outcome, Scratch, column, lines, parse_lines, repository};

const RECIPE: &str = "process:
  - stopwords_filter: {min_ratio: 0.5}
  - words_num_filter: {tokenization: true, min_num: 1}
  - word_repetition_filter: {tokenization: true}";

/// The address of a server that has the stand-in assets, under any folder.
fn mirror() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = head.take_while(|line| !line.is_empty()).collect();
            let name = head[0].split(' ').nth(1).unwrap().rsplit('/').next().unwrap();
            let file = fs::read(repository("tests/conformance/inputs/assets").join(name));
            let (status, body) = file.map_or((404, Vec::new()), |body| (200, body));
            let length = body.len();
            write!(
                stream,
                "HTTP/1.1 {status} \r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
            )
            .unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    address
}

#[test]
fn missing_assets_stop_the_job_until_they_are_fetched() {
    let scratch =
        Scratch::with("in.jsonl", lines(["of the", "zebra"].map(|text| json!({"text": text}))));
    scratch.recipe(RECIPE, &["--print-sql"]).ok();
    let place = scratch.path("cache/models/en.sp.model").display().to_string();
    scratch
        .recipe(RECIPE, &[])
        .fails(1, &["stopwords.json", &place, "http://127.0.0.1:1/", "assets fetch"]);
    scratch.sql("SELECT num_words('a', tokenization => true)").fails(1, &[&place]);
    assert_eq!(scratch.names_in("out"), [""; 0]);

    let address = mirror();
    let assets = |args: &[&str]| {
        let mut command = scratch
            .command(&[&["assets"], args, &["--config=recipe.yaml", "--format=jsonl"]].concat());
        Outcome::of(command.env("DJ_SQL_ASSET_MIRROR", &address))
    };
    let listed = parse_lines(&assets(&["list"]).ok().stdout);
    assert_eq!(column(&listed, "present"), json!([false, false]));
    assert_eq!(listed[1]["operators"], json!(["words_num_filter", "word_repetition_filter"]));
    assets(&["fetch", "--words_num_filter.lang", "xx"]).fails(1, &["xx.sp.model"]);
    assert_eq!(scratch.names_in("cache/models"), ["en.sp.model"]);
    assert_eq!(
        column(&parse_lines(&assets(&["fetch"]).ok().stdout), "present"),
        json!([true, true])
    );
    assert_eq!(scratch.recipe_and_its_sql(RECIPE), [json!({"text": "of the"})]);
}
