//! The facts about a device that never change. Zero stands for a figure that is not known.

use zeolite_abi::Target;

#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub name: String,
    pub kind: DeviceKind,
    /// Group and sub-group limits follow from this.
    pub target: Target,
    /// PCI ids, of the processor's maker on a CPU.
    pub vendor_id: u32,
    pub device_id: u32,
    pub uuid: [u8; 16],
    pub pci_address: Option<PciAddress>,
    pub clock_mhz: u32,
    /// What runs a work-group: allowed hardware threads, multiprocessors or sub-slices.
    pub compute_units: u32,
    /// The sub-groups that one compute unit holds at once.
    pub threads_per_unit: u32,
    /// The execution units among which those are divided, where the device tells them apart.
    pub cores_per_unit: u32,
    /// 32-bit lanes of the hardware's SIMD unit.
    pub simd_width: u32,
    /// Static and dynamic local memory of one group together.
    pub max_local_bytes: u32,
    pub memory: MemoryInfo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    Cpu,
    Gpu,
}

/// What some of a device's compute units share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AffinityDomain {
    Numa,
    /// A data cache of this level.
    Cache(u32),
    /// The smallest part of the hardware that work can be confined to.
    Processor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u32,
    pub device: u32,
    pub function: u32,
}

#[derive(Clone, Debug, Default)]
pub struct MemoryInfo {
    pub bytes: u64,
    pub max_allocation: u64,
    pub clock_mhz: u32,
    pub bus_bits: u32,
    /// The size of the last-level cache.
    pub cache_bytes: u64,
    pub error_correcting: bool,
    /// Device memory is ordinary host memory.
    pub is_host: bool,
    /// Kernels can use any host pointer, mapped or not.
    pub reaches_all_host_memory: bool,
    /// The host and a running kernel see each other's writes to host memory.
    pub coherent_with_host: bool,
    /// A kernel's atomics on host memory are atomic to the host too.
    pub atomic_with_host: bool,
}
