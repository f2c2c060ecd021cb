//! The dictionaries of OpenCC 1.1.9 (Apache-2.0), from the crate `hanconv`.

use std::sync::OnceLock;

use hanconv::Dictionary as Bundled;

use super::trie::Trie;

/// The crate's `STPhrases` is a little newer than 1.1.9's, which lacks these keys.
const ADDED_SINCE: &str = "一出 不断发现 不断发生 不断发酵 图昆线 干支流 平日里 日里雪冷 松发 标里镇 \
    沾临高速 沾会高速 沾青线 澄江 生发中心 节日里 谷阳 谷阳县 谷阳竖 谷阳街道 谷阳郡 谷阳镇 鼠标里面";
/// And 1.1.9 has these values.
const CHANGED_SINCE: [(&str, &str); 4] =
    [("日里", "日裏"), ("林俊杰", "林俊杰"), ("索面", "索麪"), ("出戏", "出戏")];

/// One of OpenCC's files. It costs nothing until it is used.
pub struct Dictionary {
    bundled: Bundled,
    trie: OnceLock<Trie>,
}

impl Dictionary {
    const fn new(bundled: Bundled) -> Self {
        Self { bundled, trie: OnceLock::new() }
    }

    /// Keys and values. Of those with the same key, the first counts.
    pub fn entries(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let is_newer = matches!(self.bundled, Bundled::STPhrases);
        let changed = CHANGED_SINCE.into_iter().filter(move |_| is_newer);
        let added: Vec<_> = ADDED_SINCE.split(' ').filter(|_| is_newer).collect();
        changed.chain(self.bundled.iter().filter(move |(key, _)| !added.contains(key)))
    }

    /// The entries, ready for searches.
    pub fn trie(&self) -> &Trie {
        self.trie.get_or_init(|| Trie::new(self.entries()))
    }
}

pub static ST_CHARACTERS: Dictionary = Dictionary::new(Bundled::STCharacters);
pub static ST_PHRASES: Dictionary = Dictionary::new(Bundled::STPhrases);
pub static TS_CHARACTERS: Dictionary = Dictionary::new(Bundled::TSCharacters);
pub static TS_PHRASES: Dictionary = Dictionary::new(Bundled::TSPhrases);
pub static TW_PHRASES: Dictionary = Dictionary::new(Bundled::TWPhrases);
pub static TW_PHRASES_REV: Dictionary = Dictionary::new(Bundled::TWPhrasesRev);
pub static TW_VARIANTS: Dictionary = Dictionary::new(Bundled::TWVariants);
pub static TW_VARIANTS_REV: Dictionary = Dictionary::new(Bundled::TWVariantsRev);
pub static TW_VARIANTS_REV_PHRASES: Dictionary = Dictionary::new(Bundled::TWVariantsRevPhrases);
pub static HK_VARIANTS: Dictionary = Dictionary::new(Bundled::HKVariants);
pub static HK_VARIANTS_REV: Dictionary = Dictionary::new(Bundled::HKVariantsRev);
pub static HK_VARIANTS_REV_PHRASES: Dictionary = Dictionary::new(Bundled::HKVariantsRevPhrases);
pub static JP_CHARACTERS: Dictionary = Dictionary::new(Bundled::JPShinjitaiCharacters);
pub static JP_PHRASES: Dictionary = Dictionary::new(Bundled::JPShinjitaiPhrases);
pub static JP_VARIANTS: Dictionary = Dictionary::new(Bundled::JPVariants);
pub static JP_VARIANTS_REV: Dictionary = Dictionary::new(Bundled::JPVariantsRev);
