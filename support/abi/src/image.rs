//! What a build returns: reflection data, module variables and machine code.

use crate::{Assumptions, HandleKind, MAX_SPECIALIZED, SpecializedArgument};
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

/// A kernel as its source declares it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub name: String,
    pub arguments: Vec<Argument>,
    pub required_group_size: Option<[u32; 3]>,
    pub required_sub_group_size: Option<u32>,
    pub group_size_hint: Option<[u32; 3]>,
    /// The OpenCL C name of the `vec_type_hint` type.
    pub vector_type_hint: Option<String>,
}

/// The alignment of the argument block.
pub const ARGUMENT_BLOCK_ALIGN: usize = 128;

impl Signature {
    /// The size of the argument block.
    pub fn argument_bytes(&self) -> usize {
        self.arguments.last().map_or(0, |last| last.offset as usize + last.size as usize)
    }
}

/// One argument, and its place in the argument block.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Argument {
    pub name: String,
    pub kind: ArgumentKind,
    pub offset: u32,
    pub size: u32,
    /// Declared `restrict`: what the kernel reaches through it, it reaches in no other way.
    pub restrict: bool,
    /// Set where the client passes a handle, which the driver turns into the value.
    pub handle: Option<HandleKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ArgumentKind {
    /// A scalar, vector or structure, by value.
    Value,
    /// A 64-bit address in global memory.
    Global,
    /// A 64-bit address in constant memory.
    Constant,
    /// A 64-bit offset into the launch's dynamic local memory, a multiple of [`LOCAL_ALIGN`].
    Local,
}

/// The alignment of dynamic local memory, and of each argument in it.
pub const LOCAL_ALIGN: u32 = 128;

/// A program-scope variable or constant table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    /// Empty if the host cannot ask for it.
    pub name: String,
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
    /// The kernel cannot tell how the grid is cut into groups, so the device may cut it anew.
    pub regroupable: bool,
    /// One sub-group may wait for another, so each needs a [`CpuCoroutine`](crate::CpuCoroutine).
    pub uses_coroutines: bool,
    /// Variants run faster on groups that are long in the second dimension than in the first.
    pub prefers_columns: bool,
    /// An upper bound on the instructions per vector, if the kernel is proved to end.
    pub cost_bound: Option<u64>,
    /// The places in the code that gather or scatter, for want of a better access.
    pub gathers: u32,
}

impl CpuCode {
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
