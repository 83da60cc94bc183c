//! What an NVIDIA display driver can do, by the version of CUDA that it implements.

use serde::{Deserialize, Serialize};
use std::fmt;

/// As `cuDriverGetVersion` gives it: 12040 is 12.4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CudaVersion(pub u32);

/// The first version that assembles each version of PTX, times ten, up to the last that LLVM writes.
const PTX_VERSIONS: [(u32, u32); 11] = [
    (11080, 78),
    (12000, 80),
    (12010, 81),
    (12020, 82),
    (12030, 83),
    (12040, 84),
    (12050, 85),
    (12070, 86),
    (12080, 87),
    (12090, 88),
    (13000, 90),
];

impl CudaVersion {
    pub const OLDEST: Self = Self(PTX_VERSIONS[0].0);

    /// The newest version of PTX, times ten, or else why the driver cannot be used.
    pub fn ptx(self) -> Result<u32, String> {
        let newest = PTX_VERSIONS.iter().rfind(|(first, _)| *first <= self.0);
        newest.map(|&(_, ptx)| ptx).ok_or_else(|| {
            format!(
                "the NVIDIA driver is too old: it has CUDA {self}, and Zeolite needs CUDA {}, which \
                 comes with driver 520 or later",
                Self::OLDEST
            )
        })
    }
}

impl fmt::Display for CudaVersion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.0 / 1000, self.0 % 1000 / 10)
    }
}
