//! What operators that call a server get from the engine, and what it hears back.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use dj_sql_core::{Access, Device, Gpu, Host, LlmUsage};

use crate::device::DeviceInfo;
use crate::report::LlmSummary;
use crate::resources::Resources;
use crate::settings::Settings;

/// The bytes on each device that a job's own models are sized for.
pub type Promised = HashMap<Device, u64>;

pub fn host(resources: &Resources, settings: &Settings, promised: Promised) -> Host {
    let (turns, listener) = (resources.media.turns.clone(), resources.listener.clone());
    let devices = resources.devices.clone();
    Host {
        lend: Box::new(move |work| turns.lend(work)),
        notice: Box::new(move |text| listener.notice(text)),
        gpus: Box::new(move || {
            devices.survey().gpus.into_iter().filter_map(|it| gpu(it, &promised)).collect()
        }),
        threads: resources.pool.threads(),
        starts_servers: resources.rights.runs_python,
        is_executor: resources.devices.portion.is_some(),
        llm: settings.llm.clone(),
        ..Host::default()
    }
}

/// A card whose memory is unknown cannot be shared out.
fn gpu(DeviceInfo { device, uuid, memory, .. }: DeviceInfo, promised: &Promised) -> Option<Gpu> {
    let (memory, promised) = (memory?, promised.get(&device).copied().unwrap_or(0));
    let spare_bytes = memory.free.saturating_sub(promised);
    Some(Gpu { id: uuid?, spare_bytes, total_bytes: memory.total })
}

/// Ends a job's requests, and stops its servers.
pub fn release(access: &Access) {
    access.cancelled.store(true, Ordering::Relaxed);
    access.host.release();
}

/// All of them, in the order of [`LlmSummary`]'s fields.
pub fn counters(usage: &LlmUsage) -> [&AtomicU64; 6] {
    let LlmUsage { requests, cached, retries, prompt_tokens, completion_tokens, estimated } = usage;
    [requests, cached, retries, prompt_tokens, completion_tokens, estimated]
}

pub fn summary(usage: &LlmUsage) -> Option<LlmSummary> {
    let [requests, cached, retries, prompt_tokens, completion_tokens, estimated] =
        counters(usage).map(|count| count.load(Ordering::Relaxed));
    let summary =
        LlmSummary { requests, cached, retries, prompt_tokens, completion_tokens, estimated };
    (requests + cached + retries > 0).then_some(summary)
}
