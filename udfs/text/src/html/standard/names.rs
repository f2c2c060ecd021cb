//! The names of elements, grouped by the rules that apply to them.

use std::sync::LazyLock;

use foldhash::HashMap;

/// Elements that the parser treats alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Role {
    Html, Head, Body, Frameset, Frame, Metadata, Title, Style, Noframes, Script, Template, Noscript,
    Block, Division, UnorderedList, OrderedList, Item, Term, Paragraph, Heading, Pre, Form, Button,
    Object, Select, Plaintext, Textarea, Xmp, Iframe, Noembed,
    Table, Caption, Columns, Column, Section, Row, Cell,
    Break, Rule, Input, Void, Parameter,
    Anchor, Nobr, Formatting, Choice, Svg, Math, Other,
}

use Role::*;

const ROLES: &[(Role, &str)] = &[
    (Html, "html"),
    (Head, "head"),
    (Body, "body"),
    (Frameset, "frameset"),
    (Frame, "frame"),
    (Metadata, "base basefont bgsound link meta"),
    (Title, "title"),
    (Style, "style"),
    (Noframes, "noframes"),
    (Script, "script"),
    (Template, "template"),
    (Noscript, "noscript"),
    (Block, "article aside blockquote center details dialog dir dl fieldset figcaption figure"),
    (Block, "footer header hgroup main menu nav search section summary"),
    (Division, "div address"),
    (UnorderedList, "ul"),
    (OrderedList, "ol"),
    (Item, "li"),
    (Term, "dd dt"),
    (Paragraph, "p"),
    (Heading, "h1 h2 h3 h4 h5 h6"),
    (Pre, "pre listing"),
    (Form, "form"),
    (Button, "button"),
    (Object, "applet marquee object"),
    (Select, "select"),
    (Plaintext, "plaintext"),
    (Textarea, "textarea"),
    (Xmp, "xmp"),
    (Iframe, "iframe"),
    (Noembed, "noembed"),
    (Table, "table"),
    (Caption, "caption"),
    (Columns, "colgroup"),
    (Column, "col"),
    (Section, "tbody tfoot thead"),
    (Row, "tr"),
    (Cell, "td th"),
    (Break, "br"),
    (Rule, "hr"),
    (Input, "input"),
    (Void, "area embed image img keygen wbr"),
    (Parameter, "param source track"),
    (Anchor, "a"),
    (Nobr, "nobr"),
    (Formatting, "b big code em font i s small strike strong tt u"),
    (Choice, "option"),
    (Svg, "svg"),
    (Math, "math"),
    // Listed only because they are common, and the other names take longer to look up.
    (Other, "span abbr cite g kbd label path samp sub sup time use var"),
];

/// An element's name, in any case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Name {
    pub role: Role,
    /// A small number of its own. The headings share one, since any of them closes any other.
    pub id: u32,
}

/// The first name that has the role.
impl From<Role> for Name {
    fn from(role: Role) -> Self {
        Self { role, id: role as u32 }
    }
}

static KNOWN: LazyLock<HashMap<u128, Name>> = LazyLock::new(|| {
    let (mut known, mut previous) = (HashMap::default(), None);
    for (role, names) in ROLES {
        for key in names.split(' ').filter_map(pack) {
            let is_first = previous.replace(role) != Some(role) || *role == Heading;
            let id = if is_first { *role as u32 } else { Other as u32 + known.len() as u32 };
            known.insert(key, Name { role: *role, id });
        }
    }
    known
});

/// A short name as a number. Its first byte is a letter, so no two names give the same.
fn pack(name: &str) -> Option<u128> {
    let push = |key: u128, byte: u8| key << 8 | u128::from(byte.to_ascii_lowercase());
    (name.len() <= size_of::<u128>()).then(|| name.bytes().fold(0, push))
}

/// Numbers the names of one document.
#[derive(Default)]
pub struct Names(HashMap<String, u32>);

impl Names {
    /// The name that is spelled so.
    #[inline]
    pub fn get(&mut self, spelling: &str) -> Name {
        pack(spelling).and_then(|key| KNOWN.get(&key).copied()).unwrap_or_else(|| {
            let next = Other as u32 + (KNOWN.len() + self.0.len()) as u32;
            Name { role: Other, id: *self.0.entry(spelling.to_ascii_lowercase()).or_insert(next) }
        })
    }
}
