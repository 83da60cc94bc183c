//! Images and samplers as kernels see them. An image is plain rows of pixels on every device, and
//! the kernel library decodes any format from the numbers in its descriptor.

use serde::{Deserialize, Serialize};

/// To the compiler's passes and back ends, these are ordinary arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HandleKind {
    /// A constant pointer to an [`ImageDescriptor`].
    Image,
    /// The 64-bit value of [`Sampler::bits`].
    Sampler,
}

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

    /// A read without a sampler uses zero.
    pub fn bits(self) -> u64 {
        let flag = |is_set, bit| if is_set { bit } else { 0 };
        self.addressing as u64
            | flag(self.normalized, Self::NORMALIZED)
            | flag(self.linear, Self::LINEAR)
    }
}
