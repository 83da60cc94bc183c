//! Follows each pointer from the object that it comes from.

use crate::function::Instrumenter;
use crate::runs::split;
use std::mem::offset_of;
use zeolite_abi::{ArgumentKind, Check};
use zeolite_check_plan::*;
use zeolite_ir::*;

/// How far an offset is searched for the factors of two in it.
const MAX_DEPTH: u32 = 6;

/// Three `I64`s: the pointer's offset in its object, and the size and [`Tag`] of that.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub offset: Value,
    pub size: Value,
    pub tag: Value,
}

impl Bounds {
    fn from_slice(values: &[Value]) -> Self {
        Self { offset: values[0], size: values[1], tag: values[2] }
    }

    pub fn params(f: &mut Function, block: Block) -> Self {
        Self::from_slice(&[(); 3].map(|()| f.add_param(block, Type::I64)))
    }

    pub fn values(self) -> [Value; 3] {
        [self.offset, self.size, self.tag]
    }
}

impl Instrumenter<'_, '_> {
    fn fixed(&mut self, offset: u64, size: u64, tag: Tag) -> Bounds {
        Bounds::from_slice(&[offset, size, tag.0].map(|word| self.b.i64(word)))
    }

    /// Bounds that every access is within.
    fn unchecked(&mut self) -> Bounds {
        self.fixed(1 << 62, 1 << 63, Tag::new(Tag::NO_INDEX, 0))
    }

    pub fn bounds_of(&mut self, pointer: Value) -> Bounds {
        if let Some(bounds) = self.bounds[pointer] {
            return bounds;
        }
        let watches = self.planner.plan.watches();
        match self.b.f.op(pointer) {
            Op::Slot(slot) => {
                let size = self.b.f.slots[slot].size;
                let index = self.planner.object(ObjectKind::Private { size });
                self.fixed(0, size, Tag::new(index, 0))
            }
            Op::Global(global) => {
                let data = &self.planner.module.globals[global];
                let flags = match data.immutable || data.space == Space::Constant {
                    true => Tag::READ_ONLY,
                    false => Tag::WATCHED * u64::from(watches),
                };
                let tag = Tag::new(self.planner.variable(global), flags);
                self.fixed(0, data.size, tag)
            }
            Op::Const(address) => self.fixed(address, 0, Tag::untraced(Tag::NO_INDEX, watches)),
            _ => self.fixed(0, 0, Tag::untraced(Tag::NO_INDEX, watches)),
        }
    }

    /// The object that a pointer is sure to be in, as an index into the plan's.
    pub fn object_of(&mut self, pointer: Value) -> Option<usize> {
        let origin = self.facts.origin(pointer)?;
        match self.b.f.op(origin) {
            Op::Global(global) => Some(self.planner.variable(global)),
            _ => self.root(origin).map(|kind| self.planner.object(kind)),
        }
    }

    /// The index of a parameter of the kernel.
    fn argument(&self, value: Value) -> Option<usize> {
        let params = &self.b.f.params()[..self.hidden.map_or(0, |_| self.arguments().len())];
        params.iter().position(|&param| param == value)
    }

    fn arguments(&self) -> &[zeolite_abi::Argument] {
        &self.planner.signature.arguments
    }

    /// Set if the pointer is in the argument block, where the launch can find it.
    pub fn root(&self, pointer: Value) -> Option<ObjectKind> {
        let f = &*self.b.f;
        let word = match f.view(pointer) {
            (Op::Cast(CastOp::Bits), &[word]) => word,
            _ => pointer,
        };
        let (index, distance) = match f.view(word) {
            (Op::Load(_), &[address]) if f.ty(address) == Type::Ptr(Space::Argument) => {
                let (base, distance) = split(f, address);
                (self.argument(base)?, u32::try_from(distance).ok()?)
            }
            _ if f.ty(word) == Type::Ptr(Space::Argument) => return None,
            _ => (self.argument(word)?, 0),
        };
        let argument = &self.arguments()[index];
        let is_elsewhere = matches!(f.ty(pointer), Type::Ptr(Space::Private | Space::Local))
            && argument.kind != ArgumentKind::Local;
        (argument.handle.is_none() && distance < argument.size.saturating_sub(7) && !is_elsewhere)
            .then(|| ObjectKind::Pointer {
                argument: index as u32,
                offset: argument.offset + distance,
            })
    }

    /// Whether a pointer leads to the driver's own memory.
    pub fn is_trusted(&self, pointer: Value) -> bool {
        self.facts.origin(pointer).is_some_and(|origin| {
            let is_handle = |index: usize| {
                let argument = &self.arguments()[index];
                argument.handle.is_some() && argument.kind != ArgumentKind::Value
            };
            matches!(self.b.f.op(origin), Op::Builtin(_))
                || self.argument(origin).is_some_and(is_handle)
        })
    }

    pub fn hidden_word(&mut self, index: usize) -> Value {
        let hidden = self.hidden.expect("only the kernel's own function has arguments");
        let address = self.b.ptr_add_imm(hidden, 8 * index as u64);
        self.b.load(Type::I64, address)
    }

    /// Finds the bounds of a parameter of the kernel or of an instruction, if it needs any.
    pub fn derive_bounds(&mut self, value: Value) {
        if self.facts.bounded.contains(value) {
            self.bounds[value] = Some(self.compute_bounds(value));
        }
    }

    pub fn compute_bounds(&mut self, value: Value) -> Bounds {
        match self.b.f.view(value) {
            (Op::PtrAdd, &[base, step]) => {
                let bounds = self.bounds_of(base);
                Bounds { offset: self.b.add(bounds.offset, step), ..bounds }
            }
            (Op::Cast(CastOp::Space), &[pointer]) => self.bounds_of(pointer),
            (Op::Select, &[condition, a, b]) => {
                let [a, b] = [a, b].map(|pointer| self.bounds_of(pointer).values());
                Bounds::from_slice(&[0, 1, 2].map(|n| self.b.select(condition, a[n], b[n])))
            }
            (Op::Shuffle, &[pointer, lane]) => {
                let own = self.bounds_of(pointer).values();
                Bounds::from_slice(
                    &own.map(|word| self.b.inst(Op::Shuffle, Type::I64, &[word, lane])),
                )
            }
            _ if self.is_trusted(value) => self.unchecked(),
            _ => match (self.root(value), self.argument(value)) {
                (Some(root), _) => {
                    let index = self.planner.object(root);
                    let before = self.planner.plan.roots().take_while(|root| root.0 < index);
                    let first = FIRST_ROOT_WORD + 3 * before.count();
                    Bounds::from_slice(&[0, 1, 2].map(|n| self.hidden_word(first + n)))
                }
                (None, Some(index)) => {
                    let size = self.arguments()[index].size.into();
                    let index = self.planner.object(ObjectKind::Value { argument: index as u32 });
                    self.fixed(0, size, Tag::new(index, 0))
                }
                (None, None) => self.look_up(value),
            },
        }
    }

    /// A pointer from memory or from an integer belongs to the object that it points into.
    fn look_up(&mut self, pointer: Value) -> Bounds {
        let unchecked = self.unchecked();
        let unknown_spaces: &[Space] = match self.planner.gpu_helpers {
            Some(_) => &[Space::Private, Space::Argument, Space::Local],
            None => &[Space::Private, Space::Argument],
        };
        let mut is_known = self.b.bool(true);
        for &space in unknown_spaces {
            if self.b.ty(pointer) == Type::Ptr(space) {
                return unchecked;
            }
            if self.b.ty(pointer) == Type::Ptr(Space::Generic) && space != Space::Argument {
                let is_in = self.b.inst(Op::InSpace(space), Type::Bool, &[pointer]);
                let is_outside = self.b.not(is_in);
                is_known = self.b.and(is_known, is_outside);
            }
        }
        self.planner.plan.looks_up = true;
        let found = self.when(is_known, Hint::None, &unchecked.values(), |this| {
            let address = this.word(pointer);
            let entry = match this.planner.gpu_helpers {
                Some(helpers) => helpers.look_up(&mut this.b, this.context.words[1], address),
                None => this.ask(Request::new(Service::LookUp, 0), &[address], Type::I64),
            };
            let fields =
                [offset_of!(Entry, start), offset_of!(Entry, size), offset_of!(Entry, tag)];
            let [start, size, tag] = fields.map(|at| crate::gpu::field(&mut this.b, entry, at));
            let offset = this.b.sub(address, start);
            let is_inside = this.b.compare_imm(Cond::Ne, offset, 0);
            let is_allocation = this.has_flag(tag, Tag::IN_TABLE);
            let may_be_biased = this.b.and(is_inside, is_allocation);
            let flagged = this.b.binary_imm(BinOp::Or, tag, Tag::BIASED);
            Values::from_slice(&[offset, size, this.b.select(may_be_biased, flagged, tag)])
        });
        Bounds::from_slice(&found)
    }

    /// Whether an access is misaligned. `None` if that cannot be so, or cannot be told.
    pub fn misalignment(&mut self, mut pointer: Value, align: u32) -> Option<Value> {
        if align == 1 || !self.planner.has(Check::Alignment) {
            return None;
        }
        let (f, space) = (&*self.b.f, self.facts.space(self.b.f, pointer));
        loop {
            pointer = match f.view(pointer) {
                (Op::PtrAdd, &[base, step]) if low_zeros(f, step, 0) >= align.ilog2() => base,
                (Op::Cast(CastOp::Space), &[base]) => base,
                _ => break,
            };
        }
        if matches!(f.op(pointer), Op::Global(g) if self.planner.module.globals[g].align >= align) {
            return None;
        }
        // Private variables need not lie where their addresses suggest, so their offsets count. A
        // program that sees an address may align it by itself.
        let (low, align) = match (self.facts.slot(f, pointer), space) {
            (Some(slot), _) if self.facts.escaping.contains(slot) => {
                let align = align.min(f.slots[slot].align);
                (self.bounds_of(pointer).offset, align)
            }
            (Some(_), _) | (_, Space::Argument) => (self.bounds_of(pointer).offset, align),
            (None, Space::Private) => return None,
            _ => (self.word(pointer), align),
        };
        let low = self.b.resize(Type::I32, low, false);
        let low = self.b.binary_imm(BinOp::And, low, (align - 1).into());
        Some(self.b.compare_imm(Cond::Ne, low, 0))
    }
}

/// How many of an integer's lowest bits are sure to be zero.
fn low_zeros(f: &Function, value: Value, depth: u32) -> u32 {
    let of = |operand: Value| low_zeros(f, operand, depth + 1);
    match f.view(value) {
        (Op::Const(bits), _) => bits.trailing_zeros(),
        _ if depth == MAX_DEPTH => 0,
        (Op::Binary(BinOp::Shl), &[a, count]) => {
            of(a) + f.as_const(count).map_or(0, |count| count as u32 % f.ty(a).bits())
        }
        (Op::Binary(BinOp::Mul), &[a, b]) => of(a) + of(b),
        (Op::Binary(BinOp::And), &[a, b]) => of(a).max(of(b)),
        (Op::Binary(BinOp::Add | BinOp::Sub | BinOp::Or), &[a, b]) => of(a).min(of(b)),
        (Op::Cast(CastOp::SignExtend | CastOp::ZeroExtend), &[a]) => of(a),
        _ => 0,
    }
}
