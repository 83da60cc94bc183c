//! Lets a kernel make the misaligned accesses that processors and Intel's GPUs forgive, and that
//! NVIDIA's fault on.
//!
//! They come from casts, as of `(float4 *)(bytes + row * pitch)`. So the pointers that a kernel is
//! given are trusted, but not what it adds to them. A run of accesses with unproved offsets is
//! tested once, and has a cold copy that goes by the smaller pieces that are proved. Where
//! it can be, the test is made before the loop.

use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_passes::{Alignments, Choice, version_aligned_loops};

/// The widest access that is kept whole.
const MAX_ALIGN: u32 = 16;
/// All the loads of a run are in registers at once.
const MAX_RUN: usize = 32;

pub fn allow_in_kernel(f: &mut Function, module: &Module) {
    let arguments = f.params().to_vec();
    allow(f, module, &arguments);
}

/// A callee's pointers may have been cast by its caller.
pub fn allow_in_callee(f: &mut Function, module: &Module) {
    allow(f, module, &[]);
}

fn prove(f: &Function, cfg: &Cfg, module: &Module, arguments: &[Value]) -> Alignments {
    Alignments::assuming(f, cfg, |value| {
        f.ty(value).space()?;
        match f.view(value) {
            (Op::Slot(slot), _) => Some(f.slots[slot].align),
            (Op::Global(global), _) => {
                let data = &module.globals[global];
                (data.space != Space::Local).then_some(data.align)
            }
            (Op::Load(_), &[from]) if f.ty(from) != Type::Ptr(Space::Private) => Some(MAX_ALIGN),
            _ => arguments.contains(&value).then_some(MAX_ALIGN),
        }
    })
}

/// A test would take the address of a private array or an argument, and so keep it out of registers.
fn is_dear_to_test(f: &Function, address: Value) -> bool {
    matches!(f.ty(address), Type::Ptr(Space::Private | Space::Argument))
}

/// The address of a load or store that may be split, and the alignment that it counts on.
fn claim(f: &Function, inst: Value) -> Option<(Value, u32)> {
    match f.view(inst) {
        (Op::Load(access) | Op::Store(access), &[address, ..]) if !access.volatile => {
            Some((address, access.align.min(MAX_ALIGN)))
        }
        _ => None,
    }
}

/// The loads that feed tensor cores. The matrix pass has tested their alignment already.
fn matrix_loads(f: &Function, cfg: &Cfg) -> Vec<Value> {
    let insts = cfg.order.iter().flat_map(|&block| &f.blocks[block].insts);
    let users = insts.filter(|&&inst| matches!(f.op(inst), Op::Warp(op) if op != WarpOp::Shuffle));
    let mut work: Vec<Value> = users.flat_map(|&inst| f.args(inst)).copied().collect();
    let (homes, mut seen, mut loads) = (cfg.homes(f), EntitySet::new(), Vec::new());
    while let Some(value) = work.pop() {
        match (f.op(value), homes[value]) {
            _ if !seen.insert(value) => {}
            (Op::Load(_), _) if f.ty(value).space().is_none() => loads.push(value),
            (Op::Param, Some(block)) => {
                let position = f.blocks[block].params.iter().position(|&param| param == value);
                let edges = cfg.incoming(f, block);
                work.extend(edges.filter_map(|(_, edge)| Some(edge.args[position?])));
            }
            _ => {}
        }
    }
    loads
}

fn allow(f: &mut Function, module: &Module, arguments: &[Value]) {
    let prove = |f: &Function, cfg: &Cfg| prove(f, cfg, module, arguments);
    let mut tested_early = version_aligned_loops(f, Choice::PerThread, prove, |f, inst| {
        claim(f, inst).filter(|&(address, _)| !is_dear_to_test(f, address)).map(|claim| vec![claim])
    });
    let cfg = Cfg::new(f);
    let alignments = prove(f, &cfg);
    for load in matrix_loads(f, &cfg) {
        tested_early[load] = MAX_ALIGN;
    }
    let mut substitution = Substitution::default();
    for &block in &cfg.order {
        let insts = std::mem::take(&mut f.blocks[block].insts);
        let terminator = std::mem::take(&mut f.blocks[block].terminator);
        let mut rewriter = Rewriter {
            b: Builder::new(f, block),
            alignments: &alignments,
            tested_early: &tested_early,
            substitution: &mut substitution,
            run: Vec::new(),
            later: Vec::new(),
        };
        insts.into_iter().for_each(|inst| rewriter.add(inst));
        rewriter.end_run();
        rewriter.b.terminate(terminator);
    }
    f.substitute(&substitution);
}

/// That `base + offset` is a multiple of `align`.
#[derive(Clone, Copy)]
struct Test {
    base: Value,
    offset: u64,
    align: u32,
}

impl Test {
    fn implies(self, other: Self) -> bool {
        self.base == other.base
            && self.align >= other.align
            && other.offset.wrapping_sub(self.offset).is_multiple_of(other.align.into())
    }
}

struct Rewriter<'a> {
    b: Builder<'a>,
    alignments: &'a Alignments,
    tested_early: &'a SecondaryMap<Value, u32>,
    substitution: &'a mut Substitution,
    /// Accesses that wait for their test. The first is unproved, and none uses another's value.
    run: Vec<Value>,
    /// The arithmetic that uses their values.
    later: Vec<Value>,
}

impl Rewriter<'_> {
    fn add(&mut self, inst: Value) {
        let (op, args) = self.b.f.view(inst);
        let waits = args.iter().any(|arg| self.run.contains(arg) || self.later.contains(arg));
        let is_plain = claim(self.b.f, inst).is_some();
        if op.is_pure() && !op.is_convergent() && self.later.len() < MAX_RUN * MAX_RUN {
            return if waits { self.later.push(inst) } else { self.b.keep(inst) };
        }
        if !is_plain || waits || self.run.len() == MAX_RUN {
            self.end_run();
        }
        if !is_plain {
            return self.b.keep(inst);
        }
        let limit = self.untested_alignment(inst).unwrap_or(MAX_ALIGN);
        limit_alignment(&mut self.b.f.values[inst], limit);
        match self.run.is_empty() && self.test_for(inst).is_none() {
            true => self.b.keep(inst),
            false => self.run.push(inst),
        }
    }

    fn known_alignment(&self, access: Value) -> u32 {
        self.alignments.of(self.b.f.args(access)[0]).max(self.tested_early[access])
    }

    /// Where a test is dear, a vector goes by elements instead.
    fn untested_alignment(&self, access: Value) -> Option<u32> {
        let (f, args) = (&*self.b.f, self.b.f.args(access));
        let (known, element) = (self.known_alignment(access), args.get(1).unwrap_or(&access));
        (is_dear_to_test(f, args[0]) && known >= f.ty(*element).bytes()).then_some(known)
    }

    /// Leaves out the offsets that cannot matter, so that loops and neighbours share a test.
    fn test_for(&self, access: Value) -> Option<Test> {
        let f = &*self.b.f;
        let (address, align) =
            claim(f, access).filter(|&(_, align)| self.known_alignment(access) < align)?;
        let mut test = Test { base: address, offset: 0, align };
        while let (Op::PtrAdd, &[base, offset]) = f.view(test.base) {
            match f.as_const(offset) {
                Some(bytes) => test.offset = test.offset.wrapping_add(bytes),
                None if self.alignments.of(offset) >= align => {}
                None => break,
            }
            test.base = base;
        }
        Some(test)
    }

    fn is_aligned(&mut self, run: &[Value]) -> Value {
        let mut tests: Vec<Test> = Vec::new();
        for test in run.iter().filter_map(|&access| self.test_for(access)) {
            if !tests.iter().any(|earlier| earlier.implies(test)) {
                tests.push(test);
            }
        }
        let b = &mut self.b;
        let stray = tests.into_iter().fold(b.i32(0), |stray, Test { base, offset, align }| {
            let mask = u64::from(align - 1);
            let address = b.cast(CastOp::Bits, Type::I64, base);
            let low = b.resize(Type::I32, address, false);
            let low = b.binary_imm(BinOp::Add, low, offset & mask);
            let low = b.binary_imm(BinOp::And, low, mask);
            b.binary(BinOp::Or, stray, low)
        });
        b.compare_imm(Cond::Eq, stray, 0)
    }

    fn end_run(&mut self) {
        let run = std::mem::take(&mut self.run);
        if run.is_empty() {
            return;
        }
        let is_aligned = self.is_aligned(&run);
        let known: Vec<_> = run.iter().map(|&access| self.known_alignment(access)).collect();
        let b = &mut self.b;
        let is_load = |f: &Function, inst| matches!(f.op(inst), Op::Load(_));
        let loads: Vec<_> = run.iter().copied().filter(|&inst| is_load(b.f, inst)).collect();
        let types: Vec<_> = loads.iter().map(|&load| b.ty(load)).collect();
        let [whole, pieces, join] = [&[][..], &[], &types].map(|types| b.f.add_block(types));
        b.f.blocks[pieces].hint = Hint::Cold;
        b.branch(is_aligned, whole, pieces);
        for arm in [whole, pieces] {
            b.switch_to(arm);
            let mut values = Values::new();
            for (&access, &known) in run.iter().zip(&known) {
                let mut inst = b.f.values[access].clone();
                if arm == pieces {
                    limit_alignment(&mut inst, known);
                }
                let copy = b.append(inst);
                values.extend(is_load(b.f, copy).then_some(copy));
            }
            b.jump(join, &values);
        }
        for (load, value) in loads.into_iter().zip(b.switch_to(join)) {
            self.substitution.replace(load, value);
        }
        self.later.drain(..).for_each(|inst| b.keep(inst));
    }
}

fn limit_alignment(inst: &mut Inst, limit: u32) {
    if let Op::Load(access) | Op::Store(access) = &mut inst.op {
        access.align = access.align.min(limit);
    }
}
