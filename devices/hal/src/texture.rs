//! Images, for a device that reads them with texture units.

use crate::Pitched;
pub use zeolite_abi::ChannelType;
use zeolite_abi::{ImageKind, TEXTURES_PER_IMAGE};

/// Rows of pixels that have 1, 2 or 4 channels of 8, 16 or 32 bits.
#[derive(Clone, Copy, Debug)]
pub struct TextureSource {
    pub kind: ImageKind,
    /// Pixels along each axis, and 1 beyond the last.
    pub size: [u32; 3],
    pub pixels: Pitched,
    pub channels: u32,
    pub channel_bits: u32,
    pub number: ChannelType,
    /// Only this device's copies and fills write the pixels, and kernels that write the
    /// [surface](Textures::surface) too. So the device may keep a second copy.
    pub is_exclusive: bool,
    /// Kernels are not expected to write it.
    pub is_read_only: bool,
}

impl TextureSource {
    pub fn pixel_bytes(&self) -> u64 {
        u64::from(self.channels * self.channel_bits / 8)
    }
}

/// The handles of an image's descriptor. No operation uses them by the time that this is dropped.
pub trait Textures: Send + Sync {
    fn handles(&self) -> [u64; TEXTURES_PER_IMAGE];

    /// What kernels write the second copy by, if there is one.
    fn surface(&self) -> Option<u64>;
}
