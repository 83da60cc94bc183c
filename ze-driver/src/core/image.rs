//! Images: rows of pixels in ordinary memory, and a descriptor through which kernels find them.

use super::{Context, Device, Error, FreePolicy, ImageFormat, MemoryKind, Result};
use std::sync::Arc;
use zeolite_abi::{IMAGE_ALIGN, ImageDescriptor};
use zeolite_hal::Pitched;

/// An image's own pixels follow its descriptor, on a new cache line.
const DESCRIPTOR_ROOM: u64 = (size_of::<ImageDescriptor>() as u64).next_multiple_of(128);

#[derive(Clone, Copy)]
pub struct ImageShape {
    pub format: ImageFormat,
    /// As [`ImageDescriptor::size`]. None is zero.
    pub size: [u32; 3],
}

impl ImageShape {
    /// Rows and slices of `extent` pixels, with no gaps, at `address`.
    pub fn packed(&self, address: u64, extent: [u32; 3]) -> Pitched {
        let row_pitch = u64::from(extent[0]) * self.format.pixel_bytes();
        Pitched { address, row_pitch, slice_pitch: row_pitch * u64::from(extent[1]) }
    }

    fn descriptor(&self, pixels: Pitched) -> Result<ImageDescriptor> {
        let (format, pixel_bytes) = (&self.format, self.format.pixel_bytes());
        let in_pixels = |pitch: u64, least: u64| {
            let fits = pitch >= least && pitch.is_multiple_of(pixel_bytes);
            let pitch = u32::try_from(pitch / pixel_bytes).ok().filter(|_| fits);
            pitch.ok_or(Error::Invalid(
                "a pitch is too small, too large or no whole number of pixels",
            ))
        };
        if !pixels.address.is_multiple_of(IMAGE_ALIGN) {
            return Err(Error::Invalid("an image's memory is not aligned to 4 bytes"));
        }
        let row = in_pixels(pixels.row_pitch, self.packed(0, self.size).row_pitch)?;
        let slice = match self.size {
            [_, _, 1] => 0,
            [_, rows, _] => in_pixels(pixels.slice_pitch, pixels.row_pitch * u64::from(rows))?,
        };
        Ok(ImageDescriptor {
            pixels: pixels.address,
            size: self.size,
            pitch: [row, slice],
            pixel_shift: pixel_bytes.ilog2(),
            encoding: format.encoding(),
            channel_order: format.channel_order(),
            channel_type: format.channel_type(),
            components: std::array::from_fn(|index| format.component(index)),
        })
    }
}

/// Device memory that is freed once no command can use it.
struct ImageStorage {
    context: Arc<Context>,
    address: u64,
}

impl Drop for ImageStorage {
    fn drop(&mut self) {
        // This fails only if the context has been destroyed, which freed the memory.
        let _ = self.context.free(self.address, FreePolicy::Defer);
    }
}

pub struct Image {
    pub shape: ImageShape,
    pub pixels: Pitched,
    pub device: &'static Device,
    storage: ImageStorage,
}

impl Image {
    /// Over the client's `memory`, or else with pixels of its own.
    pub fn new(
        context: Arc<Context>,
        device: &'static Device,
        shape: ImageShape,
        memory: Option<Pitched>,
    ) -> Result<Self> {
        context.check_has(device)?;
        let own_bytes = shape.packed(0, shape.size).slice_pitch * u64::from(shape.size[2]);
        let own_bytes = if memory.is_some() { 0 } else { own_bytes };
        if own_bytes > device.info.memory.max_allocation {
            return Err(zeolite_hal::Error::OutOfDeviceMemory.into());
        }
        let bytes = DESCRIPTOR_ROOM + own_bytes.next_multiple_of(IMAGE_ALIGN);
        let address = context.allocate(MemoryKind::Device, Some(device), bytes, 128)?;
        let storage = ImageStorage { context, address };
        let pixels = memory.unwrap_or(shape.packed(address + DESCRIPTOR_ROOM, shape.size));
        let descriptor = shape.descriptor(pixels)?;
        let (from, bytes) = (&raw const descriptor as u64, size_of_val(&descriptor) as u64);
        // SAFETY: the allocation starts with room for the descriptor.
        unsafe { device.hal.copy_now(address, from, bytes)? };
        Ok(Self { shape, pixels, device, storage })
    }

    /// The address of the descriptor.
    pub fn argument(&self) -> u64 {
        self.storage.address
    }

    /// No pixel lies further from the first.
    pub(super) fn span(&self) -> u64 {
        let [_, rows, slices] = self.shape.size.map(u64::from);
        let last_slice = self.pixels.slice_pitch.saturating_mul(slices - 1);
        last_slice.saturating_add(self.pixels.row_pitch * rows)
    }

    /// The place of a box of pixels, if the image holds it.
    pub fn locate(&self, origin: [u32; 3], extent: [u32; 3]) -> Result<Pitched> {
        let [x, y, z] = origin.map(u64::from);
        let end = |axis: usize| u64::from(origin[axis]) + u64::from(extent[axis]);
        if (0..3).any(|axis| end(axis) > self.shape.size[axis].into()) {
            return Err(Error::Invalid("the region is not inside the image"));
        }
        let Pitched { address, row_pitch, slice_pitch } = self.pixels;
        let offset = x * self.shape.format.pixel_bytes() + y * row_pitch + z * slice_pitch;
        Ok(Pitched { address: address + offset, ..self.pixels })
    }
}
