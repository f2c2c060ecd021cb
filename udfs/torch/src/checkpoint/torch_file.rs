//! The tensors in a file from `torch.save`: a zip archive, or before PyTorch 1.6 a run of pickles.

use std::collections::HashMap;
use std::io::Cursor;
use std::ops::Range;

use tch::Kind;
use zip::{CompressionMethod, ZipArchive};

use super::Parsed;
use super::pickle::{self, Id, Object, Pickle, damaged};
use super::record::Record;

/// The first pickle of the old format.
const MAGIC: i128 = 0x1950_a86a_20f9_469c_fc6c;

/// A pickle can refer to one long value many times, so what is copied out of it is limited.
const LONGEST_NAME: usize = 1024;
const MOST_DIMENSIONS: usize = 16;

const BIG_ENDIAN: &str = "it was saved on a big-endian machine";

/// The bytes of each storage, by its key.
type Storages = HashMap<String, Range<usize>>;

pub fn parse(bytes: &[u8]) -> Parsed<Vec<(String, Record)>> {
    let (pickle, storages) = match bytes {
        [b'P', b'K', ..] => read_archive(bytes)?,
        _ => read_pickles(bytes)?,
    };
    let Object::Dict(items) = &pickle.objects[pickle.root] else {
        return Err("it is not a state dict".to_owned());
    };
    let mut records = Vec::new();
    for [name, value] in items.as_chunks().0 {
        if let Object::Tensor(arguments) = pickle.objects[*value] {
            records.push((pickle.text(*name)?.to_owned(), pickle.record(arguments, &storages)?));
        }
    }
    Ok(records)
}

fn read_archive(bytes: &[u8]) -> Parsed<(Pickle<'_>, Storages)> {
    let broken = |error| format!("it is damaged or cut short: {error}");
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(broken)?;
    let (mut pickled, mut storages) = (None, Storages::new());
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(broken)?;
        // All entries are in one folder, which is named after the file as it was saved.
        let name = entry.name().split_once('/').map_or("", |(_, name)| name);
        let start = entry.data_start() as usize;
        let range = start..start.saturating_add(entry.compressed_size() as usize);
        let data = bytes.get(range.clone()).ok_or_else(|| format!("`{name}` is cut short"))?;
        match (name, name.strip_prefix("data/")) {
            ("data.pkl", _) | (_, Some(_)) if entry.compression() != CompressionMethod::Stored => {
                return Err(format!("`{name}` is compressed, which `torch.save` never does"));
            }
            ("data.pkl", _) => pickled = Some(data),
            ("byteorder", _) if data == b"big" => return Err(BIG_ENDIAN.to_owned()),
            (_, Some(key)) => drop(storages.insert(key.to_owned(), range)),
            _ => {}
        }
    }
    Ok((pickle::read(&mut pickled.ok_or("it has no `data.pkl`")?)?, storages))
}

/// After three pickles about the format come the state dict, the keys of its storages, and then
/// for each key a count and that many numbers.
fn read_pickles(bytes: &[u8]) -> Parsed<(Pickle<'_>, Storages)> {
    let mut rest = bytes;
    let magic = pickle::read(&mut rest)?;
    if !matches!(magic.objects[magic.root], Object::Int(MAGIC)) {
        return Err("it was not written by `torch.save`".to_owned());
    }
    let _version = pickle::read(&mut rest)?;
    let system = pickle::read(&mut rest)?;
    let is_big = |pair: &[Object]| matches!(pair, [Object::Text("little_endian"), Object::Int(0)]);
    if system.objects.windows(2).any(is_big) {
        return Err(BIG_ENDIAN.to_owned());
    }
    let (state, keys) = (pickle::read(&mut rest)?, pickle::read(&mut rest)?);

    let kinds = state.objects.iter().filter_map(|object| match object {
        Object::Storage(id) => Some(state.storage(*id)),
        _ => None,
    });
    let kinds: HashMap<&str, Kind> = kinds.collect::<Parsed<_>>()?;
    let mut storages = Storages::new();
    for key in keys.sequence(keys.root)? {
        let key = keys.text(*key)?;
        let number_bytes = kinds.get(key).ok_or_else(damaged)?.elt_size_in_bytes();
        let cut_short = || format!("the storage `{key}` is cut short");
        let (count, data) = rest.split_first_chunk().ok_or_else(cut_short)?;
        let length = (u64::from_le_bytes(*count) as usize).saturating_mul(number_bytes);
        rest = data.get(length..).ok_or_else(cut_short)?;
        storages.insert(key.to_owned(), bytes.len() - data.len()..bytes.len() - rest.len());
    }
    Ok((state, storages))
}

impl<'a> Pickle<'a> {
    fn record(&self, arguments: Id, storages: &Storages) -> Parsed<Record> {
        // Two more say how it takes gradients. A seventh would change what its numbers mean.
        let (&[storage, offset, shape, strides] | &[storage, offset, shape, strides, _, _]) =
            self.sequence(arguments)?
        else {
            return Err("it has a tensor that is more than a view of numbers".to_owned());
        };
        let Object::Storage(storage) = self.objects[storage] else { return Err(damaged()) };
        let (key, kind) = self.storage(storage)?;
        let is_float = matches!(kind, Kind::Half | Kind::BFloat16 | Kind::Float | Kind::Double);
        Ok(Record {
            kind: if is_float { Ok(kind) } else { Err(format!("{kind:?}")) },
            storage: storages
                .get(key)
                .ok_or_else(|| format!("the storage `{key}` is missing"))?
                .clone(),
            offset: self.int(offset)?,
            shape: self.ints(shape)?,
            strides: self.ints(strides)?,
        })
    }

    /// From `("storage", class, key, device, count)`, to which the old format adds a `None`.
    fn storage(&self, persistent_id: Id) -> Parsed<(&'a str, Kind)> {
        let [_, class, key, _, _, view @ ..] = self.sequence(persistent_id)? else {
            return Err(damaged());
        };
        if view.first().is_some_and(|view| !matches!(self.objects[*view], Object::None)) {
            return Err("it has views of storages, which PyTorch gave up in 0.4".to_owned());
        }
        let Object::StorageClass(kind) = self.objects[*class] else { return Err(damaged()) };
        Ok((self.text(*key)?, kind))
    }

    fn sequence(&self, id: Id) -> Parsed<&[Id]> {
        match &self.objects[id] {
            Object::Sequence(items) => Ok(items),
            _ => Err(damaged()),
        }
    }

    fn text(&self, id: Id) -> Parsed<&'a str> {
        match self.objects[id] {
            Object::Text(text) if text.len() <= LONGEST_NAME => Ok(text),
            _ => Err(damaged()),
        }
    }

    fn int(&self, id: Id) -> Parsed<i64> {
        match self.objects[id] {
            Object::Int(number) => number.try_into().map_err(|_| damaged()),
            _ => Err(damaged()),
        }
    }

    fn ints(&self, id: Id) -> Parsed<Vec<i64>> {
        match self.sequence(id)? {
            items if items.len() > MOST_DIMENSIONS => Err(damaged()),
            items => items.iter().map(|item| self.int(*item)).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No PyTorch that can still be installed writes these, so it is spelled out.
    #[test]
    fn python_2_has_its_own_strings_and_ordered_dicts() {
        let file = [
            &b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19."[..],
            b"\x80\x02M\xe9\x03.",
            b"\x80\x02}U\x0dlittle_endian\x88s.",
            b"\x80\x02ccollections\nOrderedDict\n]](U\x01wctorch._utils\n_rebuild_tensor\n(",
            b"(U\x07storagectorch\nHalfStorage\nU\x0242U\x06cuda:0\x8a\x01\x03NtQ",
            b"K\x01\x8a\x01\x02\x85K\x01\x85tRea\x85R.",
            b"\x80\x02]U\x0242a.",
            b"\x03\0\0\0\0\0\0\0aabbcc",
        ]
        .concat();
        let [(name, record)] = &parse(&file).unwrap()[..] else { panic!("not one tensor") };
        let (kind, span) = record.locate().unwrap();
        assert_eq!((name.as_str(), kind, &file[span]), ("w", Kind::Half, &b"bbcc"[..]));
    }
}
