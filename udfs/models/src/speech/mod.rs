//! Speech to text with Whisper.

mod cutter;
mod generation;
mod languages;
mod sizes;
mod transcriber;
mod windows;

pub(crate) use generation::{Goal, Wishes};
pub(crate) use transcriber::{Transcriber, transcripts};
pub(crate) use windows::Windows;
