//! The types of images and samplers, and constant samplers.

use crate::binary::Operands;
use crate::error::{Result, refuse};
use crate::types::{Lane, Layout, TypeShape};
use spirv::{AccessQualifier, Dim};
use zeolite_abi::{Addressing, ImageKind, Sampler};
use zeolite_ir::{Space, Type};

/// From the operands of `OpTypeImage`.
pub fn image(operands: Operands) -> Result<Layout> {
    let [_sampled_type, dim, depth, arrayed, multisampled] = operands.first()?;
    if depth == 1 || multisampled != 0 {
        refuse!(Unsupported, "a depth or multisampled image");
    }
    let kind = match (Dim::from_u32(dim), arrayed != 0) {
        (Some(Dim::DimBuffer), false) => ImageKind::Buffer,
        (Some(Dim::Dim1D), false) => ImageKind::Dim1,
        (Some(Dim::Dim1D), true) => ImageKind::Dim1Array,
        (Some(Dim::Dim2D), false) => ImageKind::Dim2,
        (Some(Dim::Dim2D), true) => ImageKind::Dim2Array,
        (Some(Dim::Dim3D), false) => ImageKind::Dim3,
        _ => refuse!(
            Unsupported,
            "an image that is not 1-D, 2-D, 3-D, a buffer, or a 1-D or 2-D array"
        ),
    };
    let read_only = operands.get(7) == Some(AccessQualifier::ReadOnly as u32);
    let shape = TypeShape::Image { kind, read_only };
    Ok(Layout { shape, ..Layout::of_scalar(Type::Ptr(Space::Constant)) })
}

pub fn sampler() -> Layout {
    Layout { shape: TypeShape::Sampler, ..Layout::of_scalar(Type::I64) }
}

/// The image's lane, then the sampler's.
pub fn sampled_image(image: &Layout) -> Result<Layout> {
    let TypeShape::Image { kind, read_only } = image.shape else {
        refuse!(Invalid, "a sampled image needs an image type");
    };
    let mut layout = Layout::of_scalar(Type::Ptr(Space::Constant));
    layout.lanes.push(Lane { ty: Type::I64, offset: layout.size });
    Ok(Layout { shape: TypeShape::Image { kind, read_only }, size: 2 * layout.size, ..layout })
}

/// From the operands of `OpConstantSampler`.
pub fn sampler_bits(operands: Operands) -> Result<u64> {
    use Addressing::*;
    let [mode, normalized, filter] = operands.first()?;
    let Some(&addressing) = [None, ClampToEdge, ClampToBorder, Repeat, Mirror].get(mode as usize)
    else {
        refuse!(Invalid, "unknown sampler addressing mode {mode}");
    };
    Ok(Sampler { addressing, normalized: normalized != 0, linear: filter == 1 }.bits())
}
