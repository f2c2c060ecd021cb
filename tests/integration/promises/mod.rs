//! What every later release must offer and open. `tests/promises/README.md` says how to add to it.

mod checkpoints;
mod lists;
mod names;
mod records;
mod rust;
mod samples;
mod stored;
