//! One loaded copy of a file for the whole process.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use dj_sql_core::OperatorError;
use dj_sql_core::lock;

/// A file's inode, size, and the times of its last write and last change.
type Stamp = Option<(u64, u64, [i64; 4])>;
type Copy = Option<(Vec<Stamp>, Arc<dyn Any + Send + Sync>)>;
type Copies = BTreeMap<(TypeId, Vec<PathBuf>), Arc<Mutex<Copy>>>;

/// Each has a lock of its own, so that reading one file holds up no other.
static COPIES: Mutex<Copies> = Mutex::new(BTreeMap::new());

/// The `T` that was read from `files` before, unless they have changed since.
pub(crate) fn shared<T: Any + Send + Sync>(
    files: &[PathBuf],
    read: impl FnOnce() -> Result<T, OperatorError>,
) -> Result<Arc<T>, OperatorError> {
    let paths = files.iter().map(|file| file.canonicalize().unwrap_or_else(|_| file.clone()));
    let key = (TypeId::of::<T>(), paths.collect());
    let slot = lock(&COPIES).entry(key).or_default().clone();
    let mut copy = lock(&slot);
    let stamps = Vec::from_iter(files.iter().map(|file| {
        let it = fs::metadata(file).ok()?;
        Some((it.ino(), it.len(), [it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec()]))
    }));
    let known = copy.take().filter(|(then, _)| *then == stamps);
    let value = match known.and_then(|(_, value)| value.downcast().ok()) {
        Some(value) => value,
        None => Arc::new(read()?),
    };
    *copy = Some((stamps, value.clone()));
    Ok(value)
}

/// A handle's value. It stays the same for the handle's life, so a job sees one version of a file.
pub(crate) struct Lazy<T> {
    value: OnceLock<Arc<T>>,
    failure: Mutex<Option<OperatorError>>,
}

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self { value: OnceLock::new(), failure: Mutex::new(None) }
    }
}

impl<T> Lazy<T> {
    /// A failure is remembered, or else every row would search the disk or the network again.
    #[inline]
    pub fn get(
        &self,
        read: impl FnOnce() -> Result<Arc<T>, OperatorError>,
    ) -> Result<&T, OperatorError> {
        if let Some(value) = self.value.get() {
            return Ok(value);
        }
        let mut failure = lock(&self.failure);
        match (self.value.get(), &*failure) {
            (Some(value), _) => Ok(value),
            (None, Some(error)) => Err(error.clone()),
            (None, None) => {
                let value = read().inspect_err(|error| *failure = Some(error.clone()))?;
                Ok(self.value.get_or_init(|| value))
            }
        }
    }

    /// Tries again after a failure.
    pub fn load(
        &self,
        read: impl FnOnce() -> Result<Arc<T>, OperatorError>,
    ) -> Result<(), OperatorError> {
        *lock(&self.failure) = None;
        self.get(read).map(drop)
    }
}
