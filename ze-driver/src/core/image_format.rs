//! Pixel formats, and how the kernel library is told of them.

use zeolite_abi::{Component, Encoding, ImageClass, Packing};
pub use zeolite_hal::ChannelType;

/// Where a component of a colour comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Swizzle {
    Channel(usize),
    Zero,
    One,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ImageFormat {
    /// The bits of each channel, from the pixel's lowest.
    channels: &'static [u32],
    pub(super) number: ChannelType,
    /// Red, green, blue and alpha.
    sources: [Swizzle; 4],
}

impl ImageFormat {
    /// `None` if such channels cannot hold such numbers. A channel that the pixel lacks reads as
    /// zero, but the fourth as one.
    pub fn new(
        channels: &'static [u32],
        number: ChannelType,
        sources: [Swizzle; 4],
    ) -> Option<Self> {
        let is_uniform = channels.iter().all(|&bits| bits == channels[0]);
        let holds = match number {
            ChannelType::Unsigned | ChannelType::Signed => true,
            ChannelType::UnsignedNormalized | ChannelType::SignedNormalized => channels[0] <= 16,
            ChannelType::Float => is_uniform && channels[0] >= 16,
        };
        let sources = sources.map(|source| match source {
            Swizzle::Channel(3) if channels.len() < 4 => Swizzle::One,
            Swizzle::Channel(index) if index >= channels.len() => Swizzle::Zero,
            _ => source,
        });
        holds.then_some(Self { channels, number, sources })
    }

    pub fn pixel_bytes(&self) -> u64 {
        u64::from(self.channels.iter().sum::<u32>() / 8)
    }

    pub fn can_filter(&self) -> bool {
        !matches!(self.number, ChannelType::Unsigned | ChannelType::Signed)
    }

    /// The number of channels and the bits of each, if they are all alike and whole bytes.
    pub(super) fn uniform_channels(&self) -> Option<(u32, u32)> {
        let bits = self.channels[0];
        let is_uniform = bits.is_multiple_of(8) && self.channels.iter().all(|&other| other == bits);
        is_uniform.then_some((self.channels.len() as u32, bits))
    }

    /// Of an image that has textures.
    pub(super) fn class(&self) -> ImageClass {
        use Swizzle::{Channel, One, Zero};
        match self.sources {
            [Channel(0), Channel(1) | Zero, Channel(2) | Zero, Channel(3) | One] => {
                ImageClass::Plain
            }
            [Channel(2), Channel(1), Channel(0), Channel(3) | One] => ImageClass::Bgra,
            _ => ImageClass::Swizzled,
        }
    }

    /// See [`zeolite_abi::ImageDescriptor::layout`].
    pub(super) fn layout(&self) -> Option<u32> {
        use ChannelType::*;
        let (count, bits) = self.uniform_channels()?;
        let in_order = |component: usize| match component {
            _ if component < count as usize => Swizzle::Channel(component),
            3 => Swizzle::One,
            _ => Swizzle::Zero,
        };
        // Luminance and intensity are written as red is.
        let is_grey = count == 1 && self.sources[..2] == [Swizzle::Channel(0); 2];
        let packing = match (self.number, bits) {
            (UnsignedNormalized, 8) if self.sources == [2, 1, 0, 3].map(Swizzle::Channel) => {
                Packing::Bgra8
            }
            _ if self.sources != std::array::from_fn(in_order) && !is_grey => return None,
            (_, 32) => Packing::Word,
            (Float, _) => Packing::Half,
            (UnsignedNormalized, 8) => Packing::Unorm8,
            (UnsignedNormalized, _) => Packing::Unorm16,
            (Unsigned, 8) => Packing::Uint8,
            (Unsigned, _) => Packing::Uint16,
            (Signed | SignedNormalized, _) => return None,
        };
        Some(packing.layout(count as usize))
    }

    pub(super) fn encoding(&self) -> Encoding {
        match (self.number, self.channels[0]) {
            (ChannelType::Float, 16) => Encoding::Half,
            (ChannelType::Float, _) => Encoding::Single,
            _ => Encoding::Integer,
        }
    }

    pub(super) fn component(&self, index: usize) -> Component {
        let source = self.sources[index];
        let Swizzle::Channel(channel) = source else {
            let one = match self.encoding() {
                Encoding::Integer => 1,
                Encoding::Half => 0x3c00,
                Encoding::Single => 1f32.to_bits(),
            };
            let constant = if source == Swizzle::One { one } else { 0 };
            return Component { constant, scale: 1.0, ..Component::default() };
        };
        let (start, bits): (u32, _) =
            (self.channels[..channel].iter().sum(), self.channels[channel]);
        let mask = u32::MAX >> (32 - bits);
        let is_signed = matches!(self.number, ChannelType::Signed | ChannelType::SignedNormalized);
        let sign = u32::from(is_signed) << (bits - 1);
        Component {
            offset: start / 32 * 4,
            shift: start % 32,
            mask,
            constant: 0,
            channel: channel as u32,
            sign,
            write_mask: if self.sources[..index].contains(&source) { 0 } else { mask },
            scale: if self.can_filter() { 1.0 / (mask ^ sign).max(1) as f32 } else { 1.0 },
        }
    }

    /// SPIR-V's Image Channel Order: the nearest, where the sources have no name.
    pub(super) fn channel_order(&self) -> u32 {
        use Swizzle::{Channel, One, Zero};
        match self.sources {
            [Channel(0), Zero, Zero, One] => 0,
            [Zero, Zero, Zero, Channel(0)] => 1,
            [Channel(0), Channel(1), Zero, One] => 2,
            [Channel(0), Zero, Zero, Channel(1)] => 3,
            [Channel(0), Channel(0), Channel(0), Channel(0)] => 8,
            [Channel(0), Channel(0), Channel(0), One] => 9,
            [_, _, _, One] => 4,
            [Channel(2), Channel(1), Channel(0), Channel(3)] => 6,
            [Channel(1), Channel(2), Channel(3), Channel(0)] => 7,
            [Channel(3), Channel(2), Channel(1), Channel(0)] => 19,
            _ => 5,
        }
    }

    /// SPIR-V's Image Channel Data Type: the nearest, where the channels have no name.
    pub(super) fn channel_type(&self) -> u32 {
        let size = self.channels[0].max(8).ilog2() - 3;
        match (self.number, self.channels) {
            (ChannelType::UnsignedNormalized, [5, 6, 5]) => 4,
            (ChannelType::UnsignedNormalized, [5, 5, 5, 1]) => 5,
            (ChannelType::UnsignedNormalized, [10, 10, 10, 2]) => 6,
            (ChannelType::SignedNormalized, _) => size,
            (ChannelType::UnsignedNormalized, _) => 2 + size,
            (ChannelType::Signed, _) => 7 + size,
            (ChannelType::Unsigned, _) => 10 + size,
            (ChannelType::Float, _) => 12 + size,
        }
    }
}
