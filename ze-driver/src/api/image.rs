//! Images and samplers.

use super::append::{EventArray, List, Signal, append, copy, overlaps};
use super::prelude::*;
use zeolite_abi::{Addressing, HandleKind, ImageKind, Sampler};
use zeolite_hal::{Pitched, Transfer};

const MAX_SIDE: u32 = 16384;
const MAX_3D_SIDE: u32 = 2048;
const MAX_LAYERS: u32 = 2048;
const MAX_BUFFER_PIXELS: u32 = 1 << 27;

pub fn zeDeviceGetImageProperties(
    _: &'static Device,
    mut out: Properties<ze_device_image_properties_t>,
) -> Result {
    out.set(ze_device_image_properties_t {
        maxImageDims1D: MAX_SIDE,
        maxImageDims2D: MAX_SIDE,
        maxImageDims3D: MAX_3D_SIDE,
        maxImageBufferSize: MAX_BUFFER_PIXELS.into(),
        maxImageArraySlices: MAX_LAYERS,
        // Each is only eight bytes of the argument block.
        maxSamplers: 128,
        maxReadImageArgs: 128,
        maxWriteImageArgs: 128,
        ..Default::default()
    });
    Ok(())
}

/// `None` if the format is valid but not supported.
fn format(given: &ze_image_format_t) -> Result<Option<ImageFormat>> {
    check_enum(given.layout, ZE_IMAGE_FORMAT_LAYOUT_32_32_32).of("desc->format.layout")?;
    check_enum(given.type_, ZE_IMAGE_FORMAT_TYPE_FLOAT).of("desc->format.type")?;
    let swizzles = [given.x, given.y, given.z, given.w];
    swizzles.iter().try_for_each(|&swizzle| {
        check_enum(swizzle, ZE_IMAGE_FORMAT_SWIZZLE_D).of("desc->format")
    })?;
    let channels: &[u32] = match given.layout {
        ZE_IMAGE_FORMAT_LAYOUT_8 => &[8],
        ZE_IMAGE_FORMAT_LAYOUT_16 => &[16],
        ZE_IMAGE_FORMAT_LAYOUT_32 => &[32],
        ZE_IMAGE_FORMAT_LAYOUT_8_8 => &[8; 2],
        ZE_IMAGE_FORMAT_LAYOUT_16_16 => &[16; 2],
        ZE_IMAGE_FORMAT_LAYOUT_32_32 => &[32; 2],
        ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8 => &[8; 4],
        ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16 => &[16; 4],
        ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32 => &[32; 4],
        ZE_IMAGE_FORMAT_LAYOUT_10_10_10_2 => &[10, 10, 10, 2],
        ZE_IMAGE_FORMAT_LAYOUT_5_6_5 => &[5, 6, 5],
        ZE_IMAGE_FORMAT_LAYOUT_5_5_5_1 => &[5, 5, 5, 1],
        ZE_IMAGE_FORMAT_LAYOUT_4_4_4_4 => &[4; 4],
        _ => return Ok(None),
    };
    let number = match given.type_ {
        ZE_IMAGE_FORMAT_TYPE_UINT => ChannelType::Unsigned,
        ZE_IMAGE_FORMAT_TYPE_SINT => ChannelType::Signed,
        ZE_IMAGE_FORMAT_TYPE_UNORM => ChannelType::UnsignedNormalized,
        ZE_IMAGE_FORMAT_TYPE_SNORM => ChannelType::SignedNormalized,
        _ => ChannelType::Float,
    };
    let sources = std::array::from_fn(|component| match swizzles[component] {
        ZE_IMAGE_FORMAT_SWIZZLE_1 => Swizzle::One,
        ZE_IMAGE_FORMAT_SWIZZLE_X if component == 3 => Swizzle::One,
        ZE_IMAGE_FORMAT_SWIZZLE_0 | ZE_IMAGE_FORMAT_SWIZZLE_X => Swizzle::Zero,
        ZE_IMAGE_FORMAT_SWIZZLE_D => Swizzle::Channel(0),
        channel => Swizzle::Channel((channel - ZE_IMAGE_FORMAT_SWIZZLE_R) as usize),
    });
    Ok(ImageFormat::new(channels, number, sources))
}

fn check_kind(desc: &ze_image_desc_t) -> Result {
    check_flags(desc.flags, ZE_IMAGE_FLAG_BIAS_UNCACHED).of("desc->flags")?;
    check_enum(desc.type_, ZE_IMAGE_TYPE_BUFFER).of("desc->type")
}

fn shape(desc: &ze_image_desc_t) -> Result<ImageShape> {
    const FORMAT: ApiError = ApiError::new(
        ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT,
        "this image layout, with this type, is not supported",
    );
    check_kind(desc)?;
    let format = format(&desc.format)?.ok_or(FORMAT).of("desc->format")?;
    if desc.miplevels != 0 {
        return Err(Error::Unsupported("an image with mipmaps")).of("desc->miplevels");
    }
    let (width, layers) = (desc.width.try_into().unwrap_or(u32::MAX), desc.arraylevels);
    let (kind, size) = match desc.type_ {
        ZE_IMAGE_TYPE_1D => (ImageKind::Dim1, [width, 1, 1]),
        ZE_IMAGE_TYPE_1DARRAY => (ImageKind::Dim1Array, [width, layers, 1]),
        ZE_IMAGE_TYPE_2D => (ImageKind::Dim2, [width, desc.height, 1]),
        ZE_IMAGE_TYPE_2DARRAY => (ImageKind::Dim2Array, [width, desc.height, layers]),
        ZE_IMAGE_TYPE_3D => (ImageKind::Dim3, [width, desc.height, desc.depth]),
        _ => (ImageKind::Buffer, [width, 1, 1]),
    };
    let max = match kind {
        ImageKind::Buffer => [MAX_BUFFER_PIXELS; 3],
        ImageKind::Dim1 | ImageKind::Dim2 => [MAX_SIDE; 3],
        ImageKind::Dim1Array => [MAX_SIDE, MAX_LAYERS, 1],
        ImageKind::Dim2Array => [MAX_SIDE, MAX_SIDE, MAX_LAYERS],
        ImageKind::Dim3 => [MAX_3D_SIDE; 3],
    };
    let fits = (0..3).all(|axis| (1..=max[axis]).contains(&size[axis]));
    ensure(fits, ZE_RESULT_ERROR_UNSUPPORTED_SIZE, "an image is empty or past the device's limits")
        .of("desc")?;
    Ok(ImageShape { kind, format, size })
}

pub fn zeImageGetProperties(
    _: &'static Device,
    desc: &ze_image_desc_t,
    mut out: Properties<ze_image_properties_t>,
) -> Result {
    check_kind(desc)?;
    let samplerFilterFlags = match format(&desc.format)? {
        None => 0,
        Some(format) if !format.can_filter() => ZE_IMAGE_SAMPLER_FILTER_FLAG_POINT,
        Some(_) => ZE_IMAGE_SAMPLER_FILTER_FLAG_POINT | ZE_IMAGE_SAMPLER_FILTER_FLAG_LINEAR,
    };
    out.set(ze_image_properties_t { samplerFilterFlags, ..Default::default() });
    Ok(())
}

pub fn zeImageCreate(
    context: Arc<Context>,
    device: &'static Device,
    desc: Descriptor<ze_image_desc_t>,
    out: &mut Handle<Image>,
) -> Result {
    if desc.extension::<ze_image_bindless_exp_desc_t>().is_some() {
        return Err(Error::Unsupported("a bindless image")).of("desc->pNext");
    }
    let memory = desc.extension::<ze_zeolite_image_memory_desc_t>().map(|given| Pitched {
        address: given.pointer as u64,
        row_pitch: given.rowPitch,
        slice_pitch: given.slicePitch,
    });
    if memory.is_some_and(|memory| memory.address == 0) {
        return Err(ApiError::NULL_POINTER.of("desc->pNext"));
    }
    let promised = desc.extension::<ze_zeolite_image_usage_desc_t>();
    let usage = ImageUsage {
        is_exclusive: promised.as_ref().is_some_and(|it| it.exclusive != 0),
        is_write_only: promised.as_ref().is_some_and(|it| it.writeOnly != 0),
        is_read_only: desc.flags & ZE_IMAGE_FLAG_KERNEL_WRITE == 0,
    };
    *out = Image::new(context, device, shape(&desc)?, memory, usage).of("desc")?.publish()?;
    Ok(())
}

pub fn zeImageDestroy(image: Handle<Image>) -> Result {
    Image::destroy(image).map(drop)
}

pub fn zeImageGetMemoryPropertiesExp(
    image: Arc<Image>,
    mut out: Properties<ze_image_memory_properties_exp_t>,
) -> Result {
    let Pitched { row_pitch, slice_pitch, .. } = image.pixels;
    let size = slice_pitch.saturating_mul(image.shape.size[2].into());
    let (rowPitch, slicePitch) = (row_pitch, slice_pitch);
    out.set(ze_image_memory_properties_exp_t { size, rowPitch, slicePitch, ..Default::default() });
    Ok(())
}

pub fn zeImageGetAllocPropertiesExt(
    context: Arc<Context>,
    image: Arc<Image>,
    mut out: Properties<ze_image_allocation_ext_properties_t>,
) -> Result {
    let id = super::memory::find(&context, Address(image.argument()))?.id;
    out.set(ze_image_allocation_ext_properties_t { id, ..Default::default() });
    Ok(())
}

pub fn zeSamplerCreate(
    context: Arc<Context>,
    device: &'static Device,
    desc: &ze_sampler_desc_t,
    out: &mut Handle<Sampler>,
) -> Result {
    context.check_has(device).of("hDevice")?;
    check_enum(desc.addressMode, ZE_SAMPLER_ADDRESS_MODE_MIRROR).of("desc->addressMode")?;
    check_enum(desc.filterMode, ZE_SAMPLER_FILTER_MODE_LINEAR).of("desc->filterMode")?;
    let addressing = match desc.addressMode {
        ZE_SAMPLER_ADDRESS_MODE_NONE => Addressing::None,
        ZE_SAMPLER_ADDRESS_MODE_REPEAT => Addressing::Repeat,
        ZE_SAMPLER_ADDRESS_MODE_CLAMP => Addressing::ClampToEdge,
        ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER => Addressing::ClampToBorder,
        _ => Addressing::Mirror,
    };
    let linear = desc.filterMode == ZE_SAMPLER_FILTER_MODE_LINEAR;
    *out = Sampler { addressing, normalized: desc.isNormalized != 0, linear }.publish()?;
    Ok(())
}

pub fn zeSamplerDestroy(sampler: Handle<Sampler>) -> Result {
    Sampler::destroy(sampler).map(drop)
}

/// Sets an argument from the handle of an image or a sampler.
pub fn set_argument(
    kernel: &Kernel,
    index: u32,
    kind: HandleKind,
    size: usize,
    value: Array<u8>,
) -> Result {
    let mut handle = [0; size_of::<ze_image_handle_t>()];
    if size != handle.len() {
        return Err(
            Error::ArgumentSize { index, expected: handle.len() as u32, given: size }.into()
        );
    }
    handle.copy_from_slice(value.required(size).of("pArgValue")?);
    let handle = u64::from_ne_bytes(handle);
    match kind {
        HandleKind::Image { .. } => {
            kernel.set_image(index, &Image::find(handle as _).of("pArgValue")?).of("pArgValue")
        }
        HandleKind::Sampler => {
            let bytes = Sampler::find(handle as _).of("pArgValue")?.bits().to_ne_bytes();
            Ok(kernel.set_argument(index, size, || Some(&bytes))?)
        }
    }
}

type ImageRegion<'a> = Option<&'a ze_image_region_t>;

/// The place and the pixel counts of a region, or of the whole image.
fn locate(image: &Image, region: ImageRegion) -> Result<(Pitched, [u32; 3])> {
    let Some(region) = region else { return Ok((image.pixels, image.shape.size)) };
    // Clients leave zero in the axes that an image does not have.
    let extent = [region.width, region.height.max(1), region.depth.max(1)];
    Ok((
        image.locate([region.originX, region.originY, region.originZ], extent).of("pRegion")?,
        extent,
    ))
}

fn transfer(image: &Image, to: Pitched, from: Pitched, extent: [u32; 3]) -> Transfer {
    let [width, rows, slices] = extent.map(u64::from);
    Transfer { to, from, extent: [width * image.shape.format.pixel_bytes(), rows, slices] }
}

/// The copy of a region to memory. A pitch of zero stands for no gaps.
fn to_memory(
    image: &Image,
    region: ImageRegion,
    memory: Address,
    pitches: [u32; 2],
) -> Result<Transfer> {
    let (from, extent) = locate(image, region)?;
    let or_packed = |pitch: u32, packed: u64| if pitch == 0 { packed } else { pitch.into() };
    let row_pitch = or_packed(pitches[0], image.shape.packed(0, extent).row_pitch);
    let slice_pitch = or_packed(pitches[1], row_pitch * u64::from(extent[1]));
    Ok(transfer(image, Pitched { address: memory.0, row_pitch, slice_pitch }, from, extent))
}

pub fn zeCommandListAppendImageCopy(
    list: List,
    to: Arc<Image>,
    from: Arc<Image>,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    zeCommandListAppendImageCopyRegion(list, to, from, None, None, signal, count, waits)
}

pub fn zeCommandListAppendImageCopyRegion(
    list: List,
    to: Arc<Image>,
    from: Arc<Image>,
    to_region: ImageRegion,
    from_region: ImageRegion,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    let (target, extent) = locate(&to, to_region)?;
    let (source, from_extent) = locate(&from, from_region)?;
    let is_alike = to.shape.format.pixel_bytes() == from.shape.format.pixel_bytes();
    ensure(is_alike, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the images' pixels differ in size")
        .of("hSrcImage")?;
    ensure(extent == from_extent, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the regions differ in size")
        .of("srcRegion")?;
    let transfer = transfer(&to, target, source, extent);
    ensure(!overlaps(&transfer), ZE_RESULT_ERROR_OVERLAPPING_REGIONS, "the regions overlap")
        .of("dstRegion")?;
    append(&list, copy(&list, &list.context, transfer), signal, count, waits)
}

pub fn zeCommandListAppendImageCopyToMemory(
    list: List,
    to: Address,
    from: Arc<Image>,
    region: ImageRegion,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    zeCommandListAppendImageCopyToMemoryExt(list, to, from, region, 0, 0, signal, count, waits)
}

pub fn zeCommandListAppendImageCopyToMemoryExt(
    list: List,
    to: Address,
    from: Arc<Image>,
    region: ImageRegion,
    row_pitch: u32,
    slice_pitch: u32,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    let transfer = to_memory(&from, region, to, [row_pitch, slice_pitch])?;
    append(&list, copy(&list, &list.context, transfer), signal, count, waits)
}

pub fn zeCommandListAppendImageCopyFromMemory(
    list: List,
    to: Arc<Image>,
    from: Address,
    region: ImageRegion,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    zeCommandListAppendImageCopyFromMemoryExt(list, to, from, region, 0, 0, signal, count, waits)
}

pub fn zeCommandListAppendImageCopyFromMemoryExt(
    list: List,
    to: Arc<Image>,
    from: Address,
    region: ImageRegion,
    row_pitch: u32,
    slice_pitch: u32,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    let reverse = to_memory(&to, region, from, [row_pitch, slice_pitch])?;
    let transfer = Transfer { to: reverse.from, from: reverse.to, ..reverse };
    append(&list, copy(&list, &list.context, transfer), signal, count, waits)
}
