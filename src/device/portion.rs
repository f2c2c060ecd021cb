//! What is one executor's own of a machine that it shares with others.

use std::collections::BTreeMap;

use dj_sql_core::Device;
use serde::{Deserialize, Serialize};

use super::DeviceInfo;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Portion {
    pub threads: usize,
    /// The executors that share the machine's memory, this one included.
    pub executors: u64,
    /// The UUID of each card that it is to use, and how many executors do so.
    pub cards: BTreeMap<String, u64>,
}

impl Portion {
    /// `device` with only this executor's part of its free memory, if it is to use it at all.
    pub fn of(&self, mut device: DeviceInfo) -> Option<DeviceInfo> {
        let users = match (&device.uuid, device.device) {
            (Some(uuid), Device::Cuda(_)) => *self.cards.get(uuid)?,
            _ => self.executors,
        };
        device.memory.iter_mut().for_each(|memory| memory.free /= users.max(1));
        Some(device)
    }
}
