//! A summary of a kernel's output, small enough to pass between processes.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use std::hash::{DefaultHasher, Hasher};

/// How an output is read, and how far runtimes may differ in it.
#[derive(Clone, Copy)]
pub enum Check {
    Exact,
    F32,
    F64,
    /// Counts that depend on rounding.
    RoughI32,
}

const CHUNKS: usize = 4096;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Digest {
    Hash(u64),
    /// A weighted sum of each chunk, and by how much it may be out. `None` is not finite.
    Sums(Vec<Option<(f64, f64)>>),
}

impl Digest {
    pub fn of(bytes: &[u8], check: Check) -> Self {
        match check {
            Check::Exact => {
                let mut hasher = DefaultHasher::new();
                hasher.write(bytes);
                Self::Hash(hasher.finish())
            }
            Check::F32 => Self::sums(bytes, 1e-4, |word| f32::from_le_bytes(word).into()),
            Check::F64 => Self::sums(bytes, 1e-11, f64::from_le_bytes),
            Check::RoughI32 => Self::sums(bytes, 1e-2, |word| i32::from_le_bytes(word).into()),
        }
    }

    fn sums<const N: usize>(bytes: &[u8], tolerance: f64, read: impl Fn([u8; N]) -> f64) -> Self {
        let words = bytes.as_chunks().0;
        // Where terms cancel, the error follows the usual size of a result and not its own.
        let usual = words.iter().map(|&word| read(word).abs()).sum::<f64>() / words.len() as f64;
        let sum = |chunk: &[[u8; N]]| {
            // Weights make the order of the values matter.
            let terms = (0..).zip(chunk).map(|(i, &word)| read(word) * f64::from(1 + i % 7));
            let (sum, size) =
                terms.fold((0.0, 0.0), |(sum, size), x| (sum + x, size + x.abs() + usual));
            size.is_finite().then_some((sum, tolerance * size))
        };
        Self::Sums(words.chunks(words.len().div_ceil(CHUNKS)).map(sum).collect())
    }

    /// Fails unless the same runtime's output after the timed launches agrees with this one.
    pub fn confirm(&self, later: &Self) -> Result<()> {
        ensure!(self.agrees_with(later), "the output is not finite, or changed while it was timed");
        Ok(())
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Hash(a), Self::Hash(b)) => a == b,
            (Self::Sums(a), Self::Sums(b)) => {
                let close = |((a, slack), (b, _)): ((f64, f64), (f64, f64))| (a - b).abs() <= slack;
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.zip(*b).is_some_and(close))
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_is_forgiven_and_faults_are_not() {
        let digest = |change: fn(&mut [f32])| {
            let mut values: Vec<f32> = (0..100_000).map(|i| (i % 97) as f32).collect();
            change(&mut values);
            Digest::of(&values.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>(), Check::F32)
        };
        let agrees = |change| digest(|_| {}).agrees_with(&digest(change));
        assert!(agrees(|values| values.iter_mut().for_each(|x| *x = x.next_up())));
        assert!(!agrees(|values| values[777] += 5.0));
        assert!(!agrees(|values| values[777] = f32::NAN));
        assert!(!agrees(|values| values[775..800].reverse()));
    }
}
