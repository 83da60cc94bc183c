//! The names by which users choose a device.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceName {
    Cpu,
    /// The host CPU under the GPU device type.
    CpuAsGpu,
    Nvidia(u32),
    Intel(u32),
    IntelSim(SimulatedGpu),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SimulatedGpu {
    #[default]
    Uhd630,
    Uhd770,
    A750,
    B580,
}

impl DeviceName {
    pub const SYNTAX: &'static str = "cpu, cpu-as-gpu, nvidia[:N], intel[:N] or intel-sim[:MODEL]";
}

impl FromStr for DeviceName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (family, index) = text.split_once(':').unwrap_or((text, "0"));
        match (text, family, index.parse()) {
            ("cpu", ..) => Ok(Self::Cpu),
            ("cpu-as-gpu", ..) => Ok(Self::CpuAsGpu),
            ("intel-sim" | "intel-sim:uhd630", ..) => Ok(Self::IntelSim(SimulatedGpu::Uhd630)),
            ("intel-sim:uhd770", ..) => Ok(Self::IntelSim(SimulatedGpu::Uhd770)),
            ("intel-sim:a750", ..) => Ok(Self::IntelSim(SimulatedGpu::A750)),
            ("intel-sim:b580", ..) => Ok(Self::IntelSim(SimulatedGpu::B580)),
            (_, "intel-sim", _) => {
                Err("the simulated models are uhd630, uhd770, a750 and b580".into())
            }
            (_, "nvidia", Ok(index)) => Ok(Self::Nvidia(index)),
            (_, "intel", Ok(index)) => Ok(Self::Intel(index)),
            _ => Err(format!("expected {}", Self::SYNTAX)),
        }
    }
}

impl fmt::Display for DeviceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::CpuAsGpu => f.write_str("cpu-as-gpu"),
            Self::Nvidia(index) => write!(f, "nvidia:{index}"),
            Self::Intel(index) => write!(f, "intel:{index}"),
            Self::IntelSim(SimulatedGpu::Uhd630) => f.write_str("intel-sim"),
            Self::IntelSim(SimulatedGpu::Uhd770) => f.write_str("intel-sim:uhd770"),
            Self::IntelSim(SimulatedGpu::A750) => f.write_str("intel-sim:a750"),
            Self::IntelSim(SimulatedGpu::B580) => f.write_str("intel-sim:b580"),
        }
    }
}
