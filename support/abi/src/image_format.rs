//! Pixel formats, and how the kernel library is told of them.

use crate::{Argument, Component, Encoding, ImageClass, ImageDescriptor, Packing};
use std::array::from_fn;
use std::mem::offset_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChannelType {
    Unsigned,
    Signed,
    UnsignedNormalized,
    SignedNormalized,
    Float,
}

/// Where a component of a colour comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Swizzle {
    Channel(usize),
    Zero,
    One,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageFormat {
    /// The bits of each channel, from the pixel's lowest, and zero after the last.
    channels: [u32; 4],
    pub number: ChannelType,
    /// Red, green, blue and alpha.
    sources: [Swizzle; 4],
}

const SOURCES: [Swizzle; 6] = {
    use Swizzle::*;
    [Channel(0), Channel(1), Channel(2), Channel(3), Zero, One]
};
const KEY_DIGIT_BITS: usize = 6;

impl ImageFormat {
    /// `None` if such channels cannot hold such numbers. A channel that the pixel lacks reads as
    /// zero, but the fourth as one.
    pub fn new(channels: &[u32], number: ChannelType, sources: [Swizzle; 4]) -> Option<Self> {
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
        let channels = from_fn(|index| channels.get(index).copied().unwrap_or(0));
        holds.then_some(Self { channels, number, sources })
    }

    /// Where the argument block of a launch on the CPU holds each image's [key](Self::key), after
    /// the arguments. Each offset comes with the index of its image.
    pub fn key_offsets(arguments: &[Argument]) -> impl Iterator<Item = (usize, u32)> {
        let end = arguments.last().map_or(0, |last| last.offset + last.size).next_multiple_of(8);
        let images = (0..arguments.len()).filter(|&index| arguments[index].is_image());
        images.zip((end..).step_by(size_of::<u64>()))
    }

    /// The format as a number, which tuned code may assume like the value of any argument.
    pub fn key(&self) -> u64 {
        let sources =
            self.sources.map(|source| SOURCES.iter().take_while(|&&s| s != source).count());
        let digits = self.channels.into_iter().map(u64::from).chain(sources.map(|n| n as u64));
        digits.rfold(self.number as u64, |key, digit| key << KEY_DIGIT_BITS | digit)
    }

    pub fn from_key(key: u64) -> Option<Self> {
        use ChannelType::*;
        let digit = |at: usize| (key >> (at * KEY_DIGIT_BITS)) as usize % (1 << KEY_DIGIT_BITS);
        let numbers = [Unsigned, Signed, UnsignedNormalized, SignedNormalized, Float];
        let [r, g, b, a] = from_fn(|index| SOURCES.get(digit(4 + index)).copied());
        let (channels, number) = (from_fn(|index| digit(index) as u32), *numbers.get(digit(8))?);
        (channels[0] != 0).then_some(Self { channels, number, sources: [r?, g?, b?, a?] })
    }

    /// The fields that depend on the format alone.
    pub fn descriptor(&self) -> ImageDescriptor {
        ImageDescriptor {
            pixel_shift: self.pixel_bytes().ilog2(),
            encoding: self.encoding(),
            channel_order: self.channel_order(),
            channel_type: self.channel_type(),
            components: from_fn(|index| self.component(index)),
            ..ImageDescriptor::default()
        }
    }

    /// The 32 bits at this offset in a descriptor, if they are one of those fields.
    pub fn descriptor_word(&self, offset: usize) -> Option<u32> {
        let ImageDescriptor {
            pixel_shift, encoding, channel_order, channel_type, components, ..
        } = self.descriptor();
        let component_words = components.into_iter().flat_map(|component| {
            let Component { offset, shift, mask, constant, sign, write_mask, scale, channel } =
                component;
            [offset, shift, mask, constant, sign, write_mask, scale.to_bits(), channel]
        });
        let words = [pixel_shift, encoding as u32, channel_order, channel_type];
        let offsets = (offset_of!(ImageDescriptor, pixel_shift)..).step_by(size_of::<u32>());
        let mut words = offsets.zip(words.into_iter().chain(component_words));
        words.find(|&(at, _)| at == offset).map(|(_, word)| word)
    }

    fn channels(&self) -> &[u32] {
        &self.channels[..self.channels.iter().take_while(|&&bits| bits != 0).count()]
    }

    pub fn pixel_bytes(&self) -> u64 {
        u64::from(self.channels().iter().sum::<u32>() / 8)
    }

    pub fn can_filter(&self) -> bool {
        !matches!(self.number, ChannelType::Unsigned | ChannelType::Signed)
    }

    /// The number of channels and the bits of each, if they are all alike and whole bytes.
    pub fn uniform_channels(&self) -> Option<(u32, u32)> {
        let bits = self.channels[0];
        let is_uniform =
            bits.is_multiple_of(8) && self.channels().iter().all(|&other| other == bits);
        is_uniform.then_some((self.channels().len() as u32, bits))
    }

    /// Of an image that has textures.
    pub fn class(&self) -> ImageClass {
        use Swizzle::{Channel, One, Zero};
        match self.sources {
            [Channel(0), Channel(1) | Zero, Channel(2) | Zero, Channel(3) | One] => {
                ImageClass::Plain
            }
            [Channel(2), Channel(1), Channel(0), Channel(3) | One] => ImageClass::Bgra,
            _ => ImageClass::Swizzled,
        }
    }

    /// See [`ImageDescriptor::layout`].
    pub fn layout(&self) -> Option<u32> {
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
            _ if self.sources != from_fn(in_order) && !is_grey => return None,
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

    fn encoding(&self) -> Encoding {
        match (self.number, self.channels[0]) {
            (ChannelType::Float, 16) => Encoding::Half,
            (ChannelType::Float, _) => Encoding::Single,
            _ => Encoding::Integer,
        }
    }

    fn component(&self, index: usize) -> Component {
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
    fn channel_order(&self) -> u32 {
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
    fn channel_type(&self) -> u32 {
        let size = self.channels[0].max(8).ilog2() - 3;
        match (self.number, self.channels()) {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn bgr() -> ImageFormat {
        let sources = [2, 1, 0, 3].map(Swizzle::Channel);
        ImageFormat::new(&[5, 6, 5], ChannelType::UnsignedNormalized, sources).unwrap()
    }

    #[test]
    fn a_key_gives_its_format_back() {
        let sources = [Swizzle::Zero, Swizzle::One, Swizzle::Channel(3), Swizzle::Channel(0)];
        for format in [bgr(), ImageFormat::new(&[32; 4], ChannelType::Float, sources).unwrap()] {
            assert_eq!(ImageFormat::from_key(format.key()), Some(format));
        }
        assert_eq!(ImageFormat::from_key(0), None);
    }

    #[test]
    fn words_are_where_the_descriptor_has_them() {
        let word = |offset| bgr().descriptor_word(offset);
        let green = offset_of!(ImageDescriptor, components) + size_of::<Component>();
        assert_eq!(word(offset_of!(ImageDescriptor, pixel_shift)), Some(1));
        assert_eq!(word(offset_of!(ImageDescriptor, channel_type)), Some(4));
        assert_eq!(word(green + offset_of!(Component, shift)), Some(5));
        assert_eq!(word(green + offset_of!(Component, scale)), Some((1f32 / 63.0).to_bits()));
        assert_eq!(word(offset_of!(ImageDescriptor, pitch) + 4), None);
        assert_eq!(word(offset_of!(ImageDescriptor, layout)), None);
    }
}
