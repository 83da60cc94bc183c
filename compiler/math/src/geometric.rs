//! Lengths, directions and cross products of vectors that are given as their components.

use crate::expr::Val;
use crate::float::{APPROXIMATE, rsqrt, through_single};
use crate::numbers::{INFINITY, two_to};
use zeolite_ir::Type;

pub fn generate<'a>(name: &str, width: usize, args: &[Val<'a>]) -> Option<Vec<Val<'a>>> {
    let ty = args.first()?.ty();
    let vectors = if matches!(name, "distance" | "fast_distance" | "cross") { 2 } else { 1 };
    if Some(args.len()) != width.checked_mul(vectors) || args.iter().any(|arg| arg.ty() != ty) {
        return None;
    }
    if ty == Type::F16 {
        return through_single(args, |args| generate(name, width, args));
    }
    let (p, q) = args.split_at(width);
    let difference = || -> Vec<_> { p.iter().zip(q).map(|(&a, &b)| a - b).collect() };
    Some(match name {
        "length" => vec![length(p)],
        "distance" => vec![length(&difference())],
        "normalize" if width <= 4 => normalize(p),
        "fast_length" => vec![fast_length(p)],
        "fast_distance" => vec![fast_length(&difference())],
        "fast_normalize" => scaled(p, inverse_root(sum_of_squares(p))),
        "cross" if matches!(width, 3 | 4) => cross(p, q),
        _ => return None,
    })
}

fn sum_of_squares<'a>(p: &[Val<'a>]) -> Val<'a> {
    p[1..].iter().fold(p[0] * p[0], |sum, &x| x.fma(x, sum))
}

fn scaled<'a>(p: &[Val<'a>], factor: Val<'a>) -> Vec<Val<'a>> {
    p.iter().map(|&x| x * factor).collect()
}

/// Whether the squares overflowed, or lost bits that matter to underflow.
fn needs_scaling(sum: Val) -> Val {
    sum.is_outside(sum.smallest_normal() / sum.epsilon(), INFINITY)
}

/// A factor that brings such a vector's squares into range, and its reciprocal.
fn rescue(sum: Val) -> (Val, Val) {
    let (up, small) = (two_to(sum.by_precision(100, 700)), sum.lt(1.0));
    (small.select(sum.lit(up), 1.0 / up), small.select(sum.lit(1.0 / up), up))
}

fn is_infinite(x: Val) -> Val {
    x.abs().eq(INFINITY)
}

fn any_infinite<'a>(p: &[Val<'a>]) -> Val<'a> {
    p[1..].iter().fold(is_infinite(p[0]), |any, &x| any | is_infinite(x))
}

/// Infinite if any component is, even beside a NaN.
pub fn length<'a>(p: &[Val<'a>]) -> Val<'a> {
    if let [x] = p {
        return x.abs();
    }
    let sum = sum_of_squares(p);
    let [length] = needs_scaling(sum).rarely([sum.sqrt()], || {
        let (factor, undo) = rescue(sum);
        [(sum_of_squares(&scaled(p, factor)).sqrt() * undo).except(any_infinite(p), INFINITY)]
    });
    length
}

fn fast_length<'a>(p: &[Val<'a>]) -> Val<'a> {
    sum_of_squares(p).sqrt().allowing(APPROXIMATE)
}

/// `1 / √sum`, but 1 where the sum is zero.
fn inverse_root(sum: Val) -> Val {
    rsqrt(sum.except(sum.eq(0.0), 1.0))
}

fn normalize<'a>(p: &[Val<'a>]) -> Vec<Val<'a>> {
    // A branch carries a fixed number of values, so short vectors repeat a component.
    let padded = |p: Vec<Val<'a>>| -> [Val; 4] { std::array::from_fn(|index| p[index % p.len()]) };
    let sum = sum_of_squares(p);
    let unit = needs_scaling(sum).rarely(padded(scaled(p, rsqrt(sum))), || {
        let infinite = any_infinite(p);
        let direction = |x: Val<'a>| is_infinite(x).select(x.lit(1.0).copysign(x), x * 0.0);
        let p: Vec<_> = p.iter().map(|&x| x.except(infinite, direction(x))).collect();
        let factor = rescue(sum).0.except(infinite, 1.0);
        let inverse = inverse_root(sum_of_squares(&scaled(&p, factor)));
        // Shrinking comes last, or a huge vector would lose its small components.
        padded(p.iter().map(|&x| x * factor.max(1.0) * inverse * factor.min(1.0)).collect())
    });
    unit[..p.len()].to_vec()
}

fn cross<'a>(p: &[Val<'a>], q: &[Val<'a>]) -> Vec<Val<'a>> {
    // Not fused, so that parallel vectors give exactly zero.
    let minor = |i: usize, j: usize| p[i] * q[j] - p[j] * q[i];
    [minor(1, 2), minor(2, 0), minor(0, 1), p[0].lit(0.0)][..p.len()].to_vec()
}
