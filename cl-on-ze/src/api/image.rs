//! Creating and querying images.
#![expect(clippy::too_many_arguments, reason = "the specification's signatures")]

use super::buffer::{ALL_FLAGS, check_flags, check_properties, contents, inherit_flags};
use super::prelude::*;
use crate::core::{Buffer, Context, Device, Image, ImageFormat, ImageLayout, InitialContents};
use std::ptr::null_mut;
use std::sync::Arc;

/// What Level Zero asks of an image's memory.
const ALIGN: usize = 4;
/// Texture units read an image in place if its rows are aligned like this.
const ROW_ALIGN: usize = 32;

pub fn get_supported_image_formats(
    context: cl_context,
    flags: cl_mem_flags,
    kind: cl_mem_object_type,
    capacity: cl_uint,
    formats: Out<cl_image_format>,
    count: Out<cl_uint>,
) -> Result<()> {
    let context = Context::lookup(context)?;
    check_flags(flags, ALL_FLAGS | CL_MEM_KERNEL_READ_AND_WRITE)?;
    let is_image = (CL_MEM_OBJECT_IMAGE2D..=CL_MEM_OBJECT_IMAGE1D_BUFFER).contains(&kind);
    ensure!(is_image, CL_INVALID_VALUE, "image_type", "{kind:#x} is not an image type")?;
    ensure!(formats.is_null() || capacity > 0, CL_INVALID_VALUE, "num_entries", "it is zero")?;
    let supported = || ImageFormat::all().filter(|_| context.check_has_images().is_ok());
    formats.set_all(supported().take(capacity as usize).map(|format| cl_image_format {
        image_channel_order: format.order,
        image_channel_data_type: format.data_type,
    }));
    count.set(supported().count() as cl_uint);
    Ok(())
}

/// The answers of `clGetDeviceInfo` that concern images, which are zero without them.
pub fn device_info(device: &Device, name: cl_device_info) -> Option<Answer> {
    let (has, limits) = (device.has.images, &device.ze.images);
    let count = |value: u32| answer(if has { value } else { 0 });
    let size = |value: u64| answer(if has { value as usize } else { 0 });
    Some(match name {
        CL_DEVICE_IMAGE_SUPPORT => answer(has),
        CL_DEVICE_MAX_READ_IMAGE_ARGS => count(limits.maxReadImageArgs),
        CL_DEVICE_MAX_WRITE_IMAGE_ARGS | CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => {
            count(limits.maxWriteImageArgs)
        }
        CL_DEVICE_MAX_SAMPLERS => count(limits.maxSamplers),
        // In pixels, which may be single bytes.
        CL_DEVICE_IMAGE_PITCH_ALIGNMENT => count(1),
        CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => count(ALIGN as u32),
        CL_DEVICE_IMAGE2D_MAX_WIDTH | CL_DEVICE_IMAGE2D_MAX_HEIGHT => {
            size(limits.maxImageDims2D.into())
        }
        CL_DEVICE_IMAGE3D_MAX_WIDTH..=CL_DEVICE_IMAGE3D_MAX_DEPTH => {
            size(limits.maxImageDims3D.into())
        }
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => size(limits.maxImageBufferSize),
        CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => size(limits.maxImageArraySlices.into()),
        _ => return None,
    })
}

/// The pixels along each axis, and the most that the device allows.
fn sizes(desc: &cl_image_desc, device: &Device) -> Result<[[usize; 3]; 2]> {
    let limits = &device.ze.images;
    let [line, side, cube, layers] = [
        limits.maxImageDims1D,
        limits.maxImageDims2D,
        limits.maxImageDims3D,
        limits.maxImageArraySlices,
    ]
    .map(|limit| limit as usize);
    let (width, height, count) = (desc.image_width, desc.image_height, desc.image_array_size);
    Ok(match desc.image_type {
        CL_MEM_OBJECT_IMAGE1D => [[width, 1, 1], [line, 1, 1]],
        CL_MEM_OBJECT_IMAGE1D_BUFFER => [[width, 1, 1], [limits.maxImageBufferSize as usize, 1, 1]],
        CL_MEM_OBJECT_IMAGE1D_ARRAY => [[width, count, 1], [line, layers, 1]],
        CL_MEM_OBJECT_IMAGE2D => [[width, height, 1], [side, side, 1]],
        CL_MEM_OBJECT_IMAGE2D_ARRAY => [[width, height, count], [side, side, layers]],
        CL_MEM_OBJECT_IMAGE3D => [[width, height, desc.image_depth], [cube; 3]],
        _ => {
            return Err(error!(
                CL_INVALID_IMAGE_DESCRIPTOR,
                "image_desc", "{:#x} is not an image type", desc.image_type
            ));
        }
    })
}

/// The bytes per step along the second and the third axis, from OpenCL's row and slice pitch for
/// `extent` bytes, rows and slices. `None` if one is too small; zero stands for the least.
pub fn axis_pitches(
    kind: cl_mem_object_type,
    extent: [usize; 3],
    [row, slice]: [usize; 2],
) -> Option<[usize; 2]> {
    let at_least =
        |given, least| if given == 0 { Some(least) } else { (given >= least).then_some(given) };
    let row = at_least(row, extent[0])?;
    Some(match kind {
        CL_MEM_OBJECT_IMAGE1D_ARRAY => {
            let layer = at_least(slice, row)?;
            [layer, layer.checked_mul(extent[1])?]
        }
        CL_MEM_OBJECT_IMAGE2D_ARRAY | CL_MEM_OBJECT_IMAGE3D => {
            [row, at_least(slice, row.checked_mul(extent[1])?)?]
        }
        _ => [row, row.checked_mul(extent[1])?],
    })
}

fn layout(
    context: &Context,
    format: In<cl_image_format>,
    desc: &cl_image_desc,
    has_memory: bool,
) -> Result<ImageLayout> {
    let format = format
        .get(0)
        .ok_or_else(|| error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "image_format", "it is null"))?;
    let format = ImageFormat::new(format.image_channel_order, format.image_channel_data_type)?;
    let mut size = [0; 3];
    for device in context.image_devices() {
        let max;
        [size, max] = sizes(desc, device)?;
        let fits = (0..3).all(|axis| (1..=max[axis]).contains(&size[axis]));
        ensure!(
            fits,
            CL_INVALID_IMAGE_SIZE,
            "image_desc",
            "the size {size:?} is empty or above the device's limit of {max:?}"
        )?;
    }
    let (kind, given) = (desc.image_type, [desc.image_row_pitch, desc.image_slice_pitch]);
    let is_plain = desc.num_mip_levels == 0 && desc.num_samples == 0;
    ensure!(
        is_plain,
        CL_INVALID_IMAGE_DESCRIPTOR,
        "image_desc",
        "mipmaps and samples are not supported"
    )?;
    ensure!(
        has_memory || given == [0; 2],
        CL_INVALID_IMAGE_DESCRIPTOR,
        "image_desc",
        "pitches are given without host_ptr or a buffer"
    )?;
    let pitches = axis_pitches(kind, [size[0] * format.pixel_bytes(), size[1], size[2]], given)
        .filter(|pitches| pitches.iter().all(|pitch| pitch.is_multiple_of(format.pixel_bytes())))
        .ok_or_else(|| {
            error!(
                CL_INVALID_IMAGE_DESCRIPTOR,
                "image_desc", "the pitches {given:?} are too small, or not whole pixels"
            )
        })?;
    Ok(ImageLayout { kind, format, size, pitches })
}

/// The application's buffer for an image to lie in.
fn shared_buffer(context: &Arc<Context>, raw: cl_mem, layout: &ImageLayout) -> Result<Arc<Buffer>> {
    let buffer = Buffer::lookup_plain(raw).map_err(|_| {
        error!(CL_INVALID_IMAGE_DESCRIPTOR, "image_desc", "its mem_object is not a live buffer")
    })?;
    let can_share = matches!(layout.kind, CL_MEM_OBJECT_IMAGE1D_BUFFER | CL_MEM_OBJECT_IMAGE2D);
    ensure!(
        can_share && Arc::ptr_eq(&buffer.context, context),
        CL_INVALID_IMAGE_DESCRIPTOR,
        "image_desc",
        "its buffer is of another context, or this type of image cannot lie in a buffer"
    )?;
    ensure!(
        layout.bytes() <= buffer.size,
        CL_INVALID_IMAGE_SIZE,
        "image_desc",
        "the image needs {} bytes, and its buffer has {}",
        layout.bytes(),
        buffer.size
    )?;
    ensure!(
        buffer.address.is_multiple_of(ALIGN),
        CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
        "image_desc",
        "its buffer is not aligned to {ALIGN} bytes"
    )?;
    Ok(buffer)
}

/// The row pitch that suits a discrete GPU better. An image that is made to be mapped keeps the
/// application's, and so does one that kernels only read, of which the GPU makes its own copy.
fn padded_pitch(context: &Context, flags: cl_mem_flags, layout: &ImageLayout) -> Option<usize> {
    let pitch = layout.pitches[0].next_multiple_of(ROW_ALIGN);
    let is_better = layout.kind == CL_MEM_OBJECT_IMAGE2D
        && pitch != layout.pitches[0]
        && flags & (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_READ_ONLY) == 0
        && context.image_devices().any(|device| !device.ze.shares_host_memory);
    is_better.then_some(pitch)
}

fn own_buffer(
    context: &Arc<Context>,
    flags: cl_mem_flags,
    host: In,
    layout: &mut ImageLayout,
) -> Result<Arc<Buffer>> {
    ensure!(
        layout.kind != CL_MEM_OBJECT_IMAGE1D_BUFFER,
        CL_INVALID_IMAGE_DESCRIPTOR,
        "image_desc",
        "a 1D image buffer needs a buffer"
    )?;
    ensure!(
        layout.bytes() <= context.max_allocation(),
        CL_MEM_OBJECT_ALLOCATION_FAILURE,
        "image_desc",
        "{} bytes are more than CL_DEVICE_MAX_MEM_ALLOC_SIZE",
        layout.bytes()
    )?;
    let mut contents = match contents(context, flags, host, layout.bytes())? {
        InitialContents::Use(address) if !address.is_multiple_of(ALIGN) => {
            InitialContents::Shadow(address)
        }
        contents => contents,
    };
    let mut padded = Vec::new();
    if let Some(pitch) = padded_pitch(context, flags, layout) {
        let (given, rows) = (layout.pitches[0], layout.size[1]);
        if let Some(pixels) = host.bytes(given * rows) {
            padded.reserve(pitch * rows);
            for row in pixels.chunks(given) {
                padded.extend_from_slice(row);
                padded.resize(padded.len() + pitch - given, 0);
            }
            contents = InitialContents::CopyOf(padded.as_ptr().addr(), padded.len());
        }
        layout.pitches = [pitch, pitch * rows];
    }
    let flags = if flags == 0 { CL_MEM_READ_WRITE } else { flags };
    Buffer::new(context.clone(), flags, Vec::new(), layout.bytes(), contents)
}

fn create(
    context: cl_context,
    properties: Vec<cl_mem_properties>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    desc: Option<cl_image_desc>,
    host: In,
) -> Result<cl_mem> {
    let context = Context::lookup(context)?;
    check_properties(&properties)?;
    check_flags(flags, ALL_FLAGS)?;
    context.check_has_images()?;
    let desc =
        desc.ok_or_else(|| error!(CL_INVALID_IMAGE_DESCRIPTOR, "image_desc", "it is null"))?;
    let shares_buffer = !desc.buffer.is_null();
    let mut layout = layout(&context, format, &desc, shares_buffer || !host.is_null())?;
    let (flags, buffer) = if shares_buffer {
        let buffer = shared_buffer(&context, desc.buffer, &layout)?;
        let flags = inherit_flags(&buffer, flags)?;
        ensure!(
            host.is_null(),
            CL_INVALID_HOST_PTR,
            "host_ptr",
            "an image that lies in a buffer takes none"
        )?;
        (flags, buffer)
    } else {
        let buffer = own_buffer(&context, flags, host, &mut layout)?;
        (buffer.flags, buffer)
    };
    let image = Image::new(&context, layout, buffer.address, shares_buffer, flags)?;
    Ok(buffer.view_as(image, flags, properties).publish())
}

pub fn create_image_with_properties(
    context: cl_context,
    properties: In<cl_mem_properties>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    desc: In<cl_image_desc>,
    host: In,
) -> Result<cl_mem> {
    create(context, properties.property_list(), flags, format, desc.get(0), host)
}

pub fn create_image(
    context: cl_context,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    desc: In<cl_image_desc>,
    host: In,
) -> Result<cl_mem> {
    create(context, Vec::new(), flags, format, desc.get(0), host)
}

/// For OpenCL 1.1's calls, which have no descriptor to call invalid.
fn create_without_descriptor(
    context: cl_context,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    image_type: cl_mem_object_type,
    [image_width, image_height, image_depth]: [usize; 3],
    [image_row_pitch, image_slice_pitch]: [usize; 2],
    host: In,
) -> Result<cl_mem> {
    let desc = cl_image_desc {
        image_type,
        image_width,
        image_height,
        image_depth,
        image_array_size: 0,
        image_row_pitch,
        image_slice_pitch,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: null_mut(),
    };
    create(context, Vec::new(), flags, format, Some(desc), host).map_err(|error| match error.code {
        CL_INVALID_IMAGE_DESCRIPTOR => error.with_code(CL_INVALID_IMAGE_SIZE),
        _ => error,
    })
}

pub fn create_image_2d(
    context: cl_context,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    width: usize,
    height: usize,
    row_pitch: usize,
    host: In,
) -> Result<cl_mem> {
    let (size, pitches) = ([width, height, 1], [row_pitch, 0]);
    create_without_descriptor(context, flags, format, CL_MEM_OBJECT_IMAGE2D, size, pitches, host)
}

pub fn create_image_3d(
    context: cl_context,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    width: usize,
    height: usize,
    depth: usize,
    row_pitch: usize,
    slice_pitch: usize,
    host: In,
) -> Result<cl_mem> {
    let (size, pitches) = ([width, height, depth], [row_pitch, slice_pitch]);
    create_without_descriptor(context, flags, format, CL_MEM_OBJECT_IMAGE3D, size, pitches, host)
}

pub fn get_image_info(
    image: cl_mem,
    name: cl_image_info,
    capacity: usize,
    value: Out,
    size: Out<usize>,
) -> Result<()> {
    let memory = Buffer::lookup(image).of("image")?;
    let layout = memory.image_layout()?;
    let [width, second, third] = layout.size;
    let (height, depth, layers) = match layout.kind {
        CL_MEM_OBJECT_IMAGE1D_ARRAY => (0, 0, second),
        CL_MEM_OBJECT_IMAGE2D => (second, 0, 0),
        CL_MEM_OBJECT_IMAGE2D_ARRAY => (second, 0, third),
        CL_MEM_OBJECT_IMAGE3D => (second, third, 0),
        _ => (0, 0, 0),
    };
    let reply = match name {
        CL_IMAGE_FORMAT => Answer::list([layout.format.order, layout.format.data_type]),
        CL_IMAGE_ELEMENT_SIZE => answer(layout.format.pixel_bytes()),
        CL_IMAGE_ROW_PITCH => answer(layout.reported_pitches()[0]),
        CL_IMAGE_SLICE_PITCH => answer(layout.reported_pitches()[1]),
        CL_IMAGE_WIDTH => answer(width),
        CL_IMAGE_HEIGHT => answer(height),
        CL_IMAGE_DEPTH => answer(depth),
        CL_IMAGE_ARRAY_SIZE => answer(layers),
        CL_IMAGE_BUFFER => answer(memory.associated().map_or(null_mut(), |buffer| buffer.raw())),
        CL_IMAGE_NUM_MIP_LEVELS | CL_IMAGE_NUM_SAMPLES => answer::<cl_uint>(0),
        _ => return Err(Error::unknown_query(name)),
    };
    reply.send(name, capacity, value, size)
}
