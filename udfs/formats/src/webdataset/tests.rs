use std::io::{self, Cursor};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tar::{Builder, EntryType, Header};

use super::*;

fn append(builder: &mut Builder<Vec<u8>>, kind: EntryType, name: &str, content: &[u8]) {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(content.len() as u64);
    builder.append_data(&mut header, name, content).unwrap();
}

fn archive(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut builder = Builder::new(Vec::new());
    for (name, content) in files {
        append(&mut builder, EntryType::Regular, name, content);
    }
    builder.into_inner().unwrap()
}

fn open(bytes: &[u8]) -> Samples {
    Samples::new(Archive::new(Box::new(Cursor::new(bytes.to_vec())), 0, None), 1 << 20)
}

fn read(bytes: &[u8]) -> io::Result<Vec<Sample>> {
    let mut samples = open(bytes);
    std::iter::from_fn(|| samples.read(|_| true).transpose()).collect()
}

fn outline(bytes: &[u8]) -> Vec<String> {
    let line = |sample: Sample| {
        let columns: Vec<_> = sample.members.into_iter().map(|it| it.column).collect();
        sample.fault.unwrap_or(format!("{}: {}", sample.key, columns.join(" ")))
    };
    read(bytes).unwrap().into_iter().map(line).collect()
}

#[test]
fn neighbours_with_one_key_are_a_sample_whatever_litter_lies_between() {
    let names = ["v1.0/a.JPG", "v1.0/._a.txt", "LICENSE", "v1.0/a.left.txt", "__meta__/a.b", "b.c"];
    let bytes = archive(&names.map(|name| (name, &b"x"[..])));
    assert_eq!(outline(&bytes), ["v1.0/a: jpg left.txt", "b: c"]);
    let mut samples = open(&bytes);
    samples.read(|_| false).unwrap();
    assert_eq!(samples.strays, Some((2, "LICENSE".to_owned())));
}

#[test]
fn long_names_are_read_in_both_styles_and_so_are_joined_archives() {
    let long = "é".repeat(90);
    let mut builder = Builder::new(Vec::new());
    let path = format!("{long}.txt");
    builder.append_pax_extensions([("note", &b"a\nb"[..]), ("path", path.as_bytes())]).unwrap();
    append(&mut builder, EntryType::Regular, "short.txt", b"x");
    append(&mut builder, EntryType::Directory, "folder.d", b"");
    append(&mut builder, EntryType::Regular, &format!("{long}.jpg"), b"x");
    let joined = [builder.into_inner().unwrap(), archive(&[("b.txt", b"")])].concat();
    assert_eq!(outline(&joined), [format!("{long}: txt jpg"), "b: txt".to_owned()]);
}

#[test]
fn a_link_or_a_repeated_member_costs_its_sample() {
    let mut builder = Builder::new(Vec::new());
    append(&mut builder, EntryType::Link, "a.jpg", b"");
    for name in ["a.txt", "b.txt", "b.TXT", "c.txt"] {
        append(&mut builder, EntryType::Regular, name, b"x");
    }
    let found = outline(&builder.into_inner().unwrap());
    assert!(found[0].starts_with("`a.jpg` is a link"));
    assert_eq!(found[1..], ["`b.TXT` is there twice", "c: txt"]);
}

#[test]
fn no_cut_before_the_end_goes_unnoticed() {
    let bytes = archive(&[("a.txt", &[1; 700]), (&format!("{}.txt", "b".repeat(120)), b"x")]);
    for length in 0..bytes.len() - BLOCK {
        assert!(read(&bytes[..length]).is_err(), "{length}");
    }
    let error = read(b"\x1f\x8b\x08").unwrap_err();
    assert!(error.to_string().contains("gzip"));
}

#[test]
fn what_is_not_needed_is_jumped_over_and_may_have_any_size() {
    let bytes = archive(&[("a.mp4", &[1; 5000]), ("a.txt", b"x"), ("b.mp4", &[1; 5000])]);
    let (jumps, all) = (Arc::new(AtomicUsize::new(0)), bytes.clone());
    let counted = jumps.clone();
    let open = Box::new(move |offset: u64| {
        counted.fetch_add(1, Ordering::Relaxed);
        Ok(Box::new(Cursor::new(all[offset as usize..].to_vec())) as crate::Content)
    });
    let archive = Archive::new(Box::new(Cursor::new(bytes)), 0, Some(Jump { least: 1000, open }));
    let mut samples = Samples::new(archive, 100);
    let first = samples.read(|column| column == "txt").unwrap().unwrap();
    assert_eq!((&first.members[1].content[..], jumps.load(Ordering::Relaxed)), (&b"x"[..], 1));
    assert_eq!(samples.read(|_| true).unwrap_err().kind(), io::ErrorKind::FileTooLarge);
}

#[test]
fn a_file_is_named_by_its_path_or_else_by_its_content() {
    assert_eq!(file_suffix(Some("https://h/a.PNG?v=1.2"), b""), "png");
    assert_eq!(file_suffix(Some("a.php"), b"\xff\xd8\xff"), "jpg");
    assert_eq!(file_suffix(Some("a.npy"), b""), "npy");
    assert_eq!(file_suffix(Some("a.json"), b"\xff"), "bin");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_keys_and_columns_come_back_as_as_many_samples_and_members(
        rows in prop::collection::vec(
            (
                prop::option::of(prop_oneof!["(a|_1|_2|__|\\.|/|\0|é{60}){0,5}", "a(_[0-3])?"]),
                prop::collection::vec("(a|A|__|key|dj_|\\.|/|\\\\){0,4}", 1..4),
            ),
            1..6,
        )
    ) {
        let (mut naming, mut bytes) = (Naming::default(), Vec::new());
        for (key, columns) in &rows {
            let mut draft = Draft::default();
            columns.iter().for_each(|column| draft.add(column, column.clone().into()));
            draft.write(&naming.next(key.as_deref()), &mut bytes);
        }
        bytes.extend(END);
        let samples = read(&bytes).unwrap();
        prop_assert_eq!(samples.len(), rows.len());
        for (sample, (_, columns)) in samples.iter().zip(&rows) {
            prop_assert!(sample.members.iter().map(|it| &it.content).eq(columns.iter().map(String::as_bytes)));
        }
        for entry in tar::Archive::new(&bytes[..]).entries().unwrap() {
            let path = entry.unwrap().path().unwrap().into_owned();
            prop_assert!(path.is_relative() && path.iter().all(|part| part != ".."));
        }
    }

    #[test]
    fn damage_to_a_header_is_an_error(at in 0..BLOCK, second: bool, change in 1..=255_u8) {
        let mut bytes = archive(&[("a.txt", b"x"), ("b.txt", b"y")]);
        // A checksum can be written in more than one way.
        prop_assume!(!(148..156).contains(&at));
        bytes[at + usize::from(second) * 2 * BLOCK] ^= change;
        prop_assert!(read(&bytes).is_err());
    }
}
