//! Branches and loops in expressions.

use crate::expr::{Generator, Val};
use zeolite_ir::{Block, Edge, Hint, Terminator};

impl Generator {
    fn add_block(&self, like: &[Val], hint: Hint) -> Block {
        let types: Vec<_> = like.iter().map(|val| val.ty()).collect();
        self.build(|b| {
            let block = b.f.add_block(&types);
            b.f.blocks[block].hint = hint;
            block
        })
    }

    /// Ends the current block, continues in `next`, and returns its parameters.
    fn continue_in<const N: usize>(&self, terminator: Terminator, next: Block) -> [Val<'_>; N] {
        let params = self.build(|b| {
            b.terminate(terminator);
            b.switch_to(next)
        });
        self.block.set(next);
        std::array::from_fn(|index| self.wrap(params[index]))
    }
}

fn edge(target: Block, args: &[Val]) -> Edge {
    Edge { target, args: args.iter().map(|arg| arg.value).collect() }
}

impl Val<'_> {
    /// What `then` gives where this condition holds, and `otherwise` elsewhere.
    pub fn when<const N: usize>(
        self,
        otherwise: [Self; N],
        then: impl FnOnce() -> [Self; N],
    ) -> [Self; N] {
        self.branch(Hint::None, otherwise, then)
    }

    /// As [`when`](Self::when), for a condition that ordinary arguments never meet.
    pub fn rarely<const N: usize>(
        self,
        otherwise: [Self; N],
        then: impl FnOnce() -> [Self; N],
    ) -> [Self; N] {
        self.branch(Hint::Cold, otherwise, then)
    }

    /// Runs one of two pieces of code, `then` where this condition holds.
    pub fn either<const N: usize>(
        self,
        then: impl FnOnce() -> [Self; N],
        otherwise: impl FnOnce() -> [Self; N],
    ) -> [Self; N] {
        let generator = self.generator;
        let [yes, no] = [(); 2].map(|()| generator.add_block(&[], Hint::None));
        let edges = [edge(yes, &[]), edge(no, &[])];
        let [] = generator.continue_in(Terminator::Branch(self.value, edges), yes);
        let values = then();
        let join = generator.add_block(&values, Hint::None);
        let [] = generator.continue_in(Terminator::Jump(edge(join, &values)), no);
        generator.continue_in(Terminator::Jump(edge(join, &otherwise())), join)
    }

    /// Does `action` only where this condition holds.
    pub fn guard(self, action: impl FnOnce()) {
        self.when([], || {
            action();
            []
        });
    }

    fn branch<const N: usize>(
        self,
        hint: Hint,
        otherwise: [Self; N],
        then: impl FnOnce() -> [Self; N],
    ) -> [Self; N] {
        let generator = self.generator;
        let body = generator.add_block(&[], hint);
        let join = generator.add_block(&otherwise, Hint::None);
        let edges = [edge(body, &[]), edge(join, &otherwise)];
        let [] = generator.continue_in(Terminator::Branch(self.value, edges), body);
        generator.continue_in(Terminator::Jump(edge(join, &then())), join)
    }
}

/// A loop that runs at least once and stays a loop. `body` takes the state, and gives the next
/// state and whether to go round again.
pub fn repeat<'a, const N: usize>(
    initial: [Val<'a>; N],
    body: impl FnOnce([Val<'a>; N]) -> ([Val<'a>; N], Val<'a>),
) -> [Val<'a>; N] {
    repeat_with(Hint::NoUnroll, initial, body)
}

/// As [`repeat`], with this hint for the unroller.
pub fn repeat_with<'a, const N: usize>(
    hint: Hint,
    initial: [Val<'a>; N],
    body: impl FnOnce([Val<'a>; N]) -> ([Val<'a>; N], Val<'a>),
) -> [Val<'a>; N] {
    let generator = initial[0].generator;
    let header = generator.add_block(&initial, hint);
    let exit = generator.add_block(&initial, Hint::None);
    let state = generator.continue_in(Terminator::Jump(edge(header, &initial)), header);
    let (next, again) = body(state);
    let edges = [edge(header, &next), edge(exit, &next)];
    generator.continue_in(Terminator::Branch(again.value, edges), exit)
}
