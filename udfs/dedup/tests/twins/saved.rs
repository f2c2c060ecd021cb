use std::io;

use dj_sql_core::Values;
use dj_sql_dedup::{SignatureReader, SignatureWriter};

/// Users have files like this, so these bytes must never change.
const VERSION_1: &[u8] = b"DJSQLSIG\x01\0\0\0\x04\0\0\0\x1b\0\0\0{\"algorithm\":\"x\",\"size\":55}\
    abcdefgh\x02\0\0\0\0\0\0\0\x05Y\xce\x83\xd2\x91\xdf\xb7DJSQLEND";
const PARAMETERS: &str = r#"{"algorithm":"x","size":55}"#;

fn values(json: &str) -> Values {
    serde_json::from_str(json).unwrap()
}

fn write(signatures: &[u8], width: usize) -> Vec<u8> {
    let mut writer = SignatureWriter::new(Vec::new(), &values(PARAMETERS), width).unwrap();
    signatures.chunks(width * 1000).for_each(|some| writer.write(some).unwrap());
    writer.finish().unwrap()
}

fn open(bytes: &[u8], parameters: &str, width: usize) -> io::Result<SignatureReader> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, bytes)?;
    SignatureReader::open(file.path(), &values(parameters), width)
}

fn read(bytes: &[u8], width: usize) -> io::Result<Vec<Vec<u8>>> {
    open(bytes, PARAMETERS, width)?.collect()
}

#[test]
fn version_1_is_fixed() {
    assert_eq!(
        write(b"abcdefgh", 4).escape_ascii().to_string(),
        VERSION_1.escape_ascii().to_string()
    );
    let reader = open(VERSION_1, r#"{"size":55,"algorithm":"x"}"#, 4).unwrap();
    assert_eq!(reader.rows(), 2);
    assert_eq!(reader.map(Result::unwrap).collect::<Vec<_>>(), [b"abcdefgh"]);
}

#[test]
fn signatures_come_back_whole() {
    for (rows, width, reads) in [(0, 8, 0), (2500, 1000, 3), (1024, 1024, 1), (2, 1 << 21, 2)] {
        let signatures: Vec<u8> = (0..rows * width).map(|n| (n % 251) as u8).collect();
        let chunks = read(&write(&signatures, width), width).unwrap();
        assert!(chunks.len() == reads && chunks.iter().all(|chunk| chunk.len() % width == 0));
        assert!(chunks.concat() == signatures);
    }
}

#[test]
fn any_cut_or_flipped_bit_is_an_error() {
    for file in [VERSION_1.to_vec(), write(&[], 4)] {
        for at in 0..file.len() {
            assert!(open(&file[..at], PARAMETERS, 4).is_err());
            for bit in 0..8 {
                let mut damaged = file.clone();
                damaged[at] ^= 1 << bit;
                assert!(read(&damaged, 4).is_err(), "byte {at}, bit {bit}");
            }
        }
    }
}

#[test]
fn a_refusal_says_why() {
    let refusal =
        |bytes, parameters, width| open(bytes, parameters, width).err().unwrap().to_string();
    assert_eq!(
        refusal(VERSION_1, r#"{"algorithm":"x","size":6,"lowercase":true}"#, 8),
        "The file's signatures were made with other parameters: size is 55 there and 6 here; \
         lowercase is not set there and true here."
    );
    assert_eq!(
        refusal(VERSION_1, r#"{"size":6}"#, 8),
        "The file's signatures were made with other parameters: algorithm is \"x\" there and not \
         set here."
    );
    assert_eq!(refusal(VERSION_1, PARAMETERS, 8), "The file's signatures have 4 bytes, not 8.");
    assert!(refusal(b"{\"text\": \"a\"}\n", PARAMETERS, 4).contains("does not hold signatures"));
    assert!(refusal(b"DJSQLSIG\x02\0\0\0", PARAMETERS, 4).contains("format version 2"));
    assert!(refusal(&VERSION_1[..75], PARAMETERS, 4).contains("incomplete"));
    let folder = SignatureReader::open(&std::env::temp_dir(), &Values::new(), 4);
    assert_eq!(folder.err().unwrap().to_string(), "It is not a regular file.");
}
