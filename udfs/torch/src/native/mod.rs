//! The parts of libtorch that tch has no bindings for, through `calls.cpp`.

pub mod device;
pub mod onednn;
pub mod script;

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use tch::{TchError, Tensor};

use crate::error::{Error, Result};

/// What each call returns: null, or a message made with `malloc`.
#[must_use]
#[repr(transparent)]
struct Status(*mut c_char);

impl Status {
    fn check(self) -> Result<()> {
        if self.0.is_null() {
            return Ok(());
        }
        // SAFETY: only the calls make a `Status`. The string is ours, and is copied, then freed.
        unsafe {
            let message = CStr::from_ptr(self.0).to_string_lossy().into_owned();
            libc::free(self.0.cast());
            Err(TchError::Torch(message).into())
        }
    }
}

/// # Safety
///
/// If `call` stores anything, it is an `at::Tensor` made with `new`.
unsafe fn receive(call: impl FnOnce(*mut *mut c_void) -> Status) -> Result<Tensor> {
    let mut result = ptr::null_mut();
    call(&mut result).check()?;
    if result.is_null() {
        return Err(Error::Model("it does not give a tensor".to_owned()));
    }
    // SAFETY: the tensor is ours, and tch frees it with `delete`.
    Ok(unsafe { Tensor::from_ptr(result.cast()) })
}
