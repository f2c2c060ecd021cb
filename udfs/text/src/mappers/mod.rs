//! Operators that rewrite a text.

pub mod clean_email;
pub mod clean_html;
pub mod clean_links;
pub mod extract_tables_from_html;
pub mod fix_unicode;
pub mod punctuation_normalization;
pub mod whitespace_normalization;
