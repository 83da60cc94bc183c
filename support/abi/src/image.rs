//! What a build returns: reflection data, module variables and machine code.

use crate::{Assumptions, MAX_SPECIALIZED, Signature, SpecializedArgument};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModuleImage {
    pub kernels: Vec<KernelImage>,
    /// Entry `i` of the table at [`crate::LaunchHeader::variables`] is the address of `variables[i]`.
    pub variables: Vec<Variable>,
    /// Symbols that some unit uses and none defines. While there are any, no kernel has code.
    pub imports: Vec<String>,
    pub exports: Vec<String>,
    /// The name and address of each kernel, and of each function that a pointer may name.
    pub functions: Vec<(String, u64)>,
    /// So it may need functions of other modules that it does not import.
    pub calls_indirectly: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelImage {
    pub signature: Signature,
    /// An estimate of the work of compiling it, in instructions.
    pub size: u64,
    /// The general code, or `None` where the build leaves it to a `Job::Kernel`.
    pub code: Option<KernelCode>,
}

/// A program-scope variable or constant table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    /// Empty if the host cannot ask for it.
    pub name: String,
    /// A second name by which the host may ask for it.
    pub host_name: Option<String>,
    /// The state of a barrier across groups. Each cooperative launch has a copy of its own, which
    /// starts as [`ROOT_BARRIER_READY`].
    pub is_root_barrier: bool,
    /// The index of the defining unit and the id there, which stay the same when the unit is
    /// linked with others. `None` for the compiler's own tables.
    pub origin: Option<(u32, u32)>,
    pub size: u64,
    pub align: u32,
    /// The first bytes; the rest are zero.
    #[serde(with = "serde_bytes")]
    pub initial: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// A flag that the launch is cooperative, then the count of arrivals: both 32 bits wide.
pub const ROOT_BARRIER_READY: [u8; 8] = [1, 0, 0, 0, 0, 0, 0, 0];

/// The 64 bits at `offset` start as the address of `variables[target]` plus `addend`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relocation {
    pub offset: u64,
    pub target: u32,
    pub addend: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelCode {
    pub sub_group_size: u32,
    pub max_group_size: u32,
    /// Static local memory, a multiple of [`LOCAL_ALIGN`]. Dynamic local memory follows it.
    pub local_bytes: u32,
    /// Private memory per work-item.
    pub private_bytes: u32,
    /// The kernel needs [`crate::LaunchHeader::print_buffer`].
    pub prints: bool,
    /// The code is wrong for a launch that does not meet these.
    pub assumptions: Assumptions,
    /// The arguments whose values would improve the code.
    pub specializable: [Option<SpecializedArgument>; MAX_SPECIALIZED],
    pub machine: MachineCode,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum MachineCode {
    Cpu(CpuCode),
    Nvidia(crate::NvidiaCode),
    Gen(crate::GenCode),
}

/// Position-independent x86-64 code and constants that import nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CpuCode {
    /// To be mapped readable and executable at a page boundary.
    #[serde(with = "serde_bytes")]
    pub image: Vec<u8>,
    /// The offset of the [`CpuEntry`](crate::CpuEntry) in `image`.
    pub entry: u32,
    /// Work-items per vector.
    pub lanes: u32,
    /// Private memory that the work-items of a group use one vector after another.
    pub arena_fixed: u64,
    /// Private memory per vector of a group, for what lives across barriers.
    pub arena_per_vector: u64,
    /// What the code allocates on the thread's own stack, apart from spills.
    pub frame_bytes: u64,
    /// The kernel cannot tell how the grid is cut into groups, so the device may cut it anew.
    pub regroupable: bool,
    /// One sub-group may wait for another, so each needs a [`CpuCoroutine`](crate::CpuCoroutine).
    pub uses_coroutines: bool,
    /// The shape that the device should then give the groups.
    pub tile: CpuTile,
    /// An upper bound on the instructions per vector, if the kernel is proved to end.
    pub cost_bound: Option<u64>,
    /// The places in the code that gather or scatter, for want of a better access.
    pub gathers: u32,
    /// Empty unless a [`Job::Debug`](crate::Job::Debug) asks for it.
    pub lines: LineTable,
}

/// The shape of group on which a kernel runs fastest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum CpuTile {
    /// It sweeps through consecutive elements, which the processor prefetches best in long rows.
    Rows,
    /// Neighbouring rows use the same cache lines.
    #[default]
    Block,
    /// A block that is long in the second dimension, along which variants run their vectors.
    Columns,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LineTable {
    pub lines: Vec<CodeLine>,
    /// In rising order: an offset in the image, and the line of the code from there on.
    pub rows: Vec<(u32, Option<u32>)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CodeLine {
    pub file: String,
    pub line: u32,
    /// Its share of [`CpuCode::gathers`].
    pub gathers: u32,
}

impl CpuCode {
    /// No more of the thread's stack is used. An instruction that spills 64 bytes is at least 7
    /// long, and no function is entered twice.
    pub fn stack_bytes(&self) -> usize {
        10 * self.image.len() + self.frame_bytes as usize
    }

    /// The most vectors that a group of this size has.
    pub fn vectors(&self, group_size: [u32; 3]) -> u64 {
        let [x, y, z] = group_size.map(u64::from);
        x.div_ceil(self.lanes.into()) * y * z
    }

    /// The private arena that one thread needs for groups of this size.
    pub fn arena_bytes(&self, group_size: [u32; 3]) -> u64 {
        self.arena_fixed + self.arena_per_vector * self.vectors(group_size)
    }
}
