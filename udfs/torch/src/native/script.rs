//! TorchScript modules. tch's own can change precision only in a call that panics, and that
//! converts buffers of whole numbers too.

use std::ffi::{CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;

use tch::{Device, Kind, Tensor};

use super::{Status, receive};
use crate::error::{Error, Result};

unsafe extern "C" {
    fn dj_sql_load_script(
        result: *mut *mut c_void,
        path: *const c_char,
        cuda: bool,
        like: *const c_void,
    ) -> Status;
    fn dj_sql_run_script(
        result: *mut *mut c_void,
        module: *const c_void,
        inputs: *const *const c_void,
        count: usize,
    ) -> Status;
    fn dj_sql_free_script(module: *mut c_void);
}

/// A module in evaluation mode.
pub struct Module(*mut c_void);

// SAFETY: a module belongs to no thread.
unsafe impl Send for Module {}
// SAFETY: libtorch lets threads run one module at once, each in an interpreter of its own.
unsafe impl Sync for Module {}

impl Module {
    pub fn load(path: &Path, device: Device, kind: Kind) -> Result<Self> {
        let path = CString::new(path.as_os_str().as_bytes());
        let path = path.map_err(|error| Error::Model(error.to_string()))?;
        let like = Tensor::f_empty([0], (kind, Device::Cpu))?;
        let mut module = ptr::null_mut();
        // SAFETY: the pointers are to a C string and a live `at::Tensor`.
        unsafe {
            dj_sql_load_script(&mut module, path.as_ptr(), device.is_cuda(), like.as_ptr().cast())
        }
        .check()?;
        Ok(Self(module))
    }

    /// What `forward` returns, or the first member if that is a tuple.
    pub fn forward(&self, inputs: &[Tensor]) -> Result<Tensor> {
        let inputs: Vec<*const c_void> = inputs.iter().map(|it| it.as_ptr().cast()).collect();
        // SAFETY: the module and the tensors are live, and the function keeps `receive`'s contract.
        unsafe {
            receive(|result| dj_sql_run_script(result, self.0, inputs.as_ptr(), inputs.len()))
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: `load` got the pointer from `new`, and nothing else has it.
        unsafe { dj_sql_free_script(self.0) }
    }
}
