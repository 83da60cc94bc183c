//! Finds the image formats and integer arguments that a variant would gain by knowing.

use crate::PassConfig;
use std::collections::BTreeMap;
use zeolite_abi::{ImageFormat, MAX_SPECIALIZED, SpecializedArgument, Target};
use zeolite_ir::analysis::{Cfg, Dominators, Loops};
use zeolite_ir::*;

pub fn specializable_arguments(
    f: &Function,
    config: &PassConfig,
) -> [Option<SpecializedArgument>; MAX_SPECIALIZED] {
    use BinOp::*;
    let cfg = Cfg::new(f);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    let (mut factors, mut conditions) = (Vec::new(), Vec::new());
    let mut incoming = SecondaryMap::<Value, Vec<Value>>::new();
    for &block in &cfg.order {
        let data = &f.blocks[block];
        for &inst in &data.insts {
            match f.view(inst) {
                (Op::Binary(UDiv | SDiv | URem | SRem), &[_, divisor]) => factors.push(divisor),
                (Op::Binary(Mul), &[a, b]) if f.as_const(b).is_none() => factors.extend([a, b]),
                _ => {}
            }
        }
        if let Terminator::Branch(condition, _) = data.terminator
            && loops.depth(block) > 0
        {
            conditions.push(condition);
        }
        for edge in data.terminator.edges() {
            for (&param, &arg) in f.blocks[edge.target].params.iter().zip(&edge.args) {
                incoming[param].push(arg);
            }
        }
    }

    let (mut seen, mut found) = (EntitySet::new(), BTreeMap::new());
    for (mut work, only_if_small) in [(factors, false), (conditions, true)] {
        while let Some(value) = work.pop() {
            let ty = f.ty(value);
            if !(ty.is_int() || ty == Type::Bool) || !seen.insert(value) {
                continue;
            }
            match f.view(value) {
                (Op::Load(_), &[address]) => {
                    if let Some(offset) = config.argument_offset(f, address) {
                        let argument =
                            SpecializedArgument { offset, bytes: ty.bytes() as u8, only_if_small };
                        found.entry(offset).or_insert(argument);
                    }
                }
                (op, args) if op.is_pure() => work.extend(args),
                _ => {}
            }
            work.extend(&incoming[value]);
        }
    }
    let keys = ImageFormat::key_offsets(&config.arguments)
        .filter(|_| matches!(config.target, Some(Target::Cpu(_))))
        .map(|(_, offset)| SpecializedArgument { offset, bytes: 8, only_if_small: false });
    let mut specializable = keys.chain(found.into_values());
    std::array::from_fn(|_| specializable.next())
}
