//! Loaded code, and one launch of it.

use crate::{Error, Result};
use std::any::Any;
use std::sync::Arc;
use std::time::Duration;
use zeolite_abi::{ARGUMENT_BLOCK_ALIGN, LaunchHeader};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// One variant of a kernel, loaded. It is given only launches that meet its assumptions. A
/// [`Stream`](crate::Stream) gets only its own device's kernels, and finds its type again through
/// [`Launch::kernel_as`].
pub trait Kernel: Any + Send + Sync {
    /// Whether the hardware can run this code in such groups. If not, a variant for the size must.
    fn can_run(&self, _group_size: [u32; 3]) -> bool {
        true
    }

    /// Refuses a launch that the device cannot run, and may cut the grid into other groups if the
    /// kernel cannot tell. A recorded launch is planned once and may be submitted many times.
    fn plan(&self, launch: &mut Launch) -> Result<RunTime>;

    /// How many groups of this size are sure to run at the same time.
    fn max_cooperative_groups(&self, group_size: [u32; 3], dynamic_local_bytes: u32) -> u32;
}

/// What a launch adds to the case for tuning its kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunTime {
    /// The device wants no tuned code for it.
    Untuned,
    /// Too short to count, or to be worth looking for tuned code.
    Brief,
    Estimated(Duration),
    /// The device will tell [`Launch::tuner`].
    Measured,
}

pub trait Tuner: Send + Sync {
    /// Returns faster code for the groups that are left, once there is some. Never blocks.
    fn report(&self, launch: &Launch, report: Report) -> Option<Arc<dyn Kernel>>;
}

/// The time that a launch has taken since its last report, summed over threads.
#[derive(Clone, Copy)]
pub struct Report {
    pub time: Duration,
    pub ended: bool,
}

#[derive(Clone)]
pub struct Launch {
    pub kernel: Arc<dyn Kernel>,
    /// The grid is not empty, and the number of its groups fits 64 bits.
    pub header: LaunchHeader,
    pub arguments: Arc<ArgumentBlock>,
    pub dynamic_local_bytes: u32,
    /// All groups must run at the same time.
    pub cooperative: bool,
    pub tuner: Option<Arc<dyn Tuner>>,
}

impl Launch {
    pub fn kernel_as<K: Kernel>(&self) -> Result<&K> {
        let kernel = (&*self.kernel as &dyn Any).downcast_ref();
        kernel.ok_or_else(|| Error::Code("the kernel is for another device".into()))
    }
}

/// A kernel's arguments, laid out as its [`Signature`] says and aligned as its code expects.
#[derive(Clone)]
pub struct ArgumentBlock {
    lines: Box<[AlignedChunk]>,
    len: usize,
}

#[derive(Clone, FromBytes, Immutable, IntoBytes)]
#[repr(C, align(128))]
struct AlignedChunk([u8; ARGUMENT_BLOCK_ALIGN]);

const _: () = assert!(align_of::<AlignedChunk>() == ARGUMENT_BLOCK_ALIGN);

impl ArgumentBlock {
    pub fn zeroed(len: usize) -> Self {
        let lines =
            vec![AlignedChunk([0; ARGUMENT_BLOCK_ALIGN]); len.div_ceil(ARGUMENT_BLOCK_ALIGN)];
        Self { lines: lines.into(), len }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.lines.as_bytes()[..self.len]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.lines.as_mut_bytes()[..self.len]
    }
}
