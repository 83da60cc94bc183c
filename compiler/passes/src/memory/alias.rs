//! Which accesses may touch the same bytes.
//!
//! Every object belongs to one of 64 classes, so the writes of a whole region fit in a mask. Single
//! accesses are told apart further by their objects, and by constant offsets from one base.

use crate::PassConfig;
use crate::edit::split_displacement;
use std::ops::Range;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::analysis::{Origin, trace_origins};
use zeolite_ir::*;

pub(crate) type Classes = u64;

/// Global memory that arguments and variables may share.
const ORDINARY: Classes = 1;
const RESTRICTED: Range<u32> = 1..16;
const LOCAL: Range<u32> = 16..32;
const PRIVATE: Range<u32> = 32..64;
const SHARED: Classes = !all_of(PRIVATE);

const fn all_of(bits: Range<u32>) -> Classes {
    u64::MAX >> (64 - (bits.end - bits.start)) << bits.start
}

fn one_of(bits: Range<u32>, index: usize) -> Classes {
    1 << (bits.start as usize + index % bits.len())
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Location {
    pub classes: Classes,
    /// The slot, variable or argument, if it overlaps no other that is named here.
    object: Option<Value>,
    pub base: Value,
    pub offset: i64,
    pub size: u32,
}

impl Location {
    pub fn may_overlap(&self, other: &Self) -> bool {
        let distinct = matches!((self.object, other.object), (Some(a), Some(b)) if a != b);
        let gap = other.offset.wrapping_sub(self.offset);
        let apart =
            self.base == other.base && (gap >= self.size.into() || gap <= -i64::from(other.size));
        self.classes & other.classes != 0 && !distinct && !apart
    }
}

/// What an instruction does to memory, as the work-item sees it.
#[derive(Clone, Copy)]
pub(crate) enum Effect {
    Read(Location),
    Write(Location),
    /// May read and write anything in these classes.
    Opaque(Classes),
}

impl Effect {
    pub fn written(&self) -> Classes {
        match self {
            Self::Read(_) => 0,
            Self::Write(location) => location.classes,
            Self::Opaque(classes) => *classes,
        }
    }

    pub fn may_touch(&self, location: &Location) -> bool {
        match self {
            Self::Read(own) | Self::Write(own) => own.may_overlap(location),
            Self::Opaque(classes) => classes & location.classes != 0,
        }
    }

    pub fn may_write(&self, location: &Location) -> bool {
        !matches!(self, Self::Read(_)) && self.may_touch(location)
    }
}

pub(crate) struct Aliases {
    origins: SecondaryMap<Value, Origin<Value>>,
    /// The class of each object that overlaps no other.
    objects: SecondaryMap<Value, Classes>,
    /// What the other work-items, which run the same code, may write.
    shared_writes: Classes,
}

impl Aliases {
    pub fn new(f: &Function, cfg: &Cfg, config: &PassConfig) -> Self {
        let mut objects = SecondaryMap::new();
        for (index, (&param, argument)) in f.params().iter().zip(&config.arguments).enumerate() {
            objects[param] = match f.ty(param).space() {
                Some(Space::Local) => one_of(LOCAL, index),
                Some(Space::Global) if argument.restrict || config.known.is_noalias(index) => {
                    one_of(RESTRICTED, index)
                }
                _ => 0,
            };
        }
        for (index, &param) in f.params().iter().enumerate().take(u64::BITS as usize) {
            if config.disjoint_params >> index & 1 == 1 {
                objects[param] = one_of(PRIVATE, f.slots.len() + index);
            }
        }
        let is_argument = |value| f.op(value) == Op::Param && f.params().contains(&value);
        let is_root =
            |value| matches!(f.op(value), Op::Slot(_) | Op::Global(_)) || is_argument(value);
        let origins = trace_origins(f, cfg, |value| is_root(value).then_some(value));
        let mut aliases = Self { origins, objects, shared_writes: 0 };
        let writes = cfg.insts(f).filter(|&inst| !matches!(f.op(inst), Op::Barrier(_)));
        let written =
            writes.filter_map(|inst| aliases.effect(f, inst)).fold(0, |all, e| all | e.written());
        aliases.shared_writes = written & SHARED;
        aliases
    }

    pub fn effect(&self, f: &Function, inst: Value) -> Option<Effect> {
        let (op, args) = f.view(inst);
        let locate = |ty: Type| self.locate(f, args[0], ty.bytes());
        Some(match op {
            Op::Load(access) if !access.volatile => Effect::Read(locate(f.ty(inst))),
            Op::Store(access) if !access.volatile => Effect::Write(locate(f.ty(args[1]))),
            Op::Load(_) | Op::Store(_) => Effect::Opaque(locate(Type::I8).classes),
            // Older programs synchronise with relaxed atomics, so those order everything too.
            Op::Atomic(..) => Effect::Opaque(SHARED | locate(Type::I8).classes),
            Op::Fence(..) => Effect::Opaque(SHARED),
            Op::Barrier(_) | Op::Warp(WarpOp::Sync) => Effect::Opaque(self.shared_writes),
            Op::Warp(WarpOp::LoadTiles { .. }) => Effect::Opaque(all_of(LOCAL)),
            Op::SurfaceStore(_) => return None,
            _ if op.has_effect() => Effect::Opaque(Classes::MAX),
            _ => return None,
        })
    }

    fn locate(&self, f: &Function, address: Value, size: u32) -> Location {
        let (base, offset) = split_displacement(f, address);
        let root = match self.origins[base] {
            Origin::One(root) => Some(root),
            _ => None,
        };
        let space = f.ty(root.unwrap_or(address)).space().unwrap_or(Space::Generic);
        let (classes, object) = match (root.map(|root| (f.op(root), self.objects[root])), space) {
            (_, Space::Constant | Space::Argument) => (0, None),
            (Some((Op::Slot(slot), _)), _) => (one_of(PRIVATE, slot.index()), root),
            (Some((Op::Global(global), _)), Space::Local) => (one_of(LOCAL, global.index()), root),
            (Some((Op::Global(_), _)), _) => (ORDINARY, root),
            (Some((_, class)), _) if class != 0 => (class, root),
            (Some(_), Space::Global) => (ORDINARY, None),
            (None, Space::Global) => (ORDINARY | all_of(RESTRICTED), None),
            (_, Space::Local) => (all_of(LOCAL), None),
            (_, Space::Private) => (all_of(PRIVATE), None),
            (_, Space::Generic) => (Classes::MAX, None),
        };
        Location { classes, object, base, offset, size }
    }
}

/// Whether a load cannot fault, and so may run where the source would not have run it.
pub(crate) fn is_readable(
    f: &Function,
    module: &Module,
    config: &PassConfig,
    address: Value,
    ty: Type,
) -> bool {
    let (base, offset) = split_displacement(f, address);
    let size = match f.op(base) {
        Op::Slot(slot) => f.slots[slot].size,
        Op::Global(global) => module.globals[global].size,
        Op::Param if f.ty(base) == Type::Ptr(Space::Argument) => {
            let argument =
                f.params().iter().zip(&config.arguments).find(|(param, _)| **param == base);
            argument.map_or(0, |(_, argument)| argument.size.into())
        }
        _ => 0,
    };
    u64::try_from(offset).is_ok_and(|offset| offset + u64::from(ty.bytes()) <= size)
}
