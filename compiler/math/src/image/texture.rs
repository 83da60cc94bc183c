//! Reading through texture units, and keeping the copy that they read up to date.

use super::{Image, sampling};
use crate::expr::Val;
use std::array::from_fn;
use std::mem::offset_of;
use zeolite_abi::{Addressing, ImageClass, ImageDescriptor, ImageKind, Sampler};
use zeolite_ir::{Op, Type};

pub fn read<'a>(
    image: Image<'a>,
    sampler: Val<'a>,
    position: &[Val<'a>],
    kind: ImageKind,
    ty: Type,
) -> [Val<'a>; 4] {
    let by_texture = || arrange(image, channels(image, sampler, position, kind, ty));
    if sampler.generator.images < ImageClass::Any {
        return by_texture();
    }
    let has_textures = image.field(Type::I32, offset_of!(ImageDescriptor, has_textures)).ne(0);
    has_textures
        .either(by_texture, || sampling::read(image, sampler, position, kind.is_array(), ty))
}

/// At [`Sampler::texture_index`].
fn handle<'a>(image: Image<'a>, sampler: Val<'a>) -> Val<'a> {
    let addressing = (sampler & Sampler::ADDRESSING).clamp(1, 4) - 1;
    let index = addressing + ((sampler & (Sampler::NORMALIZED | Sampler::LINEAR)) >> 1);
    image.0.offset(offset_of!(ImageDescriptor, textures) as u64).offset(index * 8).load(Type::I64)
}

/// The pixel's channels, in the order in which memory holds them.
fn channels<'a>(
    image: Image<'a>,
    sampler: Val<'a>,
    position: &[Val<'a>],
    kind: ImageKind,
    ty: Type,
) -> [Val<'a>; 4] {
    let is_whole = position[0].ty() == Type::I32;
    // Whole coordinates are neither normalized nor filtered, whatever the sampler says.
    let sampler = if is_whole { sampler & Sampler::ADDRESSING } else { sampler };
    let mut operands = vec![handle(image, sampler)];
    for (axis, &at) in position.iter().enumerate() {
        let is_index = kind == ImageKind::Buffer || kind.is_array() && axis + 1 == position.len();
        let index = |at: Val<'a>| at.clamp(0, image.size(axis) - 1);
        operands.push(match (is_index, is_whole) {
            (true, true) => index(at),
            (true, false) => index(at.clamp(0.0, 1e9).round_even().to(Type::I32)),
            // A fetch of whole coordinates is faster, but gives zeros outside under any sampler.
            (false, true) => index(at).except(sampler.eq(Addressing::ClampToBorder as u64), at),
            (false, false) => at,
        });
    }
    // A 1-D image has the textures of a single row, whose middle is here under every sampler.
    let kind = if kind == ImageKind::Dim1 {
        operands.push(if is_whole { operands[1].lit(0) } else { operands[1].lit(0.5) });
        ImageKind::Dim2
    } else {
        kind
    };
    let operands: Vec<_> = operands.iter().map(|operand| operand.value).collect();
    from_fn(|channel| sampler.emit(|b| b.inst(Op::Texture(kind, channel as u8), ty, &operands)))
}

/// Red, green, blue and alpha. CUDA does not say what a channel that the pixel lacks reads as.
fn arrange<'a>(image: Image<'a>, channels: [Val<'a>; 4]) -> [Val<'a>; 4] {
    let class = image.0.generator.images;
    let [zero, one] = match channels[0].ty() {
        Type::F32 => [0.0, 1.0].map(|number| channels[0].lit(number)),
        _ => [0, 1].map(|number| channels[0].lit(number)),
    };
    let is_bgra = || component!(image[0].channel).eq(2);
    from_fn(|c| {
        let is_stored = component!(image[c].mask).ne(0);
        match (class, c) {
            (ImageClass::Swizzled | ImageClass::Any, _) => {
                let source = component!(image[c].channel);
                let pair = |at: usize| source.has(1).select(channels[at + 1], channels[at]);
                let constant = component!(image[c].constant).ne(0).select(one, zero);
                is_stored.select(source.has(2).select(pair(2), pair(0)), constant)
            }
            (ImageClass::Plain, 0) => channels[0],
            (ImageClass::Bgra, 0) => is_bgra().select(channels[2], channels[0]),
            (ImageClass::Bgra, 2) => {
                is_bgra().select(channels[0], is_stored.select(channels[2], zero))
            }
            _ => is_stored.select(channels[c], if c == 3 { one } else { zero }),
        }
    })
}

/// Runs `write` if the image has a surface. Images of one row have none.
pub fn if_surface(image: Image, kind: ImageKind, write: impl FnOnce()) {
    if kind.axes() > 1 {
        image.field(Type::I32, offset_of!(ImageDescriptor, has_surface)).ne(0).guard(write);
    }
}

/// `position` is in units of all the values together.
pub fn write<'a>(image: Image<'a>, kind: ImageKind, position: &[Val<'a>], values: &[Val<'a>]) {
    let surface = image.field(Type::I64, offset_of!(ImageDescriptor, surface));
    let column = position[0] * (values[0].ty().bytes() * values.len() as u32);
    let operands = [&[surface, column], &position[1..], values].concat();
    let operands: Vec<_> = operands.iter().map(|operand| operand.value).collect();
    surface.emit(|b| b.inst(Op::SurfaceStore(kind), Type::Void, &operands));
}

/// Byte by byte, since a block's column may have any alignment.
pub fn write_block<'a>(image: Image<'a>, column: Val<'a>, row: Val<'a>, value: Val<'a>) {
    if_surface(image, ImageKind::Dim2, || {
        for byte in 0..value.ty().bytes() {
            let bits = (value >> (8 * byte)).to(Type::I8);
            write(image, ImageKind::Dim2, &[column + byte, row], &[bits]);
        }
    });
}
