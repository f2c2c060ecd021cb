//! How large and how deep an input may be. Each has a variable of the environment, so that it holds
//! alike for SQL, for recipes and in a program that embeds the engine.

use std::sync::OnceLock;

use datafusion::common::{Result, plan_datafusion_err};
use dj_sql_core::Access;

use crate::size;

pub struct Limit {
    variable: &'static str,
    default: usize,
    /// Beyond this, a stack or a 32-bit offset could overflow.
    most: usize,
    chosen: OnceLock<Result<Option<usize>, String>>,
}

pub static RECORD_SIZE: Limit = Limit::new("DJ_SQL_MAX_RECORD_SIZE", 1 << 30, 2000 << 20);
pub static JSON_DEPTH: Limit = Limit::new("DJ_SQL_MAX_JSON_DEPTH", 256, 1024);
pub static SQL_DEPTH: Limit = Limit::new("DJ_SQL_MAX_SQL_DEPTH", 4000, 20_000);
pub static RECIPE_SIZE: Limit = Limit::new("DJ_SQL_MAX_RECIPE_SIZE", 4 << 20, 1 << 30);
pub static RECIPE_NODES: Limit = Limit::new("DJ_SQL_MAX_RECIPE_NODES", 250_000, 1 << 30);
pub static PIXELS: Limit = Limit::new("DJ_SQL_MAX_PIXELS", Access::MAX_PIXELS as usize, 1 << 30);
pub static FETCH_SIZE: Limit = Limit::new("DJ_SQL_MAX_FETCH_SIZE", 1 << 30, 1 << 40);
/// In seconds.
pub static MEDIA_TIMEOUT: Limit = Limit::new("DJ_SQL_MEDIA_TIMEOUT", 60, 1 << 20);

/// The stack that plans. Parts of DataFusion recurse without a guard, in large frames. Only what is
/// used of it takes memory.
pub fn planning_stack_bytes() -> usize {
    8 * stack_bytes()
}

/// The stack of each thread that evaluates.
pub fn stack_bytes() -> usize {
    (SQL_DEPTH.get() * (8 << 10)).max(8 << 20)
}

/// With the tables of the repetition filters, a document takes about twelve times its size.
const COPIES: usize = 16;
/// No memory limit refuses a record that is smaller.
const SMALL_RECORD: usize = 64 << 20;

impl Limit {
    const fn new(variable: &'static str, default: usize, most: usize) -> Self {
        Self { variable, default, most, chosen: OnceLock::new() }
    }

    fn chosen(&self) -> &Result<Option<usize>, String> {
        self.chosen.get_or_init(|| match std::env::var(self.variable).unwrap_or_default() {
            text if text.is_empty() => Ok(None),
            text => match size::parse(&text, 1).map(usize::try_from) {
                Ok(Ok(value)) if (1..=self.most).contains(&value) => Ok(Some(value)),
                _ => Err(format!("expected a number from 1 to {}, found `{text}`", self.most)),
            },
        })
    }

    fn or(&self, default: usize) -> usize {
        if let Ok(Some(chosen)) = self.chosen() { *chosen } else { default }
    }

    pub fn get(&self) -> usize {
        self.or(self.default)
    }

    /// The end of a refusal.
    pub fn advice(&self) -> String {
        format!("{} sets the limit.", self.variable)
    }
}

/// Fails if a variable has a value that cannot be used.
pub fn check() -> Result<()> {
    let of_text = [&RECORD_SIZE, &JSON_DEPTH, &SQL_DEPTH, &RECIPE_SIZE, &RECIPE_NODES];
    of_text.iter().chain(&[&PIXELS, &FETCH_SIZE, &MEDIA_TIMEOUT]).try_for_each(|it| {
        it.chosen().clone().map(drop).map_err(|why| plan_datafusion_err!("{}: {why}", it.variable))
    })
}

/// Those that decide which rows are rejected, by their variables.
pub fn of_rows() -> Vec<(String, usize)> {
    [&JSON_DEPTH, &PIXELS, &FETCH_SIZE].map(|it| (it.variable.to_owned(), it.get())).into()
}

/// The most bytes in one record, after decompression.
pub fn record_size(memory_limit: Option<usize>) -> usize {
    let fitting = memory_limit.map_or(usize::MAX, |limit| (limit / COPIES).max(SMALL_RECORD));
    RECORD_SIZE.or(RECORD_SIZE.default.min(fitting))
}
