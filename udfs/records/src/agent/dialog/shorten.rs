//! Cuts a long text, and leaves Data-Juicer's marker at the cut.

use crate::python::{after, head};

/// The characters that are set aside for the marker in the middle, and for the one at the end.
const MIDDLE_MARKER: usize = 128;
const END_MARKER: usize = 48;
/// The fewest characters of each end. A limit with no room for both keeps the start alone.
const END: usize = 200;

/// `text` has more than `limit` characters.
pub fn shortened(text: &str, limit: usize, head_ratio: f64) -> String {
    let room = limit.saturating_sub(MIDDLE_MARKER);
    if room < 2 * END {
        let start = head(text, limit.saturating_sub(END_MARKER));
        return format!("{start}\n…[truncated — agent_dialog_normalize_mapper]…");
    }
    let front = ((room as f64 * head_ratio.clamp(0.35, 0.85)) as usize).clamp(END, room - END);
    let omitted = text.chars().count() - room;
    format!(
        "{}\n\n[··· {omitted} chars omitted from middle; head+tail preserved — \
         agent_dialog_normalize_mapper]\n\n{}",
        head(text, front),
        after(text, front + omitted)
    )
}
