//! The figures in a source, with their captions, labels and images.

use std::cmp::Reverse;
use std::ops::Range;

use dj_sql_text::python::strip;

use super::source::{Argument, Source};
use crate::python::after;

/// It has either images or parts.
pub struct Figure<'a> {
    pub caption: String,
    pub label: String,
    pub images: Vec<&'a str>,
    /// Its subfigures, which have images.
    pub parts: Vec<Figure<'a>>,
}

/// Those that have an image.
pub fn figures<'a>(source: &Source<'a>) -> Vec<Figure<'a>> {
    let environments = source.environments(&["figure", "figure*", "wrapfigure"], true);
    let texts = environments.into_iter().map(|it| Source::new(&source.text[it.span]));
    let all = texts.flat_map(|environment| in_environment(&environment));
    all.filter(|figure| !figure.images.is_empty() || !figure.parts.is_empty()).collect()
}

fn in_environment<'a>(source: &Source<'a>) -> Vec<Figure<'a>> {
    let (spans, mut parts): (Vec<_>, Vec<_>) = subfigures(source).into_iter().unzip();
    if !spans.is_empty() {
        parts.retain(|part| !part.images.is_empty());
        let rest = without(source.text, spans);
        let Figure { caption, label, .. } = single(&Source::new(&rest));
        return vec![Figure { caption, label, images: Vec::new(), parts }];
    }
    let pages = source.environments(&["minipage"], true);
    if pages.len() < 2 {
        return vec![single(source)];
    }
    let pages = pages.iter().map(|page| Source::new(page.body));
    let is_figure = |page: &Source<'_>| caption(page, r"\captionof{table}").is_none();
    pages.filter(is_figure).map(|page| single(&page)).collect()
}

fn single<'a>(source: &Source<'a>) -> Figure<'a> {
    let captions = [r"\caption", r"\subcaption", r"\captionof{figure}"];
    let caption = captions.iter().find_map(|name| caption(source, name)).unwrap_or_default();
    let word = |at| source.flat(at).filter(|(word, _)| !word.is_empty());
    let label = source.commands(r"\label", word).first().map_or("", |(_, label)| strip(label));
    let images = source.commands(r"\includegraphics", |at| word(source.past_optional(at)));
    let images = images.into_iter().map(|(_, path)| strip(path)).collect();
    Figure { caption: caption.to_owned(), label: label.to_owned(), images, parts: Vec::new() }
}

fn caption<'a>(source: &Source<'a>, name: &str) -> Option<&'a str> {
    let found = source.commands(name, |at| {
        let has_star = name == r"\caption" && source.text[at..].starts_with('*');
        source.nested(source.past_optional(at + usize::from(has_star)))
    });
    found.first().map(|(_, caption)| strip(caption))
}

/// The environments, then the commands with a caption, then those without. These may overlap.
fn subfigures<'a>(source: &Source<'a>) -> Vec<(Range<usize>, Figure<'a>)> {
    let environments = source.environments(&["subfigure"], true).into_iter();
    let environments =
        environments.map(|it| (it.span.clone(), single(&Source::new(&source.text[it.span]))));
    let past_name = |at: usize| {
        let name = ["igure", "loat"].into_iter().find(|it| source.text[at..].starts_with(it))?;
        Some(at + name.len())
    };
    let part = |caption: &str, at: usize| {
        let start = source.text.len() - source.text[at..].trim_start().len();
        let (content, end): Argument<'a> = source.nested(start)?;
        let figure = single(&Source::new(content));
        Some((Figure { caption: strip(caption).to_owned(), ..figure }, end))
    };
    // Many `[` can share one `]`, and the space after it is to be read once.
    let mut tried = 0;
    let captioned = source.commands(r"\subf", |at| {
        let (caption, end) = source.optional(past_name(at)?).filter(|(_, end)| *end != tried)?;
        tried = end;
        part(caption, end)
    });
    let bare = source.commands(r"\subf", |at| part("", past_name(at)?));
    environments.chain(captioned).chain(bare).collect()
}

/// Data-Juicer cuts the spans from the last to the first, by their places in the uncut text. So one
/// that holds another also takes as many characters from what follows it.
fn without(text: &str, mut spans: Vec<Range<usize>>) -> String {
    spans.sort_by_key(|span| Reverse(span.start));
    let (mut kept, mut uncut) = (Vec::new(), text.len());
    for span in spans {
        kept.extend(text.get(span.end..uncut));
        let mut owed = text.get(uncut..span.end).map_or(0, |overlap| overlap.chars().count());
        while owed > 0
            && let Some(piece) = kept.pop()
        {
            let rest = after(piece, owed);
            owed -= piece[..piece.len() - rest.len()].chars().count();
            kept.extend(Some(rest).filter(|rest| !rest.is_empty()));
        }
        uncut = span.start;
    }
    kept.push(&text[..uncut]);
    kept.into_iter().rev().collect()
}
