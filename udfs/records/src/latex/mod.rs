//! Operators for LaTeX sources.

mod archive;
mod citations;
mod figures;
mod source;

dj_sql_core::operators! {
    pub mod figure_context => analyzer LatexFigureContextExtractor;
    pub mod merge_tex => analyzer LatexMergeTex;
}
