//! Reading, writing and asking about images.

use super::{Call, DONE, Lowered, Rule, gives};
use crate::body::Body;
use crate::types::{ImageShape, Operand, Type};
use spirv::{Dim, ImageOperands, Op};

/// OpenCL C's `CLK_R` and `CLK_SNORM_INT8`, which SPIR-V numbers zero.
const FIRST_CHANNEL_ORDER: u64 = 0x10b0;
const FIRST_CHANNEL_TYPE: u64 = 0x10d0;

pub(super) fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "read_imagef" | "read_imageh" | "read_imagei" | "read_imageui" => read,
        "write_imagef" | "write_imageh" | "write_imagei" | "write_imageui" => write,
        "get_image_width"
        | "get_image_height"
        | "get_image_depth"
        | "get_image_dim"
        | "get_image_array_size" => size,
        "get_image_channel_order" => {
            |body, call| format(body, call, Op::ImageQueryOrder, FIRST_CHANNEL_ORDER)
        }
        "get_image_channel_data_type" => {
            |body, call| format(body, call, Op::ImageQueryFormat, FIRST_CHANNEL_TYPE)
        }
        _ => return None,
    })
}

/// The shape of the image that is the first argument, if the parameters are as `pattern` says.
fn image(call: &Call, pattern: &str) -> Option<ImageShape> {
    call.takes(pattern).then(|| ImageShape::of(call.sources[0].ty()).ok())?
}

fn read(body: &mut Body, call: &Call) -> Lowered {
    if image(call, "oi").is_some() {
        return gives(body.emit(Op::ImageRead, call.result, &[call.args[0].id, call.args[1].id]));
    }
    let (Some(_), &[image, sampler, position]) = (image(call, "oon"), &call.args[..]) else {
        return Ok(None);
    };
    let image_type = body.module().type_id(image.ty);
    let ty = body.module().declare_type(Op::TypeSampledImage, &[image_type]);
    let (sampled, level) =
        (body.emit(Op::SampledImage, ty, &[image.id, sampler.id]), body.number(Type::F32, 0));
    let operands = [sampled.id, position.id, ImageOperands::LOD.bits(), level.id];
    gives(body.emit(Op::ImageSampleExplicitLod, call.result, &operands))
}

fn write(body: &mut Body, call: &Call) -> Lowered {
    let (Some(_), &[image, position, colour]) = (image(call, "oin"), &call.args[..]) else {
        return Ok(None);
    };
    body.statement(Op::ImageWrite, &[image.id, position.id, colour.id]);
    DONE
}

fn format(body: &mut Body, call: &Call, op: Op, first: u64) -> Lowered {
    Ok(image(call, "o").map(|_| {
        let number = body.emit(op, Type::I32, &[call.args[0].id]);
        body.binary_imm(Op::IAdd, number, first).into()
    }))
}

fn size(body: &mut Body, call: &Call) -> Lowered {
    let Some(shape) = image(call, "o") else { return Ok(None) };
    let (image, dimensions) = (call.args[0].id, shape.dimensions());
    let ty = Type::I32.with_lanes(dimensions + u32::from(shape.arrayed));
    let sizes = if shape.dim == Dim::DimBuffer {
        body.emit(Op::ImageQuerySize, ty, &[image])
    } else {
        let level = body.word(0);
        body.emit(Op::ImageQuerySizeLod, ty, &[image, level])
    };
    let mut along = |axis| match axis < dimensions {
        true => body.lane(sizes, axis),
        false => body.number(Type::I32, 0),
    };
    gives(match call.name {
        "get_image_width" => along(0),
        "get_image_height" => along(1),
        "get_image_depth" => along(2),
        "get_image_dim" => {
            let ids: Vec<_> =
                (0..call.result.lanes()).map(along).map(|Operand { id, .. }| id).collect();
            body.emit(Op::CompositeConstruct, call.result, &ids)
        }
        _ => {
            let layers = body.lane(sizes, ty.lanes() - 1);
            body.resize(layers, 64, false)
        }
    })
}
