//! Reading and writing images. Format and sampler are data, the same for all work-items: a constant
//! sampler folds away, and the rest costs a few uniform branches.

/// Loads a field of one of the descriptor's components.
macro_rules! component {
    ($image:ident[$index:expr].$field:ident) => {{
        use zeolite_abi::Component;
        let start = offset_of!(ImageDescriptor, components) + $index * size_of::<Component>();
        $image.field(Type::I32, start + offset_of!(Component, $field))
    }};
}

mod common_formats;
mod pixel;
mod sampling;
mod texture;

use crate::expr::Val;
use std::mem::offset_of;
use zeolite_abi::{ImageDescriptor, ImageKind};
use zeolite_ir::{Access, Op, Space, Type};

/// The address of an [`ImageDescriptor`].
#[derive(Clone, Copy)]
struct Image<'a>(Val<'a>);

impl<'a> Image<'a> {
    fn field(self, ty: Type, offset: usize) -> Val<'a> {
        self.0.offset(offset as u64).load(ty)
    }

    fn pixels(self) -> Val<'a> {
        self.field(Type::Ptr(Space::Global), offset_of!(ImageDescriptor, pixels))
    }

    fn size(self, axis: usize) -> Val<'a> {
        self.field(Type::I32, offset_of!(ImageDescriptor, size) + 4 * axis)
    }

    fn pixel_shift(self) -> Val<'a> {
        self.field(Type::I32, offset_of!(ImageDescriptor, pixel_shift))
    }

    /// The byte offset of a pixel that is in range.
    fn locate(self, position: &[Val<'a>]) -> Val<'a> {
        self.index(position) << self.pixel_shift().resize(Type::I64, false)
    }

    /// The same in pixels.
    fn index(self, position: &[Val<'a>]) -> Val<'a> {
        let wide = |x: Val<'a>| x.resize(Type::I64, false);
        let pitch =
            |axis: usize| self.field(Type::I32, offset_of!(ImageDescriptor, pitch) + 4 * axis);
        let steps =
            position[1..].iter().enumerate().map(|(axis, &at)| wide(at) * wide(pitch(axis)));
        steps.fold(wide(position[0]), |sum, step| sum + step)
    }

    /// The address of a block element whose column is given in bytes, moved into the image, and
    /// whether it was there already.
    fn locate_block(self, column: Val<'a>, row: Val<'a>, ty: Type) -> (Val<'a>, Val<'a>) {
        let last_column = (self.size(0) << self.pixel_shift()) - ty.bytes();
        let (x, y) = (column.min(last_column).max(0), row.clamp(0, self.size(1) - 1));
        let address = self.pixels().offset(self.locate(&[x.lit(0), y]) + x.to(Type::I64));
        (address, x.eq(column) & y.eq(row) & last_column.ge(0))
    }
}

fn parse_shape(name: &str) -> Option<ImageKind> {
    Some(match name {
        "buffer" => ImageKind::Buffer,
        "1d" => ImageKind::Dim1,
        "2d" => ImageKind::Dim2,
        "3d" => ImageKind::Dim3,
        "1d_array" => ImageKind::Dim1Array,
        "2d_array" => ImageKind::Dim2Array,
        _ => return None,
    })
}

/// `name` is what follows `image.`; the first argument is the image.
pub fn generate<'a>(name: &[&str], args: &[Val<'a>]) -> Option<Vec<Val<'a>>> {
    let (&descriptor, args) = args.split_first()?;
    let image = Image(descriptor);
    let are = |values: &[Val], ty| values.iter().all(|value| value.ty() == ty);
    let word = |name| crate::parse_type(name).filter(|ty| ty.bits() == 32);
    if descriptor.ty() != Type::Ptr(Space::Constant) {
        return None;
    }
    let has_texture_units = descriptor.target().has_texture_units();
    match (name, args) {
        (
            [action @ ("read" | "sample"), shape, colour, coordinate],
            &[sampler, ref position @ ..],
        ) => {
            let (kind, colour) = (parse_shape(shape)?, word(colour)?);
            let fits = sampler.ty() == Type::I64 && position.len() == kind.axes();
            (fits && are(position, word(coordinate)?)).then(|| match *action {
                "sample" if has_texture_units => {
                    texture::read(image, sampler, position, kind, colour).into()
                }
                _ => sampling::read(image, sampler, position, kind.is_array(), colour).into(),
            })
        }
        (["write", shape, ty], _) => {
            let kind = parse_shape(shape)?;
            let (position, colour) = args.split_at_checked(kind.axes())?;
            let colour: [Val; 4] = colour.try_into().ok()?;
            (are(position, Type::I32) && are(&colour, word(ty)?)).then(|| {
                let within =
                    position.iter().enumerate().map(|(axis, at)| at.below(image.size(axis)));
                let within = within.fold(descriptor.constant(Type::Bool, 1), |all, one| all & one);
                within.guard(|| match has_texture_units {
                    true => common_formats::store(image, kind, position, colour),
                    false => pixel::store(image, image.index(position), pixel::pack(image, colour)),
                });
                Vec::new()
            })
        }
        (["block_read", ty], &[column, row]) if are(args, Type::I32) => {
            let ty = crate::parse_type(ty)?;
            let address = image.locate_block(column, row, ty).0;
            Some(vec![address.emit(|b| b.inst(Op::Load(Access::aligned(1)), ty, &[address.value]))])
        }
        (["block_write", _], &[column, row, value]) if are(&args[..2], Type::I32) => {
            let (address, within) = image.locate_block(column, row, value.ty());
            let operands = [address.value, value.value];
            within.guard(|| {
                address.emit(|b| b.inst(Op::Store(Access::aligned(1)), Type::Void, &operands));
                if has_texture_units {
                    texture::write_block(image, column, row, value);
                }
            });
            Some(Vec::new())
        }
        _ => None,
    }
}
