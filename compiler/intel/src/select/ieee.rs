//! Correctly rounded division and square root of singles, by the math unit's macros: an estimate,
//! refined by Newton's method.

use super::{InstSelector, SPARE_FLAG};
use crate::machine::{Kind, Operand, View};
use gen_isa::{Channels, MacroOp, Type};
use rustc_hash::FxHashMap;
use zeolite_ir::Value;

#[derive(Clone, Copy)]
enum Term {
    Constant(f32),
    /// The dividend or the radicand.
    A,
    MinusB,
    /// The result of a step; step 0 is the estimate.
    S(usize),
    MinusS(usize),
}
use Term::*;

/// `addend + left * right`, and the extension that holds its exponent; the last step has none.
type Step = (u8, [Term; 3]);

const ZERO: Term = Constant(0.0);
const HALF: Term = Constant(0.5);
const ONE: Term = Constant(1.0);

const DIVIDE: &[Step] = &[
    (1, [ZERO, A, S(0)]),
    (2, [ONE, MinusB, S(0)]),
    (3, [S(0), S(2), S(0)]),
    (4, [A, MinusB, S(1)]),
    (5, [S(1), S(4), S(3)]),
    (6, [A, MinusB, S(5)]),
    (0, [S(5), S(6), S(3)]),
];
const ROOT: &[Step] = &[
    (1, [ZERO, HALF, S(0)]),
    (2, [ZERO, A, S(0)]),
    (3, [HALF, MinusS(2), S(1)]),
    (4, [S(1), S(3), S(1)]),
    (5, [S(2), S(3), S(2)]),
    (6, [A, MinusS(5), S(5)]),
    (0, [S(5), S(4), S(6)]),
];

impl InstSelector<'_> {
    pub(super) fn divide(&mut self, a: Value, b: Value) -> View {
        self.refine(MacroOp::Invm, &[a, b], DIVIDE)
    }

    pub(super) fn square_root(&mut self, a: Value) -> View {
        self.refine(MacroOp::Rsqrtm, &[a], ROOT)
    }

    fn refine(&mut self, estimate: MacroOp, values: &[Value], steps: &[Step]) -> View {
        let operands: Vec<View> = (values.iter())
            .map(|&value| {
                let operand = self.plain(value, true);
                self.in_whole_registers(operand, 1)
            })
            .collect();
        let ty = Type::F;
        let mut constants = FxHashMap::default();
        for term in steps.iter().flat_map(|step| step.1) {
            if let Constant(value) = term {
                let constant = Operand::Immediate(ty, value.to_bits().into());
                constants
                    .entry(value.to_bits())
                    .or_insert_with(|| self.in_whole_registers(constant, 1));
            }
        }
        let result = self.temporary(ty);
        self.grow(result.reg, 1);

        // A macro works on one register at a time, also for a scalar.
        let (outer, count) = (self.channels, self.platform.register_dwords() as u8);
        for skipped in (0..outer.count).step_by(count.into()) {
            self.on_channels(Channels { count, first: outer.first + skipped, ..outer }, |this| {
                let operands: Vec<View> = operands.iter().map(|view| view.skip(skipped)).collect();
                let sources: Vec<Operand> = operands.iter().map(|&view| view.into()).collect();
                let result = result.skip(skipped);
                this.push(Kind::Macro(estimate, [Some(0), None, None, None]), result, &sources)
                    .flag = SPARE_FLAG;
                let mut done = vec![(result, Some(0))];
                for &(extension, terms) in steps {
                    let [a, b, c] = terms.map(|term| match term {
                        Constant(value) => (constants[&value.to_bits()].skip(skipped), None),
                        A => (operands[0], None),
                        MinusB => (View { negate: true, ..operands[1] }, None),
                        S(step) => done[step],
                        MinusS(step) => (View { negate: true, ..done[step].0 }, done[step].1),
                    });
                    let is_last = done.len() == steps.len();
                    let to = if is_last {
                        (result, None)
                    } else {
                        (this.temporary(ty), Some(extension))
                    };
                    let kind = Kind::Macro(MacroOp::Madm, [to.1, a.1, b.1, c.1]);
                    this.push(kind, to.0, &[a.0.into(), b.0.into(), c.0.into()])
                        .when(SPARE_FLAG, false);
                    done.push(to);
                }
            });
        }
        result
    }
}
