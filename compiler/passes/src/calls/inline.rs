//! Inlines the calls that the cost model does not keep, from the leaves of the call graph up.
//!
//! Each function is cleaned up once, when a kernel first needs it. One with several call sites also
//! has its own calls inlined then, so that its callers share the work and its size is known. One
//! with a single call site is copied as it is and expanded in place, which keeps long chains of
//! wrappers linear.

use super::attributes;
use super::cost_model::{CALL_SIZE, CostModel};
use super::graph::CallGraph;
use crate::clone::Cloner;
use crate::pipeline::{clean_up, clean_up_for_reuse};
use crate::{Error, PassConfig, compact};
use rustc_hash::FxHashMap;
use std::sync::{Arc, OnceLock};
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// The most instructions in a function once its calls are inlined.
pub const MAX_INLINED_SIZE: usize = 2_000_000;
/// Code that is this many times larger before anything folds is refused without the work of trying.
const HOPELESS_FACTOR: usize = 64;

/// Serves one module that has no recursion, and keeps what its kernels have needed so far.
#[derive(Default)]
pub struct Inliner {
    config: PassConfig,
    /// The functions with several call sites in the module.
    shared: EntitySet<Func>,
    cleaned: SecondaryMap<Func, Option<Arc<Function>>>,
    prepared: FxHashMap<PreparedKey, Arc<Prepared>>,
}

pub(super) struct Inlined {
    pub body: Function,
    /// The functions that stay out of line, callers first.
    pub callees: Vec<(Func, Function)>,
    /// About how large the kernel would be with those inlined too.
    pub flat_size: usize,
}

/// A function, whether it is expanded, and for each call the callee's id and whether it stays.
type PreparedKey = (Func, bool, Vec<(usize, bool)>);

struct Prepared {
    id: usize,
    body: Arc<Function>,
    /// Its own calls are inlined only once it has been copied.
    inlines_more: bool,
    /// With those calls inlined.
    size: usize,
    /// With all calls inlined.
    flat_size: usize,
    if_callable: OnceLock<Option<CallAttributes>>,
}

/// What one kernel does with a function.
#[derive(Clone)]
struct Decision {
    prepared: Arc<Prepared>,
    /// Set if calls to it stay.
    call: Option<CallAttributes>,
}

#[derive(Default)]
struct Decisions(SecondaryMap<Func, Option<Decision>>);

impl Inliner {
    pub fn new(module: &Module) -> Self {
        let CallGraph { reached, callers, .. } = CallGraph::new(module);
        let config = PassConfig { may_change_floats: true, ..PassConfig::default() };
        let mut inliner = Self { config, ..Self::default() };
        inliner.shared.extend(reached.into_iter().filter(|&func| callers[func].len() > 1));
        inliner
    }

    /// One whose clean-up turns what is undefined into [`Op::Uninitialised`].
    pub(super) fn keeping_uninitialised(module: &Module) -> Self {
        let mut inliner = Self::new(module);
        inliner.config.keeps_uninitialised = true;
        inliner
    }

    /// Serves just these functions, and keeps their floating-point results as they are.
    pub(super) fn after_fast_math(root: Func, inlined: Inlined) -> Self {
        let mut inliner = Self::default();
        for (func, body) in inlined.callees.into_iter().chain([(root, inlined.body)]) {
            inliner.cleaned[func] = Some(Arc::new(body));
        }
        inliner
    }

    /// A kernel's function with no call left in it.
    pub fn flatten(&mut self, module: &Module, root: Func) -> Result<Function, Error> {
        Ok(self.inline(module, root, CostModel::InlineAll)?.body)
    }

    pub(super) fn inline(
        &mut self,
        module: &Module,
        root: Func,
        model: CostModel,
    ) -> Result<Inlined, Error> {
        let order = self.callees_first(module, root)?;
        self.refuse_if_hopeless(module, &order, model)?;
        let mut sites = SecondaryMap::<Func, usize>::new();
        order.iter().flat_map(|(_, calls)| calls).for_each(|&callee| sites[callee] += 1);

        let (mut decisions, mut callees) = (Decisions::default(), Vec::new());
        for (func, calls) in order {
            let hint = module.functions[func].body.inlining.filter(|_| func != root);
            let stays_anyway = model.prefers_call(hint, 0, 1);
            let expands = stays_anyway || sites[func] > 1 || self.shared.contains(func);
            let prepared = self.prepare(module, func, expands, &calls, &decisions)?;
            let callable =
                || *prepared.if_callable.get_or_init(|| attributes::if_callable(&prepared.body));
            let call =
                model.prefers_call(hint, prepared.size, sites[func]).then(callable).flatten();
            callees.extend(call.map(|_| (func, Function::clone(&prepared.body))));
            decisions.0[func] = Some(Decision { prepared, call });
        }
        callees.reverse();
        let mut body = Function::clone(&decisions.of(root).prepared.body);
        decisions.apply(&mut body).ok_or_else(|| too_large(module, root))?;
        Ok(Inlined { body, callees, flat_size: decisions.of(root).prepared.flat_size })
    }

    /// The functions that `root` reaches, each with the callee of each of its calls.
    fn callees_first(
        &mut self,
        module: &Module,
        root: Func,
    ) -> Result<Vec<(Func, Vec<Func>)>, Error> {
        let (mut order, mut seen) = (Vec::new(), EntitySet::new());
        let mut stack = vec![(root, None)];
        while let Some((func, calls)) = stack.pop() {
            if let Some(calls) = calls {
                order.push((func, calls));
            } else if seen.insert(func) {
                let calls = callees(&*self.clean(module, func)?);
                stack.push((func, Some(calls.clone())));
                stack.extend(calls.into_iter().map(|callee| (callee, None)));
            }
        }
        Ok(order)
    }

    /// Counts only the calls that cannot stay.
    fn refuse_if_hopeless(
        &mut self,
        module: &Module,
        order: &[(Func, Vec<Func>)],
        model: CostModel,
    ) -> Result<(), Error> {
        let (mut copied, mut convergent) = (SecondaryMap::<Func, usize>::new(), EntitySet::new());
        for (func, calls) in order {
            let body = self.clean(module, *func)?;
            let size = calls
                .iter()
                .map(|&callee| copied[callee])
                .fold(body.values.len(), usize::saturating_add);
            if size > HOPELESS_FACTOR * MAX_INLINED_SIZE {
                return Err(too_large(module, *func));
            }
            let is_convergent = |inst: &Inst| match inst.op {
                Op::Call(callee, _) => convergent.contains(callee),
                op => op.is_convergent(),
            };
            if body.values.values().any(is_convergent) {
                convergent.insert(*func);
            }
            if convergent.contains(*func) || !model.prefers_call(body.inlining, usize::MAX, 2) {
                copied[*func] = size;
            }
        }
        Ok(())
    }

    fn clean(&mut self, module: &Module, func: Func) -> Result<Arc<Function>, Error> {
        let data = &module.functions[func];
        if data.linkage == Linkage::Import {
            return Err(Error::Undefined(data.name.clone()));
        }
        let clean = || {
            let mut body = data.body.clone();
            clean_up(&mut body, module, &self.config);
            compact(&mut body);
            Arc::new(body)
        };
        Ok(self.cleaned[func].get_or_insert_with(clean).clone())
    }

    fn prepare(
        &mut self,
        module: &Module,
        func: Func,
        expands: bool,
        calls: &[Func],
        decisions: &Decisions,
    ) -> Result<Arc<Prepared>, Error> {
        let choices = calls.iter().map(|&callee| decisions.of(callee));
        let choices = choices.map(|callee| (callee.prepared.id, callee.call.is_some()));
        let key = (func, expands, choices.collect());
        if let Some(known) = self.prepared.get(&key) {
            return Ok(known.clone());
        }
        let mut body = self.clean(module, func)?;
        if expands {
            let f = Arc::make_mut(&mut body);
            if !calls.is_empty() {
                decisions.apply(f).ok_or_else(|| too_large(module, func))?;
                clean_up(f, module, &self.config);
            }
            clean_up_for_reuse(f, module, &self.config);
            compact(f);
        }
        let size_with = |added: &dyn Fn(&Decision) -> usize| {
            let remaining = callees(&body).into_iter().map(|callee| added(decisions.of(callee)));
            remaining.fold(size(&body), usize::saturating_add)
        };
        let flat_size = size_with(&|callee| callee.prepared.flat_size);
        let size =
            size_with(&|callee| if callee.call.is_none() { callee.prepared.size } else { 0 });
        let prepared = Arc::new(Prepared {
            id: self.prepared.len(),
            body,
            inlines_more: !expands && !calls.is_empty(),
            size,
            flat_size,
            if_callable: OnceLock::new(),
        });
        self.prepared.insert(key, prepared.clone());
        Ok(prepared)
    }
}

impl Decisions {
    fn of(&self, func: Func) -> &Decision {
        self.0[func].as_ref().expect("there is no recursion, so callees come first")
    }

    /// `None` if the function grows too large.
    fn apply(&self, f: &mut Function) -> Option<()> {
        let mut substitution = Substitution::default();
        let mut work = Cfg::new(f).order;
        work.reverse();
        let mut results = SecondaryMap::<Value, Option<Values>>::new();
        while let Some(block) = work.pop() {
            let insts = std::mem::take(&mut f.blocks[block].insts);
            let terminator = std::mem::take(&mut f.blocks[block].terminator);
            let mut b = Builder::new(f, block);
            for inst in insts {
                match b.f.view(inst) {
                    (Op::Call(callee, _), args) => {
                        let Decision { prepared, call } = self.of(callee);
                        if let Some(attributes) = *call {
                            b.f.values[inst].op = Op::Call(callee, attributes);
                            b.keep(inst);
                            continue;
                        }
                        let args: Values =
                            args.iter().map(|&arg| substitution.resolve(arg)).collect();
                        b.stand_for(inst);
                        results[inst] = Some(inline_call(&mut b, prepared, &args, &mut work));
                        if b.f.values.len() + b.f.blocks.len() > MAX_INLINED_SIZE {
                            return None;
                        }
                    }
                    (Op::Result(index), &[call]) => match &results[call] {
                        Some(values) => substitution.replace(inst, values[index as usize]),
                        None => b.keep(inst),
                    },
                    _ => b.keep(inst),
                }
            }
            b.terminate(terminator);
        }
        f.substitute(&substitution);
        Some(())
    }
}

/// Leaves the builder after the call, and adds the blocks that may hold calls to inline to `work`.
fn inline_call(
    b: &mut Builder,
    callee: &Prepared,
    args: &[Value],
    work: &mut Vec<Block>,
) -> Values {
    let Prepared { body, inlines_more, .. } = callee;
    let cold = b.f.blocks[b.block].hint.is_cold();
    if *inlines_more {
        let start = b.f.add_block(&[]);
        b.jump(start, &[]);
        b.block = start;
    }
    let mut cloner = Cloner::inlining(body, b.position.take());
    let blocks = cloner.copy(b.f, (body.entry(), args), b.block, |_| true);
    if *inlines_more {
        work.extend(blocks.iter().rev());
    } else if let [only] = blocks[..]
        && let Terminator::Return(values) = &b.f.blocks[only].terminator
    {
        return values.clone();
    }
    let after = b.f.add_block(&body.results);
    for block in blocks.into_iter().chain([after]) {
        let data = &mut b.f.blocks[block];
        if let Terminator::Return(values) = &data.terminator {
            data.terminator = Terminator::Jump(Edge::new(after, values));
        }
        if cold && data.hint == Hint::None {
            data.hint = Hint::Cold;
        }
    }
    b.switch_to(after)
}

fn callees(f: &Function) -> Vec<Func> {
    let callee = |inst| match f.op(inst) {
        Op::Call(callee, _) => Some(callee),
        _ => None,
    };
    Cfg::new(f).insts(f).filter_map(callee).collect()
}

fn size(f: &Function) -> usize {
    let of_inst = |inst| match f.view(inst) {
        (Op::Call(..), args) => CALL_SIZE + args.len(),
        _ => 1,
    };
    let cfg = Cfg::new(f);
    cfg.order.len() + cfg.insts(f).map(of_inst).sum::<usize>()
}

fn too_large(module: &Module, func: Func) -> Error {
    let name = &module.functions[func].name;
    let name = if name.is_empty() { func.to_string() } else { name.clone() };
    Error::TooLarge { name, limit: MAX_INLINED_SIZE }
}
