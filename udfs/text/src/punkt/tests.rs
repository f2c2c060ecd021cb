use std::fs;
use std::io::{BufRead, BufReader, Cursor, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use dj_sql_assets::Place;
use dj_sql_assets::testing::Reports;
use serde_json::Value;
use tempfile::TempDir;
use zip::ZipWriter;

use super::parameters::TABLES;
use super::*;

type Files = Vec<(String, Vec<u8>)>;

/// A file that `record_punkt.py` wrote.
fn recorded(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/reference").join(name))
        .unwrap()
}

fn parameters() -> Parameters {
    pickle::read(&recorded("punkt/2.pickle")).unwrap()
}

fn tables() -> Files {
    let file =
        |(_, _, name)| (format!("punkt_tab/french/{name}"), recorded(&format!("punkt/{name}")));
    TABLES.map(file).into()
}

fn pickled(path: &str, protocol: u8) -> Files {
    vec![(path.to_owned(), recorded(&format!("punkt/{protocol}.pickle")))]
}

fn zipped(name: &str, files: Files) -> Files {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (path, bytes) in files {
        archive.start_file(path, Default::default()).unwrap();
        archive.write_all(&bytes).unwrap();
    }
    vec![(name.to_owned(), archive.finish().unwrap().into_inner())]
}

/// A home with these files in its NLTK data, and the place of the French parameters there alone.
fn home_with(files: Files) -> (TempDir, Place) {
    let home = TempDir::new().unwrap();
    for (name, bytes) in files {
        let path = home.path().join("nltk_data/tokenizers").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let mut place = Language::Fr.place(|name| (name == "HOME").then(|| home.path().into()));
    place.candidates.retain(|path| path.starts_with(&home));
    (home, place)
}

fn problem(files: Files) -> String {
    let (_home, place) = home_with(files);
    Language::Fr.model_at(place).parameters().unwrap_err().to_string()
}

#[test]
fn finds_the_sentences_that_nltk_finds() {
    let reference: Value = serde_json::from_slice(&recorded("punkt.json")).unwrap();
    let cases: Vec<(String, Vec<String>)> =
        serde_json::from_value(reference["cases"].clone()).unwrap();
    let parameters = parameters();
    assert!(cases.len() > 100);
    for (text, expected) in cases {
        let mut found = Vec::new();
        sentences(&text, &parameters, |sentence| found.push(&text[sentence]));
        assert_eq!(found, expected);
    }
}

#[test]
fn every_layout_gives_the_same_parameters() {
    let from_windows = |(name, bytes): (_, Vec<u8>)| {
        let text = String::from_utf8(bytes).unwrap().replace('\n', "\r\n");
        (name, format!("\u{feff}{text}\r\n\r\n").into_bytes())
    };
    for files in [
        tables(),
        tables().into_iter().map(from_windows).collect(),
        zipped("punkt_tab.zip", tables()),
        pickled("punkt/french.pickle", 0),
        pickled("punkt/PY3/french.pickle", 4),
        zipped("punkt.zip", pickled("punkt/PY3/french.pickle", 2)),
        [tables(), vec![("punkt/french.pickle".to_owned(), b"not read".into())]].concat(),
    ] {
        let (_home, place) = home_with(files);
        assert_eq!(Language::Fr.model_at(place).parameters(), Ok(&parameters()));
    }
}

#[test]
fn looks_where_nltk_looks() {
    let variables = [("NLTK_DATA", "/a::~/b"), ("HOME", "/me"), ("CONDA_PREFIX", "/conda")];
    let place = Language::En.place(|name| Some(variables.iter().find(|it| it.0 == name)?.1.into()));
    assert_eq!(place.home, Path::new("/a/tokenizers/punkt_tab.zip"));
    let folders: Vec<PathBuf> =
        place.candidates[..7].iter().map(|path| path.ancestors().nth(4).unwrap().into()).collect();
    assert_eq!(folders[..3], ["/a", "/me/b", "/me/nltk_data"].map(PathBuf::from));
    assert_eq!(folders[5..7], ["/conda/lib/nltk_data", "/usr/share/nltk_data"].map(PathBuf::from));
}

#[test]
fn says_what_is_missing_or_damaged() {
    let mut damaged = tables();
    damaged[3].1.extend(b"\nword;2");
    for (files, cause) in [
        (Vec::new(), "`punkt_tab.zip` is not on this machine"),
        (tables().split_off(1), "abbrev_types.txt: No such file"),
        (damaged, "ortho_context.tab, line 5: expected two fields"),
        (zipped("punkt_tab.zip", Vec::new()), "french/abbrev_types.txt"),
        (vec![("punkt.zip".to_owned(), b"PK".into())], "Zip archive"),
        (vec![("punkt/french.pickle".to_owned(), b"}.".into())], "has no `abbrev_types`"),
    ] {
        let problem = problem(files);
        assert!(problem.contains(cause), "{problem}");
    }
}

#[test]
fn a_cut_pickle_is_refused_and_a_changed_one_causes_no_panic() {
    for protocol in [0, 2, 4] {
        let whole = recorded(&format!("punkt/{protocol}.pickle"));
        for at in 0..whole.len() {
            assert!(pickle::read(&whole[..at]).is_err());
            for byte in [0, b'(', b's', b'u', b'h', 0x93, 0x94] {
                let _ = pickle::read(&[&whole[..at], &[byte], &whole[at + 1..]].concat());
            }
        }
    }
}

#[test]
fn fetch_saves_the_archive_where_it_is_found() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let addresses = vec![format!("http://{}/punkt_tab.zip", listener.local_addr().unwrap())];
    let (_, archive) = zipped("", tables()).remove(0);
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
        let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", archive.len());
        stream.write_all(&[head.as_bytes(), &archive].concat()).unwrap();
    });
    let (home, place) = home_with(Vec::new());
    let model = Language::Fr.model_at(Place { addresses, ..place });
    assert!(!model.is_present());
    model.fetch(&Reports::default()).unwrap();
    assert_eq!(model.path(), home.path().join("nltk_data/tokenizers/punkt_tab.zip"));
    assert_eq!(model.parameters(), Ok(&parameters()));
}
