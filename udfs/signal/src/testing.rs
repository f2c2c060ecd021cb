//! The inputs of tests/reference/record_signal.py, and what it recorded for them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::image::Plane;

pub fn recorded(kind: &str) -> Vec<Value> {
    let all = serde_json::from_str(include_str!("../fixtures/signal.json")).unwrap();
    let mut cases: Vec<Value> = field(&all, "cases");
    cases.retain(|case| case["kind"] == kind);
    assert!(!cases.is_empty());
    cases
}

/// A missing field reads as null.
pub fn field<T: DeserializeOwned>(case: &Value, name: &str) -> T {
    T::deserialize(&case[name]).unwrap()
}

pub fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

/// A byte that looks random.
pub fn scramble(value: usize) -> usize {
    let value = (value as u32).wrapping_mul(1_103_515_245);
    ((value ^ value >> 15).wrapping_mul(1_664_525) >> 24) as usize
}

/// Clouds with grain, moved by `shift`, under a white grid that stays where it is.
#[derive(Clone, Copy)]
pub struct Picture {
    pub seed: usize,
    pub shift: usize,
    pub gain: usize,
    pub pitch: usize,
}

impl Picture {
    pub fn new(seed: usize) -> Self {
        Self { seed, shift: 0, gain: 256, pitch: 0 }
    }

    pub fn draw(self, (width, height): (usize, usize)) -> Plane<[u8; 3]> {
        let pixel = |at| [0, 1, 2].map(|channel| self.sample(at % width, at / width, channel));
        Plane { width, height, values: (0..width * height).map(pixel).collect() }
    }

    fn sample(self, x: usize, y: usize, channel: usize) -> u8 {
        if self.pitch > 0 && ((x + y / 40) % self.pitch < 3 || y % self.pitch < 3) {
            return 255;
        }
        let knot = |x: usize, y: usize| scramble(self.seed * 100_003 + y * 1009 + x * 3 + channel);
        let (u, v) = (x + 2 * self.shift, y + self.shift);
        let across = |row| knot(u / 8, row) * (8 - u % 8) + knot(u / 8 + 1, row) * (u % 8);
        let cloud = across(v / 8) * (8 - v % 8) + across(v / 8 + 1) * (v % 8);
        ((cloud / 74 + knot(x, y) / 8) * self.gain / 256) as u8
    }
}

/// The same cases on every run.
pub fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// Sizes that are often empty or thin.
pub fn odd_size() -> impl Strategy<Value = (usize, usize)> {
    let side = || prop_oneof![0..4_usize, 4..70_usize];
    (side(), side())
}

/// Numbers that are often extreme or not numbers at all.
pub fn odd_number() -> impl Strategy<Value = f64> {
    let extremes = vec![0.0, 1e-300, f64::MAX, f64::MIN, f64::INFINITY, f64::NAN];
    prop_oneof![-1.0..1.0, 0.0..300.0, proptest::sample::select(extremes)]
}

/// Counts that are often 0 or huge.
pub fn odd_count() -> impl Strategy<Value = usize> {
    prop_oneof![0..4_usize, 0..80_usize, Just(usize::MAX)]
}
