//! Signs texts with MinHash.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, FixedSizeListArray, StringViewArray, UInt32Array};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field};
use dj_sql_core::{Asset, DeviceKernel, Method, Signed, Signer, Values};
use dj_sql_hash::{Level, MinHash};

use super::shingler::Shingler;

/// The signer of all MinHash deduplicators.
pub struct MinHashSigner {
    pub shingler: Shingler,
    pub minhash: MinHash,
    pub method: Method,
}

impl MinHashSigner {
    /// The signatures of rows that have no shingle yet.
    pub(super) fn blank(&self, rows: usize) -> Vec<u32> {
        vec![u32::MAX; rows * self.minhash.width()]
    }

    pub(super) fn array(&self, signatures: Vec<u32>, nulls: Option<NullBuffer>) -> ArrayRef {
        let field = Arc::new(Field::new_list_field(DataType::UInt32, true));
        let numbers = Arc::new(UInt32Array::from(signatures));
        Arc::new(FixedSizeListArray::new(field, self.minhash.width() as i32, numbers, nulls))
    }
}

impl Signer for MinHashSigner {
    fn method(&self) -> Method {
        self.method
    }

    fn parameters(&self) -> Values {
        let mut parameters = self.shingler.parameters();
        parameters.insert("num_permutations".to_owned(), self.minhash.width().into());
        parameters
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        self.shingler.assets()
    }

    fn sign(&self, texts: &StringViewArray) -> Signed {
        let (level, mut signatures) = (Level::best(), self.blank(texts.len()));
        let update = |shingles: &_| self.minhash.update(level, shingles, &mut signatures);
        let (nulls, rejected) = self.shingler.batches(texts, update);
        Signed { signatures: self.array(signatures, nulls), rejected }
    }

    fn take_notice(&self) -> Option<String> {
        self.shingler.take_notice()
    }

    fn on_device(self: Arc<Self>) -> Option<Arc<dyn DeviceKernel>> {
        Some(self)
    }
}
