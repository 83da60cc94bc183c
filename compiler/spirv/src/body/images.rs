//! Images and samplers. An image is the address of its descriptor and a sampler is its bits; the
//! kernel library does the reading and writing.

use super::calls::type_name;
use super::{Body, Expression, Rule};
use crate::binary::{Id, Operands};
use crate::error::{Result, refuse};
use crate::image_types;
use crate::types::TypeShape;
use smallvec::smallvec;
use spirv::Op;
use std::mem::offset_of;
use zeolite_abi::{ImageDescriptor, ImageKind};
use zeolite_ir::{BinOp, Builtin, CastOp, Type, Value, Values};

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::SampledImage => |body, e| {
            let sampler = body.operand_as(e.arg(1)?, &image_types::sampler())?;
            Ok(smallvec![body.image(e.arg(0)?)?.descriptor, sampler[0]])
        },
        Op::Image => |body, e| Ok(smallvec![body.image(e.arg(0)?)?.descriptor]),
        // Images have one level, so the level of detail does not matter.
        Op::ImageRead | Op::ImageSampleExplicitLod => |body, e| body.read_image(e),
        Op::ImageQuerySize | Op::ImageQuerySizeLod => |body, e| {
            let axis = |axis: usize| offset_of!(ImageDescriptor, size) + 4 * axis.min(2);
            (0..e.width()).map(|lane| body.query_image(e, axis(lane))).collect()
        },
        Op::ImageQueryOrder => |body, e| {
            Ok(smallvec![body.query_image(e, offset_of!(ImageDescriptor, channel_order))?])
        },
        Op::ImageQueryFormat => {
            |body, e| Ok(smallvec![body.query_image(e, offset_of!(ImageDescriptor, channel_type))?])
        }
        Op::SubgroupImageBlockReadINTEL => |body, e| body.read_image_block(e),
        _ => return None,
    })
}

struct Image {
    descriptor: Value,
    sampler: Option<Value>,
    /// With an array's layers.
    axes: usize,
    /// As the library names it.
    shape: &'static str,
    read_only: bool,
}

/// The type in which the library takes and gives this one.
fn word(ty: Type) -> Type {
    if ty.is_float() { Type::F32 } else { Type::I32 }
}

impl Body<'_, '_> {
    /// An image, with or without a sampler.
    fn image(&mut self, id: Id) -> Result<Image> {
        let operand = self.operand(id)?;
        let TypeShape::Image { kind, read_only } = operand.ty.shape else {
            refuse!(Invalid, "%{id} is not an image");
        };
        Ok(Image {
            descriptor: operand.lanes[0],
            sampler: operand.lanes.get(1).copied(),
            axes: kind.axes(),
            shape: match kind {
                ImageKind::Buffer => "buffer",
                ImageKind::Dim1 => "1d",
                ImageKind::Dim1Array => "1d_array",
                ImageKind::Dim2 => "2d",
                ImageKind::Dim2Array => "2d_array",
                ImageKind::Dim3 => "3d",
            },
            read_only,
        })
    }

    /// The first components of a vector, as `ty`.
    fn leading(&mut self, id: Id, count: usize, ty: Type) -> Result<Values> {
        let (lanes, _) = self.vector(id)?;
        let Some(lanes) = lanes.get(..count) else {
            refuse!(Invalid, "%{id} has {} components, not {count}", lanes.len());
        };
        lanes.iter().map(|&lane| self.coerce(lane, ty)).collect()
    }

    fn query_image(&mut self, e: &Expression, offset: usize) -> Result<Value> {
        let descriptor = self.image(e.arg(0)?)?.descriptor;
        let field = self.b.ptr_add_imm(descriptor, offset as u64);
        Ok(self.b.load(Type::I32, field))
    }

    /// OpenCL C's constant, which counts from `CLK_R`.
    pub(super) fn channel_order_constant(&mut self, e: &Expression) -> Result<Values> {
        let order = self.query_image(e, offset_of!(ImageDescriptor, channel_order))?;
        Ok(smallvec![self.b.binary_imm(BinOp::Add, order, 0x10b0)])
    }

    fn read_image(&mut self, e: &Expression) -> Result<Values> {
        let Image { descriptor, sampler, axes, shape, read_only } = self.image(e.arg(0)?)?;
        let (result, coordinate) = (e.ty.scalar()?, word(self.vector(e.arg(1)?)?.1));
        let mut args: Values = smallvec![descriptor, sampler.unwrap_or_else(|| self.b.i64(0))];
        args.extend(self.leading(e.arg(1)?, axes, coordinate)?);
        let action = if read_only { "sample" } else { "read" };
        let name =
            format!("image.{action}.{shape}.{}.{}", type_name(word(result)), type_name(coordinate));
        let mut colour = self.call_library(&name, &args, &[word(result); 4])?;
        colour.truncate(e.width());
        if result == Type::F16 {
            colour.iter_mut().for_each(|x| *x = self.b.cast(CastOp::FloatResize, result, *x));
        }
        Ok(colour)
    }

    pub(super) fn write_image(&mut self, operands: Operands) -> Result<()> {
        let [image, position, colour] = operands.first()?;
        let Image { descriptor, axes, shape, .. } = self.image(image)?;
        let ty = word(self.vector(colour)?.1);
        let mut args: Values = smallvec![descriptor];
        args.extend(self.leading(position, axes, Type::I32)?);
        args.extend(self.vector_as(colour, ty, 4)?);
        self.call_library(&format!("image.write.{shape}.{}", type_name(ty)), &args, &[]).map(drop)
    }

    /// The image, byte column and row of each of this work-item's elements in a sub-group's block.
    fn image_block(
        &mut self,
        operands: Operands,
        ty: Type,
        rows: usize,
    ) -> Result<Vec<[Value; 3]>> {
        let [image, position] = operands.first()?;
        let descriptor = self.image(image)?.descriptor;
        let position = self.leading(position, 2, Type::I32)?;
        let lane = self.b.builtin(Builtin::SubGroupLocalId);
        let step = self.b.binary_imm(BinOp::Mul, lane, ty.bytes().into());
        let column = self.b.add(position[0], step);
        let element = |row| [descriptor, column, self.b.binary_imm(BinOp::Add, position[1], row)];
        Ok((0..rows as u64).map(element).collect())
    }

    fn read_image_block(&mut self, e: &Expression) -> Result<Values> {
        let ty = e.ty.int()?;
        let name = format!("image.block_read.{}", type_name(ty));
        let elements = self.image_block(e.args, ty, e.width())?;
        elements.iter().map(|args| Ok(self.call_library(&name, args, &[ty])?[0])).collect()
    }

    pub(super) fn write_image_block(&mut self, operands: Operands) -> Result<()> {
        let (values, ty) = self.vector(operands.word(2)?)?;
        let name = format!("image.block_write.{}", type_name(ty));
        let elements = self.image_block(operands, ty, values.len())?;
        for ([descriptor, column, row], value) in elements.into_iter().zip(values) {
            self.call_library(&name, &[descriptor, column, row, value], &[])?;
        }
        Ok(())
    }
}
