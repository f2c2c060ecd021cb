//! A gzip file of one member, made of pieces that are compressed apart.
//!
//! Python reads a tar as a stream only up to the end of its first member, and says nothing of the rest.

use std::io::{self, Write};

use flate2::write::DeflateEncoder;

/// With no name, no time and no system.
pub const HEADER: &[u8] = &[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/// An empty block that is marked as the last.
const LAST_BLOCK: [u8; 2] = [3, 0];

/// Blocks that end on a whole byte, and after which others can follow.
pub fn piece(plain: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = DeflateEncoder::new(Vec::with_capacity(plain.len() / 2), Default::default());
    encoder.write_all(plain)?;
    encoder.flush()?;
    Ok(std::mem::take(encoder.get_mut()))
}

/// The checksum of what has the checksum `before`, followed by `plain`.
pub fn checksum(before: u32, plain: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(before);
    hasher.update(plain);
    hasher.finalize()
}

/// What follows the pieces of so many `plain_bytes`.
pub fn trailer(checksum: u32, plain_bytes: u64) -> Vec<u8> {
    [&LAST_BLOCK[..], &checksum.to_le_bytes(), &(plain_bytes as u32).to_le_bytes()].concat()
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn a_reader_of_one_member_gets_all_pieces() {
        let noise: Vec<u8> = (0..200_000_u32).map(|n| (n.wrapping_mul(n) >> 11) as u8).collect();
        let plain = [&b"first"[..], &noise, b"", b"last"];
        let (mut file, mut sum) = (HEADER.to_vec(), 0);
        for part in plain {
            file.extend(piece(part).unwrap());
            sum = checksum(sum, part);
        }
        file.extend(trailer(sum, plain.concat().len() as u64));
        let mut read = Vec::new();
        flate2::read::GzDecoder::new(&file[..]).read_to_end(&mut read).unwrap();
        assert!(read == plain.concat());
    }
}
