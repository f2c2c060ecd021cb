//! What an operator reads from a row.

use arrow_schema::DataType;

/// A value that an operator reads, and where a recipe finds it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Operand {
    /// The name of the parameter in SQL.
    pub name: &'static str,
    /// Its kind.
    pub kind: Input,
    /// Whether it can be left out, or be null.
    pub is_optional: bool,
    /// Whether a recipe keeps a row without it, with an empty statistic. If not, it rejects the row.
    pub may_be_absent: bool,
    /// The argument of a recipe's step that names its column.
    pub key: Option<&'static str>,
    /// The argument of a recipe's step that builds it from the row's fields, as a Python format
    /// string. The engine fills it in, so the operator never gets this argument, nor `key`.
    pub template: Option<&'static str>,
    /// The argument that lists rows to compare with. A recipe turns each into its text, as it does
    /// the rows of the data set, so the operator gets a list of strings.
    pub examples: Option<&'static str>,
}

impl Operand {
    /// The row's text.
    pub const TEXT: Self = Self {
        name: "text",
        kind: Input::Text,
        is_optional: false,
        may_be_absent: false,
        key: Some("text_key"),
        template: None,
        examples: None,
    };
    /// The field that the step's `field_key` names.
    pub const FIELD: Self = Self {
        name: "value",
        kind: Input::Value,
        may_be_absent: true,
        key: Some("field_key"),
        ..Self::TEXT
    };
    /// Several of the row's fields, which [`Fields::Together`](crate::Fields::Together) names.
    pub const ROW: Self = Self { name: "row", kind: Input::Value, key: None, ..Self::TEXT };
    /// A struct of values, as they are.
    pub const COLUMNS: Self = Self { kind: Input::Columns, ..Self::ROW };
    /// The row's images.
    pub const IMAGES: Self = Self {
        name: "images",
        kind: Input::Images,
        may_be_absent: true,
        key: Some("image_key"),
        ..Self::TEXT
    };
    /// The row's videos.
    pub const VIDEOS: Self =
        Self { name: "videos", kind: Input::Videos, key: Some("video_key"), ..Self::IMAGES };
    /// The row's sounds.
    pub const AUDIOS: Self =
        Self { name: "audios", kind: Input::Audios, key: Some("audio_key"), ..Self::IMAGES };
}

/// The kinds of value that operators read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Input {
    /// A string.
    Text,
    /// A path, bytes, a `{bytes, path}` struct, or a list of those.
    Images,
    /// The same. In a list, a list of images stands for the video that has those frames.
    Videos,
    /// The same as images.
    Audios,
    /// A string, or a list of messages: structs whose `content` is a string. A recipe reads the
    /// column `messages` if there is one.
    Dialogue,
    /// A value of any type, which the operator gets as JSON. That includes null.
    Value,
    /// A struct of any members, which the operator gets as Arrow.
    Columns,
}

impl Input {
    /// Whether it is images, videos or sounds.
    pub fn is_media(self) -> bool {
        matches!(self, Self::Images | Self::Videos | Self::Audios)
    }

    /// Whether a column of this type can be the input.
    pub fn accepts(self, data_type: &DataType) -> bool {
        use DataType::*;
        match (self, data_type) {
            (Self::Columns, _) => matches!(data_type, Struct(_)),
            (Self::Value, _) | (_, Null | Utf8 | LargeUtf8 | Utf8View) => true,
            (_, Dictionary(_, values)) => Self::Text.accepts(values),
            (_, Binary | LargeBinary | BinaryView) => self.is_media(),
            (_, Struct(fields)) if self.is_media() => {
                fields.iter().any(|field| matches!(field.name().as_str(), "bytes" | "path"))
            }
            (_, List(item) | LargeList(item) | FixedSizeList(item, _)) if self.is_media() => {
                let nested = matches!(item.data_type(), List(_) | LargeList(_) | FixedSizeList(..));
                (!nested || self == Self::Videos) && Self::Images.accepts(item.data_type())
            }
            (Self::Dialogue, List(item) | LargeList(item)) => {
                let Struct(fields) = item.data_type() else { return false };
                fields.find("content").is_some_and(|(_, it)| Self::Text.accepts(it.data_type()))
            }
            _ => false,
        }
    }

    /// What it is, in words.
    pub fn description(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Value => "any value",
            Self::Columns => "a struct",
            Self::Images => "an image (a path, bytes, a {bytes, path} struct, or a list of those)",
            Self::Videos => "a video (a path, bytes, a {bytes, path} struct, or a list of those)",
            Self::Audios => "a sound (a path, bytes, a {bytes, path} struct, or a list of those)",
            Self::Dialogue => "text, or a list of messages that have a `content`",
        }
    }
}
