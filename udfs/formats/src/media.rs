//! Tells images, videos and sounds by their names, or else by their first bytes.

/// What a media file holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Medium {
    /// A picture.
    Image,
    /// A film.
    Video,
    /// A sound.
    Audio,
}

/// A part of a file's start, where it lies, and the suffix that it stands for.
const SIGNATURES: [(usize, &[u8], &str); 14] = [
    (0, b"\xff\xd8\xff", "jpg"),
    (0, b"\x89PNG", "png"),
    (0, b"GIF8", "gif"),
    (0, b"II*\0", "tiff"),
    (0, b"MM\0*", "tiff"),
    (8, b"WEBP", "webp"),
    (8, b"WAVE", "wav"),
    (0, b"fLaC", "flac"),
    (0, b"OggS", "ogg"),
    (0, b"ID3", "mp3"),
    (0, b"\x1a\x45\xdf\xa3", "mkv"),
    (4, b"ftypavif", "avif"),
    (4, b"ftypM4A", "m4a"),
    (4, b"ftyp", "mp4"),
];

impl Medium {
    /// In the order of their columns.
    pub const ALL: [Self; 3] = [Self::Image, Self::Video, Self::Audio];

    /// What a suffix in lower case stands for.
    pub fn of_suffix(suffix: &str) -> Option<Self> {
        Some(match suffix {
            "jpg" | "jpeg" | "jfif" | "png" | "gif" | "webp" | "bmp" | "tif" | "tiff" | "avif"
            | "heic" | "heif" | "ppm" | "pgm" | "pbm" | "pnm" => Self::Image,
            "mp4" | "m4v" | "mov" | "mkv" | "webm" | "avi" | "mpg" | "mpeg" | "wmv" | "flv"
            | "ogv" | "3gp" => Self::Video,
            "wav" | "flac" | "mp3" | "m4a" | "aac" | "ogg" | "oga" | "opus" | "wma" | "aif"
            | "aiff" => Self::Audio,
            _ => return None,
        })
    }

    /// The suffix of a file that starts so.
    pub fn sniff(start: &[u8]) -> Option<&'static str> {
        let has = |at, part| start.get(at..).is_some_and(|rest: &[u8]| rest.starts_with(part));
        SIGNATURES.iter().find(|(at, part, _)| has(*at, part)).map(|(.., suffix)| *suffix)
    }

    /// Data-Juicer's column for a row's list of such files.
    pub fn column(self) -> &'static str {
        ["images", "videos", "audios"][self as usize]
    }
}
