//! The memory that a running kernel reads its launch from, the same on every device.

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaunchHeader {
    /// Work-items per dimension. Where `group_size` does not divide it, the last group is smaller.
    pub global_size: [u64; 3],
    pub global_offset: [u64; 3],
    /// `global_size / group_size`, rounded up.
    pub group_count: [u64; 3],
    /// The enqueued group size.
    pub group_size: [u32; 3],
    /// What `get_work_dim` returns.
    pub dimensions: u32,
    /// The device address of the table of module variables' addresses.
    pub variables: u64,
    /// The device address of a buffer laid out as [`crate::print`] says, if the kernel prints.
    pub print_buffer: u64,
}

impl LaunchHeader {
    /// The widest vector.
    pub const OFFSET_ALIGN: u64 = 64;

    pub(crate) fn ids_stay_below(&self, limit: u64) -> bool {
        (0..3).all(|d| self.global_offset[d].saturating_add(self.global_size[d]) <= limit)
    }

    /// No group at the edge of the grid is smaller than `group_size`, and the grid's offset is a
    /// multiple of [`OFFSET_ALIGN`](Self::OFFSET_ALIGN).
    pub fn has_whole_groups(&self) -> bool {
        (0..3).all(|d| {
            self.global_size[d].is_multiple_of(self.group_size[d].into())
                && self.global_offset[d].is_multiple_of(Self::OFFSET_ALIGN)
        })
    }

    /// Whether starting a sub-group at each row gives what the APIs promise: all full but the last.
    pub(crate) fn has_rows_of_sub_groups(&self, lanes: u32) -> bool {
        let [x, y, z] = self.group_size;
        (y, z) == (1, 1)
            || x.is_multiple_of(lanes) && self.global_size[0].is_multiple_of(lanes.into())
    }
}

/// Runs `count` work-groups, at least one, from number `first`; groups are numbered with x fastest.
///
/// `local` and `private` are the calling thread's arenas, each aligned to a page. The
/// [`CPU_ARENA_SLACK`] bytes on either side of each are mapped, since GPU code often reads a little
/// out of bounds. Floating point must be in its default state: round to nearest, denormals kept,
/// exceptions masked. `coroutine` is null unless the code uses coroutines.
pub type CpuEntry = unsafe extern "C" fn(
    header: *const LaunchHeader,
    arguments: *const u8,
    local: *mut u8,
    private: *mut u8,
    first: u64,
    count: u64,
    coroutine: *const CpuCoroutine,
);

/// Code that [uses coroutines](crate::CpuCode::uses_coroutines) runs one vector of one group in each
/// call. The calls for a group share its arenas, and are coroutines of one thread.
#[repr(C)]
pub struct CpuCoroutine {
    /// Lets the others run. At a barrier it returns once each of them is at one or has ended.
    pub pause: unsafe extern "C" fn(coroutine: *const CpuCoroutine, at_barrier: u32),
    /// Which vector to run, below [`CpuCode::vectors`](crate::CpuCode::vectors).
    pub vector: u64,
}

pub const CPU_ARENA_SLACK: usize = 4096;

/// The size of each thread's local arena. Code tells a local address by its lying in that range.
pub const CPU_LOCAL_BYTES: u32 = 256 << 10;
