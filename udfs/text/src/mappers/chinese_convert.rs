use std::borrow::Cow;
use std::sync::OnceLock;

use dj_sql_core::{Document, Mapper, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::chinese::{Converter, Mode};

/// Converts between Simplified Chinese, Traditional Chinese and Japanese kanji, as OpenCC does.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ChineseConvert {
    /// From what to what: `s2t`, `t2s`, `s2tw`, `tw2s`, `s2hk`, `hk2s`, `s2twp`, `tw2sp`, `t2tw`,
    /// `tw2t`, `hk2t`, `t2hk`, `t2jp` or `jp2t`. `s` is Simplified, `t` Traditional, `tw` Taiwan's,
    /// `hk` Hong Kong's and `jp` Japan's. A final `p` converts regional words too.
    mode: Mode,
    #[serde(skip)]
    converter: OnceLock<Converter>,
}

impl Mapper for ChineseConvert {
    const NAME: &str = "chinese_convert_mapper";

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        Ok(self.converter.get_or_init(|| Converter::new(self.mode)).convert(document.text()))
    }
}

#[cfg(test)]
mod tests {
    use dj_sql_core::Definition;
    use serde_json::json;

    use super::*;
    use crate::testing::{map, refusal};

    #[test]
    fn converts_by_phrase_and_goes_on_after_nul() {
        let convert = |mode, text| map::<ChineseConvert>(json!({"mode": mode}), text);
        assert_eq!(map::<ChineseConvert>(json!({}), "头发\0发现"), "頭髮\0發現");
        assert_eq!(convert("s2twp", "鼠标里的软件"), "滑鼠裡的軟體");
        assert_eq!(convert("tw2sp", "滑鼠裡的軟體"), "鼠标里的软件");
        assert_eq!(convert("t2jp", "國學"), "国学");
    }

    #[test]
    fn an_unknown_mode_is_refused_with_the_known_ones() {
        let message = refusal(Definition::mapper::<ChineseConvert>(), json!({"mode": "s2jp"}));
        assert!(message.starts_with("argument `mode`: expected one of `s2t`, `t2s`"), "{message}");
    }
}
