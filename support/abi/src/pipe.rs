//! The memory of a pipe: a ring of packets that any number of work-items write and read.
//!
//! | Offset | Field |
//! |---|---|
//! | 0 | `u64`: the bytes of a packet |
//! | 8 | `u64`: the capacity, in packets |
//! | 16 | `u64`: the offset of the packets |
//! | 128 | the writers' counters |
//! | 256 | the readers' counters |
//! | 384 | a `u32` for each packet: how often it has been committed, by writers and readers |
//!
//! Each [`Side`] has three 64-bit counters: its credits, which are the packets that it may still
//! reserve; the packets that it has reserved so far; and how many of those have become credits of
//! the other side.

pub const PACKET_BYTES_OFFSET: u64 = 0;
pub const CAPACITY_OFFSET: u64 = 8;
pub const PACKETS_OFFSET: u64 = 16;
pub const COMMITS_OFFSET: u64 = 384;
/// Of the pipe and of its packets.
pub const ALIGN: u32 = 128;
/// An index and a count share the 64 bits of a reservation, in which all ones mean none.
pub const MAX_CAPACITY: u32 = i32::MAX as u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Write,
    Read,
}

impl Side {
    pub fn other(self) -> Self {
        if self == Self::Write { Self::Read } else { Self::Write }
    }

    pub fn credits_offset(self) -> u64 {
        if self == Self::Write { 128 } else { 256 }
    }

    pub fn reserved_offset(self) -> u64 {
        self.credits_offset() + 8
    }

    pub fn passed_offset(self) -> u64 {
        self.credits_offset() + 16
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PipeLayout {
    pub packet_bytes: u32,
    /// From 1 to [`MAX_CAPACITY`].
    pub capacity: u32,
}

impl PipeLayout {
    /// An empty pipe is its [`header`](Self::header), then zeros up to here.
    pub fn packets_offset(self) -> u64 {
        (COMMITS_OFFSET + 4 * u64::from(self.capacity)).next_multiple_of(ALIGN.into())
    }

    pub fn bytes(self) -> u64 {
        self.packets_offset() + u64::from(self.packet_bytes) * u64::from(self.capacity)
    }

    pub fn header(self) -> Vec<u8> {
        let mut header = vec![0; COMMITS_OFFSET as usize];
        for (offset, value) in [
            (PACKET_BYTES_OFFSET, self.packet_bytes.into()),
            (CAPACITY_OFFSET, self.capacity.into()),
            (PACKETS_OFFSET, self.packets_offset()),
            (Side::Write.credits_offset(), self.capacity.into()),
        ] {
            header[offset as usize..][..8].copy_from_slice(&u64::to_le_bytes(value));
        }
        header
    }
}
