//! Goes through one function, and gives each value the bounds and the shadow that go with it.

use crate::accesses::SpeculativeRead;
use crate::facts::{Facts, is_access};
use crate::planner::Planner;
use crate::pointers::Bounds;
use crate::runs::Run;
use crate::unused::settle_accesses;
use zeolite_abi::Check;
use zeolite_check_plan::{Action, Request};
use zeolite_ir::*;
use zeolite_passes::{call_results, eliminate_dead_code};

/// What every function of the kernel needs. Callees take it after their own parameters.
#[derive(Clone, Copy)]
pub struct Context {
    pub item: Value,
    /// The first two words of the checks' argument.
    pub words: [Value; 2],
}

pub struct Instrumenter<'a, 'm> {
    pub planner: &'a mut Planner<'m>,
    pub b: Builder<'a>,
    pub facts: &'a Facts,
    pub context: Context,
    /// The argument for the checks, in the kernel's own function.
    pub hidden: Option<Value>,
    pub bounds: SecondaryMap<Value, Option<Bounds>>,
    /// The undefined bits of a value, as an integer of its size. `None` if it has none.
    pub shadows: SecondaryMap<Value, Option<Value>>,
    pub shadow_slots: SecondaryMap<Slot, Option<Value>>,
    pub substitution: Substitution,
    /// Those of the current block.
    pub speculative_reads: Vec<SpeculativeRead>,
}

impl<'a, 'm> Instrumenter<'a, 'm> {
    pub fn run(planner: &mut Planner<'m>, f: &mut Function, is_kernel: bool) {
        settle_accesses(f);
        let facts = Facts::new(f, planner.module, planner.has(Check::Uninitialised));
        let results = call_results(f, &facts.cfg);
        let take = |&block: &Block| {
            let data = &mut f.blocks[block];
            (block, std::mem::take(&mut data.insts), std::mem::take(&mut data.terminator))
        };
        let blocks: Vec<_> = facts.cfg.order.iter().map(take).collect();
        let own_params: Vec<_> = blocks.iter().map(|b| f.blocks[b.0].params.clone()).collect();
        let zero = f.constant(Type::I64, 0);
        let mut this = Instrumenter {
            planner,
            b: Builder::at_entry(f),
            facts: &facts,
            context: Context { item: zero, words: [zero; 2] },
            hidden: None,
            bounds: SecondaryMap::new(),
            shadows: SecondaryMap::new(),
            shadow_slots: SecondaryMap::new(),
            substitution: Substitution::default(),
            speculative_reads: Vec::new(),
        };
        if is_kernel {
            this.start_kernel(&own_params[0])
        } else {
            this.start_callee(&own_params[0])
        }
        this.add_shadow_slots();
        for ((block, ..), params) in blocks.iter().zip(&own_params).skip(1) {
            params.iter().for_each(|&param| this.accompany(*block, param));
        }
        for (index, (block, insts, terminator)) in blocks.into_iter().enumerate() {
            if index > 0 {
                this.b.block = block;
            }
            this.instructions(&insts, &results);
            this.terminate(terminator);
        }
        let substitution = this.substitution;
        f.substitute(&substitution);
        f.inlining = None;
        eliminate_dead_code(f);
    }

    fn start_callee(&mut self, params: &[Value]) {
        let entry = self.b.block;
        for &param in params {
            if self.b.ty(param).space().is_some() {
                self.bounds[param] = Some(Bounds::params(self.b.f, entry));
            }
        }
        let [item, first, second] = [(); 3].map(|()| self.b.f.add_param(entry, Type::I64));
        self.context = Context { item, words: [first, second] };
    }

    /// Adds the parameters that go with one of a block's. [`Self::terminate`] passes them.
    fn accompany(&mut self, block: Block, param: Value) {
        if self.facts.bounded.contains(param) {
            self.bounds[param] = Some(Bounds::params(self.b.f, block));
        }
        if self.facts.doubtful.contains(param) {
            self.shadows[param] = Some(self.b.f.add_param(block, self.b.f.ty(param).to_int()));
        }
    }

    fn terminate(&mut self, mut terminator: Terminator) {
        for edge in terminator.edges_mut() {
            for index in 0..edge.args.len() {
                let (arg, param) = (edge.args[index], self.b.f.blocks[edge.target].params[index]);
                if self.facts.bounded.contains(param) {
                    edge.args.extend(self.bounds_of(arg).values());
                }
                if self.facts.doubtful.contains(param) {
                    edge.args.push(self.shadow_or_zero(arg));
                }
            }
        }
        let (end, reads) = (self.b.block, std::mem::take(&mut self.speculative_reads));
        for (side, edge) in terminator.edges_mut().iter_mut().enumerate() {
            if reads.iter().any(|read| read.side == side) {
                self.b.block = self.b.f.add_block(&[]);
                let onward = std::mem::replace(edge, Edge::new(self.b.block, &[]));
                reads.iter().filter(|read| read.side == side).for_each(|read| self.confirm(read));
                self.b.terminate(Terminator::Jump(onward));
            }
        }
        self.b.block = end;
        self.b.terminate(terminator);
    }

    fn instructions(&mut self, insts: &[Value], results: &SecondaryMap<Value, Values>) {
        // Loads are made where their run starts, and stores where it ends.
        let (mut in_run, mut stores) = (0, None::<Run>);
        for (index, &inst) in insts.iter().enumerate() {
            self.b.stand_for(inst);
            match self.b.f.op(inst) {
                op if is_access(op) => {
                    if in_run == 0 {
                        let run = Run::starting(self.b.f, &insts[index..]);
                        in_run = run.parts.len();
                        match op {
                            Op::Store(_) => stores = Some(run),
                            _ => self.access(&run),
                        }
                    }
                    in_run -= 1;
                    stores.take_if(|_| in_run == 0).iter().for_each(|run| self.access(run));
                }
                Op::Decides => self.require_defined(self.b.f.args(inst)[0], Action::Branch),
                Op::Uninitialised(_) => self.uninitialised(inst),
                Op::Call(callee, _) => self.call(inst, callee, &results[inst]),
                Op::Result(_) => {}
                op if op.is_pure() => {
                    self.b.keep(inst);
                    self.derive_shadow(inst);
                    self.derive_bounds(inst);
                }
                _ => {
                    self.synchronise(inst);
                    self.derive_bounds(inst);
                }
            }
        }
    }

    /// Shadows do not pass into a callee. A function of the library gives what is as defined as its
    /// arguments are.
    fn call(&mut self, call: Value, callee: Func, results: &[Value]) {
        let (args, is_library) = (self.b.f.args(call).to_vec(), self.planner.is_library(callee));
        if !is_library {
            for &arg in &args {
                if self.b.ty(arg).space().is_some() {
                    let bounds = self.bounds_of(arg);
                    self.b.f.values[call].args.extend(bounds.values());
                }
            }
            let Context { item, words: [first, second] } = self.context;
            self.b.f.values[call].args.extend([item, first, second]);
        }
        let number = self.planner.numbers[callee].expect("the kernel reaches it");
        self.b.f.values[call].op = Op::Call(number, CallAttributes::default());
        [call].iter().chain(results).for_each(|&inst| self.b.keep(inst));
        for &result in results {
            if is_library {
                self.shadows[result] = self.spread(&args, self.b.ty(result));
            }
            self.derive_bounds(result);
        }
    }

    /// Calls the checker on the CPU.
    pub fn ask(&mut self, request: Request, operands: &[Value], result: Type) -> Value {
        let Context { item, words: [function, context] } = self.context;
        let head = [item, function, context, self.b.i64(request.to_word())];
        self.b.inst(Op::Check, result, &[&head, operands].concat())
    }

    pub fn site(&mut self, action: Action) -> u32 {
        self.planner.site(action, self.b.position.as_ref())
    }

    /// As [`Builder::when`].
    pub fn when(
        &mut self,
        condition: Value,
        hint: Hint,
        otherwise: &[Value],
        then: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        match self.b.f.as_const(condition) {
            Some(0) => return Values::from_slice(otherwise),
            Some(_) => return then(self),
            None => {}
        }
        let types: Vec<Type> = otherwise.iter().map(|&value| self.b.ty(value)).collect();
        let (body, join) = (self.b.f.add_block(&[]), self.b.f.add_block(&types));
        self.b.f.blocks[body].hint = hint;
        let edges = [Edge::new(body, &[]), Edge::new(join, otherwise)];
        self.b.terminate(Terminator::Branch(condition, edges));
        self.b.block = body;
        let values = then(self);
        self.b.jump(join, &values);
        self.b.switch_to(join)
    }

    /// A value's bits as an `I64`.
    pub fn word(&mut self, value: Value) -> Value {
        let bits = self.b.cast(CastOp::Bits, self.b.ty(value).to_int(), value);
        self.b.resize(Type::I64, bits, false)
    }
}
