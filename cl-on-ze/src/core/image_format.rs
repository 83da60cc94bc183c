//! OpenCL's image formats, and Level Zero's for each.

use crate::Result;
use half::f16;
use level_zero_sys::*;
use opencl_sys::*;

const R: ze_image_format_swizzle_t = ZE_IMAGE_FORMAT_SWIZZLE_R;
const G: ze_image_format_swizzle_t = ZE_IMAGE_FORMAT_SWIZZLE_G;
const B: ze_image_format_swizzle_t = ZE_IMAGE_FORMAT_SWIZZLE_B;
const A: ze_image_format_swizzle_t = ZE_IMAGE_FORMAT_SWIZZLE_A;
const ZERO: ze_image_format_swizzle_t = ZE_IMAGE_FORMAT_SWIZZLE_0;
const ONE: ze_image_format_swizzle_t = ZE_IMAGE_FORMAT_SWIZZLE_1;

/// For red, green, blue and alpha, the channel in memory; Level Zero calls those R to A.
const ORDERS: [(cl_channel_order, [ze_image_format_swizzle_t; 4]); 11] = [
    (CL_R, [R, ZERO, ZERO, ONE]),
    (CL_A, [ZERO, ZERO, ZERO, R]),
    (CL_RG, [R, G, ZERO, ONE]),
    (CL_RA, [R, ZERO, ZERO, G]),
    (CL_RGB, [B, G, R, ONE]),
    (CL_RGBA, [R, G, B, A]),
    (CL_BGRA, [B, G, R, A]),
    (CL_ARGB, [G, B, A, R]),
    (CL_ABGR, [A, B, G, R]),
    (CL_INTENSITY, [R, R, R, R]),
    (CL_LUMINANCE, [R, R, R, ONE]),
];

/// Each type's kind of number, and the bits of one channel or of all that are packed together.
const TYPES: [(cl_channel_type, ze_image_format_type_t, &[u32]); 15] = [
    (CL_SNORM_INT8, ZE_IMAGE_FORMAT_TYPE_SNORM, &[8]),
    (CL_SNORM_INT16, ZE_IMAGE_FORMAT_TYPE_SNORM, &[16]),
    (CL_UNORM_INT8, ZE_IMAGE_FORMAT_TYPE_UNORM, &[8]),
    (CL_UNORM_INT16, ZE_IMAGE_FORMAT_TYPE_UNORM, &[16]),
    (CL_UNORM_SHORT_565, ZE_IMAGE_FORMAT_TYPE_UNORM, &[5, 6, 5]),
    (CL_UNORM_SHORT_555, ZE_IMAGE_FORMAT_TYPE_UNORM, &[5, 5, 5, 1]),
    (CL_UNORM_INT_101010, ZE_IMAGE_FORMAT_TYPE_UNORM, &[10, 10, 10, 2]),
    (CL_SIGNED_INT8, ZE_IMAGE_FORMAT_TYPE_SINT, &[8]),
    (CL_SIGNED_INT16, ZE_IMAGE_FORMAT_TYPE_SINT, &[16]),
    (CL_SIGNED_INT32, ZE_IMAGE_FORMAT_TYPE_SINT, &[32]),
    (CL_UNSIGNED_INT8, ZE_IMAGE_FORMAT_TYPE_UINT, &[8]),
    (CL_UNSIGNED_INT16, ZE_IMAGE_FORMAT_TYPE_UINT, &[16]),
    (CL_UNSIGNED_INT32, ZE_IMAGE_FORMAT_TYPE_UINT, &[32]),
    (CL_HALF_FLOAT, ZE_IMAGE_FORMAT_TYPE_FLOAT, &[16]),
    (CL_FLOAT, ZE_IMAGE_FORMAT_TYPE_FLOAT, &[32]),
];

#[derive(Clone, PartialEq, Eq)]
pub struct ImageFormat {
    pub order: cl_channel_order,
    pub data_type: cl_channel_type,
    swizzles: [ze_image_format_swizzle_t; 4],
    number: ze_image_format_type_t,
    /// The bits of each channel, from the pixel's lowest.
    channels: Vec<u32>,
}

impl ImageFormat {
    pub fn new(order: cl_channel_order, data_type: cl_channel_type) -> Result<Self> {
        let is_known = (CL_R..=CL_ABGR).contains(&order)
            && (CL_SNORM_INT8..=CL_UNORM_INT_101010_2).contains(&data_type);
        ensure!(
            is_known,
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "image_format",
            "the order {order:#x} or the type {data_type:#x} is unknown"
        )?;
        let swizzles = ORDERS.iter().find(|row| row.0 == order);
        let (&(_, swizzles), &(_, number, bits)) =
            swizzles.zip(TYPES.iter().find(|row| row.0 == data_type)).ok_or_else(|| {
                error!(
                    CL_IMAGE_FORMAT_NOT_SUPPORTED,
                    "image_format",
                    "the order {order:#x} with the type {data_type:#x} is not supported"
                )
            })?;
        let is_integer = matches!(number, ZE_IMAGE_FORMAT_TYPE_SINT | ZE_IMAGE_FORMAT_TYPE_UINT);
        let go_together = match order {
            CL_RGB => bits.len() > 1,
            CL_BGRA | CL_ARGB | CL_ABGR => bits == [8],
            CL_INTENSITY | CL_LUMINANCE => bits.len() == 1 && !is_integer,
            _ => bits.len() == 1,
        };
        ensure!(
            go_together,
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "image_format",
            "the order {order:#x} cannot have the type {data_type:#x}"
        )?;
        let count = [R, G, B, A].iter().filter(|channel| swizzles.contains(channel)).count();
        let channels = if bits.len() > 1 { bits.to_vec() } else { bits.repeat(count) };
        Ok(Self { order, data_type, swizzles, number, channels })
    }

    /// Every image type has these, for every kind of access.
    pub fn all() -> impl Iterator<Item = Self> {
        ORDERS.iter().flat_map(|order| TYPES.iter().filter_map(|ty| Self::new(order.0, ty.0).ok()))
    }

    pub fn pixel_bytes(&self) -> usize {
        self.channels.iter().sum::<u32>() as usize / 8
    }

    pub(super) fn for_level_zero(&self) -> ze_image_format_t {
        let layout = match self.channels[..] {
            [8] => ZE_IMAGE_FORMAT_LAYOUT_8,
            [16] => ZE_IMAGE_FORMAT_LAYOUT_16,
            [32] => ZE_IMAGE_FORMAT_LAYOUT_32,
            [8, _] => ZE_IMAGE_FORMAT_LAYOUT_8_8,
            [16, _] => ZE_IMAGE_FORMAT_LAYOUT_16_16,
            [32, _] => ZE_IMAGE_FORMAT_LAYOUT_32_32,
            [8, ..] => ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8,
            [16, ..] => ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16,
            [32, ..] => ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32,
            [5, 6, 5] => ZE_IMAGE_FORMAT_LAYOUT_5_6_5,
            [5, ..] => ZE_IMAGE_FORMAT_LAYOUT_5_5_5_1,
            _ => ZE_IMAGE_FORMAT_LAYOUT_10_10_10_2,
        };
        let [x, y, z, w] = self.swizzles;
        ze_image_format_t { layout, type_: self.number, x, y, z, w }
    }

    /// The pixel that a kernel would write for a colour, whose words are floats unless the format
    /// holds plain integers.
    pub fn encode(&self, colour: [u32; 4]) -> Vec<u8> {
        let (mut pixel, mut shift) = (0u128, 0);
        for (channel, &bits) in [R, G, B, A].iter().zip(&self.channels) {
            if let Some(component) = self.swizzles.iter().position(|swizzle| swizzle == channel) {
                let mask = u32::MAX >> (32 - bits);
                pixel |= u128::from(self.encode_channel(colour[component], mask) & mask) << shift;
            }
            shift += bits;
        }
        pixel.to_le_bytes()[..self.pixel_bytes()].into()
    }

    fn encode_channel(&self, word: u32, mask: u32) -> u32 {
        let (float, signed_max) = (f32::from_bits(word), (mask >> 1) as i32);
        let steps = |max: u32| (float * max as f32).round_ties_even() as i32;
        match self.number {
            ZE_IMAGE_FORMAT_TYPE_UINT => word.min(mask),
            ZE_IMAGE_FORMAT_TYPE_SINT => (word as i32).clamp(!signed_max, signed_max) as u32,
            ZE_IMAGE_FORMAT_TYPE_UNORM => steps(mask).clamp(0, mask as i32) as u32,
            ZE_IMAGE_FORMAT_TYPE_SNORM => steps(mask >> 1).clamp(!signed_max, signed_max) as u32,
            _ if mask == u32::MAX => word,
            _ => f16::from_f32(float).to_bits().into(),
        }
    }
}
