//! A question and its answer, and the parts of them that an operator can rewrite.

use crate::kit::*;

/// The markers are those that Data-Juicer's patterns look for.
pub const PAIR: &str = "【问题】\n{}\n【回答】\n{}";

arguments! {
    pub struct Pair {
        /// The field with the question.
        pub query_key: String = "query",
        /// The field with the answer.
        pub response_key: String = "response",
    }
}

impl Pair {
    pub fn keys(&self) -> [&str; 2] {
        [&self.query_key, &self.response_key]
    }

    /// The row's pair in `template`.
    pub fn show(&self, row: &Row, template: &Template) -> Result<String> {
        Ok(template.fill(&[&row.text(&self.query_key)?, &row.text(&self.response_key)?]))
    }

    /// The columns of the part `P`.
    pub fn writes<P: Part>(&self) -> Vec<Written> {
        let keys = self.keys().into_iter().zip(P::REWRITES).filter(|(_, is_new)| *is_new);
        keys.map(|(key, _)| Written::column(text_field(key))).collect()
    }

    /// The edit that a reply asks for. With one part, that is all of it. A blank text is ignored.
    pub fn edit<P: Part>(&self, reply: &str, pattern: &Finder<2>) -> Result<Value> {
        let texts = match P::REWRITES {
            [true, true] => pattern.at_start(reply)?,
            rewrites => rewrites.map(|is_new| if is_new { reply } else { "" }),
        };
        not_blank(&texts.concat())?;
        let fields = self.keys().into_iter().zip(texts);
        Ok(fields.filter_map(|(key, text)| Some((key, not_blank(text).ok()?))).collect())
    }
}

/// An operator's name and help, and what it asks of the model.
pub struct Wording {
    pub name: &'static str,
    pub help: &'static str,
    pub system: &'static str,
}

pub trait Part: Default {
    /// Whether it takes in the question, and the answer.
    const REWRITES: [bool; 2];
    const OPTIMIZE: Wording;
    const CALIBRATE: Wording;
}

arguments! { pub struct Both {} }

impl Part for Both {
    const REWRITES: [bool; 2] = [true, true];
    const OPTIMIZE: Wording = Wording {
        name: "optimize_qa_mapper",
        help: "Has a language model make a question and its answer fuller and more exact.",
        system: "The user gives a question, after 【问题】, and its answer, after 【回答】. Make both \
            fuller and more exact, in the language that they are in. Reply in this form, with the \
            markers unchanged:\n【问题】\n<the new question>\n【回答】\n<the new answer>",
    };
    const CALIBRATE: Wording = Wording {
        name: "calibrate_qa_mapper",
        help: "Has a language model correct a question and its answer by a reference text.",
        system: "The user gives a reference, a question, after 【问题】, and its answer, after \
            【回答】. Correct and complete both by the reference, in the language that they are in. \
            Reply with exactly these four lines, with the markers unchanged:\n\
            【问题】\n<the new question, on one line>\n【回答】\n<the new answer, on one line>",
    };
}

arguments! { pub struct Query {} }

impl Part for Query {
    const REWRITES: [bool; 2] = [true, false];
    const OPTIMIZE: Wording = Wording {
        name: "optimize_query_mapper",
        help: "Has a language model make a question more specific, so that its answer still fits.",
        system: "The user gives a question, after 【问题】, and its answer, after 【回答】. Make the \
            question more specific, in its own language, so that the answer still fits. Reply with \
            the new question alone, without a marker.",
    };
    const CALIBRATE: Wording = Wording {
        name: "calibrate_query_mapper",
        help: "Has a language model correct a question by a reference text.",
        system: "The user gives a reference, a question, after 【问题】, and its answer, after \
            【回答】. Correct and complete the question by the reference, in its own language, so \
            that the answer still fits. Reply with the new question alone, without a marker.",
    };
}

arguments! { pub struct Response {} }

impl Part for Response {
    const REWRITES: [bool; 2] = [false, true];
    const OPTIMIZE: Wording = Wording {
        name: "optimize_response_mapper",
        help: "Has a language model make the answer to a question fuller.",
        system: "The user gives a question, after 【问题】, and its answer, after 【回答】. Make the \
            answer fuller and more concrete, in its own language, and keep it to the question. \
            Reply with the new answer alone, without a marker.",
    };
    const CALIBRATE: Wording = Wording {
        name: "calibrate_response_mapper",
        help: "Has a language model correct the answer to a question by a reference text.",
        system: "The user gives a reference, a question, after 【问题】, and its answer, after \
            【回答】. Correct and complete the answer by the reference, in its own language, and \
            keep it to the question. Reply with the new answer alone, without a marker.",
    };
}
