//! What a worker makes of OpenCL C. Program binaries hold [`KernelInfo`], so its layout is fixed.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Product {
    /// A whole program, which exports only its kernels and variables.
    Executable,
    /// A unit that may be linked with others.
    Object,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Translation {
    /// An error is a line for the build log.
    pub spirv: Result<serde_bytes::ByteBuf, String>,
    pub kernels: Vec<KernelInfo>,
    /// The program calls a function of its own that has a built-in's name.
    pub overloads_built_in: bool,
}

/// What `clGetKernelArgInfo` and `CL_KERNEL_ATTRIBUTES` report. SPIR-V cannot hold most of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelInfo {
    pub name: String,
    pub arguments: Vec<ArgumentInfo>,
    /// The kernel's attributes as its source spells them, with spaces between.
    pub attributes: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArgumentInfo {
    pub name: String,
    pub type_name: String,
    /// `type_name` with its typedefs resolved.
    pub base_type_name: String,
    pub address_space: AddressSpace,
    pub access: AccessQualifier,
    pub is_const: bool,
    pub is_restrict: bool,
    pub is_volatile: bool,
}

impl ArgumentInfo {
    /// Only images and pipes have an access qualifier, and a pipe's type is that of its packets.
    pub fn is_pipe(&self) -> bool {
        let is_image = ["image1d", "image2d", "image3d"]
            .iter()
            .any(|kind| self.base_type_name.starts_with(kind));
        self.access != AccessQualifier::None && !is_image
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AddressSpace {
    Private,
    Global,
    Constant,
    Local,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AccessQualifier {
    None,
    ReadOnly,
    WriteOnly,
    ReadWrite,
}
