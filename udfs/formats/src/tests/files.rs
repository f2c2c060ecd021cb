//! Encodings, signatures, limits and plain text.

use encoding_rs::{BIG5, EUC_KR, GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

use super::MAX_RECORD_BYTES;
use super::*;
use crate::Kind::*;

#[test]
fn a_text_is_one_record_with_line_feeds() {
    for file in encodings("Café \"🙂\"\r\n\rend\n") {
        assert_eq!(read(Text, file).lines, [r#"1 0 {"text":"Café \"🙂\"\n\nend\n"}"#]);
    }
    assert_eq!(read(Text, "").records(), [r#"{"text":""}"#]);
    assert_eq!(read(Text, "a stray\0 zero").records(), [r#"{"text":"a stray\u0000 zero"}"#]);
    assert_eq!(read(Text, "<html>").records(), [r#"{"text":"<html>"}"#]);
}

#[test]
fn a_binary_text_is_a_bad_record() {
    let file: Vec<u8> = (0..=255).collect();
    assert_eq!(read(Text, &file).lines, ["1 0 !it is a binary file, not text"]);
    assert_refused(Csv, &file, "binary");
}

#[test]
fn windows_1252_is_read_with_a_notice_however_late_it_shows() {
    let file = format!("text\n{}«\u{a0}ação\u{a0}» – 5 €", "plain text\n".repeat(30_000));
    for kind in [Text, Csv] {
        let outcome = read(kind, WINDOWS_1252.encode(&file).0);
        assert!(outcome.lines.last().unwrap().ends_with("«\u{a0}ação\u{a0}» – 5 €\"}"));
        assert!(outcome.notices.contains("Windows-1252"));
    }
}

#[test]
fn a_long_text_may_have_a_character_across_any_step() {
    let outcome = read(Text, "你".repeat(200_000));
    assert_eq!((outcome.records()[0].len(), &*outcome.notices), (600_011, ""));
}

#[test]
fn bad_bytes_in_utf8_cost_only_their_rows() {
    let outcome = read(Csv, b"n,text\n1,caf\xc3\xa9\n\xff,cr\xe8me br\xfbl\xe9e\n3,c\n");
    assert!(outcome.lines[1].starts_with("3 1 !"));
    assert_eq!(outcome.records()[0], r#"{"n":1,"text":"café"}"#);
    assert_eq!((outcome.lines.len(), &*outcome.notices), (3, ""));
}

#[test]
fn other_legacy_encodings_are_not_garbled() {
    let samples = [
        (GBK, "今天的天气很好"),
        (BIG5, "今天的天氣很好，我們出去走走"),
        (SHIFT_JIS, "今日はいい天気です"),
        (SHIFT_JIS, "テスト"),
        (EUC_KR, "오늘 날씨가 좋다"),
        (WINDOWS_1251, "Сегодня хорошая погода"),
    ];
    for (encoding, text) in samples {
        let file = encoding.encode(&format!("id,text\n1,{text}\n")).0.into_owned();
        assert_refused(Csv, &file, "neither UTF-8 nor Windows-1252");
        assert!(read(Text, file).lines[0].starts_with("1 0 !it is in neither"));
    }
}

#[test]
fn damaged_utf16_is_noticed() {
    let mut file = encodings("text\nab\ncd\n").swap_remove(6);
    file[13] = 0xd8;
    assert!(
        matches!(read(Csv, &file).records()[..], [bad, r#"{"text":"cd"}"#] if bad.starts_with('!'))
    );
    file.pop();
    assert_refused(Csv, &file, "middle of a character, on line 3");
}

#[test]
fn other_content_is_named() {
    for kind in [Json, Csv, Tsv, Text] {
        assert_refused(kind, b"\x1f\x8b\x08\0", "gzip");
        assert_refused(kind, b"\x28\xb5\x2f\xfd", "zstd");
        assert_refused(kind, b"BZh91AY&SY", "bzip2");
        assert_refused(kind, b"PK\x03\x04", "zip");
        assert_refused(kind, b"PAR1\x15\x04", "Parquet");
        assert_refused(kind, "version https://git-lfs.github.com/spec/v1\n", "LFS");
    }
    assert_refused(Json, "\n<!DOCTYPE html>", "HTML");
    assert_refused(Csv, r#"{"text": "a"}"#, "JSON");
    assert_eq!(read(Csv, "PAR1,PAR2\n1,2").records(), [r#"{"PAR1":1,"PAR2":2}"#]);
}

#[test]
fn a_record_has_a_limit() {
    let long = "x".repeat(MAX_RECORD_BYTES + 1);
    assert_refused(Csv, format!("text\na\n{long}"), "line 3 is too long");
    assert_refused(Json, format!("[\n{{\"a\":\"{long}\"}}]"), "line 2 is too long");
    assert_refused(Text, &long, "line 1 is too long");
}

#[test]
fn the_readers_error_passes_through_and_stays() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::new(io::ErrorKind::TimedOut, "too slow"))
        }
    }
    for (kind, file) in [(Json, "[{}]"), (Csv, "a,b\n1,2\n"), (Text, "abc")] {
        let layout =
            Layout::survey(kind, &|| Ok(Box::new(file.as_bytes())), &[], MAX_RECORD_BYTES).unwrap();
        let mut content = layout.convert(Box::new(file.as_bytes().chain(Broken)));
        for _ in 0..2 {
            let error = content.read_to_end(&mut Vec::new()).unwrap_err();
            assert_eq!((error.kind(), &*error.to_string()), (io::ErrorKind::TimedOut, "too slow"));
        }
    }
}
