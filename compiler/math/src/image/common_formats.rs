//! Code of their own for the formats that most programs use. It moves a pixel in one access, and
//! gives the same bits as [`pixel`](super::pixel).

use super::{Image, pixel, texture};
use crate::expr::Val;
use std::array::from_fn;
use std::mem::offset_of;
use zeolite_abi::Packing::{self, *};
use zeolite_abi::{ImageDescriptor, ImageKind};
use zeolite_ir::{Access, BinOp, Op, Type};

/// With its number of channels.
#[derive(Clone, Copy)]
struct Format(Packing, usize);

/// In the order in which they are tried. Loads have code only for the first few.
const FLOAT_FORMATS: [Format; 12] = [
    Format(Unorm8, 4),
    Format(Word, 4),
    Format(Word, 1),
    Format(Unorm8, 1),
    Format(Bgra8, 4),
    Format(Half, 4),
    Format(Word, 2),
    Format(Half, 1),
    Format(Unorm16, 4),
    Format(Unorm16, 1),
    Format(Unorm8, 2),
    Format(Unorm16, 2),
];
const INTEGER_FORMATS: [Format; 6] = [
    Format(Uint8, 4),
    Format(Word, 4),
    Format(Word, 1),
    Format(Uint8, 1),
    Format(Uint16, 4),
    Format(Uint16, 1),
];
const LOADED_FORMATS: usize = 4;

fn formats(colour: Type) -> &'static [Format] {
    if colour.is_float() { &FLOAT_FORMATS } else { &INTEGER_FORMATS }
}

impl Format {
    fn bytes(self) -> u32 {
        self.0.bits() / 8 * self.1 as u32
    }

    fn mask(self) -> u32 {
        u32::MAX >> (32 - self.0.bits())
    }

    /// The address and the alignment of one of a pixel's words.
    fn word<'a>(self, image: Image<'a>, index: Val<'a>, word: u32) -> (Val<'a>, Access) {
        let address = image.pixels().offset(index * self.bytes()).offset(4 * word);
        (address, Access::aligned(self.bytes()).at_offset((4 * word).into()))
    }

    fn encode(self, component: Val) -> Val {
        /// Adding this rounds a small float to a whole number, in its low bits.
        const ROUNDER: f64 = (1 << 23) as f64;
        match self.0 {
            Word if component.ty().is_float() => component.bits(),
            Word => component,
            Half => component.to(Type::F16).bits().resize(Type::I32, false),
            Uint8 | Uint16 => component.binary(BinOp::UMin, self.mask()),
            Unorm8 | Unorm16 | Bgra8 => {
                (component.clamp(0.0, 1.0) * f64::from(self.mask()) + ROUNDER).bits() & self.mask()
            }
        }
    }

    fn pack<'a>(self, [r, g, b, a]: [Val<'a>; 4]) -> [Val<'a>; 4] {
        let channels = if self.0 == Bgra8 { [b, g, r, a] } else { [r, g, b, a] };
        let mut words = [r.constant(Type::I32, 0); 4];
        for (start, &channel) in (0u32..).step_by(self.0.bits() as usize).zip(&channels[..self.1]) {
            let word = &mut words[start as usize / 32];
            *word = *word | self.encode(channel) << (start % 32);
        }
        words
    }

    fn load<'a>(self, image: Image<'a>, index: Val<'a>, ty: Type) -> [Val<'a>; 4] {
        let stored = Type::int(8 * self.bytes()).filter(|ty| ty.bits() < 32).unwrap_or(Type::I32);
        let load = |word| {
            let (address, access) = self.word(image, index, word);
            address.emit(|b| b.inst(Op::Load(access), stored, &[address.value]))
        };
        let words: Vec<_> = (0..self.bytes().div_ceil(4)).map(load).collect();
        from_fn(|c| {
            let start = c as u32 * self.0.bits();
            if c >= self.1 {
                return index.constant(Type::I32, (c == 3).into()).to(ty);
            }
            let word = words[start as usize / 32].resize(Type::I32, false);
            let bits = (word >> (start % 32)) & self.mask();
            match (self.0, ty) {
                (_, Type::I32) => bits,
                (Word, _) => bits.as_float(),
                _ => bits.to(ty) * f64::from(1.0 / self.mask() as f32),
            }
        })
    }
}

/// Runs `known` with the image's format if that is in the list, and otherwise `other`.
fn dispatch<'a, const N: usize>(
    layout: Val<'a>,
    formats: &[Format],
    known: &dyn Fn(Format) -> [Val<'a>; N],
    other: &dyn Fn() -> [Val<'a>; N],
) -> [Val<'a>; N] {
    let Some((&format, rest)) = formats.split_first() else { return other() };
    let is_it = layout.has(format.0.layout(format.1));
    is_it.either(|| known(format), || dispatch(layout, rest, known, other))
}

fn layout(image: Image) -> Val {
    image.field(Type::I32, offset_of!(ImageDescriptor, layout))
}

/// A pixel of so many bytes, as the values that hold it.
fn narrow<'a>(words: [Val<'a>; 4], bytes: u32) -> Vec<Val<'a>> {
    match bytes {
        1 => vec![words[0].to(Type::I8)],
        2 => vec![words[0].to(Type::I16)],
        _ => words[..bytes as usize / 4].to_vec(),
    }
}

/// `index` counts pixels.
pub fn load<'a>(
    image: Image<'a>,
    index: Val<'a>,
    is_border: Val<'a>,
    ty: Type,
    other: &dyn Fn() -> [Val<'a>; 4],
) -> [Val<'a>; 4] {
    let known = |format: Format| format.load(image, index, ty);
    // Luminance and intensity have the layout of red, but only for writing.
    let is_grey = component!(image[1].mask).ne(0) & component!(image[1].channel).eq(0);
    dispatch(
        layout(image).except(is_border | is_grey, 0),
        &formats(ty)[..LOADED_FORMATS],
        &known,
        other,
    )
}

/// Writes a pixel that is in range, also to the image's surface.
pub fn store<'a>(image: Image<'a>, kind: ImageKind, position: &[Val<'a>], colour: [Val<'a>; 4]) {
    let index = image.index(position);
    let known = |format: Format| {
        let values = narrow(format.pack(colour), format.bytes());
        for (word, value) in (0..).zip(&values) {
            let (address, access) = format.word(image, index, word);
            address.emit(|b| b.inst(Op::Store(access), Type::Void, &[address.value, value.value]));
        }
        texture::if_surface(image, kind, || texture::write(image, kind, position, &values));
        []
    };
    let other = || {
        let words = pixel::pack(image, colour);
        pixel::store(image, index, words);
        texture::if_surface(image, kind, || {
            for shift in 0..=4 {
                let write = || texture::write(image, kind, position, &narrow(words, 1 << shift));
                image.pixel_shift().eq(shift).guard(write);
            }
        });
        []
    };
    dispatch(layout(image), formats(colour[0].ty()), &known, &other);
}
