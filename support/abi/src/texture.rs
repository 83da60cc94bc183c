//! Images and samplers as kernels see them. An image is plain rows of pixels on every device, and
//! the kernel library decodes any format from the numbers in its descriptor. Where a device has
//! texture units, they read the images that a kernel cannot write.

use crate::{Argument, ArgumentKind, NvidiaSlice, Signature};
use serde::{Deserialize, Serialize};

/// To the compiler's passes and back ends, these are ordinary arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HandleKind {
    /// A constant pointer to an [`ImageDescriptor`].
    Image { read_only: bool },
    /// The 64-bit value of [`Sampler::bits`].
    Sampler,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageKind {
    Buffer,
    Dim1,
    Dim1Array,
    Dim2,
    Dim2Array,
    Dim3,
}

impl ImageKind {
    pub const ALL: &[Self] =
        &[Self::Buffer, Self::Dim1, Self::Dim1Array, Self::Dim2, Self::Dim2Array, Self::Dim3];

    /// An array's layers are its last axis.
    pub fn axes(self) -> usize {
        match self {
            Self::Buffer | Self::Dim1 => 1,
            Self::Dim1Array | Self::Dim2 => 2,
            Self::Dim2Array | Self::Dim3 => 3,
        }
    }

    pub fn is_array(self) -> bool {
        matches!(self, Self::Dim1Array | Self::Dim2Array)
    }
}

/// What code needs of its read-only images, on a device with texture units. Each class includes
/// those before it, and its code is slower but gives the same bits.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub enum ImageClass {
    /// It has textures, and the order R, RG or RGBA. All images count as this on other devices.
    #[default]
    Plain,
    /// Red and blue may have changed places.
    Bgra,
    /// It may have any order.
    Swizzled,
    /// It may have no textures.
    Any,
}

/// It has no padding.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ImageDescriptor {
    /// The device address of the first pixel, a multiple of [`IMAGE_ALIGN`].
    pub pixels: u64,
    /// Pixels along each axis, and 1 beyond the last. An array's layers are its last axis.
    pub size: [u32; 3],
    /// The pixels from one step to the next along the second and the third axis.
    pub pitch: [u32; 2],
    /// The logarithm of a pixel's bytes, from 0 to 4.
    pub pixel_shift: u32,
    pub encoding: Encoding,
    /// SPIR-V's Image Channel Order and Image Channel Data Type, for kernels that ask.
    pub channel_order: u32,
    pub channel_type: u32,
    /// Red, green, blue and alpha.
    pub components: [Component; 4],
    /// [`Packing::layout`] if the format has one and each pixel is aligned to its size, or else zero.
    pub layout: u32,
    pub has_textures: u32,
    /// The textures read a second copy of the pixels, which must be written too.
    pub has_surface: u32,
    pub surface: u64,
    /// The handle for each sampler, at [`Sampler::texture_index`].
    pub textures: [u64; TEXTURES_PER_IMAGE],
}

pub const TEXTURES_PER_IMAGE: usize = 16;

/// The channels of the common formats, which kernels convert with code of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// Floats or integers of 32 bits.
    Word,
    Half,
    Unorm8,
    Unorm16,
    Uint8,
    Uint16,
    /// `Unorm8`, with blue first.
    Bgra8,
}

impl Packing {
    /// Names a pixel of 1, 2 or 4 channels, in the order RGBA. Each name is a bit, because tests of
    /// bits stay a chain of branches, which is faster than a jump table for the first few.
    pub fn layout(self, channels: usize) -> u32 {
        1 << (self as u32 * 3 + channels.ilog2())
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Word => 32,
            Self::Half | Self::Unorm16 | Self::Uint16 => 16,
            Self::Unorm8 | Self::Uint8 | Self::Bgra8 => 8,
        }
    }
}

impl Signature {
    /// The images whose descriptors are also passed by value, on a device with texture units: each
    /// one's index, and the copy as a further argument. Arguments cost a GPU no load.
    pub fn descriptor_copies(&self) -> impl Iterator<Item = (usize, Argument)> {
        /// What every driver takes, less what else a launch passes.
        const ROOM: usize = 4096 - size_of::<NvidiaSlice>() - 64;
        const SIZE: usize = size_of::<ImageDescriptor>();
        let offsets = (self.argument_bytes().next_multiple_of(16)..=ROOM - SIZE).step_by(SIZE);
        let images = self.arguments.iter().enumerate().filter(|(_, it)| it.is_image());
        images.zip(offsets).map(|((index, image), offset)| {
            let (kind, offset, size) = (ArgumentKind::Value, offset as u32, SIZE as u32);
            (index, Argument { kind, offset, size, restrict: false, handle: None, ..image.clone() })
        })
    }

    pub fn with_descriptor_copies(&self) -> Self {
        let mut extended = self.clone();
        extended.arguments.extend(self.descriptor_copies().map(|(_, copy)| copy));
        extended
    }
}

impl Argument {
    pub fn is_image(&self) -> bool {
        matches!(self.handle, Some(HandleKind::Image { .. }))
    }
}

/// Kernels read whole aligned 32-bit words, also for smaller pixels.
pub const IMAGE_ALIGN: u64 = 4;

#[repr(u32)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    /// Normalized or not.
    #[default]
    Integer,
    Half,
    Single,
}

/// Where in a pixel one component of a colour lies. Its bits are `word >> shift & mask | constant`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Component {
    /// The byte offset of its 32-bit word.
    pub offset: u32,
    pub shift: u32,
    /// Zero if the pixel does not hold the component.
    pub mask: u32,
    pub constant: u32,
    /// The top bit of `mask` for a signed integer, or else zero.
    pub sign: u32,
    /// `mask`, but zero if an earlier component has the same bits.
    pub write_mask: u32,
    /// What an integer's step is worth as a float.
    pub scale: f32,
    /// Which of the pixel's channels it is.
    pub channel: u32,
}

/// The numbers are SPIR-V's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    /// Coordinates are promised to be in range; those that are not are clamped to the edge.
    None,
    ClampToEdge,
    ClampToBorder,
    Repeat,
    Mirror,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampler {
    pub addressing: Addressing,
    pub normalized: bool,
    pub linear: bool,
}

impl Sampler {
    /// The fields of [`Sampler::bits`].
    pub const ADDRESSING: u64 = 7;
    pub const NORMALIZED: u64 = 8;
    pub const LINEAR: u64 = 16;

    /// `Addressing::None` shares the textures of `ClampToEdge`.
    pub fn texture_index(self) -> usize {
        (self.addressing as usize).max(1) - 1 + (self.bits() as usize >> 3) * 4
    }

    /// A read without a sampler uses zero.
    pub fn bits(self) -> u64 {
        let flag = |is_set, bit| if is_set { bit } else { 0 };
        self.addressing as u64
            | flag(self.normalized, Self::NORMALIZED)
            | flag(self.linear, Self::LINEAR)
    }
}
