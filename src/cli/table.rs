//! Plain tables, and text that is fit for them.

pub use dj_sql_terminal::escape::printable;
pub use dj_sql_terminal::table::{Table, render};
pub use dj_sql_terminal::text::shortened;
