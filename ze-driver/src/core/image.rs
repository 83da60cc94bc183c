//! Images: rows of pixels in ordinary memory, and a descriptor through which kernels find them.

use super::{Allocation, Context, Device, Error, FreePolicy, ImageFormat, MemoryKind, Result};
use std::sync::Arc;
use zeolite_abi::{IMAGE_ALIGN, ImageClass, ImageDescriptor, ImageKind};
use zeolite_hal::{Pitched, TextureSource, Textures};

/// Texture units read rows in place if the image and each row are aligned like this.
const TEXTURE_ALIGN: u64 = 512;
const TEXTURE_ROW_ALIGN: u64 = 32;
/// An image's own pixels follow its descriptor.
const DESCRIPTOR_ROOM: u64 = (size_of::<ImageDescriptor>() as u64).next_multiple_of(TEXTURE_ALIGN);

/// What the client has promised of an image.
#[derive(Clone, Copy, Default)]
pub struct ImageUsage {
    /// Kernels write the client's memory only through this image.
    pub is_exclusive: bool,
    pub is_write_only: bool,
    pub is_read_only: bool,
}

#[derive(Clone, Copy)]
pub struct ImageShape {
    pub kind: ImageKind,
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

    /// The pitches of an image that has pixels of its own.
    fn own_pixels(&self, device: &Device) -> Pitched {
        let align = if device.info.target.has_texture_units() { TEXTURE_ROW_ALIGN } else { 1 };
        let row_pitch = self.packed(0, self.size).row_pitch.next_multiple_of(align);
        Pitched { address: 0, row_pitch, slice_pitch: row_pitch * u64::from(self.size[1]) }
    }

    fn texture_source(&self, pixels: Pitched, usage: ImageUsage) -> Option<TextureSource> {
        let (Self { kind, size, format }, ImageUsage { is_exclusive, is_read_only, .. }) =
            (*self, usage);
        let ((channels, channel_bits), number) = (format.uniform_channels()?, format.number);
        Some(TextureSource {
            kind,
            size,
            pixels,
            channels,
            channel_bits,
            number,
            is_exclusive,
            is_read_only,
        })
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
            layout: format
                .layout()
                .filter(|_| pixels.address.is_multiple_of(pixel_bytes))
                .unwrap_or(0),
            ..format.descriptor()
        })
    }
}

/// Device memory that is freed once no command can use it.
struct ImageStorage {
    context: Arc<Context>,
    address: u64,
    textures: Option<Arc<ImageTextures>>,
}

/// A device copies whatever is written at the pixels' addresses to its textures, so those addresses
/// must get no other use before the textures are gone.
struct ImageTextures {
    _textures: Box<dyn Textures>,
    _pixels: Option<Arc<Allocation>>,
}

impl Drop for ImageStorage {
    fn drop(&mut self) {
        if let Some(textures) = self.textures.take() {
            self.context.drop_after_commands(textures);
        }
        // This fails only if the context has been destroyed, which freed the memory.
        let _ = self.context.free(self.address, FreePolicy::Defer);
    }
}

pub struct Image {
    pub shape: ImageShape,
    pub pixels: Pitched,
    pub device: &'static Device,
    pub(super) class: ImageClass,
    descriptor: ImageDescriptor,
    storage: ImageStorage,
}

impl Image {
    /// Over the client's `memory`, or else with pixels of its own.
    pub fn new(
        context: Arc<Context>,
        device: &'static Device,
        shape: ImageShape,
        memory: Option<Pitched>,
        usage: ImageUsage,
    ) -> Result<Self> {
        context.check_has(device)?;
        let own = shape.own_pixels(device);
        let own_bytes = own.slice_pitch * u64::from(shape.size[2]);
        let own_bytes = if memory.is_some() { 0 } else { own_bytes };
        if own_bytes > device.info.memory.max_allocation {
            return Err(zeolite_hal::Error::OutOfDeviceMemory.into());
        }
        let bytes = DESCRIPTOR_ROOM + own_bytes.next_multiple_of(IMAGE_ALIGN);
        let address = context.allocate(MemoryKind::Device, Some(device), bytes, TEXTURE_ALIGN)?;
        let mut storage = ImageStorage { context, address, textures: None };
        let pixels = memory.unwrap_or(Pitched { address: address + DESCRIPTOR_ROOM, ..own });
        super::checks::define_all(pixels.address);
        let mut descriptor = shape.descriptor(pixels)?;
        let usage = ImageUsage { is_exclusive: memory.is_none() || usage.is_exclusive, ..usage };
        let source = shape.texture_source(pixels, usage).filter(|_| !usage.is_write_only);
        let class = match source.and_then(|source| device.hal.create_textures(&source)) {
            Some(textures) => {
                (descriptor.has_textures, descriptor.textures) = (1, textures.handles());
                descriptor.has_surface = textures.surface().is_some().into();
                descriptor.surface = textures.surface().unwrap_or(0);
                let _pixels =
                    storage.context.find(pixels.address).filter(|it| it.is_device_memory());
                storage.textures = Some(Arc::new(ImageTextures { _textures: textures, _pixels }));
                shape.format.class()
            }
            None if device.info.target.has_texture_units() => ImageClass::Any,
            None => ImageClass::default(),
        };
        let image = Self { shape, pixels, device, class, descriptor, storage };
        // SAFETY: the allocation starts with room for the descriptor.
        unsafe { device.write(address, image.descriptor_bytes())? };
        Ok(image)
    }

    pub(super) fn descriptor_bytes(&self) -> &[u8] {
        let start = (&raw const self.descriptor).cast();
        // SAFETY: a descriptor is numbers with no padding between them.
        unsafe { std::slice::from_raw_parts(start, size_of::<ImageDescriptor>()) }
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
