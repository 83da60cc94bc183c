//! Small edits and queries that several passes share.

use zeolite_ir::analysis::{Cfg, Dominators, Loop, Loops};
use zeolite_ir::*;

/// All three control-flow analyses.
pub(crate) struct ControlFlow {
    pub cfg: Cfg,
    pub dominators: Dominators,
    pub loops: Loops,
}

impl ControlFlow {
    pub fn new(f: &Function) -> Self {
        let cfg = Cfg::new(f);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        Self { cfg, dominators, loops }
    }

    /// Whether a value is defined in the loop, given its block from [`Cfg::homes`].
    pub fn is_defined_in(&self, id: Loop, home: Option<Block>) -> bool {
        home.is_some_and(|home| self.loops.contains(id, home))
    }
}

/// Whether an edge leads back to the block, as to a loop's header.
pub(crate) fn heads_cycle(cfg: &Cfg, block: Block) -> bool {
    cfg.predecessors(block).iter().any(|&from| cfg.position(from) >= cfg.position(block))
}

pub(crate) fn use_counts(f: &Function, cfg: &Cfg) -> SecondaryMap<Value, u32> {
    let mut uses = SecondaryMap::with_capacity(f.values.len());
    cfg.operands(f).for_each(|value| uses[value] += 1);
    uses
}

/// The `Result` instructions of each call.
pub fn call_results(f: &Function, cfg: &Cfg) -> SecondaryMap<Value, Values> {
    let mut results = SecondaryMap::<Value, Values>::new();
    for inst in cfg.insts(f) {
        if let (Op::Result(_), &[call]) = f.view(inst) {
            results[call].push(inst);
        }
    }
    results
}

/// A pointer as another one and a constant displacement.
pub(crate) fn split_displacement(f: &Function, pointer: Value) -> (Value, i64) {
    match f.view(pointer) {
        (Op::PtrAdd, &[base, offset]) => f.as_signed(offset).map_or((pointer, 0), |c| (base, c)),
        _ => (pointer, 0),
    }
}

/// Whether a value is a short formula of `builtin`, other built-ins, arguments and constants.
pub(crate) fn is_formula_of(f: &Function, value: Value, builtin: Builtin) -> bool {
    const MAX_STEPS: usize = 32;
    let (mut work, mut found) = (Values::from_slice(&[value]), false);
    for _ in 0..MAX_STEPS {
        let Some(value) = work.pop() else { return found };
        match f.view(value) {
            (Op::Builtin(own), _) => found |= own == builtin,
            (Op::Load(_), &[address]) if f.ty(address) == Type::Ptr(Space::Argument) => {}
            (Op::Const(_) | Op::Binary(_) | Op::Cast(_), args) => work.extend_from_slice(args),
            _ => return false,
        }
    }
    false
}

/// The integer test that, with its operands swapped, holds exactly where this one does not.
pub(crate) fn inverse(cond: Cond) -> Cond {
    use Cond::*;
    match cond {
        Eq => Ne,
        Ne => Eq,
        ULt => ULe,
        ULe => ULt,
        SLt => SLe,
        SLe => SLt,
        float => float,
    }
}

pub(crate) fn redirect(f: &mut Function, from: Block, old: Block, new: Block) {
    for edge in f.blocks[from].terminator.edges_mut() {
        if edge.target == old {
            edge.target = new;
        }
    }
}

/// Passes a block's parameter as another type: each edge `encode`s its argument, and the old
/// parameter becomes the instruction that `decode`s the new one.
pub(crate) fn retype_param(
    f: &mut Function,
    cfg: &Cfg,
    (block, position): (Block, usize),
    ty: Type,
    encode: impl Fn(&mut Builder, Value) -> Value,
    decode: impl Fn(Value) -> Inst,
) {
    let new = f.values.push(Inst::new(Op::Param, ty, &[]));
    let old = std::mem::replace(&mut f.blocks[block].params[position], new);
    f.values[old] = decode(new);
    f.blocks[block].insts.insert(0, old);
    for &from in cfg.predecessors(block) {
        let mut terminator = std::mem::take(&mut f.blocks[from].terminator);
        for edge in terminator.edges_mut().iter_mut().filter(|edge| edge.target == block) {
            edge.args[position] = encode(&mut Builder::new(f, from), edge.args[position]);
        }
        f.blocks[from].terminator = terminator;
    }
}

/// Replaces each instruction that is `wanted` with what `expand` builds, which may be several
/// blocks. `expand` returns the value that stands for the instruction, if it has one.
pub fn expand_each(
    f: &mut Function,
    wanted: impl Fn(&Function, Value) -> bool,
    mut expand: impl FnMut(&mut Builder, &Inst) -> Option<Value>,
) -> bool {
    let mut substitution = Substitution::default();
    let mut changed = false;
    for block in Cfg::new(f).order {
        if !f.blocks[block].insts.iter().any(|&inst| wanted(f, inst)) {
            continue;
        }
        changed = true;
        let insts = std::mem::take(&mut f.blocks[block].insts);
        let terminator = std::mem::take(&mut f.blocks[block].terminator);
        let mut b = Builder::new(f, block);
        for value in insts {
            if !wanted(b.f, value) {
                b.keep(value);
                continue;
            }
            let inst = b.f.values[value].clone();
            b.stand_for(value);
            if let Some(new) = expand(&mut b, &inst) {
                substitution.replace(value, new);
            }
        }
        b.terminate(terminator);
    }
    if changed {
        f.substitute(&substitution);
    }
    changed
}
