//! What operators that call a server get from the engine, and what it hears back.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use dj_sql_core::{Device, Gpu, Host, LlmUsage};

use crate::device::{DeviceInfo, Survey};
use crate::report::LlmSummary;
use crate::resources::Resources;
use crate::settings::Settings;

/// The bytes on each device that a job's own models are sized for.
pub type Promised = HashMap<Device, u64>;

pub fn host(resources: &Resources, settings: &Settings, promised: Promised) -> Host {
    let (turns, listener) = (resources.media.turns.clone(), resources.listener.clone());
    Host {
        lend: Box::new(move |work| turns.lend(work)),
        notice: Box::new(move |text| listener.notice(text)),
        gpus: Box::new(move || {
            Survey::take().gpus.into_iter().filter_map(|it| gpu(it, &promised)).collect()
        }),
        threads: resources.pool.threads(),
        starts_servers: resources.rights.runs_python,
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

pub fn summary(usage: &LlmUsage) -> Option<LlmSummary> {
    let count = |count: &AtomicU64| count.load(Ordering::Relaxed);
    let summary = LlmSummary {
        requests: count(&usage.requests),
        cached: count(&usage.cached),
        retries: count(&usage.retries),
        prompt_tokens: count(&usage.prompt_tokens),
        completion_tokens: count(&usage.completion_tokens),
        estimated: count(&usage.estimated),
    };
    (summary.requests + summary.cached + summary.retries > 0).then_some(summary)
}
