//! Expresses arguments, variables and builtins in terms of what a thread starts with.

use super::{Input, Inputs, LOCAL_WINDOW};
use crate::Error;
use crate::payload::GROUP_ID_DWORDS;
use rustc_hash::FxHashMap;
use zeolite_abi::*;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::{Type::*, *};

/// Builds instructions at the start of the function.
pub fn prepend<T>(f: &mut Function, build: impl FnOnce(&mut Builder) -> T) -> T {
    let entry = f.entry();
    let rest = std::mem::take(&mut f.blocks[entry].insts);
    let result = build(&mut Builder::at_entry(f));
    f.blocks[entry].insts.extend(rest);
    result
}

/// The places of the local variables that a kernel uses.
pub struct LocalMemory {
    addresses: FxHashMap<Global, u64>,
    /// The address of the word that guards 64-bit atomics, if there are any.
    pub lock: Option<u64>,
    end: u64,
}

impl LocalMemory {
    pub fn of(module: &Module, f: &Function) -> Result<Self, Error> {
        let mut this = Self { addresses: FxHashMap::default(), lock: None, end: 0 };
        for operand in Cfg::new(f).operands(f) {
            if let Op::Global(global) = f.op(operand)
                && let GlobalData { space: Space::Local, size, align, .. } = module.globals[global]
                && !this.addresses.contains_key(&global)
            {
                let address = this.add(size, align);
                this.addresses.insert(global, address);
                if this.end > GEN_LOCAL_BYTES.into() {
                    return Err(Error::LocalMemory);
                }
            }
        }
        Ok(this)
    }

    fn add(&mut self, size: u64, align: u32) -> u64 {
        let offset = self.end.next_multiple_of(align.max(4).into());
        self.end = offset.saturating_add(size);
        LOCAL_WINDOW + offset
    }

    pub fn need_lock(&mut self) -> u64 {
        let lock = self.lock.unwrap_or_else(|| self.add(4, 4));
        *self.lock.insert(lock)
    }

    pub fn bytes(&self) -> u32 {
        (self.end as u32).next_multiple_of(LOCAL_ALIGN)
    }
}

/// Replaces the function's parameters. A pointer into the argument block is its offset there.
/// Returns the global and constant pointers, each with its own offset in the block.
pub fn bind_arguments(
    f: &mut Function,
    signature: &Signature,
    local_bytes: u32,
) -> Vec<(Value, u32)> {
    let entry = f.entry();
    let params = std::mem::take(&mut f.blocks[entry].params);
    let (mut substitution, mut pointers) = (Substitution::default(), Vec::new());
    prepend(f, |b| {
        for (param, argument) in params.into_iter().zip(&signature.arguments) {
            let place = b.constant(Ptr(Space::Argument), argument.offset.into());
            let value = match argument.kind {
                ArgumentKind::Value => place,
                ArgumentKind::Local => {
                    let dynamic =
                        b.constant(Ptr(Space::Local), LOCAL_WINDOW + u64::from(local_bytes));
                    let offset = b.load(I64, place);
                    b.ptr_add(dynamic, offset)
                }
                ArgumentKind::Global | ArgumentKind::Constant => {
                    let pointer = b.load(b.ty(param), place);
                    pointers.push((pointer, argument.offset));
                    pointer
                }
            };
            substitution.replace(param, value);
        }
    });
    f.substitute(&substitution);
    pointers
}

/// Gives slots and module variables their addresses. The slots have `offsets` from `private`, and
/// the variables `indices` in the driver's table.
pub fn place_variables(
    f: &mut Function,
    (private, offsets): (Value, &FxHashMap<Slot, u64>),
    indices: &FxHashMap<Global, u64>,
    local: &LocalMemory,
    inputs: &mut Inputs,
) {
    for block in Cfg::new(f).order {
        let mut known = FxHashMap::default();
        let mut address = |b: &mut Builder, leaf: Value| {
            let op @ (Op::Slot(_) | Op::Global(_)) = b.f.op(leaf) else { return leaf };
            *known.entry(leaf).or_insert_with(|| match op {
                Op::Slot(slot) => b.ptr_add_imm(private, offsets[&slot]),
                Op::Global(global) if indices.contains_key(&global) => {
                    let table = inputs.launch(b.f, GenInput::Variables, Ptr(Space::Constant));
                    let entry = b.ptr_add_imm(table, 8 * indices[&global]);
                    b.load(b.ty(leaf), entry)
                }
                Op::Global(global) => b.constant(b.ty(leaf), local.addresses[&global]),
                _ => leaf,
            })
        };
        let insts = std::mem::take(&mut f.blocks[block].insts);
        let mut terminator = std::mem::take(&mut f.blocks[block].terminator);
        let mut b = Builder::new(f, block);
        for inst in insts {
            let args = b.f.values[inst].args.clone();
            b.f.values[inst].args = args.into_iter().map(|arg| address(&mut b, arg)).collect();
            b.keep(inst);
        }
        terminator.map_operands(|operand| address(&mut b, operand));
        b.terminate(terminator);
    }
}

pub fn expand_builtins(
    f: &mut Function,
    config: &zeolite_passes::PassConfig,
    lanes: u32,
    inputs: &mut Inputs,
) {
    let id_type = if config.id_limit.is_some() { I32 } else { I64 };
    zeolite_passes::expand_each(
        f,
        |f, value| matches!(f.op(value), Op::Builtin(_)),
        |b, inst| {
            use Builtin::*;
            let Op::Builtin(builtin) = inst.op else { return None };
            let per_channel = |b: &mut Builder, builtin| {
                let word = b.inst(Op::Builtin(builtin), I16, &[]);
                b.resize(I32, word, false)
            };
            let value = match builtin {
                LocalId(_) | SubGroupLocalId => per_channel(b, builtin),
                GlobalId(d) | GroupId(d) => {
                    let group =
                        inputs.get(b.f, Input::Header(GROUP_ID_DWORDS[usize::from(d)]), I32);
                    let group = b.resize(id_type, group, false);
                    if builtin == GroupId(d) {
                        let first = inputs.launch(b.f, GenInput::FirstGroup(d), id_type);
                        b.add(group, first)
                    } else {
                        // A product with a word is one instruction on every generation.
                        let size_type = if id_type == I32 { I16 } else { id_type };
                        let size = inputs.launch(b.f, GenInput::EnqueuedGroupSize(d), size_type);
                        let size = b.resize(id_type, size, false);
                        let first = inputs.launch(b.f, GenInput::FirstId(d), id_type);
                        let before = b.mul(group, size);
                        let (start, local) = (b.add(before, first), per_channel(b, LocalId(d)));
                        let local = b.resize(id_type, local, false);
                        b.add(start, local)
                    }
                }
                GlobalSize(d) => inputs.launch(b.f, GenInput::GlobalSize(d), id_type),
                GlobalOffset(d) => inputs.launch(b.f, GenInput::GlobalOffset(d), id_type),
                GroupCount(d) => inputs.launch(b.f, GenInput::GroupCount(d), id_type),
                GroupSize(d) => inputs.launch(b.f, GenInput::GroupSize(d), I32),
                EnqueuedGroupSize(d) => inputs.launch(b.f, GenInput::EnqueuedGroupSize(d), I32),
                Dimensions => inputs.launch(b.f, GenInput::Dimensions, I32),
                SubGroupCount => inputs.launch(b.f, GenInput::SubGroupCount, I32),
                SubGroupId => inputs.get(b.f, Input::SubGroup(0), I32),
                SubGroupSize => inputs.get(b.f, Input::SubGroup(1), I32),
                SubGroupMaxSize => b.i32(lanes),
                PrintBuffer => return Some(inputs.launch(b.f, GenInput::PrintBuffer, inst.ty)),
            };
            Some(b.resize(inst.ty, value, false))
        },
    );
}
