//! Inlines every call.
//!
//! Each function is cleaned up once, when a kernel first needs it. One with several call sites also has
//! its own calls inlined then, so that its callers share the work. One with a single call site is
//! copied as it is and expanded in place, which keeps long chains of wrappers linear.

use crate::clone::Cloner;
use crate::pipeline::{clean_up, clean_up_for_reuse};
use crate::{Error, compact};
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// The most instructions in a function once its calls are inlined.
pub const MAX_INLINED_SIZE: usize = 2_000_000;

/// Code that is this many times larger before anything folds is refused without the work of trying.
const HOPELESS_FACTOR: usize = 64;

/// Serves one module, and keeps the functions that its kernels have needed so far.
pub struct Inliner {
    callees: SecondaryMap<Func, Vec<Func>>,
    call_sites: SecondaryMap<Func, u32>,
    /// With all calls inlined, and nothing folded.
    raw_sizes: SecondaryMap<Func, usize>,
    ready: SecondaryMap<Func, Option<Ready>>,
}

#[derive(Clone)]
struct Ready {
    body: Function,
    has_calls: bool,
}

impl Inliner {
    /// Fails if a kernel reaches a recursive function, or is plainly too large.
    pub fn new(module: &Module) -> Result<Self, Error> {
        let mut inliner = Self {
            callees: SecondaryMap::new(),
            call_sites: SecondaryMap::new(),
            raw_sizes: SecondaryMap::new(),
            ready: SecondaryMap::new(),
        };
        let mut seen = EntitySet::new();
        for kernel in &module.kernels {
            inliner.explore(module, kernel.function, &mut seen)?;
        }
        Ok(inliner)
    }

    fn explore(
        &mut self,
        module: &Module,
        root: Func,
        seen: &mut EntitySet<Func>,
    ) -> Result<(), Error> {
        let mut path: Vec<(Func, usize)> = Vec::new();
        let mut on_path = EntitySet::new();
        let mut next = Some(root);
        loop {
            match next {
                Some(func) if on_path.contains(func) => {
                    let cycle = path.iter().map(|&(func, _)| func).skip_while(|&f| f != func);
                    let names = cycle.chain([func]).map(|func| format!("`{}`", name(module, func)));
                    return Err(Error::Recursion(names.collect()));
                }
                Some(func) => {
                    self.call_sites[func] += 1;
                    if seen.insert(func) {
                        self.callees[func] = callees(&module.functions[func].body);
                        on_path.insert(func);
                        path.push((func, 0));
                    }
                }
                None => {
                    if let Some((func, _)) = path.pop() {
                        on_path.remove(func);
                        self.measure(module, func)?;
                    }
                }
            }
            let Some((func, visited)) = path.last_mut() else { return Ok(()) };
            next = self.callees[*func].get(*visited).copied();
            *visited += 1;
        }
    }

    fn measure(&mut self, module: &Module, func: Func) -> Result<(), Error> {
        let of_callees = self.callees[func].iter().map(|&callee| self.raw_sizes[callee]);
        let size = of_callees.fold(module.functions[func].body.values.len(), usize::saturating_add);
        self.raw_sizes[func] = size;
        if size > HOPELESS_FACTOR * MAX_INLINED_SIZE {
            Err(too_large(module, func))
        } else {
            Ok(())
        }
    }

    /// A kernel's function with no call left in it.
    pub fn flatten(&mut self, module: &Module, root: Func) -> Result<Function, Error> {
        let mut stack = vec![(root, false)];
        while let Some((func, callees_ready)) = stack.pop() {
            if self.ready[func].is_some() {
                continue;
            }
            if callees_ready {
                self.prepare(module, func)?;
            } else {
                stack.push((func, true));
                stack.extend(self.callees[func].iter().map(|&callee| (callee, false)));
            }
        }
        let mut body = self.get(root).body.clone();
        self.inline_calls(&mut body).ok_or_else(|| too_large(module, root))?;
        Ok(body)
    }

    fn prepare(&mut self, module: &Module, func: Func) -> Result<(), Error> {
        let data = &module.functions[func];
        if data.linkage == Linkage::Import {
            return Err(Error::Undefined(data.name.clone()));
        }
        let mut body = data.body.clone();
        clean_up(&mut body, module);
        let mut has_calls = !self.callees[func].is_empty();
        if self.call_sites[func] > 1 {
            if std::mem::take(&mut has_calls) {
                self.inline_calls(&mut body).ok_or_else(|| too_large(module, func))?;
                clean_up(&mut body, module);
            }
            clean_up_for_reuse(&mut body, module);
        }
        compact(&mut body);
        self.ready[func] = Some(Ready { body, has_calls });
        Ok(())
    }

    fn get(&self, func: Func) -> &Ready {
        self.ready[func].as_ref().expect("callees are prepared first")
    }

    /// `None` if the function grows too large.
    fn inline_calls(&self, f: &mut Function) -> Option<()> {
        let mut substitution = Substitution::default();
        let mut work = Cfg::new(f).order;
        work.reverse();
        let mut results = SecondaryMap::<Value, Values>::new();
        while let Some(block) = work.pop() {
            let insts = std::mem::take(&mut f.blocks[block].insts);
            let terminator = std::mem::take(&mut f.blocks[block].terminator);
            let mut b = Builder::new(f, block);
            for inst in insts {
                match b.f.view(inst) {
                    (Op::Call(callee, _), args) => {
                        let args: Values =
                            args.iter().map(|&arg| substitution.resolve(arg)).collect();
                        results[inst] = inline_call(&mut b, self.get(callee), &args, &mut work);
                        if b.f.values.len() + b.f.blocks.len() > MAX_INLINED_SIZE {
                            return None;
                        }
                    }
                    (Op::Result(index), &[call]) => {
                        substitution.replace(inst, results[call][index as usize]);
                    }
                    _ => b.keep(inst),
                }
            }
            b.terminate(terminator);
        }
        f.substitute(&substitution);
        Some(())
    }
}

/// Leaves the builder after the call, and adds the blocks that still hold calls to `work`.
fn inline_call(b: &mut Builder, callee: &Ready, args: &[Value], work: &mut Vec<Block>) -> Values {
    let Ready { body, has_calls } = callee;
    let cold = b.f.blocks[b.block].hint == Hint::Cold;
    if *has_calls {
        let start = b.f.add_block(&[]);
        b.jump(start, &[]);
        b.block = start;
    }
    let blocks = Cloner::from(body).copy(b.f, (body.entry(), args), b.block, |_| true);
    if *has_calls {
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

fn name(module: &Module, func: Func) -> String {
    let name = &module.functions[func].name;
    if name.is_empty() { func.to_string() } else { name.clone() }
}

fn too_large(module: &Module, func: Func) -> Error {
    Error::TooLarge { name: name(module, func), limit: MAX_INLINED_SIZE }
}
