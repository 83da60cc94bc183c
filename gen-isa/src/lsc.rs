//! The messages of the load-store cache, which Xe-HPG brought, and their descriptors.

use crate::bits::{Field, Word, bit, bits};
use crate::*;

/// A load, store or atomic operation. The addresses are the payload, and the data are the tail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lsc {
    pub op: LscOp,
    pub surface: Surface,
    /// The execution size, which is 1 for a transposed message.
    pub lanes: u8,
    pub data: DataSize,
    pub elements: Elements,
    /// Added to each address. See [`Platform::has_lsc_offsets`].
    pub offset: i32,
    pub cache: Cache,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LscOp {
    Load,
    /// A load with no reply. A bad address is no fault.
    Prefetch,
    Store,
    Atomic {
        op: AtomicOp,
        returns: bool,
    },
}

coded_enum! {
    /// The size of an element, which is also its alignment.
    DataSize {
        D8 = 0 "d8",
        D16 = 1 "d16",
        D32 = 2 "d32",
        D64 = 3 "d64",
        /// A byte in the low end of a dword. Before Xe2, a load leaves the other bits undefined.
        D8U32 = 4 "d8u32",
        D16U32 = 5 "d16u32",
    }
}

impl DataSize {
    pub fn memory_bytes(self) -> usize {
        1 << (self as usize % 4)
    }

    pub fn register_bytes(self) -> usize {
        if self as u32 >= Self::D8U32 as u32 { 4 } else { self.memory_bytes() }
    }
}

/// What each address stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Elements {
    /// 1, 2, 3, 4 or 8 consecutive elements. All channels' first elements come first, and so on; see
    /// [`Lsc::row_registers`].
    Vector(u8),
    /// Likewise, those of four consecutive dwords whose bit is set.
    Components(u8),
    /// 1, 2, 3, 4, 8, 16, 32 or 64 dwords or qwords at one address, which are packed in registers.
    Transposed(u8),
}

impl Elements {
    pub fn count(self) -> usize {
        match self {
            Self::Vector(count) | Self::Transposed(count) => count.into(),
            Self::Components(mask) => mask.count_ones() as usize,
        }
    }
}

/// What the first cache and the last one do with an access, as bits 19 to 16 of the descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cache(pub u8);

impl Cache {
    /// As the surface state says.
    pub const DEFAULT: Self = Self(0);
    pub const UNCACHED: Self = Self(2);
    /// Only the last cache, which all groups share, has the line.
    pub const SHARED_ONLY: Self = Self(4);
    /// A load is cached in both. A store writes through the first, and back in the last.
    pub const CACHED: Self = Self(8);

    pub fn bypasses_first(self) -> bool {
        matches!(self.0, 2..=5)
    }
}

/// A rectangle of a surface in the flat address space. The payload's dwords are: the base (two), the
/// surface's width in bytes, height and pitch (each less 1), the block's x in elements and its y, and
/// in three bytes the block's width, height and the number of blocks side by side (each less 1).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block2d {
    pub access: Access,
    pub data: DataSize,
    pub transposed: bool,
    /// Each dword gets the elements of one column from consecutive rows, as B of `dpas` needs.
    pub packs_rows: bool,
    /// Added to x and y.
    pub offset: [i16; 2],
    /// The length of the data. None are loaded by a prefetch, and 31 also stands for 32.
    pub registers: u8,
    pub cache: Cache,
}

/// Replies once the thread's earlier accesses through one unit are visible within a scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LscFence {
    /// [`Unit::Global`], [`Unit::Local`] or [`Unit::Typed`].
    pub unit: Unit,
    pub scope: Scope,
    pub flush: Flush,
}

coded_enum! {
    Scope {
        Group = 0 "group",
        Subslice = 1 "local",
        Tile = 2 "tile",
        Gpu = 3 "gpu",
        AllGpus = 4 "gpus",
        SystemRelease = 5 "sysrel",
        SystemAcquire = 6 "sysacq",
    }
}

coded_enum! {
    /// What a fence does to the caches that its scope does not share.
    Flush {
        None = 0 "none",
        /// Writes dirty lines back, and drops all.
        Evict = 1 "evict",
        /// Drops the clean lines.
        Invalidate = 2 "invalidate",
        Discard = 3 "discard",
        /// Writes dirty lines back.
        Clean = 4 "clean",
        LastCache = 5 "flushl3",
        /// See [`Erratum::FenceWithoutFlush`].
        NoneWide = 6 "type6",
    }
}

impl Lsc {
    /// The registers for a value of this size in each channel. A message has room for either half or
    /// all of [`Platform::message_channels`].
    fn registers(&self, platform: &Platform, bytes: usize) -> usize {
        let lanes = self.lanes.max(platform.message_channels / 2);
        (usize::from(lanes) * bytes).div_ceil(platform.register_bytes)
    }

    /// From one element of all channels to the next, or from one operand of an atomic to the next.
    pub fn row_registers(&self, platform: &Platform) -> usize {
        self.registers(platform, self.data.register_bytes())
    }

    /// A message of few channels may leave out a last register that they do not reach.
    pub fn lengths(&self, platform: &Platform) -> Lengths {
        let (addresses, moved) = match self.elements {
            Elements::Transposed(count) => {
                let bytes = usize::from(count) * self.data.register_bytes();
                (1, bytes.div_ceil(platform.register_bytes))
            }
            elements => (
                self.registers(platform, self.surface.address_bytes()),
                elements.count() * self.row_registers(platform),
            ),
        };
        let (data, response) = match self.op {
            LscOp::Load => (0, moved),
            LscOp::Prefetch => (0, 0),
            LscOp::Store => (moved, 0),
            LscOp::Atomic { op, returns } => (op.operands() * moved, usize::from(returns) * moved),
        };
        Lengths { addresses, data, response }
    }

    fn has_operation(&self, platform: &Platform) -> bool {
        use AtomicOp::*;
        let LscOp::Atomic { op, .. } = self.op else { return true };
        match (self.surface == Surface::Local, self.data, op) {
            (true, _, FloatAdd | FloatSubtract)
            | (_, DataSize::D16U32, FloatAdd | FloatSubtract) => false,
            (true, DataSize::D64, _) => op == CompareExchange && platform.has_qwords,
            (false, DataSize::D64, FloatAdd | FloatSubtract) => platform.has_doubles,
            _ => true,
        }
    }

    fn exists(&self, platform: &Platform) -> bool {
        let is_wide = matches!(self.data, DataSize::D32 | DataSize::D64);
        let is_atomic = matches!(self.op, LscOp::Atomic { .. });
        let has_shape = match self.elements {
            Elements::Vector(1) if is_atomic => is_wide || self.data == DataSize::D16U32,
            _ if is_atomic => false,
            Elements::Vector(1) => self.data.register_bytes() >= 4,
            Elements::Vector(count) => is_wide && count <= 8,
            Elements::Components(mask) => self.data == DataSize::D32 && mask != 0,
            Elements::Transposed(_) => is_wide && self.lanes == 1,
        };
        let registers =
            usize::from(self.lanes) * self.data.register_bytes() / platform.register_bytes;
        let is_short = matches!(self.elements, Elements::Transposed(_))
            || self.elements.count() * registers.max(1) <= 8;
        has_shape
            && is_short
            && self.has_operation(platform)
            && self.lanes <= platform.message_channels
            && (platform.has_lsc_offsets || self.offset == 0)
            && self.offset % self.data.memory_bytes() as i32 == 0
    }
}

const OPCODE: Field = bits(5, 0);
const ADDRESS_SIZE: Field = bits(8, 7);
const PACKS_ROWS: Field = bit(7);
const DATA_SIZE: Field = bits(11, 9);
const VECTOR: Field = bits(14, 12);
const TRANSPOSED: Field = bit(15);
const COMPONENTS: Field = bits(15, 12);
const CACHE: Field = bits(19, 16);
const ADDRESS_KIND: Field = bits(30, 29);
const SCOPE: Field = bits(11, 9);
const FLUSH: Field = bits(14, 12);

/// The fields of the extended descriptor.
const TABLE_INDEX: Field = bits(31, 24);
const TABLE_OFFSET: Field = bits(23, 12);
const FLAT_OFFSET: Field = bits(31, 12);
const BLOCK_OFFSET: [Field; 2] = [bits(21, 12), bits(31, 22)];

const LOAD: u32 = 0x00;
const LOAD_COMPONENTS: u32 = 0x02;
const LOAD_2D: u32 = 0x03;
const STORE: u32 = 0x04;
const STORE_COMPONENTS: u32 = 0x06;
const STORE_2D: u32 = 0x07;
const FIRST_ATOMIC: u32 = 0x08;
const FENCE: u32 = 0x1F;
const ATOMICS: [AtomicOp; 19] = {
    use AtomicOp::*;
    [
        Increment,
        Decrement,
        Load,
        Exchange,
        Add,
        Subtract,
        SignedMin,
        SignedMax,
        UnsignedMin,
        UnsignedMax,
        CompareExchange,
        FloatAdd,
        FloatSubtract,
        FloatMin,
        FloatMax,
        FloatCompareExchange,
        And,
        Or,
        Xor,
    ]
};
const VECTORS: [u8; 8] = [1, 2, 3, 4, 8, 16, 32, 64];

const A32: u32 = 2;
const A64: u32 = 3;
const FLAT: u32 = 0;
const BINDLESS: u32 = 1;
const STATE: u32 = 2;
const TABLE: u32 = 3;
const STATELESS: u32 = 255;

impl Descriptor {
    pub(crate) fn lsc(self, platform: &Platform, lanes: u8) -> Option<Message> {
        let (word, extended) = (Word(self.bits.into()), Word(self.extended.into()));
        let opcode = word.get(OPCODE);
        if opcode == FENCE {
            let (scope, flush) = (word.get(SCOPE), word.get(FLUSH));
            let (scope, flush) = (Scope::from_code(scope)?, Flush::from_code(flush)?);
            let exists = self.unit != Unit::Local || (scope, flush) == (Scope::Group, Flush::None);
            return exists.then_some(Message::LscFence(LscFence { unit: self.unit, scope, flush }));
        }
        let (data, cache) =
            (DataSize::from_code(word.get(DATA_SIZE))?, Cache(word.get(CACHE) as u8));
        let replies = self.response_length() > 0;
        if let LOAD_2D | STORE_2D = opcode {
            let is_load = opcode == LOAD_2D;
            let exists = platform.has_lsc_offsets
                && (self.unit, word.get(ADDRESS_KIND)) == (Unit::Global, FLAT)
                && data.register_bytes() == data.memory_bytes();
            return exists.then(|| {
                Message::Block2d(Block2d {
                    access: if is_load { Access::Read } else { Access::Write },
                    data,
                    transposed: word.is_set(TRANSPOSED),
                    packs_rows: word.is_set(PACKS_ROWS),
                    offset: BLOCK_OFFSET.map(|field| extended.signed(field) as i16),
                    registers: if is_load {
                        self.response_length() as u8
                    } else {
                        self.tail_length
                    },
                    cache,
                })
            });
        }
        let flat_offset = extended.signed(FLAT_OFFSET);
        let (surface, offset) = match (self.unit, word.get(ADDRESS_KIND), word.get(ADDRESS_SIZE)) {
            (Unit::Local, FLAT, A32) => (Surface::Local, flat_offset),
            (Unit::Global, FLAT, A32) => (Surface::General, flat_offset),
            (Unit::Global, FLAT, A64) => (Surface::Flat, flat_offset),
            (Unit::Global, BINDLESS, A32) => (Surface::Bindless(self.surface_state), self.offset),
            (Unit::Global, STATE, A32) => (Surface::State(self.surface_state), self.offset),
            (Unit::Global, TABLE, A32) => match extended.get(TABLE_INDEX) {
                STATELESS => (Surface::General, extended.signed(TABLE_OFFSET)),
                index => (Surface::Table(index as u8), extended.signed(TABLE_OFFSET)),
            },
            _ => return None,
        };
        let op = match opcode {
            LOAD | LOAD_COMPONENTS if replies => LscOp::Load,
            LOAD | LOAD_COMPONENTS => LscOp::Prefetch,
            STORE | STORE_COMPONENTS => LscOp::Store,
            _ => {
                let op = *ATOMICS.get(opcode.checked_sub(FIRST_ATOMIC)? as usize)?;
                LscOp::Atomic { op, returns: replies }
            }
        };
        let count = VECTORS[word.get(VECTOR) as usize];
        let elements = match opcode {
            LOAD_COMPONENTS | STORE_COMPONENTS => Elements::Components(word.get(COMPONENTS) as u8),
            _ if word.is_set(TRANSPOSED) => Elements::Transposed(count),
            _ => Elements::Vector(count),
        };
        let lsc = Lsc { op, surface, lanes, data, elements, offset, cache };
        lsc.exists(platform).then_some(Message::Lsc(lsc))
    }
}

/// A descriptor without its lengths. The caller decodes it again, which weeds out what does not fit.
pub(crate) fn describe_access(lsc: Lsc) -> Option<Descriptor> {
    let (mut word, mut extended) = (Word::default(), Word::default());
    let has_components = matches!(lsc.elements, Elements::Components(_));
    let opcode = match lsc.op {
        LscOp::Load | LscOp::Prefetch if has_components => LOAD_COMPONENTS,
        LscOp::Load | LscOp::Prefetch => LOAD,
        LscOp::Store if has_components => STORE_COMPONENTS,
        LscOp::Store => STORE,
        LscOp::Atomic { op, .. } => {
            FIRST_ATOMIC + ATOMICS.iter().position(|&one| one == op)? as u32
        }
    };
    word.set(OPCODE, opcode);
    word.set(ADDRESS_SIZE, if lsc.surface == Surface::Flat { A64 } else { A32 });
    word.set(DATA_SIZE, lsc.data as u32);
    word.set(CACHE, lsc.cache.0);
    match lsc.elements {
        Elements::Components(mask) => word.set(COMPONENTS, mask),
        Elements::Vector(count) | Elements::Transposed(count) => {
            word.set(VECTOR, VECTORS.iter().position(|&one| one == count)? as u32);
            word.set(TRANSPOSED, matches!(lsc.elements, Elements::Transposed(_)));
        }
    }
    let unit = if lsc.surface == Surface::Local { Unit::Local } else { Unit::Global };
    let mut descriptor = Descriptor::plain(unit, 0);
    let mut table = |index: u32| {
        extended.set(TABLE_INDEX, index);
        extended.set(TABLE_OFFSET, lsc.offset as u32);
        TABLE
    };
    let kind = match lsc.surface {
        Surface::Table(index) => table(index.into()),
        Surface::General => table(STATELESS),
        Surface::Local | Surface::Flat => {
            extended.set(FLAT_OFFSET, lsc.offset as u32);
            FLAT
        }
        Surface::Bindless(state) | Surface::State(state) => {
            (descriptor.surface_state, descriptor.offset) = (state, lsc.offset);
            if lsc.surface == Surface::State(state) { STATE } else { BINDLESS }
        }
    };
    word.set(ADDRESS_KIND, kind);
    Some(Descriptor { bits: word.0 as u32, extended: extended.0 as u32, ..descriptor })
}

pub(crate) fn describe_block(block: Block2d) -> Descriptor {
    let (mut word, mut extended) = (Word::default(), Word::default());
    word.set(OPCODE, if block.access == Access::Read { LOAD_2D } else { STORE_2D });
    word.set(DATA_SIZE, block.data as u32);
    word.set(TRANSPOSED, block.transposed);
    word.set(PACKS_ROWS, block.packs_rows);
    word.set(CACHE, block.cache.0);
    for (field, offset) in BLOCK_OFFSET.into_iter().zip(block.offset) {
        extended.set(field, offset as u16);
    }
    Descriptor { extended: extended.0 as u32, ..Descriptor::plain(Unit::Global, word.0 as u32) }
}

pub(crate) fn describe_fence(fence: LscFence) -> Descriptor {
    let mut word = Word(FENCE.into());
    word.set(SCOPE, fence.scope as u32);
    word.set(FLUSH, fence.flush as u32);
    Descriptor::plain(fence.unit, word.0 as u32)
}
