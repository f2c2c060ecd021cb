//! Data-Juicer's operators that do not run here.

use super::Registry;

/// The name, kind and accelerator of every operator of Data-Juicer 1.6.1.
const ALL: &str = include_str!("data_juicer.tsv");

pub struct Foreign {
    pub name: &'static str,
    pub kind: &'static str,
    pub accelerator: &'static str,
}

impl Foreign {
    pub const DESCRIPTION: &str = "Data-Juicer has it, and dj-sql does not run it.";
}

impl Registry {
    /// By name.
    pub fn foreign(&self) -> impl Iterator<Item = Foreign> {
        let all = ALL.lines().filter_map(|line| {
            let [name, kind, accelerator] = Vec::from_iter(line.split('\t')).try_into().ok()?;
            Some(Foreign { name, kind, accelerator })
        });
        all.filter(|it| self.function(it.name).is_none())
    }
}
