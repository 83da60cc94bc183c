//! Integer expressions that are dense in constants and shared operands, so that rules fire often.

use crate::{assert_equivalent, count_ops};
use rand::prelude::*;
use zeolite_ir::BinOp::*;
use zeolite_ir::*;
use zeolite_oracle::seeds;
use zeolite_passes::simplify;

const INTEGERS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];
const CONDS: [Cond; 6] = [Cond::Eq, Cond::Ne, Cond::ULt, Cond::ULe, Cond::SLt, Cond::SLe];

/// Small numbers, powers of two, masks and their neighbours.
fn edge_case(rng: &mut SmallRng, ty: Type) -> u64 {
    let power = 1u64 << rng.random_range(0..ty.bits());
    let near =
        [0, 0, power, power.wrapping_neg(), ty.mask() >> 1, 8, ty.bits().into(), rng.random()];
    near.choose(rng).unwrap().wrapping_add([0, 0, 0, 1, 2, u64::MAX].choose(rng).copied().unwrap())
        & ty.mask()
}

struct Expressions<'f> {
    b: Builder<'f>,
    rng: SmallRng,
    pool: Vec<Value>,
}

impl Expressions<'_> {
    /// A recent value of the type, or a constant.
    fn operand(&mut self, ty: Type, constant_odds: f64) -> Value {
        let recent: Vec<_> =
            self.pool.iter().rev().filter(|&&value| self.b.ty(value) == ty).take(3).collect();
        match recent.choose(&mut self.rng) {
            Some(&&value) if !self.rng.random_bool(constant_odds) => value,
            _ => self.b.constant(ty, edge_case(&mut self.rng, ty)),
        }
    }

    fn test(&mut self, ty: Type) -> (Value, [Value; 2]) {
        let [x, y] = [self.operand(ty, 0.2), self.operand(ty, 0.5)];
        (self.b.compare(*CONDS.choose(&mut self.rng).unwrap(), x, y), [x, y])
    }

    fn grow(&mut self, ty: Type) {
        let (x, y) = (self.operand(ty, 0.1), self.operand(ty, 0.5));
        let value = match self.rng.random_range(0..14) {
            0..6 => {
                let ops = [
                    Add, Add, Sub, Sub, Mul, And, And, Or, Or, Xor, Shl, Shl, UShr, SShr,
                    RotateLeft,
                ];
                self.b.binary(*ops.choose(&mut self.rng).unwrap(), x, y)
            }
            6 => self.b.binary(
                *[UMin, UMax, SMin, SMax, UMulHigh, USubSat].choose(&mut self.rng).unwrap(),
                x,
                y,
            ),
            7 => {
                let divisor = self.b.binary_imm(And, y, ty.mask() >> 1);
                let divisor = self.b.binary_imm(UMax, divisor, 1);
                self.b.binary(*[UDiv, SDiv, URem, SRem].choose(&mut self.rng).unwrap(), x, divisor)
            }
            8 | 9 => {
                let other = *INTEGERS.choose(&mut self.rng).unwrap();
                let source = self.operand(other, 0.0);
                let converted = self.b.resize(other, x, self.rng.random());
                self.pool.push(converted);
                self.b.resize(ty, source, self.rng.random())
            }
            10 => {
                let (condition, mut sides) = self.test(ty);
                sides.shuffle(&mut self.rng);
                let near = self.b.binary_imm(
                    Add,
                    sides[1],
                    *[0, 0, 1, u64::MAX].choose(&mut self.rng).unwrap(),
                );
                let near = if self.b.f.as_const(sides[1]).is_some() { near } else { sides[1] };
                self.b.select(condition, sides[0], near)
            }
            11 => {
                let condition = self.test(ty).0;
                self.b.resize(ty, condition, self.rng.random())
            }
            12 => {
                let (first, second) = (self.test(ty).0, self.test(ty).0);
                let condition =
                    self.b.binary(*[And, Or, Xor].choose(&mut self.rng).unwrap(), first, second);
                self.b.select(condition, x, y)
            }
            _ => {
                // What follows runs only where the test holds, or only where it fails.
                let (condition, rest, exit) =
                    (self.test(ty).0, self.b.f.add_block(&[]), self.b.f.add_block(&[]));
                let targets = if self.rng.random() { [rest, exit] } else { [exit, rest] };
                self.b.branch(condition, targets[0], targets[1]);
                self.b.block = exit;
                self.b.ret(&[x, y]);
                self.b.block = rest;
                return;
            }
        };
        self.pool.push(value);
    }
}

#[test]
fn random_expressions() {
    for seed in seeds(6000) {
        let ty = INTEGERS[seed as usize % 4];
        let mut before = Function::new(&[ty, ty], &[ty, ty]);
        let pool = before.params().to_vec();
        let mut e = Expressions {
            b: Builder::at_entry(&mut before),
            rng: SmallRng::seed_from_u64(seed),
            pool,
        };
        (0..3 + seed % 11).for_each(|_| e.grow(ty));
        let results = [e.operand(ty, 0.0), e.operand(ty, 0.0)];
        e.b.ret(&results);
        let mut rng = e.rng;
        let mut after = before.clone();
        simplify(&mut after, &Module::default());
        assert_equivalent(
            &before,
            &after,
            (0..24).map(|_| vec![edge_case(&mut rng, ty), edge_case(&mut rng, ty)]),
        );
    }
}

fn check_division(ty: Type, divisor: u64, dividends: &[u64]) {
    let mut before = Function::new(&[ty], &[ty; 6]);
    let mut b = Builder::at_entry(&mut before);
    let x = b.f.params()[0];
    let (half, small) =
        (b.binary_imm(UShr, x, 1), b.binary_imm(UShr, x, u64::from(ty.bits()) * 5 / 8));
    let cases = [(UDiv, x), (URem, x), (SDiv, x), (SRem, x), (UDiv, half), (SDiv, small)];
    let results = cases.map(|(op, dividend)| b.binary_imm(op, dividend, divisor));
    b.ret(&results);
    let mut after = before.clone();
    simplify(&mut after, &Module::default());
    assert_eq!(count_ops(&after, |op| matches!(op, Op::Binary(UDiv | URem | SDiv | SRem))), 0);
    let overflows = |x: u64| divisor == ty.mask() && x == (ty.mask() >> 1) + 1;
    assert_equivalent(
        &before,
        &after,
        dividends.iter().filter(|&&x| !overflows(x)).map(|&x| vec![x]),
    );
}

#[test]
fn every_division_of_bytes() {
    let all: Vec<u64> = (0..256).collect();
    (1..256).for_each(|divisor| check_division(Type::I8, divisor, &all));
}

#[test]
fn wide_divisions_at_their_steps() {
    let mut rng = SmallRng::seed_from_u64(1);
    for ty in [Type::I16, Type::I32, Type::I64] {
        for round in 1..200 {
            let divisor = if round < 50 { round } else { edge_case(&mut rng, ty).max(1) };
            let limits = [
                0,
                ty.mask(),
                ty.mask() >> 1,
                (ty.mask() >> 1) + 1,
                rng.random::<u64>() & ty.mask(),
            ];
            let steps = limits
                .into_iter()
                .flat_map(|x| [x, x - x % divisor, (x - x % divisor).wrapping_neg()]);
            let near = steps.flat_map(|x| [x.wrapping_sub(1), x, x.wrapping_add(1)]);
            check_division(ty, divisor, &near.map(|x| x & ty.mask()).collect::<Vec<_>>());
        }
    }
}
