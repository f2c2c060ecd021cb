//! Data-Juicer's operators that have no definition here.

use dj_sql_python::Entry;

use super::Registry;

/// The table function that runs one of them in Data-Juicer.
pub const BRIDGE: &str = "data_juicer";
/// Those that only list other steps, each with the argument that does.
pub const WRAPPERS: [(&str, &str); 2] =
    [("general_fused_op", "fused_op_list"), ("fused_sequential_batch_op", "op_specs")];

pub struct Foreign(pub Entry);

impl Foreign {
    pub fn is_wrapper(&self) -> bool {
        WRAPPERS.iter().any(|(name, _)| *name == self.0.name)
    }

    /// How it runs, in a word.
    pub fn support(&self) -> &'static str {
        match self.0.obstacle {
            _ if self.is_wrapper() => "native",
            Some(_) => "unsupported",
            None => "bridged",
        }
    }

    /// Why it runs so.
    pub fn reason(&self) -> String {
        match self.0.obstacle {
            _ if self.is_wrapper() => "A recipe runs the steps that it lists.".to_owned(),
            Some(obstacle) => format!("It cannot run here: {obstacle}."),
            None => {
                let gpu = if self.0.needs_gpu { ", and needs a GPU" } else { "" };
                format!("It has no native version, so it runs in your Data-Juicer{gpu}.")
            }
        }
    }
}

impl Registry {
    /// By name.
    pub fn foreign(&self) -> impl Iterator<Item = Foreign> {
        dj_sql_python::catalogue().filter(|it| self.function(it.name).is_none()).map(Foreign)
    }
}
