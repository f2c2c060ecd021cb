//! Warnings about what Data-Juicer passes over, and so dj-sql too.

use dj_sql_core::Situation;

/// Tells the user, unless this job has already told them of the same `topic`.
pub fn once(situation: &Situation<'_>, topic: &str, message: &str) {
    let host = &situation.access.host;
    host.shared(topic, || (host.notice)(message));
}
