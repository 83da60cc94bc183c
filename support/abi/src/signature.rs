//! A kernel's name, arguments and attributes.

use crate::HandleKind;
use serde::{Deserialize, Serialize};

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
