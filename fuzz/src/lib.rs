//! What the targets for language models share.

use std::io::Write;

use tempfile::NamedTempFile;

/// A file of these bytes, for a reader that maps its model.
pub fn written(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().expect("a temporary file can be made");
    file.write_all(bytes).expect("a temporary file can be written");
    file
}

/// Texts to try a model on. The last is from its own file, to reach words that the fuzzer has made.
pub fn texts(model: &[u8]) -> [String; 4] {
    let middle = &model[model.len() / 2..];
    [
        "",
        "and the wind turns the tide turns and the boats stay when the wind drops",
        "  La marée\ttourne <unk> ＡＢ ﬁ 潮水 转向 η οδος 🌊 12.5 </s> ",
        &String::from_utf8_lossy(&middle[..middle.len().min(200)]).replace('\0', " "),
    ]
    .map(str::to_owned)
}
