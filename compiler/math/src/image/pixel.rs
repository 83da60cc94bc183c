//! Between a pixel's bytes and a colour of four `F32` or `I32` components.

use super::Image;
use crate::expr::Val;
use std::array::from_fn;
use std::mem::offset_of;
use zeolite_abi::{Encoding, ImageDescriptor};
use zeolite_ir::{BinOp, Type};

/// The logarithm of the largest pixel's bytes.
const MAX_SHIFT: u32 = 4;

fn is_encoded<'a>(image: Image<'a>, encoding: Encoding) -> Val<'a> {
    image.field(Type::I32, offset_of!(ImageDescriptor, encoding)).eq(encoding as u32)
}

/// Runs `access` with the address of pixel `index`, and the type and number of its words. Each size has
/// code of its own, in which neighbouring pixels are a constant distance apart.
fn by_size<'a, const N: usize>(
    image: Image<'a>,
    index: Val<'a>,
    shift: u32,
    access: &dyn Fn(Val<'a>, Type, u32) -> [Val<'a>; N],
) -> [Val<'a>; N] {
    let bytes = 1u32 << shift;
    let ty = Type::int(8 * bytes.min(4)).expect("it is a whole number of bytes");
    let here = || access(image.pixels().offset(index * bytes), ty, bytes.div_ceil(4));
    match shift {
        0 => here(),
        _ => {
            image.pixel_shift().eq(shift).either(here, || by_size(image, index, shift - 1, access))
        }
    }
}

/// The word that holds each component.
fn load_words<'a>(image: Image<'a>, index: Val<'a>) -> [Val<'a>; 4] {
    by_size(image, index, MAX_SHIFT, &|pixel, ty, count| {
        let load = |at: u32| pixel.offset(4 * at).load(ty).resize(Type::I32, false);
        let words: Vec<Val> = (0..count).map(load).collect();
        from_fn(|c| {
            let later = (1u32..).zip(&words[1..]);
            later.fold(words[0], |found, (at, &word)| {
                found.except(component!(image[c].offset).eq(4 * at), word)
            })
        })
    })
}

/// Where `is_border` holds, the colour of a pixel whose bits are all zero.
pub fn load<'a>(image: Image<'a>, index: Val<'a>, is_border: Val<'a>, ty: Type) -> [Val<'a>; 4] {
    let words = load_words(image, index);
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

pub fn store<'a>(image: Image<'a>, index: Val<'a>, words: [Val<'a>; 4]) {
    by_size(image, index, MAX_SHIFT, &|pixel, ty, count| {
        (0..count).for_each(|at| pixel.offset(4 * at).store(words[at as usize].to(ty)));
        []
    });
}
