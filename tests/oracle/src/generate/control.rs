//! Branches, loops, early exits and irreducible cycles. Every cycle counts its turns.

use super::{Class, Generator, HASH, Variable};
use zeolite_ir::*;

/// A block that has no terminator yet, and the variables at its end.
struct Arrival {
    block: Block,
    variables: Vec<Variable>,
}

/// A place that statements can jump forward to.
pub struct Exit {
    /// What follows is prepared for only some work-items to jump.
    divergent: bool,
    /// Nothing of note follows in the function, so a work-item may as well return.
    is_last: bool,
    arrivals: Vec<Arrival>,
}

impl Generator<'_> {
    fn depart(&self) -> Arrival {
        Arrival { block: self.b.block, variables: self.variables.clone() }
    }

    /// Ends the arrivals' blocks with jumps to a new one, which has a parameter for each of the
    /// first `count` variables that they disagree on.
    fn join(&mut self, arrivals: Vec<Arrival>, count: usize) {
        let block = self.b.f.add_block(&[]);
        let value = |arrival: &Arrival, index: usize| arrival.variables[index].value;
        let differs =
            |&index: &usize| arrivals.iter().any(|a| value(a, index) != value(&arrivals[0], index));
        let merged: Vec<usize> = (0..count).filter(differs).collect();
        self.variables.truncate(count);
        for index in 0..count {
            let first = value(&arrivals[0], index);
            self.variables[index].value = match merged.contains(&index) {
                true => self.b.f.add_param(block, self.b.f.ty(first)),
                false => first,
            };
        }
        for arrival in &arrivals {
            self.b.block = arrival.block;
            self.b.jump(
                block,
                &merged.iter().map(|&index| value(arrival, index)).collect::<Values>(),
            );
        }
        self.b.block = block;
    }

    /// Runs `build` one level deeper, where the work-items are together only if `class` says so.
    pub(super) fn nested<T>(&mut self, class: Class, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.allowed;
        self.allowed.depth += 1;
        self.allowed.converged &= class == Class::Uniform;
        let result = build(self);
        self.allowed = outer;
        result
    }

    pub(super) fn some_statements(&mut self) {
        let count = self.dice().between(1, 4);
        self.statements(count);
    }

    /// Continues where the condition holds, and returns the other way.
    fn fork(&mut self, condition: Value) -> Arrival {
        let (then, otherwise) = (self.b.f.add_block(&[]), self.b.f.add_block(&[]));
        if self.dice().percent(50) {
            self.b.branch(condition, then, otherwise);
        } else {
            let opposite = self.b.not(condition);
            self.b.branch(opposite, otherwise, then);
        }
        self.b.block = then;
        Arrival { block: otherwise, variables: self.variables.clone() }
    }

    fn resume(&mut self, arrival: Arrival) {
        (self.b.block, self.variables) = (arrival.block, arrival.variables);
    }

    pub(super) fn conditional(&mut self) {
        let class = self.class(35);
        let condition = self.condition(class, 1);
        let otherwise = self.fork(condition);
        if self.dice().percent(8) {
            self.b.f.blocks[self.b.block].hint = Hint::Cold;
        }
        let arrivals = self.nested(class, |g| {
            // An arm that always turns out to leave its loop is not part of the loop.
            g.allowed.structured &= g.exits.iter().all(|exit| !exit.divergent);
            g.some_statements();
            let then = g.depart();
            g.resume(otherwise);
            if g.dice().percent(50) {
                g.some_statements();
            }
            vec![then, g.depart()]
        });
        self.join(arrivals, self.variables.len());
    }

    /// `if (condition) build`, for a condition of this class.
    pub(super) fn when(&mut self, condition: Value, class: Class, build: impl FnOnce(&mut Self)) {
        let otherwise = self.fork(condition);
        self.nested(class, build);
        self.join(vec![self.depart(), otherwise], self.variables.len());
    }

    /// Runs `build` with an exit to its end.
    fn with_exit(&mut self, divergent: bool, is_last: bool, build: impl FnOnce(&mut Self)) {
        let count = self.variables.len();
        self.exits.push(Exit { divergent, is_last, arrivals: vec![] });
        build(self);
        let mut arrivals = self.exits.pop().expect("pushed above").arrivals;
        arrivals.push(self.depart());
        self.join(arrivals, count);
    }

    /// `if (condition) { ...; break; }`, or a `continue` or `return`, of any level.
    pub(super) fn early_exit(&mut self) {
        let levels: Vec<usize> = (0..self.exits.len()).collect();
        let (exits, converged) = (&self.exits, self.allowed.converged);
        let open = |level: usize| converged || exits[level].divergent;
        let [Some(a), Some(b)] = [(); 2].map(|()| self.shared.dice.pick_where(&levels, open))
        else {
            return self.assignment();
        };
        let level = a.max(b);
        let class = if self.exits[level].divergent { self.class(15) } else { Class::Uniform };
        let [first, second] = [(); 2].map(|()| self.condition(class, 0));
        let condition = self.b.and(first, second);
        let otherwise = self.fork(condition);
        if self.dice().percent(50) {
            self.nested(Class::Varying, |g| {
                g.allowed.structured = false;
                g.statement();
            });
        }
        let stops = if self.allowed.depth > 1 { 40 } else { 15 };
        if self.allowed.may_stop && self.dice().percent(stops) {
            self.b.terminate(Terminator::Stop);
        } else if self.exits[level].is_last && self.dice().percent(30) {
            self.return_results();
        } else {
            let arrival = self.depart();
            self.exits[level].arrivals.push(arrival);
        }
        self.resume(otherwise);
    }

    /// Chooses the variables that a cycle may change, and freezes the rest.
    fn choose_carried(&mut self) -> Vec<usize> {
        let count = self.variables.len();
        for index in HASH + 1..count {
            self.variables[index].frozen |= self.shared.dice.percent(40);
        }
        (0..count).filter(|&index| !self.variables[index].frozen).collect()
    }

    fn thaw(&mut self, before: &[Variable]) {
        self.variables.iter_mut().zip(before).for_each(|(now, then)| now.frozen = then.frozen);
    }

    /// An edge into a block of a cycle, whose last parameter is the count of turns.
    fn cycle_edge(&self, target: Block, carried: &[usize], turn: Value) -> Edge {
        let values = carried.iter().map(|&index| self.variables[index].value);
        Edge { target, args: values.chain([turn]).collect() }
    }

    fn cycle_block(&mut self, carried: &[usize], turn: Type) -> Block {
        let types = carried.iter().map(|&index| self.b.ty(self.variables[index].value));
        let types: Vec<Type> = types.chain([turn]).collect();
        self.b.f.add_block(&types)
    }

    /// Returns the count of turns.
    fn enter_cycle_block(&mut self, block: Block, carried: &[usize]) -> Value {
        let params = self.b.switch_to(block);
        carried
            .iter()
            .zip(&params)
            .for_each(|(&index, &param)| self.variables[index].value = param);
        params[carried.len()]
    }

    pub(super) fn counted_loop(&mut self) {
        let (class, ty, before) = (self.class(50), self.integer_type(), self.variables.clone());
        let start = if self.dice().percent(70) { self.b.i32(0) } else { self.below(4, class, 0) };
        let end = match self.dice().percent(40) {
            true => self.b.i32(self.shared.dice.between(1, 5)),
            false => {
                let class = if self.dice().percent(30) { Class::Uniform } else { class };
                let most = if self.allowed.depth == 0 { 8 } else { 4 };
                self.below(most, class, 1)
            }
        };
        let [start, end] = [start, end].map(|bound| self.b.resize(ty, bound, false));
        let carried = self.choose_carried();
        let header = self.cycle_block(&carried, ty);
        self.b.f.blocks[header].hint = self.dice().pick(&[Hint::None, Hint::None, Hint::Unroll]);
        self.b.terminate(Terminator::Jump(self.cycle_edge(header, &carried, start)));
        let turn = self.enter_cycle_block(header, &carried);
        self.nested(class, |g| {
            g.allowed.repeats *= 3;
            let divergent = class == Class::Varying || !g.allowed.converged;
            g.with_exit(divergent, false, |g| g.loop_body(header, &carried, turn, end, class));
        });
        self.thaw(&before);
    }

    fn loop_body(
        &mut self,
        header: Block,
        carried: &[usize],
        turn: Value,
        end: Value,
        class: Class,
    ) {
        let cond = self.dice().pick(&[Cond::SLt, Cond::SLt, Cond::ULt, Cond::SLe]);
        let test = |g: &mut Self, turn| {
            let again = g.b.compare(cond, turn, end);
            g.fork(again)
        };
        let mut done = self.dice().percent(65).then(|| test(self, turn));
        self.variables.push(Variable { value: turn, class, frozen: true });
        self.exits.push(Exit {
            divergent: !self.allowed.converged,
            is_last: false,
            arrivals: vec![],
        });
        self.some_statements();
        let mut latches = self.exits.pop().expect("pushed above").arrivals;
        latches.push(self.depart());
        if done.is_none() || self.dice().percent(70) {
            self.join(latches, self.variables.len());
            latches = vec![self.depart()];
        }
        let step = self.dice().pick(&[1, 1, 1, 2]);
        for latch in latches {
            self.resume(latch);
            let next = self.b.binary_imm(BinOp::Add, turn, step);
            done = done.or_else(|| Some(test(self, next)));
            self.b.terminate(Terminator::Jump(self.cycle_edge(header, carried, next)));
        }
        self.resume(done.expect("the loop tests at its top or its bottom"));
        if self.dice().percent(30) {
            self.observe(turn);
        }
    }

    /// Blocks that jump to each other at random, with two ways in.
    pub(super) fn tangle(&mut self) {
        let (class, before) = (self.class(30), self.variables.clone());
        let carried = self.choose_carried();
        let count = self.dice().between(2, 4) as usize;
        let blocks: Vec<_> = (0..count).map(|_| self.cycle_block(&carried, Type::I32)).collect();
        let branch = |g: &mut Self, targets: [Block; 2], turn| {
            let condition = g.condition(class, 0);
            let edges = targets.map(|target| g.cycle_edge(target, &carried, turn));
            g.b.terminate(Terminator::Branch(condition, edges));
        };
        let zero = self.b.i32(0);
        branch(self, [blocks[0], blocks[1]], zero);
        let (at_entry, mut arrivals) = (self.variables.clone(), vec![]);
        self.nested(class, |g| {
            g.allowed.structured = false;
            g.allowed.repeats *= 2;
            for (index, &block) in blocks.iter().enumerate() {
                g.variables.clone_from(&at_entry);
                let turn = g.enter_cycle_block(block, &carried);
                g.observe(turn);
                g.statement();
                let (next, limit) = (g.b.binary_imm(BinOp::Add, turn, 1), g.dice().between(2, 5));
                let again = g.b.compare_imm(Cond::ULt, next, limit.into());
                arrivals.push(g.fork(again));
                let targets = [blocks[(index + 1) % count], g.dice().pick(&blocks)];
                branch(g, targets, next);
            }
        });
        self.join(arrivals, before.len());
        self.thaw(&before);
    }

    /// Statements that the whole group may leave early, then some that any work-item may.
    pub(super) fn function_body(&mut self, count: u32) {
        let is_kernel = self.allowed.depth == 0;
        let tail = if self.dice().percent(50) { self.dice().below(count / 2 + 1) } else { 0 };
        self.spend(tail);
        match self.dice().percent(30) {
            true => self.with_exit(!self.allowed.converged, false, |g| g.statements(count)),
            false => self.statements(count),
        }
        self.shared.statements_left += tail;
        let outer = self.allowed;
        self.allowed.converged = false;
        self.allowed.may_stop |= is_kernel;
        self.with_exit(true, true, |g| g.statements(tail));
        self.allowed = outer;
        self.observe_arrays(&self.arrays.clone());
    }
}
