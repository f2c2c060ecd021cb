//! The kinds of personal data, as patterns of Python's `re` module.

use std::borrow::Cow;

use dj_sql_core::OperatorError;

use super::clues::{self, Clue};
use crate::pattern::{Dialect, Pattern, Substitution};

/// A pattern to redact.
#[derive(Clone, Copy)]
pub struct Kind {
    pattern: &'static str,
    /// What the replacement starts with.
    kept: &'static str,
    clue: Option<Clue>,
}

impl Kind {
    const fn new(pattern: &'static str) -> Self {
        Self { pattern, kept: "", clue: None }
    }

    const fn keeping_group_1(self) -> Self {
        // `\1` would run on into a replacement that starts with a digit.
        Self { kept: r"\g<1>", ..self }
    }

    const fn with_clue(self, clue: Clue) -> Self {
        Self { clue: Some(clue), ..self }
    }
}

pub const PEM: &[Kind] =
    &[Kind::new(r"-----BEGIN [A-Z0-9 -]+-----[\s\S]*?-----END [A-Z0-9 -]+-----")];
pub const JWT: &[Kind] = &[Kind::new(r"\beyJ[A-Za-z0-9_=-]+\.[A-Za-z0-9_=-]+\.[A-Za-z0-9_=-]+\b")];
pub const URLS: &[Kind] = &[Kind::new(r#"https?://[^\s"'<>]+"#)];
pub const IPS: &[Kind] = &[
    Kind::new(concat!(
        r"(?<![0-9.])(?:(?:25[0-5]|2[0-4]\d|[01]?\d\d?)\.){3}",
        r"(?:25[0-5]|2[0-4]\d|[01]?\d\d?)(?![0-9])",
    ))
    .with_clue(clues::ipv4),
    Kind::new(r"\[[0-9a-fA-F:.]{3,}\](?::\d{1,5})?\b"),
];
pub const MACS: &[Kind] =
    &[Kind::new(r"(?<![0-9A-Fa-f:])(?:[0-9A-Fa-f]{2}[:-]){5}[0-9A-Fa-f]{2}\b")
        .with_clue(clues::mac)];
pub const PATHS: &[Kind] = &[
    Kind::new(r#"(^|[\s"'(\[=])/(?:User|home|tmp|etc|var|opt|Applications)[^\s"')\]]*"#)
        .keeping_group_1()
        .with_clue(clues::unix_path),
    Kind::new(r#"(^|[\s"'(\[=])[A-Za-z]:\\[^\s"')\]]*"#)
        .keeping_group_1()
        .with_clue(clues::windows_path),
    Kind::new(r#"(^|[\s"'(\[=])\\\\[^\s"')\]]+"#).keeping_group_1().with_clue(clues::network_path),
];
pub const EMAILS: &[Kind] =
    &[Kind::new(r"[a-zA-Z0-9][\w.+-]*@[\w.-]+\.(?:[a-zA-Z]{2,}|\w{2,})").with_clue(clues::email)];
pub const SECRETS: &[Kind] = &[Kind::new(concat!(
    r"(?i)(\b(?:api[_-]?key|apikey|secret|password|passwd|token|auth|authorization",
    r#"|credential|license[_-]?key)\s*[:=]\s*["']?)[^\s"',}\]]+"#,
))
.keeping_group_1()
.with_clue(clues::secret)];
pub const IDS: &[Kind] = &[Kind::new(concat!(
    r"(?i)\b(session[_-]?id|user[_-]?id|request[_-]?id|trace[_-]?id)",
    r#"\s*[:=]\s*["']?[\w.-]+"#,
))
.keeping_group_1()
.with_clue(clues::id)];
pub const CHANNELS: &[Kind] = &[Kind::new(concat!(
    r#"(?i)(\bchannel\s*[:=]\s*["']?|当前的\s*channel\s*[:：]\s*)"#,
    r"(?:feishu|dingtalk|wecom|wechat_work|email|mail|飞书|钉钉|企业微信|邮箱)\b",
))
.keeping_group_1()];
pub const OPEN_IDS: &[Kind] =
    &[Kind::new(r"(?i)\bou_[0-9a-f]{32}\b"), Kind::new(r"\b(?:ou_|u_|uid_)[0-9a-zA-Z_-]{16,64}\b")];
pub const PHONES: &[Kind] =
    &[Kind::new(r"\b1[3-9]\d{9}\b"), Kind::new(r"\+\d{1,4}[-.\s]?\d{6,14}\b")];
pub const ID_CARDS: &[Kind] = &[Kind::new(concat!(
    r"\b[1-9]\d{5}(?:19|20)\d{2}(?:0[1-9]|1[0-2])",
    r"(?:0[1-9]|[12]\d|3[01])\d{3}[\dXx]\b",
))
.with_clue(clues::id_card)];

/// A compiled pattern, and what its matches become.
pub struct Rule {
    clue: Option<Clue>,
    substitution: Substitution,
}

impl Rule {
    /// The rule for a kind. `name` is the argument that gave `replacement`.
    pub fn built_in(kind: Kind, name: &str, replacement: &str) -> Result<Self, OperatorError> {
        Ok(Self {
            clue: kind.clue,
            ..Self::new(name, kind.pattern, &[kind.kept, replacement].concat())?
        })
    }

    /// The rule that the argument `name` gives.
    pub fn new(name: &str, pattern: &str, replacement: &str) -> Result<Self, OperatorError> {
        let substitution =
            Pattern::new(name, pattern, Dialect::Re)?.replacing(name, replacement)?;
        Ok(Self { clue: None, substitution })
    }

    /// Replaces every match.
    pub fn apply<'a>(&self, text: &'a str) -> Result<Cow<'a, str>, OperatorError> {
        match self.clue {
            Some(clue) if !clue(text) => Ok(text.into()),
            _ => self.substitution.apply(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::for_texts;

    #[test]
    fn a_clue_hides_no_match() {
        const PIECES: &[&str] = &[
            " ",
            " ",
            "1.",
            "2.٣.",
            "4",
            "0a:",
            "b1-2c:3d:",
            "ff",
            "/tmp",
            "C:",
            "\\",
            "\\",
            "a@",
            "é.",
            " 110101199003071234",
            "x",
            " paſſwd",
            " API_\u{212a}EY",
            " userİd",
            "=",
        ];
        for kind in [IPS, MACS, PATHS, EMAILS, SECRETS, IDS, ID_CARDS].concat() {
            let fast = Rule::built_in(kind, "", "-").unwrap();
            for_texts(PIECES, 30, |text| {
                assert_eq!(fast.apply(text), fast.substitution.apply(text))
            });
        }
    }
}
