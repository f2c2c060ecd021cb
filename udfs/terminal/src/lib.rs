//! What dj-sql shows on a terminal. It all gives text, and writes nothing itself.

pub mod complete;
pub mod entry;
pub mod escape;
pub mod excerpt;
pub mod grid;
pub mod highlight;
mod lexer;
pub mod load;
pub mod progress;
pub mod rate;
pub mod style;
pub mod table;
pub mod text;

/// Seeded texts for property tests, each of up to `most` of the `pieces`.
#[cfg(test)]
fn jumbles<'a>(pieces: &'a [&str], most: usize) -> impl Iterator<Item = String> + 'a {
    let mut state = 1_u64;
    let mut below = move |limit: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    std::iter::repeat_with(move || {
        (0..below(most + 1)).map(|_| pieces[below(pieces.len())]).collect()
    })
}

#[cfg(test)]
const SQL_PIECES: &[&str] = &[
    "SELECT ",
    "FROM ",
    "AS ",
    "SET ",
    "docs",
    "words_num_filter",
    "(",
    ")",
    "[",
    ",",
    ";",
    ".",
    "'",
    "\"",
    "E'",
    "\\",
    "$$",
    "$a",
    "--",
    "/*",
    "*/",
    "\n",
    "\t",
    " ",
    "=>",
    "1e",
    "你",
    "é",
    "\x1b",
    "\u{202e}",
];
