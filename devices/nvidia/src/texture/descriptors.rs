//! CUDA's descriptions of arrays and textures.

use crate::cuda::CudaHandle;
use std::ffi::c_uint;
use zeolite_abi::{Addressing, ImageKind, Sampler};
use zeolite_hal::{ChannelType, TextureSource};

const ARRAY_LAYERED: c_uint = 1;
const ARRAY_HAS_SURFACES: c_uint = 2;
const READ_AS_INTEGER: c_uint = 1;
const NORMALIZED_COORDINATES: c_uint = 2;

/// A `CUarray_format`.
fn format(image: &TextureSource) -> c_uint {
    let size = image.channel_bits.ilog2() - 3;
    match image.number {
        ChannelType::Unsigned | ChannelType::UnsignedNormalized => 1 + size,
        ChannelType::Signed | ChannelType::SignedNormalized => 8 + size,
        ChannelType::Float => image.channel_bits,
    }
}

pub fn holds_integers(image: &TextureSource) -> bool {
    matches!(image.number, ChannelType::Unsigned | ChannelType::Signed)
}

/// A `CUDA_ARRAY3D_DESCRIPTOR`.
#[repr(C)]
pub struct ArrayDescriptor {
    /// Zero along the axes that it lacks. Layers are always the third.
    size: [u64; 3],
    format: c_uint,
    channels: c_uint,
    flags: c_uint,
}

impl ArrayDescriptor {
    pub fn of(image: &TextureSource) -> Self {
        let [x, y, z] = image.size.map(u64::from);
        let size = match image.kind {
            ImageKind::Dim1Array => [x, 0, y],
            ImageKind::Dim2Array | ImageKind::Dim3 => [x, y, z],
            _ => [x, y, 0],
        };
        let flags = ARRAY_HAS_SURFACES | if image.kind.is_array() { ARRAY_LAYERED } else { 0 };
        Self { size, format: format(image), channels: image.channels, flags }
    }
}

/// A `CUDA_RESOURCE_DESC`, with the members of its union laid over each other.
#[repr(C)]
#[derive(Default)]
pub struct ResourceDescriptor {
    kind: c_uint,
    /// An array, or the address of the first pixel.
    memory: u64,
    format: c_uint,
    channels: c_uint,
    /// The bytes of a buffer; or the width and height in pixels, and the pitch.
    extent: [u64; 3],
    reserved: [u64; 11],
    flags: c_uint,
}

impl ResourceDescriptor {
    pub fn array(array: CudaHandle) -> Self {
        Self { kind: 0, memory: array.0 as u64, ..Self::default() }
    }

    /// The image's own pixels, which CUDA accepts only if they are aligned.
    pub fn in_place(image: &TextureSource) -> Option<Self> {
        const LINEAR: c_uint = 2;
        const PITCHED: c_uint = 3;
        const ANY_ROW_ALIGN: u64 = 512;
        let [width, height, _] = image.size.map(u64::from);
        let bytes = width * image.pixel_bytes();
        let (kind, extent) = match image.kind {
            ImageKind::Buffer => (LINEAR, [bytes, 0, 0]),
            ImageKind::Dim1 => (PITCHED, [width, 1, bytes.next_multiple_of(ANY_ROW_ALIGN)]),
            ImageKind::Dim2 => (PITCHED, [width, height, image.pixels.row_pitch]),
            _ => return None,
        };
        let (memory, format, channels) = (image.pixels.address, format(image), image.channels);
        Some(Self { kind, memory, format, channels, extent, ..Self::default() })
    }
}

/// A `CUDA_TEXTURE_DESC`. The border's channels are zero.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq)]
pub struct TextureDescriptor {
    addressing: [c_uint; 3],
    filter: c_uint,
    flags: c_uint,
    mipmaps_and_border: [u32; 9],
    reserved: [u32; 12],
}

impl TextureDescriptor {
    /// What OpenCL leaves undefined gets the texture of a sampler that it defines.
    pub fn new(image: &TextureSource, sampler: Sampler) -> Self {
        let [wrap, clamp, mirror, border] = [0, 1, 2, 3];
        let flags = if holds_integers(image) { READ_AS_INTEGER } else { 0 };
        if image.kind == ImageKind::Buffer {
            return Self { addressing: [clamp; 3], flags, ..Self::default() };
        }
        let addressing = match sampler.addressing {
            Addressing::ClampToBorder => border,
            Addressing::Repeat if sampler.normalized => wrap,
            Addressing::Mirror if sampler.normalized => mirror,
            _ => clamp,
        };
        Self {
            addressing: [addressing; 3],
            filter: (sampler.linear && !holds_integers(image)).into(),
            flags: flags | if sampler.normalized { NORMALIZED_COORDINATES } else { 0 },
            ..Self::default()
        }
    }
}

const _: () =
    assert!(size_of::<ResourceDescriptor>() == 144 && size_of::<TextureDescriptor>() == 104);
