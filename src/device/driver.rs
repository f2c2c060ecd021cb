//! The few calls that the engine makes to the CUDA driver.

use cudarc::driver::{DriverError, result as cuda, sys};

pub const NONE_VISIBLE: &str = "no CUDA device is visible";

/// A device that the driver shows. The driver itself applies `CUDA_VISIBLE_DEVICES`.
pub struct Card {
    handle: sys::CUdevice,
    pub name: String,
    /// Its UUID, in groups of 8, 4, 4, 4 and 12 digits.
    pub id: String,
    pub is_mig_slice: bool,
}

/// Whether the driver has this function. cudarc panics at a call to one that is missing.
fn has(function: &str) -> bool {
    // SAFETY: the driver is loaded only if it is there, and the symbol is not used.
    unsafe { sys::is_culib_present() && sys::culib().get::<*const ()>(function.as_bytes()).is_ok() }
}

/// The newest CUDA that the driver supports, as 1000 × major + 10 × minor.
pub fn version() -> Option<u32> {
    let mut version = 0;
    if has("cuDriverGetVersion") {
        // SAFETY: `version` is writable.
        unsafe { sys::cuDriverGetVersion(&mut version) }.result().ok()?;
    }
    u32::try_from(version).ok().filter(|version| *version > 0)
}

/// The visible devices by ordinal, or why there are none. This takes no memory on any of them.
pub fn cards() -> Result<Vec<Result<Card, String>>, String> {
    if !has("cuInit") {
        return Err("no CUDA driver was found".to_owned());
    }
    cuda::init().map_err(explain)?;
    let needed = ["cuDeviceGetCount", "cuDeviceGet", "cuDeviceGetName", "cuDeviceGetUuid_v2"];
    if let Some(missing) = needed.into_iter().find(|function| !has(function)) {
        return Err(format!("the CUDA driver is too old: it has no {missing}"));
    }
    match cuda::device::get_count().map_err(explain)? {
        ..=0 => Err(NONE_VISIBLE.to_owned()),
        count => Ok((0..count).map(|ordinal| Card::open(ordinal).map_err(explain)).collect()),
    }
}

fn explain(DriverError(code): DriverError) -> String {
    match code {
        // The second is what the driver makes of a device that is named twice.
        sys::CUresult::CUDA_ERROR_NO_DEVICE | sys::CUresult::CUDA_ERROR_INVALID_DEVICE => {
            NONE_VISIBLE.to_owned()
        }
        sys::CUresult::CUDA_ERROR_STUB_LIBRARY => {
            "the libcuda that was found is the toolkit's stub \
            (if there is a driver, take the `stubs` folder out of LD_LIBRARY_PATH)"
                .to_owned()
        }
        code => format!("the CUDA driver failed with {code:?}"),
    }
}

impl Card {
    fn open(ordinal: i32) -> Result<Self, DriverError> {
        let handle = cuda::device::get(ordinal)?;
        let mut uuid = sys::CUuuid { bytes: [0; 16] };
        // SAFETY: `uuid` is writable, and `handle` came from the driver.
        unsafe { sys::cuDeviceGetUuid_v2(&mut uuid, handle) }.result()?;
        // The first version of that function gives a MIG slice the UUID of its whole card.
        let whole = has("cuDeviceGetUuid").then(|| cuda::device::get_uuid(handle).ok()).flatten();
        let digits: String = uuid.bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(Self {
            handle,
            name: cuda::device::get_name(handle)?,
            id: [0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-"),
            is_mig_slice: whole.is_some_and(|whole| whole.bytes != uuid.bytes),
        })
    }

    /// Whether its memory is the host's.
    pub fn is_integrated(&self) -> bool {
        let attribute = sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED;
        // SAFETY: the handle came from the driver.
        has("cuDeviceGetAttribute")
            && unsafe { cuda::device::get_attribute(self.handle, attribute) } == Ok(1)
    }

    /// Its free and total bytes. This needs a context, which holds some of them for a moment.
    pub fn memory(&self) -> Option<(u64, u64)> {
        let needed = [
            "cuDevicePrimaryCtxRetain",
            "cuDevicePrimaryCtxRelease_v2",
            "cuCtxGetCurrent",
            "cuCtxSetCurrent",
            "cuMemGetInfo_v2",
        ];
        if !needed.into_iter().all(has) {
            return None;
        }
        // A program that embeds the engine may have a context of its own on this thread.
        let before = cuda::ctx::get_current().ok()?.unwrap_or(std::ptr::null_mut());
        // SAFETY: the context is current only between its retain and its release.
        let memory = unsafe {
            let context = cuda::primary_ctx::retain(self.handle).ok()?;
            let memory = cuda::ctx::set_current(context).and_then(|()| cuda::mem_get_info());
            let _ = cuda::ctx::set_current(before);
            let _ = cuda::primary_ctx::release(self.handle);
            memory
        };
        memory.ok().map(|(free, total)| (free as u64, total as u64))
    }
}
