//! Owners for what the CUDA driver hands out.
//!
//! cudarc's own owners call many more of the driver's functions, and panic if one is missing.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use cudarc::driver::{DriverError, result as cuda, sys};

use super::CudaError;

/// Every function that this file calls.
const FUNCTIONS: [&str; 14] = [
    "cuInit",
    "cuDeviceGet",
    "cuDevicePrimaryCtxRetain",
    "cuDevicePrimaryCtxRelease_v2",
    "cuCtxGetCurrent",
    "cuCtxSetCurrent",
    "cuModuleLoadData",
    "cuModuleGetFunction",
    "cuModuleUnload",
    "cuMemAlloc_v2",
    "cuMemFree_v2",
    "cuMemcpyHtoD_v2",
    "cuMemcpyDtoH_v2",
    "cuLaunchKernel",
];

const THREADS_PER_BLOCK: u32 = 256;

impl From<DriverError> for CudaError {
    fn from(DriverError(code): DriverError) -> Self {
        use sys::CUresult::*;
        match code {
            CUDA_ERROR_OUT_OF_MEMORY => Self::OutOfMemory,
            CUDA_ERROR_INVALID_PTX
            | CUDA_ERROR_UNSUPPORTED_PTX_VERSION
            | CUDA_ERROR_NO_BINARY_FOR_GPU
            | CUDA_ERROR_JIT_COMPILER_NOT_FOUND
            | CUDA_ERROR_JIT_COMPILATION_DISABLED => Self::Refused(format!("{code:?}")),
            _ => Self::Failed(format!("{code:?}")),
        }
    }
}

fn check_functions() -> Result<(), CudaError> {
    // SAFETY: this loads the driver, whose initialisers are trusted.
    if !unsafe { sys::is_culib_present() } {
        return Err(CudaError::NoDriver);
    }
    // SAFETY: the driver is there, and the symbol is not used.
    let lacks = |name: &&str| unsafe { sys::culib().get::<*const ()>(name.as_bytes()) }.is_err();
    FUNCTIONS.into_iter().find(lacks).map_or(Ok(()), |name| Err(CudaError::Lacks(name)))
}

/// A device's primary context, with a module loaded into it.
pub struct Program {
    device: sys::CUdevice,
    context: sys::CUcontext,
    module: sys::CUmodule,
}

// SAFETY: the driver lets any thread use its handles.
unsafe impl Send for Program {}
// SAFETY: as above, and several at once.
unsafe impl Sync for Program {}

impl Program {
    pub fn load(ordinal: usize, ptx: &CStr) -> Result<Self, CudaError> {
        check_functions()?;
        cuda::init()?;
        let device = cuda::device::get(ordinal.try_into().unwrap_or(i32::MAX))?;
        // SAFETY: the device came from the driver.
        let context = unsafe { cuda::primary_ctx::retain(device) }?;
        let mut program = Self { device, context, module: null_mut() };
        let current = program.enter()?;
        // SAFETY: a context is current, and the text ends with a NUL.
        let module = unsafe { cuda::module::load_data(ptx.as_ptr().cast()) }?;
        drop(current);
        program.module = module;
        Ok(program)
    }

    /// Makes its context this thread's, for a while.
    pub fn enter(&self) -> Result<Current<'_>, CudaError> {
        // A program that embeds the engine may have a context of its own on this thread.
        let before = cuda::ctx::get_current()?.unwrap_or(null_mut());
        // SAFETY: the context is retained until `self` is dropped.
        unsafe { cuda::ctx::set_current(self.context) }?;
        Ok(Current { program: self, before })
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if !self.module.is_null()
            && let Ok(_current) = self.enter()
        {
            // SAFETY: the module is loaded, and nothing borrows it any more.
            let _ = unsafe { cuda::module::unload(self.module) };
        }
        // SAFETY: this pairs with the retain in `load`.
        let _ = unsafe { cuda::primary_ctx::release(self.device) };
    }
}

/// Proof that a program's context is current. All work goes to the default stream, in order.
pub struct Current<'a> {
    program: &'a Program,
    before: sys::CUcontext,
}

impl Current<'_> {
    pub fn allocate(&self, size: usize) -> Result<Memory<'_>, CudaError> {
        // SAFETY: a context is current. The driver refuses a size of zero.
        let address = unsafe { cuda::malloc_sync(size.max(1)) }?;
        Ok(Memory { address, size, _current: self })
    }

    /// Starts the kernel `name` on at least `threads` threads.
    ///
    /// # Safety
    ///
    /// The kernel must take just these arguments, each of 64 bits, and with them stay within live
    /// memory.
    pub unsafe fn launch<const N: usize>(
        &self,
        name: &CStr,
        threads: usize,
        mut arguments: [u64; N],
    ) -> Result<(), CudaError> {
        let blocks = threads.div_ceil(THREADS_PER_BLOCK as usize).max(1);
        let blocks = i32::try_from(blocks).map_err(|_| CudaError::OutOfMemory)? as u32;
        let (grid, block) = ((blocks, 1, 1), (THREADS_PER_BLOCK, 1, 1));
        let mut pointers =
            arguments.each_mut().map(|argument| (&raw mut *argument).cast::<c_void>());
        // SAFETY: the module is loaded, and the caller vouches for the arguments.
        unsafe {
            let function = cuda::module::get_function(self.program.module, name.to_owned())?;
            Ok(cuda::launch_kernel(function, grid, block, 0, null_mut(), &mut pointers)?)
        }
    }
}

impl Drop for Current<'_> {
    fn drop(&mut self) {
        // SAFETY: that context, or none, was current when this one was entered.
        let _ = unsafe { cuda::ctx::set_current(self.before) };
    }
}

/// Device memory.
pub struct Memory<'a> {
    address: sys::CUdeviceptr,
    size: usize,
    _current: &'a Current<'a>,
}

impl Memory<'_> {
    /// The address of `size` bytes at `offset`, which must lie inside.
    pub fn at(&self, offset: usize, size: usize) -> u64 {
        assert!(offset + size <= self.size, "outside the allocation");
        self.address + offset as u64
    }

    /// Copies `numbers` in, and gives their address.
    pub fn write<T: Copy + Into<u64>>(
        &self,
        offset: usize,
        numbers: &[T],
    ) -> Result<u64, CudaError> {
        let address = self.at(offset, size_of_val(numbers));
        if !numbers.is_empty() {
            // SAFETY: the range is inside, and the call returns only once it has read `numbers`.
            unsafe { cuda::memcpy_htod_sync(address, numbers) }?;
        }
        Ok(address)
    }

    /// Waits for the kernels, so that their faults show here, and copies `count` numbers out.
    pub fn read(&self, offset: usize, count: usize) -> Result<Vec<u32>, CudaError> {
        let mut numbers = vec![0; count];
        // SAFETY: the range is inside, and any bits are a `u32`.
        unsafe { cuda::memcpy_dtoh_sync(&mut numbers, self.at(offset, 4 * count)) }?;
        Ok(numbers)
    }
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        // SAFETY: it was allocated in the current context, and the call waits for work that uses it.
        let _ = unsafe { cuda::free_sync(self.address) };
    }
}
