//! What an executor says of its machine, so that the scheduler knows who shares it.

use std::fs;

use ballista_core::ids::new_instance_id;

use crate::cluster::protocol::Member;
use crate::device::{self, Survey};
use crate::resources::available_threads;

fn text(path: &str) -> Option<String> {
    fs::read_to_string(path).ok().map(|text| text.trim().to_owned())
}

fn host() -> String {
    let mut name = [0_u8; 256];
    // SAFETY: it writes at most the length that it is given, which leaves the last zero.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    let name = std::ffi::CStr::from_bytes_until_nul(&name).unwrap_or_default();
    name.to_string_lossy().into_owned()
}

/// How many are in a list such as `0-3,8`.
fn count(processors: &str) -> Option<usize> {
    let run = |run: &str| {
        let (first, last) = run.split_once('-').unwrap_or((run, run));
        Some(last.parse::<usize>().ok()?.checked_sub(first.parse().ok()?)? + 1)
    };
    processors.split(',').map(run).sum()
}

/// The cores that it runs on and, if a quota gives it less than those, whose quota that is.
fn processors(host: &str, cores: usize) -> String {
    let status = text("/proc/self/status").unwrap_or_default();
    let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
    match list.unwrap_or_default().trim() {
        list if count(list).is_none_or(|all| all == cores) => list.to_owned(),
        list => format!("{list} {host} {}", text("/proc/self/cgroup").unwrap_or_default()),
    }
}

pub fn describe(threads: Option<usize>) -> Member {
    let (host, cores) = (host(), available_threads());
    let mut member = Member {
        id: new_instance_id(),
        pid: std::process::id(),
        // Containers on one machine have names of their own.
        machine: text("/proc/sys/kernel/random/boot_id").unwrap_or_else(|| host.clone()),
        processors: processors(&host, cores),
        host,
        cores,
        threads,
        ..Member::default()
    };
    survey(&mut member);
    member
}

/// Looks at the devices again.
pub fn survey(member: &mut Member) {
    let gpus = Survey::take().gpus;
    member.cards = gpus.iter().filter_map(|gpu| gpu.uuid.clone()).collect();
    member.devices = gpus.iter().chain([&device::cpu()]).map(|it| it.record()).collect();
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_list_of_processors_is_counted() {
        assert_eq!(["0-3,8", "5", "", "3-1"].map(super::count), [Some(5), Some(1), None, None]);
    }
}
