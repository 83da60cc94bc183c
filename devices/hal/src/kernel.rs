//! Loaded code, and one launch of it.

use crate::Result;
use std::any::Any;
use std::sync::Arc;
use zeolite_abi::{ARGUMENT_BLOCK_ALIGN, KernelCode, LaunchHeader, Signature, Variant};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The driver's side of a loaded kernel, from which a device gets more code. It remembers nothing,
/// so a device asks for each variant once.
pub trait KernelSource: Send + Sync {
    fn signature(&self) -> &Signature;

    /// Compiles a variant that a launch cannot do without. Blocks.
    fn compile(&self, variant: Variant) -> Result<KernelCode>;

    /// Compiles a variant that would only be faster, and calls `done` on another thread.
    fn compile_later(&self, variant: Variant, done: Box<dyn FnOnce(Result<KernelCode>) + Send>);
}

/// A kernel on one device, with all its variants. A [`Stream`](crate::Stream) gets only its own
/// device's kernels, and finds its type again through [`Launch::kernel_as`].
pub trait Kernel: Any + Send + Sync {
    /// Does all that can fail or block before `launch` is submitted, such as compiling a variant
    /// that it needs. A recorded launch is prepared once and may be submitted many times.
    fn prepare(&self, launch: &Launch) -> Result<()>;

    /// How many groups of this size are sure to run at the same time.
    fn max_cooperative_groups(&self, group_size: [u32; 3], dynamic_local_bytes: u32) -> u32;
}

#[derive(Clone)]
pub struct Launch {
    pub kernel: Arc<dyn Kernel>,
    /// The grid is not empty, and the number of its groups fits 64 bits.
    pub header: LaunchHeader,
    pub arguments: Arc<ArgumentBlock>,
    pub dynamic_local_bytes: u32,
    /// No allocation that the kernel can reach is larger.
    pub largest_allocation: u64,
    /// Bit `i` is set if argument `i` points into memory that no other pointer argument can reach.
    /// That says nothing of pointers that the kernel finds in memory or in arguments by value.
    pub unshared_arguments: u64,
    /// All groups must run at the same time.
    pub cooperative: bool,
}

impl Launch {
    pub fn kernel_as<K: Kernel>(&self) -> Option<&K> {
        (&*self.kernel as &dyn Any).downcast_ref()
    }
}

/// A kernel's arguments, laid out as its [`Signature`] says and aligned as its code expects.
#[derive(Clone)]
pub struct ArgumentBlock {
    lines: Box<[Line]>,
    len: usize,
}

#[derive(Clone, FromBytes, Immutable, IntoBytes)]
#[repr(C, align(128))]
struct Line([u8; ARGUMENT_BLOCK_ALIGN]);

const _: () = assert!(align_of::<Line>() == ARGUMENT_BLOCK_ALIGN);

impl ArgumentBlock {
    pub fn zeroed(len: usize) -> Self {
        let lines = vec![Line([0; ARGUMENT_BLOCK_ALIGN]); len.div_ceil(ARGUMENT_BLOCK_ALIGN)];
        Self { lines: lines.into(), len }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.lines.as_bytes()[..self.len]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.lines.as_mut_bytes()[..self.len]
    }
}
