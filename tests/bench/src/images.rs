//! How fast kernels read images through samplers.

use crate::digest::Check;
use crate::measure::{Clock, time_and_check};
use crate::record::{Better, Figure};
use crate::session::Session;
use crate::workloads::{Argument, Problem, Size};
use anyhow::Result;
use opencl3::memory::{
    CL_FLOAT, CL_MEM_COPY_HOST_PTR, CL_MEM_OBJECT_IMAGE2D, CL_MEM_READ_ONLY, CL_R, CL_RGBA,
    CL_UNORM_INT8, ClMem, Image,
};
use opencl3::types::{cl_image_desc, cl_image_format};

/// Coordinates are in eighths of a pixel, which every runtime's filter weighs exactly.
const SOURCE: &str = "
constant sampler_t smooth = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
constant sampler_t nearest = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void rotate_and_blur(global float *out, read_only image2d_t image) {
    int x = get_global_id(0), y = get_global_id(1);
    float2 at = (float2)(0.875f * x + 0.25f * y, 0.875f * y - 0.25f * x);
    float4 sum = 0;
    for (int i = 0; i < 8; i++)
        sum += read_imagef(image, smooth, at + i * (float2)(0.625f, 0.375f));
    out[y * get_global_size(0) + x] = dot(sum, (float4)(0.3f, 0.5f, 0.1f, 0.1f));
}

kernel void box_filter(global float *out, read_only image2d_t image) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            sum += read_imagef(image, nearest, (int2)(x + dx, y + dy)).x;
    out[y * get_global_size(0) + x] = sum / 9;
}";

pub fn measure(session: &Session, size: Size) -> Result<()> {
    let side = size.image_side() / 2;
    let noise = (0..(side * side) as u32).map(|index| index.wrapping_mul(0x9e37_79b9));
    let as_float = |bits: u32| ((bits >> 16) as f32).to_bits();
    let rows: [(_, _, _, Vec<u32>); 2] = [
        (
            "Bilinear reads of RGBA8",
            "rotate_and_blur",
            (CL_RGBA, CL_UNORM_INT8),
            noise.clone().collect(),
        ),
        (
            "Nearest reads of a float image",
            "box_filter",
            (CL_R, CL_FLOAT),
            noise.map(as_float).collect(),
        ),
    ];
    let program = session.build(SOURCE)?;
    for (name, kernel, (image_channel_order, image_channel_data_type), mut pixels) in rows {
        let format = cl_image_format { image_channel_order, image_channel_data_type };
        let shape = cl_image_desc {
            image_type: CL_MEM_OBJECT_IMAGE2D,
            image_width: side,
            image_height: side,
            image_depth: 0,
            image_array_size: 0,
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: std::ptr::null_mut(),
        };
        let arguments = vec![Argument::Output(4 * side * side, Check::F32)];
        let mut bound =
            session.bind(&program, kernel, &Problem { grid: vec![side; 2], arguments })?;
        let (flags, from) = (CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, pixels.as_mut_ptr().cast());
        // SAFETY: a pixel of either format is one word, and the runtime copies them at once.
        let image = unsafe { Image::create(&session.context, flags, &format, &shape, from) }?;
        // SAFETY: both kernels take the image second.
        unsafe { bound.kernel.set_arg(1, &image.get()) }?;
        let (seconds, output) = time_and_check(&mut bound, size, Clock::Wall)?;
        let digest = output.digest(kernel)?;
        Figure { digest: Some(digest), ..Figure::new(name, seconds * 1e3, "ms", Better::Lower) }
            .send();
    }
    Ok(())
}
