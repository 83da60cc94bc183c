//! Finds the loads, or the stores, that the reader has made of one access to a vector. They are
//! tested and reported as one.

use rustc_hash::FxHashSet;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

pub struct Run {
    /// Each instruction, and its distance from the first in bytes.
    pub parts: Vec<(Value, u64)>,
    pub bytes: u32,
    pub align: u32,
}

/// A pointer as another one and a constant displacement.
pub fn split(f: &Function, mut pointer: Value) -> (Value, u64) {
    let mut displacement = 0u64;
    while let (Op::PtrAdd, &[base, step]) = f.view(pointer)
        && let Some(step) = f.as_const(step)
    {
        (pointer, displacement) = (base, displacement.wrapping_add(step));
    }
    (pointer, displacement)
}

/// Clang assigns to one component of a vector by reading and writing all of them. The source does
/// not touch the others, so another work-item may.
pub fn drop_unchanged_parts(f: &mut Function) {
    for block in Cfg::new(f).order {
        let mut insts = std::mem::take(&mut f.blocks[block].insts);
        // The loads since the last effect, and how many parts of the current run are still to come.
        let (mut loads, mut in_run, mut unchanged) = (Vec::new(), 0, Vec::new());
        for (index, &inst) in insts.iter().enumerate() {
            match f.op(inst) {
                Op::Store(_) if in_run > 0 => in_run -= 1,
                Op::Store(_) => {
                    let parts = Run::starting(f, &insts[index..]).parts;
                    let is_unchanged = |&store: &Value| {
                        let &[address, value] = f.args(store) else { return false };
                        loads.contains(&value) && split(f, f.args(value)[0]) == split(f, address)
                    };
                    let stores = parts.iter().map(|part| part.0).filter(|_| parts.len() > 1);
                    unchanged.extend(stores.filter(is_unchanged));
                    (loads, in_run) = (Vec::new(), parts.len() - 1);
                }
                Op::KeepAlive => {}
                op if op.has_effect() => loads.clear(),
                Op::Load(_) => loads.push(inst),
                _ => {}
            }
        }
        let unchanged: FxHashSet<Value> = unchanged.into_iter().collect();
        insts.retain(|inst| !unchanged.contains(inst));
        f.blocks[block].insts = insts;
    }
}

impl Run {
    /// The run that starts with the access `insts[0]`. Between its parts all is pure.
    pub fn starting(f: &Function, insts: &[Value]) -> Self {
        let (first, ty) = (insts[0], f.accessed_type(insts[0]));
        let mut run = Self { parts: vec![(first, 0)], bytes: ty.bytes(), align: ty.bytes() };
        let (Op::Load(access) | Op::Store(access)) = f.op(first) else { return run };
        run.align = access.align;
        let (base, start) = split(f, f.args(first)[0]);
        for &next in insts[1..].iter().filter(|&&inst| !f.op(inst).is_pure()) {
            let (Op::Load(own) | Op::Store(own)) = f.op(next) else { break };
            let (own_base, displacement) = split(f, f.args(next)[0]);
            let distance = displacement.wrapping_sub(start);
            let continues = (own_base, f.ty(next), f.accessed_type(next))
                == (base, f.ty(first), ty)
                && (run.bytes.into()..access.align.into()).contains(&distance)
                && own == access.at_offset(distance)
                && f.position(next) == f.position(first);
            if !continues {
                break;
            }
            run.parts.push((next, distance));
            run.bytes = distance as u32 + ty.bytes();
        }
        run
    }
}
