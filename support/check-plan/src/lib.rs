//! What checked code and the checker agree on.
//!
//! Checked code knows of each pointer the *object* that it came from: an offset, a size and a
//! [`Tag`]. It compares the first two itself. It turns to the checker when that fails, and for each
//! access to an object that is *watched* for races or for uninitialised bytes.
//!
//! The kernel gets one more argument, of 64-bit words:
//!
//! | Word | On the CPU | On a GPU |
//! |---|---|---|
//! | 0 | A [`zeolite_abi::CheckFunction`] | The address of a [`FaultRecord`] for each site |
//! | 1 | Its context | The address of the table: a count, three spare words and the [`Entry`]s |
//! | 2 on | The offset, size and tag of each of [`Plan::roots`] | The same |

#![forbid(unsafe_code)]

use serde::{Deserialize, Serialize};
use zeolite_abi::{Argument, ArgumentKind, Check, Checks, Signature};

/// What the compiler has found and inserted in one kernel. It is the same for every variant.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub checks: Checks,
    pub sites: Vec<Site>,
    pub objects: Vec<Object>,
    /// The kernel finds pointers in memory, and looks up their objects.
    pub looks_up: bool,
    /// What it may do to any object in global memory, through pointers of no one origin.
    pub untraced: Uses,
    /// No write to global memory is smaller, or less aligned, than two to this power.
    pub global_granule: u32,
    pub local_granule: u32,
}

impl Plan {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("plain data serialises")
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }

    /// The checker then follows each group, and a work-item is named by its linear local id.
    /// Otherwise that is its linear global id.
    pub fn follows_groups(&self) -> bool {
        self.watches() || self.checks.has(Check::Barriers)
    }

    pub fn watches(&self) -> bool {
        self.checks.has(Check::Races) || self.checks.has(Check::Uninitialised)
    }

    /// The objects whose bounds the launch gives, with their indices.
    pub fn roots(&self) -> impl Iterator<Item = (usize, &Object)> {
        let is_root = |object: &Object| matches!(object.kind, ObjectKind::Pointer { .. });
        self.objects.iter().enumerate().filter(move |(_, object)| is_root(object))
    }

    /// The kernel's signature, with the argument that its checks need.
    pub fn extend(&self, signature: &Signature) -> Signature {
        let mut extended = signature.clone();
        extended.arguments.push(Argument {
            name: "checks".into(),
            kind: ArgumentKind::Value,
            offset: signature.argument_bytes().next_multiple_of(16) as u32,
            size: 8 * (FIRST_ROOT_WORD + 3 * self.roots().count()) as u32,
            restrict: false,
            handle: None,
        });
        extended
    }
}

pub const FIRST_ROOT_WORD: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub action: Action,
    /// From the innermost function out. Of the compiler's own headers there is at most the first.
    pub frames: Vec<Frame>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub function: String,
    /// Empty if the module has no lines.
    pub file: String,
    pub line: u32,
    /// Set if the module holds its source.
    pub text: Option<String>,
    /// The file is the program's own.
    pub is_own: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    Access {
        kind: AccessKind,
        bytes: u32,
        align: u32,
    },
    /// A value decides a branch.
    Branch,
    /// A value decides an address.
    Address,
    Barrier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AccessKind {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
    /// What it leaves is no better defined than what it finds.
    AtomicUpdate,
}

impl AccessKind {
    const ALL: [Self; 5] =
        [Self::Read, Self::Write, Self::AtomicRead, Self::AtomicWrite, Self::AtomicUpdate];

    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::AtomicRead)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Object {
    pub kind: ObjectKind,
    pub uses: Uses,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ObjectKind {
    /// What the pointer at this offset of the argument block leads to.
    Pointer {
        argument: u32,
        offset: u32,
    },
    /// An argument that is passed by value.
    Value {
        argument: u32,
    },
    /// An entry of [`zeolite_abi::ModuleImage::variables`].
    Variable {
        index: u32,
        name: String,
        size: u64,
    },
    Local {
        id: u32,
        name: String,
        size: u64,
    },
    Private {
        size: u64,
    },
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Uses {
    pub writes: bool,
    /// Anything but a plain write.
    pub shares: bool,
}

impl Uses {
    pub fn add(&mut self, kind: AccessKind) {
        self.writes |= kind.writes();
        self.shares |= kind != AccessKind::Write;
    }

    pub fn with(self, other: Self) -> Self {
        Self { writes: self.writes || other.writes, shares: self.shares || other.shares }
    }
}

/// Names an object, and holds what the code needs to know of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tag(pub u64);

impl Tag {
    pub const WATCHED: u64 = 1;
    pub const READ_ONLY: u64 = 2;
    /// The object is not known. Its size is zero, and its offsets are addresses.
    pub const UNTRACED: u64 = 4;
    /// The index is into the table, and not into [`Plan::objects`].
    pub const IN_TABLE: u64 = 8;
    /// The pointer was in the middle of an allocation when the kernel got it. The host may have moved
    /// it there from another one, so that its indices need not start at zero.
    pub const BIASED: u64 = 16;
    pub const NO_INDEX: usize = u32::MAX as usize;

    pub fn new(index: usize, flags: u64) -> Self {
        Self((index as u64) << 5 | flags)
    }

    pub fn untraced(index: usize, watches: bool) -> Self {
        Self::new(index, Self::UNTRACED | if watches { Self::WATCHED } else { 0 })
    }

    pub fn index(self) -> usize {
        (self.0 >> 5) as usize
    }

    pub fn has(self, flag: u64) -> bool {
        self.0 & flag != 0
    }
}

/// An allocation in the table, which is sorted. The first entry is for pointers into none.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Entry {
    pub start: u64,
    /// Zero once it is freed.
    pub size: u64,
    /// The size that it was allocated with.
    pub extent: u64,
    pub tag: Tag,
}

/// No other allocation starts within this many bytes of an allocation's end.
pub const GPU_GUARD_BYTES: u64 = 16 << 10;
/// A GPU has no memory below this address.
pub const GPU_LOWEST_ADDRESS: u64 = 1 << 22;

/// The number of a site's faults on a GPU, and what the first of them was.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct FaultRecord {
    pub count: u64,
    pub tag: Tag,
    pub offset: u64,
    pub item: u64,
}

/// What code on the CPU asks of the checker. The operands are in brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// `[tag, offset]`: an access has failed its test. Gives zero if it is to be made after all.
    Judge,
    /// `[tag, offset, undefined bits, value]`, before an access to a watched object; a read has no
    /// more than the first two. Gives the undefined bits of what is there.
    Watch,
    /// `[address]`: gives the address of an [`Entry`].
    LookUp,
    /// The value at the site is undefined.
    Undefined,
    /// `[linear group id, work-items in the group]`, at the start of the kernel.
    Enter,
    /// `[tag, address]`: where an object in local memory lies.
    Place,
    /// Before a barrier.
    Arrive,
    Depart,
    /// Before a sub-group's barrier.
    SubGroupArrive,
    /// After any operation over a sub-group.
    SubGroupBarrier,
    Fence,
    /// `[tag, address]`, before an atomic write.
    Release,
    /// `[tag, address]`, after an atomic read.
    Acquire,
}

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub service: Service,
    pub site: u32,
    /// This and the next two are for [`Service::Watch`].
    pub kind: AccessKind,
    pub bytes: u8,
    /// The read cannot race. If its value is used, it will be shown again.
    pub is_speculative: bool,
    /// For [`Service::Release`]: the operation itself has release semantics.
    pub releases: bool,
}

impl Request {
    pub fn new(service: Service, site: u32) -> Self {
        Self {
            service,
            site,
            kind: AccessKind::Read,
            bytes: 0,
            releases: false,
            is_speculative: false,
        }
    }

    pub fn to_word(self) -> u64 {
        let Self { service, site, kind, bytes, releases, is_speculative } = self;
        let flags = u8::from(releases) | u8::from(is_speculative) << 1;
        let low = u32::from_le_bytes([service as u8, kind as u8, bytes, flags]);
        u64::from(site) << 32 | u64::from(low)
    }

    #[inline]
    pub fn from_word(word: u64) -> Option<Self> {
        use Service::*;
        const SERVICES: [Service; 13] = [
            Judge,
            Watch,
            LookUp,
            Undefined,
            Enter,
            Place,
            Arrive,
            Depart,
            SubGroupArrive,
            SubGroupBarrier,
            Fence,
            Release,
            Acquire,
        ];
        let [service, kind, bytes, flags] = (word as u32).to_le_bytes();
        Some(Self {
            service: *SERVICES.get(usize::from(service))?,
            site: (word >> 32) as u32,
            kind: *AccessKind::ALL.get(usize::from(kind))?,
            bytes,
            releases: flags & 1 != 0,
            is_speculative: flags & 2 != 0,
        })
    }
}
