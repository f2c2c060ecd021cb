//! MinHash on the device executor. Texts are cut on the CPU, and an item is one piece of one.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::builder::LargeBinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use dj_sql_core::{
    Asset, Device, DeviceKernel, Footprint, Inference, OperatorError, Partition, Prepared, Rows,
    Setup,
};
use dj_sql_hash::{CudaError, CudaMinHash, Level, Shingles, Span};
use dj_sql_wire::RunError;

use super::minhash::MinHashSigner;

/// The bytes of an item that count as one token.
const TOKEN_BYTES: usize = 64;
/// The most items that the executor puts in a batch of its own choosing.
const MOST_ITEMS: usize = 1024;

impl DeviceKernel for MinHashSigner {
    fn needs_worker(&self) -> bool {
        false
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        self.shingler.assets()
    }

    fn output_type(&self) -> Result<DataType, OperatorError> {
        Ok(self.method.signature_type())
    }

    fn load(self: Arc<Self>, _: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        Ok(Arc::new(OnDevice { signer: self, cards: Mutex::default() }))
    }
}

struct OnDevice {
    signer: Arc<MinHashSigner>,
    /// The kernel on each device that has had a batch.
    cards: Mutex<HashMap<usize, Arc<CudaMinHash>>>,
}

impl OnDevice {
    fn sign_on_card(&self, ordinal: usize, shingles: &Shingles) -> Result<Vec<u32>, CudaError> {
        let card = match self.cards.lock().unwrap_or_else(PoisonError::into_inner).entry(ordinal) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(entry) => entry.insert(Arc::new(CudaMinHash::load(ordinal)?)).clone(),
        };
        card.sign(&self.signer.minhash, shingles)
    }
}

impl Inference for OnDevice {
    fn footprint(&self) -> Footprint {
        // Each item has a signature and a bound. Each span of eight bytes has a hash of four.
        let width = self.signer.minhash.width();
        let per_batch = (16 * width + MOST_ITEMS * 4 * (width + 1)) as u64;
        Footprint { weights: None, per_batch, per_token: (TOKEN_BYTES * 3 / 2) as u64 }
    }

    fn cpu_batch_rows(&self) -> usize {
        MOST_ITEMS
    }

    fn specimen(&self) -> Option<ArrayRef> {
        let mut items = LargeBinaryBuilder::new();
        items.append_value(pack(&mut Vec::new(), b"a", &[[0, 1]]));
        Some(Arc::new(items.finish()))
    }

    fn prepare(&self, &Rows { input, .. }: &Rows<'_>) -> Prepared {
        let (mut items, mut item) = (LargeBinaryBuilder::new(), Vec::new());
        let (mut tokens, mut counts) = (Vec::new(), vec![0; input.len()]);
        let rejected = self.signer.shingler.pieces(input.as_string_view(), |row, bytes, spans| {
            items.append_value(pack(&mut item, bytes, spans));
            tokens.push(item.len().div_ceil(TOKEN_BYTES) as u32);
            counts[row] += 1;
        });
        let mut rows: Vec<_> = counts.into_iter().map(Ok).collect();
        for (row, error) in rejected {
            rows[row] = Err(error);
        }
        Prepared { items: Arc::new(items.finish()), tokens, rows }
    }

    fn run(&self, items: &ArrayRef, partition: &dyn Partition) -> Result<ArrayRef, RunError> {
        let (mut shingles, mut spans) = (Shingles::default(), Vec::new());
        for (row, item) in items.as_binary::<i64>().iter().flatten().enumerate() {
            let bytes = unpack(item, &mut spans);
            if !shingles.has_room(item.len()) {
                return Err(RunError::OutOfMemory(
                    "a MinHash batch holds at most 4 GiB".to_owned(),
                ));
            }
            shingles.push(row, bytes, &spans);
        }
        let signatures = match partition.device() {
            device @ Device::Cuda(ordinal) => {
                self.sign_on_card(ordinal, &shingles).map_err(|error| match error {
                    CudaError::OutOfMemory => RunError::OutOfMemory(error.to_string()),
                    _ => RunError::Fatal(format!(
                        "{device}: {error}. `accelerator: cpu` gives the same signatures."
                    )),
                })?
            }
            _ => {
                let mut signatures = self.signer.blank(items.len());
                self.signer.minhash.update(Level::best(), &shingles, &mut signatures);
                signatures
            }
        };
        Ok(self.signer.array(signatures, None))
    }

    fn finish(
        &self,
        outputs: Option<&ArrayRef>,
        counts: &[usize],
    ) -> Result<ArrayRef, OperatorError> {
        let (width, mut signatures) =
            (self.signer.minhash.width(), self.signer.blank(counts.len()));
        if let Some(outputs) = outputs {
            let numbers = outputs.as_fixed_size_list().values().as_primitive::<UInt32Type>();
            let mut pieces = numbers.values().chunks(width);
            for (signature, &count) in signatures.chunks_mut(width).zip(counts) {
                for piece in pieces.by_ref().take(count) {
                    for (least, &value) in signature.iter_mut().zip(piece) {
                        *least = value.min(*least);
                    }
                }
            }
        }
        Ok(self.signer.array(signatures, None))
    }
}

/// Makes `item` a piece's number of spans, its spans and its bytes.
fn pack<'a>(item: &'a mut Vec<u8>, bytes: &[u8], spans: &[Span]) -> &'a [u8] {
    item.clear();
    item.extend((spans.len() as u32).to_le_bytes());
    item.extend(spans.as_flattened().iter().flat_map(|offset| offset.to_le_bytes()));
    item.extend_from_slice(bytes);
    item
}

/// Reads the spans of a packed item, and gives its bytes.
fn unpack<'a>(item: &'a [u8], spans: &mut Vec<Span>) -> &'a [u8] {
    let numbers = item.as_chunks().0;
    let count = u32::from_le_bytes(numbers[0]) as usize;
    spans.clear();
    spans.extend(
        numbers[1..].as_chunks().0[..count].iter().map(|span| span.map(u32::from_le_bytes)),
    );
    &item[4 + 8 * count..]
}

#[cfg(test)]
mod tests;
