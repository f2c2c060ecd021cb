//! A matrix as the file holds it.

use std::ops::Range;

use crate::bytes::{Cursor, f32_at};
use crate::{Result, require};

/// A code is one byte.
const CENTROIDS: usize = 256;

/// A product quantiser: a vector is cut into parts, and a code picks a centroid for each.
struct Codebook {
    parts: usize,
    /// The length of every part but the last, which can be shorter.
    part_length: usize,
    centroids: Vec<f32>,
}

impl Codebook {
    fn read(cursor: &mut Cursor<'_>, dimension: usize) -> Result<Self> {
        let (own_dimension, parts) = (cursor.count32()?, cursor.count32()?);
        let (part_length, last_length) = (cursor.count32()?, cursor.count32()?);
        let fits = own_dimension == dimension
            && parts > 0
            && (1..=part_length).contains(&last_length)
            && (parts - 1) * part_length + last_length == dimension;
        require(fits, "a quantiser does not fit its vectors")?;
        Ok(Self { parts, part_length, centroids: cursor.floats(dimension * CENTROIDS)? })
    }

    fn decode(&self, codes: &[u8], vector: &mut [f32]) {
        let books = self.centroids.chunks(self.part_length * CENTROIDS);
        for ((part, book), code) in vector.chunks_mut(self.part_length).zip(books).zip(codes) {
            part.copy_from_slice(&book[usize::from(*code) * part.len()..][..part.len()]);
        }
    }
}

pub struct Matrix {
    pub rows: usize,
    pub dimension: usize,
    /// Where its floats or its codes lie.
    span: Range<usize>,
    codebook: Option<Codebook>,
    /// If the rows' norms were quantised apart: where their codes start, and the codes' values.
    norms: Option<(usize, Vec<f32>)>,
}

impl Matrix {
    pub fn read(cursor: &mut Cursor<'_>, dimension: usize, is_quantised: bool) -> Result<Self> {
        let has_norms = is_quantised && cursor.byte()? != 0;
        let rows = cursor.count64()?;
        require(cursor.count64()? == dimension, "a matrix has the wrong width")?;
        if !is_quantised {
            let span = cursor.span(rows, 4 * dimension)?;
            return Ok(Self { rows, dimension, span, codebook: None, norms: None });
        }
        let codes = cursor.count32()?;
        let span = cursor.span(codes, 1)?;
        let codebook = Codebook::read(cursor, dimension)?;
        require(rows.checked_mul(codebook.parts) == Some(codes), "a matrix lacks codes")?;
        let norms = match has_norms {
            true => Some((cursor.span(rows, 1)?.start, Codebook::read(cursor, 1)?.centroids)),
            false => None,
        };
        Ok(Self { rows, dimension, span, codebook: Some(codebook), norms })
    }

    /// Its size as floats.
    pub fn dense_bytes(&self) -> usize {
        self.rows.saturating_mul(4 * self.dimension)
    }

    /// Its rows as little-endian floats, unless it is quantised.
    pub fn dense<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        self.codebook.is_none().then(|| &bytes[self.span.clone()])
    }

    /// Fills `vector` with a row, and returns the factor that it is still to be scaled by.
    pub fn unpack(&self, bytes: &[u8], row: usize, vector: &mut [f32]) -> f32 {
        let own = &bytes[self.span.clone()];
        match &self.codebook {
            Some(codebook) => codebook.decode(&own[row * codebook.parts..], vector),
            None => (vector.iter_mut().zip(row * self.dimension..))
                .for_each(|(value, index)| *value = f32_at(own, 4 * index)),
        }
        self.norms.as_ref().map_or(1.0, |(start, norms)| norms[usize::from(bytes[start + row])])
    }
}
