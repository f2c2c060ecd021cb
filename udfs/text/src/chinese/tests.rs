use foldhash::HashMap;

use super::Mode::*;
use super::*;
use crate::testing::for_texts;

type Entries = HashMap<&'static str, &'static str>;

fn entries(dictionary: &Dictionary) -> Entries {
    let all: Vec<_> = dictionary.entries().collect();
    all.into_iter().rev().collect()
}

/// The text in pieces, each with its value if it is a key.
fn pieces<'a>(mut text: &'a str, group: &[Entries]) -> Vec<(&'a str, Option<&'static str>)> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let longest = |entries: &Entries| {
            (1..=text.len())
                .rev()
                .find_map(|end| Some((end, Some(*entries.get(text.get(..end)?)?))))
        };
        let (end, value) =
            group.iter().find_map(longest).unwrap_or((text.ceil_char_boundary(1), None));
        pieces.push((&text[..end], value));
        text = &text[end..];
    }
    pieces
}

#[test]
fn converts_as_a_plain_search_of_every_segment_does() {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "头", "发", "干", "乾", "燥", "著", "作", "名", "里", "裡", "面", "鼠标", "内存", "软件", "軟體",
        "記憶體", "U", "盘", "一", "只", "台", "風", "弁", "護", "國", "衞", "𠮶", "𡻕", " ", "\0", "é",
    ];
    for mode in [S2t, T2s, S2tw, Tw2s, S2hk, Hk2s, S2twp, Tw2sp, T2tw, Tw2t, Hk2t, T2hk, T2jp, Jp2t]
    {
        let (converter, (segmenter, groups)) = (Converter::new(mode), mode.configuration());
        let segmenter = [entries(segmenter)];
        let groups: Vec<Vec<_>> =
            groups.into_iter().map(|group| group.into_iter().map(entries).collect()).collect();
        let convert = |segment: String, group: &Vec<Entries>| {
            pieces(&segment, group).into_iter().map(|(key, value)| value.unwrap_or(key)).collect()
        };
        for_texts(PIECES, 8, |text| {
            let plain: String = pieces(text, &segmenter)
                .chunk_by(|a, b| a.1.is_none() && b.1.is_none())
                .map(|run| groups.iter().fold(run.iter().map(|piece| piece.0).collect(), convert))
                .collect();
            assert_eq!(converter.convert(text), plain, "{mode:?}");
        });
    }
}

#[test]
fn phrases_are_those_of_1_1_9() {
    assert_eq!(entries(&ST_PHRASES).len(), 49_096);
    assert_eq!(Converter::new(S2t).convert("林俊杰，谷阳"), "林俊杰，谷陽");
}

#[test]
fn borrows_what_stays_the_same() {
    for text in ["plain", "é 中文"] {
        assert!(matches!(Converter::new(S2twp).convert(text), Cow::Borrowed(_)));
    }
}
