//! Writes lock-step code as LLVM's vector instructions.
//!
//! A value whose lanes are exactly [`Affine`] is held as lane 0's scalar, and becomes a vector
//! only where one is needed. Any other value is a vector.

mod atomics;
mod butterfly;
mod calls;
mod checks;
mod coroutines;
mod division;
mod elementwise;
mod estimates;
mod float_parts;
mod gather;
mod lanes;
mod linear;
mod masks;
mod memory;
mod multiply;
mod opaque;
mod records;
mod roots;
mod runs;
mod streaming;
mod sub_group;
mod transpose;
mod values;
mod vectors;
mod window;

use crate::address::is_own;
use crate::lines::Lines;
use crate::mapping::Mapping;
use crate::retries::ONCE;
use crate::vectorize::{ENTRY, VectorFunction, VectorFunctions};
use crate::waits::YIELD;
use rustc_hash::{FxHashMap, FxHashSet};
use streaming::StreamingAccess;
use zeolite_abi::{CpuIsa, CpuTarget, CpuVendor};
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_llvm::{Definition, Label, Operand, Ty, Writer, group_into_modules, result_type};
use zeolite_simd::{Affine, Strides};

pub struct Emitted {
    pub modules: Vec<String>,
    pub gathers: u32,
    pub frame_bytes: u64,
    pub lines: Lines,
}

/// `small` tells the functions whose accesses are all to objects of less than 2 GiB.
pub fn emit(
    functions: &VectorFunctions,
    target: CpuTarget,
    mapping: Mapping,
    small: &SecondaryMap<Func, bool>,
    part_size: usize,
) -> Emitted {
    let (mut definitions, mut gathers) = (Vec::new(), 0);
    let mut lines = Lines::default();
    for (func, function) in functions {
        let Some(function) = function else { continue };
        let one = emit_function(
            functions,
            function,
            target,
            mapping,
            !small[func],
            part_size,
            &mut lines,
        );
        definitions.extend(one.0);
        gathers += one.1;
    }
    let mut modules = group_into_modules(&definitions, &attributes(target), part_size / 2);
    modules.iter_mut().for_each(|module| lines.annotate(module));
    Emitted {
        modules,
        lines,
        gathers,
        frame_bytes: definitions.iter().map(|definition| definition.frame_bytes).sum(),
    }
}

fn attributes(target: CpuTarget) -> String {
    // LLVM uses gathers only when it is tuning for a processor where they are fast.
    let tuning = match (target.isa, target.vendor) {
        (CpuIsa::Avx2, _) => "skylake",
        (CpuIsa::Avx512, CpuVendor::Intel) => "skylake-avx512",
        (CpuIsa::Avx512, CpuVendor::Other) => "znver4",
    };
    format!(
        r#"nounwind "no-builtins" "no-jump-tables"="true" "probe-stack"="inline-asm" "min-legal-vector-width"="512" "prefer-vector-width"="512" "tune-cpu"="{tuning}""#
    )
}

/// Returns the function with its parts, and the number of its gathers.
fn emit_function(
    functions: &VectorFunctions,
    function: &VectorFunction,
    target: CpuTarget,
    mapping: Mapping,
    huge: bool,
    part_size: usize,
    lines: &mut Lines,
) -> (Vec<Definition>, u32) {
    let VectorFunction { symbol, f, strides, .. } = function;
    let is_entry = symbol == ENTRY;
    let Mapping { lanes, tuned, .. } = mapping;
    let cfg = Cfg::new(f);
    let used = cfg.used_values(f);
    let mut e = Emitter {
        f,
        w: Writer::default(),
        isa: target.isa,
        vendor: target.vendor,
        lanes,
        functions,
        strides,
        call_results: FxHashMap::default(),
        used,
        loaded_records: FxHashSet::default(),
        values: SecondaryMap::with_capacity(f.values.len()),
        labels: SecondaryMap::new(),
        derived: FxHashMap::default(),
        derived_order: Vec::new(),
        scratch: FxHashMap::default(),
        mask: None,
        streaming_accesses: FxHashMap::default(),
        streaming: None,
        accesses_arena: false,
        launch_items: None,
        yields: None,
        is_once: false,
        deferred: EntitySet::new(),
        huge,
        tuned,
        gathers: 0,
        lines,
    };

    let mut params = Vec::new();
    for &param in f.params() {
        let register = e.w.register(e.held_type(param));
        e.values[param] = Some(register);
        params.push(register.to_string());
    }
    e.yields = (is_entry && mapping.uses_coroutines).then(|| e.start_counting_yields());
    if is_entry && tuned {
        e.streaming_accesses = e.find_streaming_accesses(&cfg);
        e.deferred = e.find_deferred(&cfg);
        e.launch_items = Some(e.count_launch_items());
    }
    for &block in &cfg.order[1..] {
        let types: Vec<_> = f.blocks[block].params.iter().map(|&p| e.held_type(p)).collect();
        e.labels[block] = Some(e.w.add_block(&types));
    }
    cfg.order.iter().for_each(|&block| e.block(block));

    let results = result_type(&f.results.iter().map(|&ty| e.vector_of(ty)).collect::<Vec<_>>());
    (e.w.define_in_parts(symbol, results, params.join(", "), part_size), e.gathers)
}

/// Another form of a value, made where it is first needed in a block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Derived {
    Vector(Value),
    Condition(Value),
    Bits(Value),
    FirstLane(Value),
    AtLane(Value, Operand),
    /// Dividend, divisor and whether they are signed.
    Quotient(Value, Value, bool),
    /// What a run of loads read, by its first field, before it was taken apart.
    Records(Value),
}

struct Emitter<'a> {
    f: &'a Function,
    w: Writer,
    isa: CpuIsa,
    vendor: CpuVendor,
    lanes: u32,
    functions: &'a VectorFunctions,
    strides: &'a Strides,
    call_results: FxHashMap<Value, Vec<Operand>>,
    used: EntitySet<Value>,
    /// The fields of each run of loads that read whole records.
    loaded_records: FxHashSet<Vec<Value>>,
    values: SecondaryMap<Value, Option<Operand>>,
    labels: SecondaryMap<Block, Option<Label>>,
    derived: FxHashMap<Derived, Operand>,
    derived_order: Vec<Derived>,
    /// Stack space by purpose and size, which is free again after each instruction.
    scratch: FxHashMap<(usize, u32), Operand>,
    /// The active lanes, of which there is at least one; `None` if all are.
    mask: Option<Value>,
    streaming_accesses: FxHashMap<Value, StreamingAccess>,
    /// That of the current instruction.
    streaming: Option<StreamingAccess>,
    /// The current instruction accesses local or private memory.
    accesses_arena: bool,
    launch_items: Option<Operand>,
    /// Where coroutine code counts them.
    yields: Option<Operand>,
    /// The last instruction was [`ONCE`].
    is_once: bool,
    /// Instructions that are written only where they turn out to be needed.
    deferred: EntitySet<Value>,
    huge: bool,
    tuned: bool,
    gathers: u32,
    lines: &'a mut Lines,
}

impl Emitter<'_> {
    fn block(&mut self, block: Block) {
        let data = &self.f.blocks[block];
        if let Some(label) = self.labels[block] {
            for (&param, register) in data.params.iter().zip(self.w.switch_to(label)) {
                self.values[param] = Some(register);
            }
        }
        self.forget_derived(0);
        self.mask = None;
        self.lines.start_block(&mut self.w, self.gathers);
        let runs = self.find_runs(&data.insts);
        let roots =
            if self.spares_divider() { self.roots_to_multiply(&data.insts) } else { Vec::new() };
        for &inst in &data.insts {
            self.lines.mark(&mut self.w, self.f.position(inst), self.gathers);
            self.streaming = self.streaming_accesses.get(&inst).copied();
            self.accesses_arena = self.f.args(inst).first().is_some_and(|&at| is_own(self.f, at));
            match runs.get(&inst) {
                Some(Some(run)) => self.access_run(inst, run),
                Some(None) => {}
                None if self.deferred.contains(inst) => {}
                None if roots.contains(&inst) => {
                    self.values[inst] = Some(self.root_by_multiplying(self.f.args(inst)[0]));
                }
                None if self.ends_searches(inst, data.insts.len()) => {
                    let result = self.pure(inst);
                    self.values[inst] = Some(self.opaque(result));
                }
                None => self.values[inst] = self.inst(inst),
            }
        }
        self.lines.mark(&mut self.w, None, self.gathers);
        match &data.terminator {
            Terminator::Jump(edge) => {
                let (label, args) = self.edge(edge);
                self.w.jump(label, &args);
            }
            Terminator::Branch(condition, edges) => {
                let condition = self.scalar(*condition);
                let [yes, no] = [&edges[0], &edges[1]].map(|edge| self.edge(edge));
                let [cold_yes, cold_no] =
                    [0, 1].map(|n| self.f.blocks[edges[n].target].hint.is_cold());
                let likely = (cold_yes != cold_no).then_some(cold_no);
                self.w.biased_branch(condition, (yes.0, &yes.1), (no.0, &no.1), likely);
            }
            end => {
                // Stores that bypass the caches are not ordered with the one that reports the end.
                if self.streaming_accesses.values().any(|streaming| streaming.write_only) {
                    self.w.call_void("x86.sse.sfence", &[]);
                }
                let results: Vec<_> =
                    end.own_operands().iter().map(|&value| self.vector(value)).collect();
                self.w.ret(&results);
            }
        }
    }

    fn edge(&mut self, edge: &Edge) -> (Label, Vec<Operand>) {
        let pairs = edge.args.iter().zip(&self.f.blocks[edge.target].params);
        let args = pairs.map(|(&arg, &param)| match self.exact_affine(param) {
            Some(_) => self.scalar(arg),
            None => self.vector(arg),
        });
        let args = args.collect();
        (self.labels[edge.target].expect("no edge leads to the entry"), args)
    }

    fn inst(&mut self, inst: Value) -> Option<Operand> {
        let (op, args) = self.f.view(inst);
        // Masked accesses have no volatile form.
        if matches!(op, Op::Load(access) | Op::Store(access) if access.volatile)
            && !self.strides.is_uniform(args[0])
        {
            self.keep_order();
        }
        match op {
            // A uniform mask is not empty, so it is full.
            Op::SetMask => self.mask = Some(args[0]).filter(|&mask| !self.strides.is_uniform(mask)),
            Op::Load(access) => return Some(self.load(inst, access)),
            Op::Store(access) => self.store(args[0], args[1], access),
            Op::Atomic(op, ordering, _) => return self.atomic(inst, op, ordering),
            Op::Fence(ordering, scope) => self.fence(ordering, scope),
            // One thread runs the whole group, so its accesses are in order already.
            Op::Barrier(Scope::SubGroup) => {}
            Op::Barrier(_) => self.pause(true),
            ONCE => self.is_once = true,
            YIELD => self.yield_now_and_then(),
            Op::Call(callee, _) => self.call(inst, callee),
            Op::Check => return self.check(inst),
            Op::Result(index) => return Some(self.result(inst, index)),
            Op::Ballot => return Some(self.ballot(args[0])),
            Op::Shuffle => return Some(self.shuffle(args[0], args[1])),
            Op::Collective(_, scan, op) => return Some(self.collective(scan, op, args[0])),
            _ => return Some(self.pure(inst)),
        }
        None
    }

    fn exact_affine(&self, value: Value) -> Option<Affine> {
        self.strides.affine(value).filter(|affine| affine.is_exact())
    }

    fn scalar_type(&self, value: Value) -> Ty {
        Ty::of(self.f.ty(value), |_| 0)
    }

    fn vector_type(&self, value: Value) -> Ty {
        self.vector_of(self.f.ty(value))
    }

    /// Without mask registers, a vector of `Bool` is kept as words of all ones or all zeros, as
    /// comparisons give it. LLVM would pack it into bytes between blocks.
    fn vector_of(&self, ty: Type) -> Ty {
        let wide_bool = ty == Type::Bool && self.isa == CpuIsa::Avx2;
        if wide_bool { Ty::I32 } else { Ty::of(ty, |_| 0) }.with_lanes(self.lanes)
    }

    fn held_type(&self, value: Value) -> Ty {
        if self.exact_affine(value).is_some() {
            self.scalar_type(value)
        } else {
            self.vector_type(value)
        }
    }

    fn derive(&mut self, key: Derived, make: impl FnOnce(&mut Self) -> Operand) -> Operand {
        if let Some(&known) = self.derived.get(&key) {
            return known;
        }
        let made = make(self);
        self.derived.insert(key, made);
        self.derived_order.push(key);
        made
    }

    fn forget_derived(&mut self, keep: usize) {
        for key in self.derived_order.drain(keep..) {
            self.derived.remove(&key);
        }
    }

    /// Branches on a scalar, which may have a `likely` value. Both sides give values of `types`.
    fn either(
        &mut self,
        condition: Operand,
        likely: Option<bool>,
        types: &[Ty],
        if_true: impl FnOnce(&mut Self) -> Vec<Operand>,
        if_false: impl FnOnce(&mut Self) -> Vec<Operand>,
    ) -> Vec<Operand> {
        let (yes, no, join) =
            (self.w.add_block(&[]), self.w.add_block(&[]), self.w.add_block(types));
        self.w.biased_branch(condition, (yes, &[]), (no, &[]), likely);
        self.side(yes, join, if_true);
        self.side(no, join, if_false);
        self.w.switch_to(join)
    }

    /// Gives a value in one way if the condition holds, as it nearly always does, or in another.
    fn mostly(
        &mut self,
        condition: Operand,
        ty: Ty,
        usual: impl FnOnce(&mut Self) -> Operand,
        rare: impl FnOnce(&mut Self) -> Operand,
    ) -> Operand {
        self.either(condition, Some(true), &[ty], |e| vec![usual(e)], |e| vec![rare(e)])[0]
    }

    fn mostly_do(
        &mut self,
        condition: Operand,
        usual: impl FnOnce(&mut Self),
        rare: impl FnOnce(&mut Self),
    ) {
        self.either(condition, Some(true), &[], no_values(usual), no_values(rare));
    }

    fn side(&mut self, label: Label, join: Label, body: impl FnOnce(&mut Self) -> Vec<Operand>) {
        let known = self.derived_order.len();
        self.w.switch_to(label);
        let values = body(self);
        self.w.jump(join, &values);
        self.forget_derived(known);
    }
}

fn no_values<E>(body: impl FnOnce(&mut E)) -> impl FnOnce(&mut E) -> Vec<Operand> {
    |e| {
        body(e);
        Vec::new()
    }
}
