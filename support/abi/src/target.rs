//! The machines that the compiler generates code for.

use serde::{Deserialize, Serialize};

/// Everything about a device that changes its machine code, and so part of every cache key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Target {
    Cpu(CpuTarget),
    Nvidia {
        /// The compute capability times ten.
        sm: u32,
        /// `None` for code that should suit as many drivers as it can.
        driver: Option<crate::CudaVersion>,
    },
    Gen9,
    XeLp,
    XeHpg,
    Xe2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CpuTarget {
    pub isa: CpuIsa,
    pub vendor: CpuVendor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum CpuIsa {
    /// x86-64-v3: AVX2, FMA, F16C, BMI2.
    Avx2,
    /// x86-64-v4: AVX-512 F, BW, CD, DQ and VL.
    Avx512,
}

/// Chooses between instruction sequences of equal meaning, such as gathers and scalar loads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CpuVendor {
    Intel,
    Other,
}

/// The most work-items in a group on the CPU device.
pub const CPU_MAX_GROUP_SIZE: u32 = 4096;

impl CpuTarget {
    /// The processor that this runs on, or `None` if it is older than x86-64-v3.
    pub fn host() -> Option<Self> {
        macro_rules! has {
            ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        if !has!("avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "movbe") {
            return None;
        }
        let wide = has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl");
        let intel = std::arch::x86_64::__cpuid(0).ebx == u32::from_le_bytes(*b"Genu");
        Some(Self {
            isa: if wide { CpuIsa::Avx512 } else { CpuIsa::Avx2 },
            vendor: if intel { CpuVendor::Intel } else { CpuVendor::Other },
        })
    }
}

impl Target {
    /// An NVIDIA GPU, with any driver.
    pub const fn nvidia(sm: u32) -> Self {
        Self::Nvidia { sm, driver: None }
    }

    /// The same hardware, as `zeolite compile` names it.
    pub fn with_any_driver(self) -> Self {
        match self {
            Self::Nvidia { sm, .. } => Self::nvidia(sm),
            other => other,
        }
    }

    pub fn has_texture_units(self) -> bool {
        matches!(self, Self::Nvidia { .. })
    }

    pub fn is_intel_gpu(self) -> bool {
        matches!(self, Self::Gen9 | Self::XeLp | Self::XeHpg | Self::Xe2)
    }

    /// The sub-group sizes that a kernel may require.
    pub fn sub_group_sizes(self) -> &'static [u32] {
        if self == Self::Xe2 { &[16, 32] } else { &[8, 16, 32] }
    }

    pub fn max_group_size(self) -> u32 {
        match self {
            Self::Cpu(_) => CPU_MAX_GROUP_SIZE,
            Self::Nvidia { .. } | Self::XeHpg | Self::Xe2 => 1024,
            Self::Gen9 => 256,
            Self::XeLp => 512,
        }
    }
}
