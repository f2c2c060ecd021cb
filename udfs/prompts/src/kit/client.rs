//! Asks a model until its reply can be used.

use dj_sql_llm::{Model, Reply, Request};
use dj_sql_media::MediaFile;

use super::{Document, OperatorError, Result, Value, Values, json};

/// The characters of a reply that an error shows.
const EXCERPT: usize = 200;

/// A model, and how it is asked.
#[derive(Clone, Default)]
pub struct Client {
    pub model: Model,
    pub sampling: Values,
    pub tries: usize,
    /// Whether a reply that has reached its limit of tokens will do.
    pub may_be_cut: bool,
    seed: u128,
}

impl Client {
    pub fn new(model: Model, sampling: Values, tries: usize) -> Self {
        Self { model, sampling, tries, ..Self::default() }
    }

    /// One that shares no cached reply with those of other seeds.
    pub fn seeded(&self, seed: u128) -> Self {
        Self { seed, ..self.clone() }
    }

    /// What `parse` makes of the first reply that it accepts.
    pub fn ask<T>(
        &self,
        document: &Document<'_>,
        messages: &[Value],
        parse: impl Fn(&str) -> Result<T>,
    ) -> Result<T> {
        self.ask_counted(document, messages, |reply| parse(&reply.text))
    }

    /// The same, where `parse` also sees the counts of tokens.
    pub fn ask_counted<T>(
        &self,
        document: &Document<'_>,
        messages: &[Value],
        parse: impl Fn(&Reply) -> Result<T>,
    ) -> Result<T> {
        self.retry(|attempt| self.read(document, messages, attempt, &parse), |_| true)
    }

    /// The same for a list. An empty one is tried again too, but will do in the end.
    pub fn ask_list<T>(
        &self,
        document: &Document<'_>,
        messages: &[Value],
        parse: impl Fn(&str) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let once = |attempt| self.read(document, messages, attempt, |reply| parse(&reply.text));
        self.retry(once, |list| !list.is_empty())
    }

    /// The first result of `once` that `is_enough`, or else its last result, or its last error.
    pub fn retry<T>(
        &self,
        once: impl Fn(usize) -> Result<T>,
        is_enough: impl Fn(&T) -> bool,
    ) -> Result<T> {
        let (mut meagre, mut attempt) = (None, 0);
        loop {
            let outcome = once(attempt);
            attempt += 1;
            match outcome {
                Ok(result) if is_enough(&result) || attempt >= self.tries => return Ok(result),
                Ok(result) => meagre = Some(result),
                Err(error) if error.is_fatal() => return Err(error),
                Err(_) if attempt < self.tries => {}
                Err(error) if attempt == 1 => return Err(error),
                Err(error) => {
                    let error = format!("after {attempt} tries, {error}");
                    return meagre.ok_or_else(|| OperatorError::new(error));
                }
            }
        }
    }

    /// One request. Each attempt has its own place in the cache, which would repeat a bad reply.
    pub fn send(
        &self,
        document: &Document<'_>,
        messages: &[Value],
        attempt: usize,
    ) -> Result<Reply> {
        let request = Request {
            messages: messages.to_vec(),
            sampling: self.sampling.clone(),
            sample: self.seed.wrapping_add(attempt as u128),
            may_be_cut: self.may_be_cut,
        };
        self.model.chat(document, &request)
    }

    fn read<T>(
        &self,
        document: &Document<'_>,
        messages: &[Value],
        attempt: usize,
        parse: impl Fn(&Reply) -> Result<T>,
    ) -> Result<T> {
        let reply = self.send(document, messages, attempt)?;
        parse(&reply).map_err(|reason| unreadable(&reply.text, &reason))
    }
}

/// Says why `reply` is of no use, and how it starts.
pub fn unreadable(reply: &str, reason: &OperatorError) -> OperatorError {
    let start: String = reply.chars().take(EXCERPT).collect();
    OperatorError::new(format!("the reply cannot be used: {reason}. It starts {}", json!(start)))
}

pub fn message(role: &str, content: impl Into<Value>) -> Value {
    json!({"role": role, "content": content.into()})
}

/// The user's message, after the system's unless that is empty.
pub fn exchange(system: &str, user: impl Into<Value>) -> Vec<Value> {
    let system = (!system.is_empty()).then(|| message("system", system));
    system.into_iter().chain([message("user", user)]).collect()
}

/// The content of a message that has `images` after its `text`.
pub fn illustrated(text: &str, images: &[MediaFile<'_>]) -> Result<Value> {
    let text = Ok(json!({"type": "text", "text": text}));
    [text].into_iter().chain(images.iter().map(dj_sql_llm::image_part)).collect()
}
