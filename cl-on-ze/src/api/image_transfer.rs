//! Reading, writing, copying, filling and mapping images.
#![expect(clippy::too_many_arguments, reason = "the specification's signatures")]

use super::buffer::check_bounds;
use super::enqueue::Enqueue;
use super::image::axis_pitches;
use super::prelude::*;
use super::rectangle::{extent, triple};
use super::transfer::{check_host_reads, check_host_writes, check_mapping};
use crate::core::{Buffer, CommandBody, MemoryRef};
use std::ffi::c_void;
use std::sync::Arc;

type PitchedRef = (MemoryRef, [usize; 2]);

/// A box of pixels that lies in an image.
struct ImageRegion {
    memory: Arc<Buffer>,
    kind: cl_mem_object_type,
    origin: [usize; 3],
    /// Of the first byte.
    offset: usize,
    pitches: [usize; 2],
    /// Bytes per row, rows per slice, and slices.
    extent: [usize; 3],
}

impl ImageRegion {
    fn new(enqueue: &Enqueue, image: cl_mem, origin: In<usize>, region: In<usize>) -> Result<Self> {
        let memory = enqueue.memory(image).of("image")?;
        let layout = memory.image_layout()?;
        ensure!(
            enqueue.queue.device.has.images,
            CL_INVALID_OPERATION,
            "command_queue",
            "its device has no images"
        )?;
        let (origin, pixels) = (triple(origin, "origin")?, extent(region)?);
        let fits =
            (0..3).all(|axis| origin[axis].saturating_add(pixels[axis]) <= layout.size[axis]);
        ensure!(
            fits,
            CL_INVALID_VALUE,
            "region",
            "{pixels:?} pixels at {origin:?} do not fit in an image of {:?}",
            layout.size
        )?;
        let (kind, pitches, pixel_bytes) =
            (layout.kind, layout.pitches, layout.format.pixel_bytes());
        let offset = origin[0] * pixel_bytes + origin[1] * pitches[0] + origin[2] * pitches[1];
        let extent = [pixels[0] * pixel_bytes, pixels[1], pixels[2]];
        Ok(Self { memory, kind, origin, offset, pitches, extent })
    }

    fn in_image(&self) -> PitchedRef {
        (self.memory.place(self.offset), self.pitches)
    }

    fn on_host(&self, address: Option<usize>, pitches: [usize; 2]) -> Result<PitchedRef> {
        let address = address.ok_or_else(|| error!(CL_INVALID_VALUE, "ptr", "it is null"))?;
        let too_small = || {
            error!(
                CL_INVALID_VALUE,
                "row_pitch", "the pitches {pitches:?} are too small for the region"
            )
        };
        Ok((
            MemoryRef::host(address),
            axis_pitches(self.kind, self.extent, pitches).ok_or_else(too_small)?,
        ))
    }

    /// The same pixels, with no gaps, in a buffer other than the one that holds the image.
    fn in_buffer(&self, buffer: &Arc<Buffer>, offset: usize) -> Result<PitchedRef> {
        let is_own = self.memory.associated().is_some_and(|own| Arc::ptr_eq(own, buffer));
        ensure!(!is_own, CL_INVALID_MEM_OBJECT, "buffer", "it is the one that holds the image")?;
        let [row, rows, slices] = self.extent;
        check_bounds(buffer, offset, row * rows * slices)?;
        Ok((buffer.place(offset), [row, row * rows]))
    }
}

pub fn enqueue_read_image(
    queue: cl_command_queue,
    image: cl_mem,
    blocking: bool,
    origin: In<usize>,
    region: In<usize>,
    row_pitch: usize,
    slice_pitch: usize,
    to: Out,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, count, waits, event)?.blocking(blocking);
    let region = ImageRegion::new(&enqueue, image, origin, region)?;
    let (to, from) = (region.on_host(to.address(), [row_pitch, slice_pitch])?, region.in_image());
    check_host_reads(&region.memory).of("image")?;
    enqueue.submit(CL_COMMAND_READ_IMAGE, CommandBody::CopyBox { to, from, extent: region.extent })
}

pub fn enqueue_write_image(
    queue: cl_command_queue,
    image: cl_mem,
    blocking: bool,
    origin: In<usize>,
    region: In<usize>,
    row_pitch: usize,
    slice_pitch: usize,
    from: In,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, count, waits, event)?.blocking(blocking);
    let region = ImageRegion::new(&enqueue, image, origin, region)?;
    let (to, from) = (region.in_image(), region.on_host(from.address(), [row_pitch, slice_pitch])?);
    check_host_writes(&region.memory).of("image")?;
    enqueue.submit(CL_COMMAND_WRITE_IMAGE, CommandBody::CopyBox { to, from, extent: region.extent })
}

pub fn enqueue_copy_image(
    queue: cl_command_queue,
    source: cl_mem,
    target: cl_mem,
    source_origin: In<usize>,
    target_origin: In<usize>,
    region: In<usize>,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    copy_image(
        Enqueue::new(queue, count, waits, event)?,
        source,
        target,
        source_origin,
        target_origin,
        region,
    )
}

pub fn copy_image(
    enqueue: Enqueue,
    source: cl_mem,
    target: cl_mem,
    source_origin: In<usize>,
    target_origin: In<usize>,
    region: In<usize>,
) -> Result<()> {
    let read = ImageRegion::new(&enqueue, source, source_origin, region).of("src_image")?;
    let written = ImageRegion::new(&enqueue, target, target_origin, region).of("dst_image")?;
    let alike = read.memory.image_layout()?.format == written.memory.image_layout()?.format;
    ensure!(
        alike,
        CL_IMAGE_FORMAT_MISMATCH,
        "dst_image",
        "its format differs from that of src_image"
    )?;
    let pixels = extent(region)?;
    let meet = (0..3).all(|axis| read.origin[axis].abs_diff(written.origin[axis]) < pixels[axis]);
    ensure!(
        !(meet && source == target),
        CL_MEM_COPY_OVERLAP,
        "dst_origin",
        "the two regions of the image overlap"
    )?;
    let (to, from) = (written.in_image(), read.in_image());
    enqueue.submit(CL_COMMAND_COPY_IMAGE, CommandBody::CopyBox { to, from, extent: read.extent })
}

pub fn enqueue_copy_image_to_buffer(
    queue: cl_command_queue,
    image: cl_mem,
    buffer: cl_mem,
    origin: In<usize>,
    region: In<usize>,
    offset: usize,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    copy_image_to_buffer(
        Enqueue::new(queue, count, waits, event)?,
        image,
        buffer,
        origin,
        region,
        offset,
    )
}

pub fn copy_image_to_buffer(
    enqueue: Enqueue,
    image: cl_mem,
    buffer: cl_mem,
    origin: In<usize>,
    region: In<usize>,
    offset: usize,
) -> Result<()> {
    let (buffer, region) =
        (enqueue.buffer(buffer)?, ImageRegion::new(&enqueue, image, origin, region)?);
    let (to, from, extent) = (region.in_buffer(&buffer, offset)?, region.in_image(), region.extent);
    enqueue.submit(CL_COMMAND_COPY_IMAGE_TO_BUFFER, CommandBody::CopyBox { to, from, extent })
}

pub fn enqueue_copy_buffer_to_image(
    queue: cl_command_queue,
    buffer: cl_mem,
    image: cl_mem,
    offset: usize,
    origin: In<usize>,
    region: In<usize>,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    copy_buffer_to_image(
        Enqueue::new(queue, count, waits, event)?,
        buffer,
        image,
        offset,
        origin,
        region,
    )
}

pub fn copy_buffer_to_image(
    enqueue: Enqueue,
    buffer: cl_mem,
    image: cl_mem,
    offset: usize,
    origin: In<usize>,
    region: In<usize>,
) -> Result<()> {
    let (buffer, region) =
        (enqueue.buffer(buffer)?, ImageRegion::new(&enqueue, image, origin, region)?);
    let (to, from, extent) = (region.in_image(), region.in_buffer(&buffer, offset)?, region.extent);
    enqueue.submit(CL_COMMAND_COPY_BUFFER_TO_IMAGE, CommandBody::CopyBox { to, from, extent })
}

pub fn enqueue_fill_image(
    queue: cl_command_queue,
    image: cl_mem,
    colour: In,
    origin: In<usize>,
    region: In<usize>,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    fill_image(Enqueue::new(queue, count, waits, event)?, image, colour, origin, region)
}

pub fn fill_image(
    enqueue: Enqueue,
    image: cl_mem,
    colour: In,
    origin: In<usize>,
    region: In<usize>,
) -> Result<()> {
    let region = ImageRegion::new(&enqueue, image, origin, region)?;
    let colour =
        colour.cast().get(0).ok_or_else(|| error!(CL_INVALID_VALUE, "fill_color", "it is null"))?;
    let pattern = region.memory.image_layout()?.format.encode(colour);
    let work = CommandBody::FillBox { to: region.in_image(), extent: region.extent, pattern };
    enqueue.submit(CL_COMMAND_FILL_IMAGE, work)
}

pub fn enqueue_map_image(
    queue: cl_command_queue,
    image: cl_mem,
    blocking: bool,
    flags: cl_map_flags,
    origin: In<usize>,
    region: In<usize>,
    row_pitch: Out<usize>,
    slice_pitch: Out<usize>,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<*mut c_void> {
    let enqueue = Enqueue::new(queue, count, waits, event)?.blocking(blocking);
    let ImageRegion { memory, offset, extent, .. } =
        ImageRegion::new(&enqueue, image, origin, region)?;
    let [row, slice] = memory.image_layout()?.reported_pitches();
    ensure!(!row_pitch.is_null(), CL_INVALID_VALUE, "image_row_pitch", "it is null")?;
    ensure!(
        slice == 0 || !slice_pitch.is_null(),
        CL_INVALID_VALUE,
        "image_slice_pitch",
        "it is null"
    )?;
    check_mapping(&memory, flags)?;
    let pointer =
        memory.map(flags, offset, extent, |work| enqueue.submit(CL_COMMAND_MAP_IMAGE, work))?;
    row_pitch.set(row);
    slice_pitch.set(slice);
    Ok(pointer as *mut c_void)
}
