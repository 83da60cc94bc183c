//! The requests that a compile worker serves.

use crate::{Debugging, KernelCode, ModuleImage, Target, Variant};
use serde::{Deserialize, Serialize};

/// A module with more kernels leaves each one's code until the kernel is created.
pub const MAX_EAGER_KERNELS: usize = 4;

/// One SPIR-V module and how to build it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Unit {
    #[serde(with = "serde_bytes")]
    pub spirv: Vec<u8>,
    /// The user's build flags, as given.
    pub options: String,
    /// Specialization constants: id and zero-extended bits.
    pub constants: Vec<(u32, u64)>,
}

/// Units that are linked together for one target.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Program {
    pub target: Target,
    pub units: Vec<Unit>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Job {
    /// Lists a module's specialization constants, whose sizes the APIs leave to the module.
    Inspect(#[serde(with = "serde_bytes")] Vec<u8>),
    /// Describes a program. It generates code too where sharing that out would gain nothing.
    Build(Program),
    /// Generates code for `ModuleImage::kernels[kernel]` of a program that has been built.
    Kernel { program: Program, kernel: u32, variant: Variant },
    /// As `Kernel`, with checks or a line table.
    Debug { program: Program, kernel: u32, variant: Variant, debugging: Debugging },
    /// Builds a program and returns it as text, for people to read.
    Listing { program: Program, form: Form },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Form {
    /// The IR after the target-independent passes.
    Ir,
    /// Every kernel's general code, in the target's assembly language.
    Assembly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpecConstant {
    pub id: u32,
    pub bytes: u32,
}

/// The answer to the [`Job`] of the same name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Output {
    Inspect(Vec<SpecConstant>),
    Build(ModuleImage),
    Kernel(Box<KernelCode>),
    /// With the encoded plan of the checks, if there are any.
    Debug(Box<KernelCode>, #[serde(with = "serde_bytes")] Vec<u8>),
    Listing(String),
}
