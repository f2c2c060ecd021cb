//! Operators for LaTeX sources.

mod archive;
mod citations;
pub mod figure_context;
mod figures;
pub mod merge_tex;
mod source;
