//! The CPU and its memory.

use std::fs;
use std::path::Path;

fn value(file: &Path, key: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let rest = text.lines().find_map(|line| line.strip_prefix(key))?;
    Some(rest.trim_start_matches([':', ' ', '\t']).trim_end_matches(" kB").to_owned())
}

fn number(file: &Path, key: &str) -> Option<u64> {
    value(file, key)?.parse().ok()
}

pub fn name() -> String {
    value(Path::new("/proc/cpuinfo"), "model name").unwrap_or_else(|| "CPU".to_owned())
}

/// The bytes that this process can still take, and all that it could.
pub fn memory() -> Option<(u64, u64)> {
    let bytes = |key| Some(number(Path::new("/proc/meminfo"), key)? << 10);
    let machine = (bytes("MemAvailable")?, bytes("MemTotal")?);
    let group = value(Path::new("/proc/self/cgroup"), "0::/").unwrap_or_default();
    Some(within_cgroups(machine, Path::new("/sys/fs/cgroup"), &group))
}

/// In a container, /proc/meminfo is about the whole machine.
fn within_cgroups(machine: (u64, u64), root: &Path, group: &str) -> (u64, u64) {
    let room = |folder: &Path, [limit, used, cache]: [&str; 3]| {
        let limit = number(&folder.join(limit), "")?;
        let cached = number(&folder.join("memory.stat"), cache).unwrap_or(0);
        Some((limit.saturating_sub(number(&folder.join(used), "")?.saturating_sub(cached)), limit))
    };
    let second = ["memory.max", "memory.current", "file "];
    let first = ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_cache "];
    let groups = Path::new(group).ancestors().filter_map(|group| room(&root.join(group), second));
    groups
        .chain(room(&root.join("memory"), first))
        .fold(machine, |(free, total), (room, limit)| (free.min(room), total.min(limit)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_cgroup_counts_and_its_file_cache_is_free() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("pod/job")).unwrap();
        for (file, text) in [
            ("pod/memory.max", "1000\n"),
            ("pod/memory.current", "900\n"),
            ("pod/memory.stat", "anon 600\nfile_mapped 7\nfile 300\n"),
            ("pod/job/memory.max", "max\n"),
            ("pod/job/memory.current", "5\n"),
        ] {
            fs::write(root.path().join(file), text).unwrap();
        }
        assert_eq!(within_cgroups((5000, 8000), root.path(), "pod/job"), (400, 1000));
        assert_eq!(within_cgroups((5000, 8000), root.path(), "other"), (5000, 8000));
    }
}
