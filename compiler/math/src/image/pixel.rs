//! Between a pixel's bytes and a colour of four `F32` or `I32` components.

use super::Image;
use crate::expr::Val;
use std::array::from_fn;
use std::mem::offset_of;
use zeolite_abi::{Encoding, ImageDescriptor};
use zeolite_ir::{BinOp, Type};

fn is_encoded<'a>(image: Image<'a>, encoding: Encoding) -> Val<'a> {
    image.field(Type::I32, offset_of!(ImageDescriptor, encoding)).eq(encoding as u32)
}

/// The word that holds each component. A pixel of up to four bytes takes one load.
fn load_words<'a>(image: Image<'a>, offset: Val<'a>) -> [Val<'a>; 4] {
    let (pixels, shift) = (image.pixels(), image.pixel_shift());
    let is_one_word = shift.le(2);
    let words = is_one_word.when([offset.constant(Type::I32, 0); 4], || {
        let whole = |ty| move || [pixels.offset(offset).load(ty).resize(Type::I32, false)];
        let wider = || shift.eq(1).either(whole(Type::I16), whole(Type::I32));
        [shift.eq(0).either(whole(Type::I8), wider)[0]; 4]
    });
    (!is_one_word).when(words, || {
        from_fn(|c| pixels.offset(component!(image[c].offset)).offset(offset).load(Type::I32))
    })
}

/// Where `is_border` holds, the colour of a pixel whose bits are all zero.
pub fn load<'a>(image: Image<'a>, offset: Val<'a>, is_border: Val<'a>, ty: Type) -> [Val<'a>; 4] {
    let words = load_words(image, offset);
    let bits: [Val; 4] = from_fn(|c| {
        let field = (words[c] >> component!(image[c].shift)) & component!(image[c].mask);
        field.except(is_border, 0) | component!(image[c].constant)
    });
    let integer = |c: usize| {
        let sign = component!(image[c].sign);
        (bits[c] ^ sign) - sign
    };
    if ty == Type::I32 {
        return from_fn(integer);
    }
    let colour = is_encoded(image, Encoding::Integer).when(bits.map(Val::as_float), || {
        from_fn(|c| (integer(c).to(ty) * component!(image[c].scale).as_float()).at_least(-1.0))
    });
    is_encoded(image, Encoding::Half)
        .when(colour, || bits.map(|bits| bits.to(Type::I16).as_float().to(ty)))
}

/// Each component's bits, rounded to nearest and saturated.
fn encode<'a>(image: Image<'a>, colour: [Val<'a>; 4]) -> [Val<'a>; 4] {
    let range = |c: usize| {
        let sign = component!(image[c].sign);
        (-sign, component!(image[c].mask) ^ sign)
    };
    if colour[0].ty() == Type::I32 {
        return from_fn(|c| {
            let (low, high) = range(c);
            low.eq(0).select(colour[c].binary(BinOp::UMin, high), colour[c].clamp(low, high))
        });
    }
    let bits = is_encoded(image, Encoding::Integer).when(colour.map(Val::bits), || {
        from_fn(|c| {
            let (low, high) = range(c);
            let (low, high) = (low.to(Type::F32), high.to(Type::F32));
            let steps = (colour[c].except(colour[c].is_nan(), 0.0) * high).clamp(low, high);
            steps.round_even().to(Type::I32)
        })
    });
    is_encoded(image, Encoding::Half)
        .when(bits, || colour.map(|x| x.to(Type::F16).bits().resize(Type::I32, false)))
}

/// The pixel's words. Those past its end are zero.
pub fn pack<'a>(image: Image<'a>, colour: [Val<'a>; 4]) -> [Val<'a>; 4] {
    let bits = encode(image, colour);
    let placed: [Val; 4] =
        from_fn(|c| (bits[c] & component!(image[c].write_mask)) << component!(image[c].shift));
    [0u32, 4, 8, 12].map(|offset| {
        let [r, g, b, a] = from_fn(|c| component!(image[c].offset).eq(offset).select(placed[c], 0));
        r | g | b | a
    })
}

pub fn store<'a>(image: Image<'a>, offset: Val<'a>, words: [Val<'a>; 4]) {
    let (pixel, shift) = (image.pixels().offset(offset), image.pixel_shift());
    shift.eq(0).guard(|| pixel.store(words[0].to(Type::I8)));
    shift.eq(1).guard(|| pixel.store(words[0].to(Type::I16)));
    shift.ge(2).guard(|| pixel.store(words[0]));
    shift.ge(3).guard(|| pixel.offset(4).store(words[1]));
    shift.eq(4).guard(|| (2..4).for_each(|at| pixel.offset(4 * at as u32).store(words[at])));
}
