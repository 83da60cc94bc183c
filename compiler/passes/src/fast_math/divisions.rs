//! Turns divisions that may be inexact into multiplications, where that is faster.

use crate::edit::ControlFlow;
use zeolite_ir::*;

/// A GPU's own division is an estimate, so nothing is lost there by a reciprocal that is as good.
/// `has_full_rsqrt` says that its reciprocal root is, even for denormal numbers.
pub fn multiply_instead(f: &mut Function, on_gpu: bool, has_full_rsqrt: bool) {
    let flow = ControlFlow::new(f);
    let mut divisions = SecondaryMap::<Value, u32>::new();
    for inst in flow.cfg.insts(f).filter(|&inst| f.op(inst) == Op::Binary(BinOp::FDiv)) {
        divisions[f.args(inst)[1]] += u32::from(f.values[inst].flags.relaxed);
    }
    // The depth of the innermost loop in which each value changes.
    let mut levels = SecondaryMap::<Value, u32>::new();
    for &block in &flow.cfg.order {
        let depth = flow.loops.depth(block);
        f.blocks[block].params.iter().for_each(|&param| levels[param] = depth);
        let insts = std::mem::take(&mut f.blocks[block].insts);
        let mut b = Builder::new(f, block);
        for inst in insts {
            let (op, args) = b.f.view(inst);
            let is_fixed =
                |&address: &Value| b.ty(address).space().is_some_and(Space::is_read_only);
            levels[inst] = match op.is_pure() || matches!(op, Op::Load(_)) && is_fixed(&args[0]) {
                true => args.iter().map(|&arg| levels[arg]).max().unwrap_or(0),
                false => depth,
            };
            if let (Op::Binary(BinOp::FDiv), &[dividend, divisor]) = (op, args) {
                b.flags = b.f.values[inst].flags;
                let is_reused = divisions[divisor] > 1 || levels[divisor] < levels[inst].min(depth);
                let shares = b.flags.relaxed && is_reused && b.f.as_const(dividend).is_none();
                let factor = inverse_root(&mut b, divisor, on_gpu, has_full_rsqrt)
                    .or_else(|| inverse_constant(&mut b, divisor).filter(|_| on_gpu))
                    .or_else(|| shares.then(|| inverse(&mut b, divisor)));
                if let Some(factor) = factor {
                    b.f.values[inst].op = Op::Binary(BinOp::FMul);
                    b.f.values[inst].args[1] = factor;
                }
            }
            b.keep(inst);
        }
    }
}

fn inverse(b: &mut Builder, divisor: Value) -> Value {
    let one = b.float(b.ty(divisor), 1.0);
    b.binary(BinOp::FDiv, one, divisor)
}

/// Its error is less than a division and a root may have together.
fn inverse_root(
    b: &mut Builder,
    divisor: Value,
    on_gpu: bool,
    has_full_rsqrt: bool,
) -> Option<Value> {
    let root = &b.f.values[divisor];
    let (Op::Unary(UnOp::Sqrt), Type::F32, &[square]) = (root.op, root.ty, &root.args[..]) else {
        return None;
    };
    let relaxed = root.flags.relaxed && b.flags.relaxed;
    let is_rough = |flags: FloatFlags| flags.approximate || flags.relaxed;
    let flags = FloatFlags { approximate: !relaxed, relaxed: !on_gpu, contract: false };
    let estimate = Inst { flags, ..Inst::new(Op::Unary(UnOp::ApproxRsqrt), Type::F32, &[square]) };
    (relaxed || has_full_rsqrt && is_rough(root.flags) && is_rough(b.flags))
        .then(|| b.append(estimate))
}

/// The product is within 1.5 ulp.
fn inverse_constant(b: &mut Builder, divisor: Value) -> Option<Value> {
    let bits =
        b.f.as_const(divisor).filter(|_| b.flags.approximate && b.ty(divisor) == Type::F32)?;
    let inverse = f32::from_bits(bits as u32).recip();
    inverse.is_normal().then(|| b.float(Type::F32, inverse.into()))
}
