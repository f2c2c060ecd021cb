//! Writes the texts of a batch side by side, always taking the likeliest token.

use std::collections::BTreeSet;

use dj_sql_wire::Decoding;
use tch::{Kind, Tensor};

use super::overflow;
use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::families::whisper::{Cache, Decoder};

fn prompt_length(decoding: &Decoding) -> i64 {
    (1 + decoding.languages.len().min(1) + decoding.task.len()) as i64
}

/// Checks here what would be a fatal assertion on a GPU.
pub fn check(decoder: &Decoder, decoding: &Decoding) -> Result<()> {
    let Decoding { start, languages, task, no_speech, .. } = decoding;
    let mut ids =
        languages.iter().chain(task).chain([start]).chain(no_speech.iter().map(|it| &it.0));
    if let Some(id) = ids.find(|id| i64::from(**id) >= decoder.vocabulary) {
        return Err(Error::Model(format!("it has no token {id}, which its prompt needs")));
    }
    match prompt_length(decoding) {
        _ if task.is_empty() => Err(Error::Model("its prompt has no task".to_owned())),
        length if length < decoder.length => Ok(()),
        length => Err(Error::Model(format!("a prompt of {length} tokens leaves it no room"))),
    }
}

/// A text for each of the `windows` that the encoder has made `sound` of.
pub fn write(
    decoder: &Decoder,
    decoding: &Decoding,
    sound: Tensor,
    windows: usize,
    backend: Backend,
) -> Result<Vec<Vec<u32>>> {
    let steps = i64::from(decoding.max_tokens).min(decoder.length - prompt_length(decoding));
    let cache = decoder.start(&sound, prompt_length(decoding) + steps)?;
    drop(sound);
    let open = Vec::from_iter((0..windows).map(|window| (window, decoding.start)));
    let mut batch = Batch { decoder, backend, cache, open };
    let mut texts = vec![Vec::new(); windows];
    batch.prompt(decoding)?;

    let suppressed = BTreeSet::from_iter(&decoding.suppressed);
    let is_banned = |id| suppressed.contains(&id);
    let at_first = batch.mask(|id| is_banned(id) || decoding.suppressed_first.contains(&id))?;
    let later = batch.mask(is_banned)?;
    for step in 0..steps {
        if batch.open.is_empty() {
            break;
        }
        let logits = decoder.logits(&batch.step()?)?;
        batch.choose(&logits, if step == 0 { &at_first } else { &later })?;
        batch.close(|_, token| token == decoding.end)?;
        for (window, token) in &batch.open {
            texts[*window].push(*token);
        }
    }
    Ok(texts)
}

/// The texts that have not ended. The others cost nothing more.
struct Batch<'a> {
    decoder: &'a Decoder,
    backend: Backend,
    cache: Cache,
    /// In the order of the cache: the window of each, and the token that the decoder gets next.
    open: Vec<(usize, u32)>,
}

impl Batch<'_> {
    /// Gives the decoder all of the prompt but its last token, which it gets next.
    fn prompt(&mut self, decoding: &Decoding) -> Result<()> {
        let logits = self.decoder.logits(&self.step()?)?;
        if !decoding.languages.is_empty() {
            let languages = BTreeSet::from_iter(&decoding.languages);
            self.choose(&logits, &self.mask(|id| !languages.contains(&id))?)?;
        }
        if let Some((token, threshold)) = decoding.no_speech {
            let chances = logits.f_softmax(1, Kind::Float)?.f_select(1, token.into())?;
            let chances = self.backend.download(&chances)?;
            self.close(|window, _| chances[window] > threshold)?;
        }
        for (index, token) in decoding.task.iter().enumerate() {
            let has_next = index > 0 || !decoding.languages.is_empty();
            if has_next && !self.open.is_empty() {
                drop(self.step()?);
            }
            self.open.iter_mut().for_each(|(_, next)| *next = *token);
        }
        Ok(())
    }

    fn step(&mut self) -> Result<Tensor> {
        let tokens = Vec::from_iter(self.open.iter().map(|(_, token)| i64::from(*token)));
        self.decoder.step(&self.backend.upload_slice(&tokens)?, &mut self.cache)
    }

    /// What is added to logits: 0 for a token that is allowed, and minus infinity for the others.
    fn mask(&self, is_banned: impl Fn(u32) -> bool) -> Result<Tensor> {
        let penalty = |id| if is_banned(id) { f32::NEG_INFINITY } else { 0.0 };
        self.backend.upload_slice(&Vec::from_iter((0..self.decoder.vocabulary as u32).map(penalty)))
    }

    /// Makes the likeliest token that `mask` allows the next of each text.
    fn choose(&mut self, logits: &Tensor, mask: &Tensor) -> Result<()> {
        let (best, tokens) = logits.f_add(mask)?.f_max_dim(1, false)?;
        // One copy waits for the device once. Float32 holds every id that `Config::size` allows.
        let both = Tensor::f_stack(&[best, tokens.f_to_kind(Kind::Float)?], 1)?;
        for ((_, next), pair) in self.open.iter_mut().zip(self.backend.download(&both)?.chunks(2)) {
            match pair[0].is_finite() {
                true => *next = pair[1] as u32,
                false if self.backend.kind == Kind::Half => return Err(overflow()),
                false => return Err(Error::Items("no token has a finite score".to_owned())),
            }
        }
        Ok(())
    }

    /// Ends the texts that `has_ended` picks by their window and their next token.
    fn close(&mut self, has_ended: impl Fn(usize, u32) -> bool) -> Result<()> {
        for place in (0..self.open.len()).rev() {
            let (window, token) = self.open[place];
            if has_ended(window, token) {
                self.open.swap_remove(place);
                self.cache.swap_remove(place)?;
            }
        }
        Ok(())
    }
}
