//! Functions that are called from several places or through pointers, and recursion, which counts its depth.

use super::{Class, Generator, HASH, Permissions, Shared, Variable};
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// Roughly the most statements that one call site may run for a work-item.
const MAX_WORK: u32 = 150;
/// Roughly how often a recursive function runs for one call from outside.
const RECURSIVE_CALLS: u32 = 5;

/// In statements, the code that a function has before its body, and that a call has around it.
const FUNCTION_SIZE: u32 = 3;
const CALL_SIZE: u32 = 2;

/// A parameter that becomes a variable of the callee.
#[derive(Clone, Copy)]
struct Parameter {
    ty: Type,
    class: Class,
    /// Every caller passes a multiple of the work-item's id, plus a uniform value.
    affine: bool,
}

/// A parameter that points `skew` bytes into an array of the caller's.
#[derive(Clone, Copy)]
struct ArrayParameter {
    space: Space,
    bytes: u32,
    skew: u64,
}

/// What a function and its callers agree on. The parameters are the variables, the arrays, the
/// levels of recursion that are left, and the environment.
#[derive(Clone)]
struct Prototype {
    variables: Vec<Parameter>,
    arrays: Vec<ArrayParameter>,
    recursive: bool,
    /// Which of the environment's values are passed.
    passed: Vec<bool>,
    /// The variables that are returned.
    results: Vec<usize>,
    allowed: Permissions,
}

#[derive(Clone)]
pub struct Callee {
    /// A dispatcher if there are `targets`.
    function: Func,
    targets: Vec<u64>,
    prototype: Prototype,
    /// Roughly the statements that one call runs.
    work: u32,
}

/// What the generator of a function other than the kernel knows of it.
#[derive(Default)]
pub struct Frame {
    results: Vec<usize>,
    /// The functions of its cycle in the call graph, and how much deeper it may call them.
    cycle: Option<(Vec<Callee>, Value)>,
    recursive_sites: u32,
}

impl Permissions {
    /// Whether a function that was built under `callee` may be called here.
    fn cover(&self, callee: &Self) -> bool {
        let ignores_tiles = !callee.converged && callee.tiles == <[_; 2]>::default();
        self.converged >= callee.converged
            && self.structured >= callee.structured
            && self.may_stop >= callee.may_stop
            && self.memory >= callee.memory
            && (ignores_tiles || self.tiles == callee.tiles)
    }
}

impl Shared {
    fn declare_function(&mut self) -> Func {
        let name = format!("helper{}", self.module.functions.len());
        let body = Function::new(&[], &[]);
        self.module.functions.push(FuncData::new(name, Linkage::Internal, body))
    }

    /// `None` if another has the same types, or nearly: its targets might then seem to be these.
    fn declare_dispatcher(&mut self, params: &[Type], results: &[Type]) -> Option<Func> {
        let body = Function::new(&[&[Type::I64], params].concat(), results);
        let sizes = |f: &Function| {
            let types = f.param_types(f.entry()).into_iter().chain(f.results.iter().copied());
            types.map(Type::bits).collect::<Vec<_>>()
        };
        let mut dispatchers = self.module.functions.values().filter(|data| data.is_dispatcher());
        if dispatchers.any(|other| sizes(&other.body) == sizes(&body)) {
            return None;
        }
        let name = FuncData::dispatcher_name(&body.param_types(body.entry()), results);
        Some(self.module.functions.push(FuncData::new(name, Linkage::Import, body)))
    }
}

impl Generator<'_> {
    /// Makes a function of all the variables and the environment, and calls it once or twice.
    pub(super) fn outline(&mut self) {
        let mut environment = self.environment.clone();
        let passed = environment.values();
        let args = |g: &Self| -> Vec<Value> {
            g.variables.iter().map(|variable| variable.value).chain(passed.clone()).collect()
        };
        let types: Vec<Type> = args(self).iter().map(|&value| self.b.ty(value)).collect();
        let changed: Vec<usize> =
            (0..self.variables.len()).filter(|&i| !self.variables[i].frozen).collect();
        let results: Vec<Type> = changed.iter().map(|&index| types[index]).collect();

        let mut body = Function::new(&types, &results);
        body.inlining =
            self.dice().pick(&[None, Some(Inlining::AlwaysInline), Some(Inlining::NoInline)]);
        let mut variables = self.variables.clone();
        let places = variables.iter_mut().map(|v| &mut v.value).chain(environment.values_mut());
        places.zip(body.params()).for_each(|(place, &param)| *place = param);
        let allowed = Permissions {
            depth: self.allowed.depth + 1,
            structured: self.allowed.structured && !self.allowed.may_stop,
            ..self.allowed
        };
        let b = Builder::at_entry(&mut body);
        let mut callee = Generator::new(self.shared, b, environment, variables, allowed);
        callee.frame.results.clone_from(&changed);
        callee.declare_arrays();
        callee.function_body(4);
        callee.return_results();
        let work = callee.work;

        let function = self.shared.declare_function();
        self.shared.module.functions[function].body = body;
        for _ in 0..self.dice().between(1, 2) {
            let returned = self.b.call(function, &args(self), &results);
            changed.iter().zip(returned).for_each(|(&i, value)| self.variables[i].value = value);
            self.work += work;
        }
    }

    /// A function with no results leaves its hash in memory.
    pub(super) fn return_results(&mut self) {
        if self.frame.results.is_empty() {
            let home = self.shared.dice.pick(&self.environment.homes);
            self.b.store(home, self.variables[HASH].value);
        }
        let results = self.frame.results.iter().map(|&index| self.variables[index].value);
        self.b.ret(&results.collect::<Values>());
    }

    /// Calls a function that suits this place, or a new one.
    pub(super) fn call(&mut self) {
        let (allowed, callees) = (self.allowed, &self.shared.callees);
        let suits = |index: usize| {
            let Callee { prototype, work, .. } = &callees[index];
            allowed.cover(&prototype.allowed) && work * allowed.repeats <= MAX_WORK
        };
        let known = self.shared.dice.pick_where(&Vec::from_iter(0..callees.len()), suits);
        let may_define = allowed.depth < 4 && self.shared.statements_left > 0;
        match known {
            Some(index) if !may_define || self.dice().percent(70) => {
                self.call_with(&self.shared.callees[index].clone(), None);
            }
            _ if may_define => {
                let callee = self.define_callee();
                self.call_with(&callee, None);
                if self.dice().percent(60) {
                    let class =
                        self.class(if callee.prototype.allowed.converged { 100 } else { 30 });
                    let condition = self.condition(class, 1);
                    self.when(condition, class, |g| g.call_with(&callee, None));
                }
            }
            _ => self.assignment(),
        }
    }

    fn prototype(&mut self, recursive: bool, allowed: Permissions) -> Prototype {
        let features = self.shared.features;
        let mut variables = vec![Parameter { ty: Type::I32, class: Class::Varying, affine: false }];
        for _ in 0..self.dice().between(0, 5) {
            let (ty, class) = match self.dice().below(10) {
                0 => (Type::Bool, self.class(40)),
                1 if features.generic && allowed.memory => {
                    (Type::Ptr(Space::Generic), Class::Varying)
                }
                _ => (self.number_type(), self.class(40)),
            };
            let affine = ty.is_int() && class == Class::Varying && self.dice().percent(50);
            variables.push(Parameter { ty, class, affine });
        }
        let takes_arrays = allowed.memory && (features.private || features.generic);
        let arrays = (0..if takes_arrays { self.dice().between(0, 2) } else { 0 }).map(|_| {
            let dice = &mut self.shared.dice;
            let is_generic = features.generic && dice.percent(50);
            ArrayParameter {
                space: if is_generic { Space::Generic } else { Space::Private },
                bytes: dice.pick(&[16, 16, 32, 64]),
                skew: dice.pick(&[0, 0, 0, 1, 4, 8]),
            }
        });
        let arrays = arrays.collect();
        let results = match allowed.memory && self.dice().percent(12) {
            true => vec![],
            false => {
                (0..variables.len()).filter(|&i| i == HASH || self.dice().percent(50)).collect()
            }
        };
        let passed = vec![true; self.environment.for_callee().values().len()];
        Prototype { variables, arrays, recursive, passed, results, allowed }
    }

    /// The less a function may do, the more places can call it.
    fn callee_permissions(&mut self, recursive: bool) -> Permissions {
        let here = self.allowed;
        let converged = here.converged && !recursive && self.dice().percent(25);
        let may_stop = here.may_stop && self.dice().percent(60);
        // The IR does not say who runs together at some depth of recursion, or on the way to a stop.
        let structured = here.structured && !recursive && !may_stop;
        Permissions {
            converged,
            structured: structured && (converged || self.dice().percent(30)),
            may_stop,
            memory: here.memory && (converged || self.dice().percent(75)),
            depth: here.depth + 1,
            repeats: 1,
            tiles: if converged || self.dice().percent(50) {
                here.tiles
            } else {
                Default::default()
            },
        }
    }

    fn define_callee(&mut self) -> Callee {
        let may_recurse = self.shared.features.recursion && self.allowed.repeats <= 3;
        let recursive = may_recurse && self.dice().percent(40);
        let allowed = self.callee_permissions(recursive);
        if self.shared.features.indirect_calls
            && self.dice().percent(50)
            && let Some(callee) = self.define_targets(recursive, allowed)
        {
            return callee;
        }
        let count = if recursive { self.dice().pick(&[1, 1, 2, 3]) } else { 1 };
        let declare = |_| Callee {
            function: self.shared.declare_function(),
            targets: vec![],
            prototype: self.prototype(recursive, allowed),
            work: 0,
        };
        let mut cycle: Vec<Callee> = (0..count).map(declare).collect();
        let mut work = 0;
        for _ in 0..count {
            // Each starts by calling the next, so they do form a cycle.
            cycle.rotate_left(1);
            let Callee { function, prototype, .. } = &cycle[count - 1];
            work = work.max(self.define(*function, prototype, &cycle));
        }
        for callee in &mut cycle {
            callee.work = if recursive { work * RECURSIVE_CALLS } else { work };
            if !recursive && self.dice().percent(85) {
                self.drop_unused_environment(callee);
            }
        }
        self.shared.callees.extend_from_slice(&cycle);
        cycle.swap_remove(0)
    }

    /// Functions of one type that are called through pointers. If recursive, by each other too.
    fn define_targets(&mut self, recursive: bool, mut allowed: Permissions) -> Option<Callee> {
        allowed.structured &= allowed.converged;
        let prototype = self.prototype(recursive, allowed);
        let params = self.param_types(&prototype);
        let function = self.shared.declare_dispatcher(&params, &prototype.result_types())?;
        let targets = (0..self.dice().between(1, 4)).map(|_| self.dice().bits() >> 21 << 4 | 16);
        let mut callee = Callee { function, targets: targets.collect(), prototype, work: 0 };
        let cycle = [callee.clone()];
        for &id in &cycle[0].targets {
            let target = self.shared.declare_function();
            let address = FunctionAddress { id, is_taken: true, by_value: vec![] };
            self.shared.module.functions[target].address = Some(address);
            // Lanes with different targets take turns.
            callee.work += self.define(target, &callee.prototype, &cycle);
        }
        callee.work *= if recursive { RECURSIVE_CALLS } else { 1 };
        self.shared.callees.push(callee.clone());
        Some(callee)
    }

    /// One of the addresses, by way of selections, or of a table as for a virtual function.
    fn choose_target(&mut self, targets: &[u64], class: Class) -> Value {
        if self.dice().percent(50) {
            let first = self.b.i64(targets[0]);
            return targets[1..].iter().fold(first, |chosen, &id| {
                let (condition, id) = (self.condition(class, 0), self.b.i64(id));
                self.b.select(condition, id, chosen)
            });
        }
        let table = self.shared.module.globals.push(GlobalData {
            name: String::new(),
            linkage: Linkage::Internal,
            space: Space::Constant,
            size: 64,
            align: 8,
            initial: targets.iter().cycle().take(8).flat_map(|id| id.to_le_bytes()).collect(),
            relocations: vec![],
            immutable: true,
            origin: None,
        });
        let table = self.b.f.leaf(Op::Global(table), Type::Ptr(Space::Constant));
        let index = self.below(8, class, 1);
        let entry = self.element(table, Type::I64, index);
        self.b.load(Type::I64, entry)
    }

    fn param_types(&self, prototype: &Prototype) -> Vec<Type> {
        let environment = self.environment.for_callee().values();
        (prototype.variables.iter().map(|variable| variable.ty))
            .chain(prototype.arrays.iter().map(|array| Type::Ptr(array.space)))
            .chain(prototype.recursive.then_some(Type::I32))
            .chain(environment.into_iter().map(|value| self.b.ty(value)))
            .collect()
    }

    /// Returns roughly how many statements one run of the body takes.
    fn define(&mut self, function: Func, prototype: &Prototype, cycle: &[Callee]) -> u32 {
        let mut environment = self.environment.for_callee();
        let mut body = Function::new(&self.param_types(prototype), &prototype.result_types());
        body.inlining = self.dice().percent(85).then_some(Inlining::NoInline);

        let mut params = body.params().to_vec().into_iter();
        let variables = prototype.variables.iter().zip(params.by_ref());
        let variables =
            variables.map(|(from, value)| Variable { value, class: from.class, frozen: false });
        let variables = variables.collect();
        let arrays: Vec<_> = prototype.arrays.iter().zip(params.by_ref()).collect();
        let levels = if prototype.recursive { params.next() } else { None };
        environment.values_mut().zip(params).for_each(|(place, param)| *place = param);

        let mut b = Builder::at_entry(&mut body);
        if self.dice().percent(40) {
            environment.recompute(&self.shared.plan, &mut b);
        }
        let mut g = Generator::new(self.shared, b, environment, variables, prototype.allowed);
        g.frame.results.clone_from(&prototype.results);
        g.frame.cycle = levels.map(|levels| (cycle.to_vec(), levels));
        for (array, pointer) in arrays {
            let start = g.b.ptr_add_imm(pointer, array.skew.wrapping_neg());
            g.add_array(start, array.bytes);
        }
        g.callee_body();
        let work = g.work;
        self.shared.module.functions[function].body = body;
        work
    }

    fn callee_body(&mut self) {
        self.spend(FUNCTION_SIZE);
        // Uniform variables may change here, where every work-item that calls is present.
        for index in HASH + 1..self.variables.len() {
            let Variable { value, class, .. } = self.variables[index];
            if self.b.ty(value).space().is_none() && self.dice().percent(50) {
                let other = self.expression(self.b.ty(value), class, 1);
                self.variables[index].value = self.combine(value, other);
            }
        }
        if self.dice().percent(60) {
            self.declare_arrays();
        }
        if self.frame.cycle.is_some() {
            self.statement();
            self.recursive_call();
        }
        let count = self.dice().between(1, 4);
        self.function_body(count);
        self.return_results();
    }

    fn drop_unused_environment(&mut self, Callee { function, prototype, .. }: &mut Callee) {
        let f = &mut self.shared.module.functions[*function].body;
        let mut used = EntitySet::new();
        used.extend(Cfg::new(f).operands(f));
        let entry = f.entry();
        let params = &mut f.blocks[entry].params;
        let environment = params.split_off(params.len() - prototype.passed.len());
        prototype.passed = environment.iter().map(|&param| used.contains(param)).collect();
        params.extend(environment.into_iter().filter(|&param| used.contains(param)));
    }

    pub(super) fn may_recurse(&self) -> bool {
        self.frame.cycle.is_some() && self.frame.recursive_sites < 2 && self.allowed.repeats <= 3
    }

    /// `if (levels != 0) f(levels - 1)`
    pub(super) fn recursive_call(&mut self) {
        let (cycle, levels) = self.frame.cycle.clone().expect("the function is recursive");
        let is_first = self.frame.recursive_sites == 0;
        self.frame.recursive_sites += 1;
        let callee =
            &cycle[if is_first { 0 } else { self.dice().below(cycle.len() as u32) as usize }];
        let deeper = self.b.compare_imm(Cond::Ne, levels, 0);
        self.when(deeper, Class::Varying, |g| {
            // Only one site goes to the full depth, which keeps the tree of calls small.
            let left = match is_first && g.allowed.repeats == 1 {
                true => g.b.binary_imm(BinOp::Sub, levels, 1),
                false => g.b.binary_imm(BinOp::UShr, levels, 1),
            };
            g.call_with(callee, Some(left));
        });
    }

    fn argument(&mut self, Parameter { ty, class, affine }: Parameter) -> Value {
        if ty.space().is_some() {
            return self.generic_pointer();
        }
        if affine {
            let id = self.b.resize(ty, self.environment.item, true);
            let stride = self.dice().pick(&[1, 1, 1, 2, 4, u64::MAX]);
            let (scaled, start) =
                (self.b.binary_imm(BinOp::Mul, id, stride), self.expression(ty, Class::Uniform, 0));
            return self.b.add(scaled, start);
        }
        let class = if self.dice().percent(25) { Class::Uniform } else { class };
        self.expression(ty, class, 1)
    }

    fn call_with(&mut self, callee: &Callee, levels: Option<Value>) {
        let Callee { function, targets, prototype, work } = callee;
        self.spend(CALL_SIZE);
        let mut args: Vec<_> = prototype.variables.iter().map(|&p| self.argument(p)).collect();
        if self.dice().percent(60) {
            args[HASH] = self.variables[HASH].value;
        }
        let mut arrays = vec![];
        for &ArrayParameter { space, bytes, skew } in &prototype.arrays {
            let (array, part) = self.part_of_array(space, bytes);
            arrays.push(array);
            args.push(self.b.ptr_add_imm(part, skew));
        }
        if prototype.recursive {
            let class = self.class(40);
            args.push(levels.unwrap_or_else(|| self.below(4, class, 0)));
        }
        let environment = self.environment.for_callee().values();
        let passed = environment.into_iter().zip(&prototype.passed).filter(|(_, passed)| **passed);
        args.extend(passed.map(|(value, _)| value));
        let class =
            self.class(if prototype.allowed.converged || targets.is_empty() { 100 } else { 25 });
        if !targets.is_empty() {
            args.insert(0, self.choose_target(targets, class));
        }

        let returned = self.b.call(*function, &args, &prototype.result_types());
        self.work += work * self.allowed.repeats;
        for (&index, value) in prototype.results.iter().zip(returned) {
            let is_uniform = [class, prototype.variables[index].class] == [Class::Uniform; 2];
            self.take_result(value, is_uniform);
        }
        self.observe_arrays(&arrays);
    }

    fn take_result(&mut self, value: Value, is_uniform: bool) {
        let (f, variables) = (&*self.b.f, &self.variables);
        let stays_uniform = is_uniform && self.allowed.converged;
        let suits = |index: usize| {
            let Variable { value: old, class, frozen } = variables[index];
            f.ty(old) == f.ty(value) && !frozen && (class == Class::Varying || stays_uniform)
        };
        let all = Vec::from_iter(HASH + 1..variables.len());
        if let Some(index) = self.shared.dice.pick_where(&all, suits) {
            self.variables[index].value = value;
        }
        let is_pointer = self.b.ty(value).space().is_some();
        let seen = if is_pointer { self.b.load(Type::I32, value) } else { value };
        self.observe(seen);
    }
}

impl Prototype {
    fn result_types(&self) -> Vec<Type> {
        self.results.iter().map(|&index| self.variables[index].ty).collect()
    }
}
