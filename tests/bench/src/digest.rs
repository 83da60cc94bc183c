//! Compares the outputs of kernels between processes, element by element.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::hash::{DefaultHasher, Hasher};
use std::path::Path;

/// Names the folder in which the measuring processes of one run keep outputs for each other.
pub const FOLDER_VARIABLE: &str = "BENCH_OUTPUTS";

/// How an output is read, and how far runtimes may differ in it.
#[derive(Clone, Copy)]
pub enum Check {
    Exact,
    F32,
    F64,
}

pub struct Output {
    pub bytes: Vec<u8>,
    pub check: Check,
}

/// Two outputs of one name have the same digest if they agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest(pub u64);

impl Output {
    /// Fails unless the same runtime's output after the timed launches agrees with this one.
    pub fn confirm(&self, later: &Self) -> Result<()> {
        let agrees = self.agrees_with(&later.bytes);
        ensure!(agrees, "the output is not finite, or changed while it was timed");
        Ok(())
    }

    pub fn digest(&self, name: &str) -> Result<Digest> {
        let folder = std::env::var_os(FOLDER_VARIABLE).context("there is no folder for outputs")?;
        self.digest_among(folder.as_ref(), name)
    }

    /// No sum or hash of floats both forgives rounding and notices one wrong element. So their
    /// digest is the number of the first stored output that they agree with.
    fn digest_among(&self, folder: &Path, name: &str) -> Result<Digest> {
        let hash = |bytes: &[u8]| {
            let mut hasher = DefaultHasher::new();
            hasher.write(bytes);
            hasher.finish()
        };
        if matches!(self.check, Check::Exact) {
            return Ok(Digest(hash(&self.bytes)));
        }
        let mut number = 0;
        loop {
            let path = folder.join(format!("{:x}-{number}", hash(name.as_bytes())));
            if !path.exists() {
                std::fs::write(path, &self.bytes)?;
                return Ok(Digest(number));
            }
            if self.agrees_with(&std::fs::read(path)?) {
                return Ok(Digest(number));
            }
            number += 1;
        }
    }

    fn agrees_with(&self, other: &[u8]) -> bool {
        match self.check {
            Check::Exact => self.bytes == other,
            Check::F32 => {
                are_close(&self.bytes, other, 5e-4, |word| f32::from_le_bytes(word).into())
            }
            Check::F64 => are_close(&self.bytes, other, 1e-10, f64::from_le_bytes),
        }
    }
}

fn are_close<const N: usize>(
    own: &[u8],
    other: &[u8],
    tolerance: f64,
    read: impl Fn([u8; N]) -> f64,
) -> bool {
    let (own, other) = (own.as_chunks().0, other.as_chunks().0);
    // Where terms cancel, the error follows the usual size of a result and not its own.
    let usual = own.iter().map(|&word| read(word).abs()).sum::<f64>() / own.len() as f64;
    let is_close =
        |(&a, &b): (_, _)| (read(a) - read(b)).abs() <= tolerance * read(a).abs().max(usual);
    usual.is_finite() && own.len() == other.len() && own.iter().zip(other).all(is_close)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_is_forgiven_and_one_wrong_element_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let digest = |change: fn(&mut [f32])| {
            let mut values: Vec<f32> = (0..100_000).map(|i| (i % 97) as f32).collect();
            change(&mut values);
            let bytes = values.iter().flat_map(|x| x.to_le_bytes()).collect();
            Output { bytes, check: Check::F32 }.digest_among(folder.path(), "test").unwrap()
        };
        let right = digest(|_| {});
        assert_eq!(digest(|values| values.iter_mut().for_each(|x| *x = x.next_up())), right);
        let slightly_wrong = digest(|values| values[777] += 0.05);
        assert_ne!(slightly_wrong, right);
        assert_eq!(digest(|values| values[777] += 0.05), slightly_wrong);
        assert_ne!(digest(|values| values[777] = f32::NAN), right);
        assert_ne!(digest(|values| values[777] = f32::INFINITY), right);
        assert_ne!(digest(|values| values.swap(776, 783)), right);
    }
}
