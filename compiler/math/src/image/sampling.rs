//! Addressing and filtering, as the OpenCL specification's formulas give them.

use super::{Image, common_formats, pixel};
use crate::control::repeat_with;
use crate::expr::Val;
use zeolite_abi::{Addressing, Sampler, Target};
use zeolite_ir::{Hint, Type};

fn addresses<'a>(sampler: Val<'a>, mode: Addressing) -> Val<'a> {
    (sampler & Sampler::ADDRESSING).eq(mode as u64)
}

/// The pixel at or before a float coordinate, and how far the coordinate is towards the next.
fn unnormalize<'a>(sampler: Val<'a>, s: Val<'a>, size: Val<'a>, linear: Val<'a>) -> [Val<'a>; 2] {
    let size = size.to(Type::F32);
    let folded = s
        .except(addresses(sampler, Addressing::Repeat), s - s.floor())
        .except(addresses(sampler, Addressing::Mirror), (s * 0.5).round_even().fma(-2.0, s).abs());
    let u = s.except(sampler.has(Sampler::NORMALIZED), folded * size);
    // Further out, both neighbours are outside anyway. A NaN ends up in this range too.
    let u = u.except(linear, u - 0.5).clamp(-2.0, size + size);
    [u.floor().to(Type::I32), u - u.floor()]
}

/// The colour at whole coordinates, which may be out of range.
fn fetch<'a>(
    image: Image<'a>,
    sampler: Val<'a>,
    position: &[Val<'a>],
    layer: Option<Val<'a>>,
    ty: Type,
) -> [Val<'a>; 4] {
    let mut outside = sampler.constant(Type::Bool, 0);
    let mut inside = Vec::new();
    for (axis, &at) in position.iter().enumerate() {
        let size = image.size(axis);
        let wrapped = at.except(at.lt(0), at + size).except(at.ge(size), at - size);
        inside.push(at.except(addresses(sampler, Addressing::Repeat), wrapped).clamp(0, size - 1));
        outside = outside | !at.below(size);
    }
    inside.extend(layer.map(|layer| layer.clamp(0, image.size(position.len()) - 1)));
    let is_border = addresses(sampler, Addressing::ClampToBorder).select(outside, 0);
    let any_format = || pixel::load(image, image.index(&inside), is_border, ty);
    match sampler.target().has_texture_units() {
        true => common_formats::load(image, image.index(&inside), is_border, ty, &any_format),
        false => any_format(),
    }
}

pub fn read<'a>(
    image: Image<'a>,
    sampler: Val<'a>,
    coordinates: &[Val<'a>],
    layered: bool,
    ty: Type,
) -> [Val<'a>; 4] {
    let (position, layer) = coordinates.split_at(coordinates.len() - usize::from(layered));
    if position[0].ty() == Type::I32 {
        return fetch(image, sampler, position, layer.first().copied(), ty);
    }
    let layer = layer.first().map(|w| w.clamp(0.0, 1e9).round_even().to(Type::I32));
    // Integers are never filtered.
    let linear = sampler.has(if ty == Type::F32 { Sampler::LINEAR } else { 0 });
    let axes = position.iter().enumerate();
    let axes: Vec<_> =
        axes.map(|(axis, &s)| unnormalize(sampler, s, image.size(axis), linear)).collect();
    if ty == Type::I32 {
        let position: Vec<_> = axes.iter().map(|&[at, _]| at).collect();
        return fetch(image, sampler, &position, layer, ty);
    }
    // One copy of the decoder serves every corner of the cell. Without a filter, only the first.
    let zero = position[0].lit(0.0);
    let start = [sampler.constant(Type::I32, 0), zero, zero, zero, zero];
    // On the CPU, tuned code knows the format, which leaves little of the decoder.
    let is_cpu = matches!(sampler.target(), Target::Cpu(_));
    let hint = if is_cpu { Hint::Unroll } else { Hint::NoUnroll };
    let [_, colour @ ..] = repeat_with(hint, start, |[corner, sums @ ..]| {
        let mut weight = zero.lit(1.0);
        let mut position = Vec::new();
        for (axis, &[at, fraction]) in (0..).zip(&axes) {
            let step = (corner >> axis) & 1;
            position.push(at + step);
            weight = weight * step.ne(0).select(fraction, 1.0 - fraction);
        }
        let colour = fetch(image, sampler, &position, layer, ty);
        let [r, g, b, a] =
            std::array::from_fn(|c| linear.select(colour[c].fma(weight, sums[c]), colour[c]));
        let next = corner + 1;
        ([next, r, g, b, a], linear.select(next.lt(1 << axes.len()), 0))
    });
    colour
}
