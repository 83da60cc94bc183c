//! Images and samplers. An image is a view of a buffer, so copies and maps are a buffer's; only
//! kernels need Level Zero's image over the same memory.

use super::{Context, Device, ImageFormat};
use crate::Result;
use crate::handle::{Handle, object};
use crate::ze::{Pitched, Resource};
use level_zero_sys::zeolite::ze_zeolite_image_usage_desc_t;
use level_zero_sys::*;
use opencl_sys::*;
use std::sync::Arc;

/// One image or sampler, for each device of a context that has images.
#[derive(Clone)]
pub struct Resources(Arc<[(&'static Device, Resource)]>);

impl Resources {
    fn new(context: &Context, make: impl Fn(&Device) -> Result<Resource>) -> Result<Self> {
        let made = context.image_devices().map(|device| Ok((device, make(device)?)));
        made.collect::<Result<_>>().map(Self).map_err(|error| context.explain(error))
    }

    pub(super) fn on(&self, device: &Device) -> Result<&Resource> {
        let found = device.nearest(&self.0, |(own, _)| own).map(|at| &self.0[at]);
        found.map(|(_, resource)| resource).ok_or_else(|| {
            error!(CL_INVALID_ARG_VALUE, "arg_value", "a device of the kernel has no images")
        })
    }
}

impl Context {
    pub fn image_devices(&self) -> impl Iterator<Item = &'static Device> {
        self.devices.iter().copied().filter(|device| device.has.images)
    }

    pub fn check_has_images(&self) -> Result<()> {
        ensure!(
            self.image_devices().next().is_some(),
            CL_INVALID_OPERATION,
            "context",
            "none of its devices has images"
        )
    }
}

/// The layers of an array are its last axis, as in the origins and regions of commands.
pub struct ImageLayout {
    pub kind: cl_mem_object_type,
    pub format: ImageFormat,
    /// Pixels along each axis, and 1 beyond the last.
    pub size: [usize; 3],
    /// Bytes from one step to the next along the second and the third axis.
    pub pitches: [usize; 2],
}

impl ImageLayout {
    pub fn bytes(&self) -> usize {
        self.pitches[1].saturating_mul(self.size[2])
    }

    /// The row and slice pitch as OpenCL gives them.
    pub fn reported_pitches(&self) -> [usize; 2] {
        match self.kind {
            CL_MEM_OBJECT_IMAGE1D_ARRAY => [self.pitches[0]; 2],
            CL_MEM_OBJECT_IMAGE2D_ARRAY | CL_MEM_OBJECT_IMAGE3D => self.pitches,
            _ => [self.pitches[0], 0],
        }
    }

    fn for_level_zero(&self, flags: cl_mem_flags) -> ze_image_desc_t {
        let [width, second, third] = self.size.map(|size| size as u32);
        let (type_, height, depth, arraylevels) = match self.kind {
            CL_MEM_OBJECT_IMAGE1D => (ZE_IMAGE_TYPE_1D, 1, 1, 0),
            CL_MEM_OBJECT_IMAGE1D_ARRAY => (ZE_IMAGE_TYPE_1DARRAY, 1, 1, second),
            CL_MEM_OBJECT_IMAGE2D => (ZE_IMAGE_TYPE_2D, second, 1, 0),
            CL_MEM_OBJECT_IMAGE2D_ARRAY => (ZE_IMAGE_TYPE_2DARRAY, second, 1, third),
            CL_MEM_OBJECT_IMAGE3D => (ZE_IMAGE_TYPE_3D, second, third, 0),
            _ => (ZE_IMAGE_TYPE_BUFFER, 1, 1, 0),
        };
        ze_image_desc_t {
            flags: if flags & CL_MEM_READ_ONLY == 0 { ZE_IMAGE_FLAG_KERNEL_WRITE } else { 0 },
            type_,
            format: self.format.for_level_zero(),
            width: width.into(),
            height,
            depth,
            arraylevels,
            ..Default::default()
        }
    }
}

/// What makes a memory object an image.
pub struct Image {
    pub layout: ImageLayout,
    /// The buffer under it is the application's, not one of its own.
    pub shares_buffer: bool,
    pub(super) resources: Resources,
}

impl Image {
    pub fn new(
        context: &Context,
        layout: ImageLayout,
        address: usize,
        shares_buffer: bool,
        flags: cl_mem_flags,
    ) -> Result<Self> {
        let [row_pitch, slice_pitch] = layout.pitches;
        let usage = ze_zeolite_image_usage_desc_t {
            exclusive: (!shares_buffer && context.find_shared(address).is_none()).into(),
            writeOnly: (flags & CL_MEM_WRITE_ONLY != 0).into(),
            ..Default::default()
        };
        let resources = Resources::new(context, |device| {
            let address = context.address_for_kernels(address, device)?;
            let memory = Pitched { address, row_pitch, slice_pitch };
            Resource::image(&context.ze, &device.ze, layout.for_level_zero(flags), memory, usage)
        })?;
        Ok(Self { layout, shares_buffer, resources })
    }
}

#[derive(Clone, Copy)]
pub struct SamplerModes {
    pub normalized: bool,
    pub addressing: cl_addressing_mode,
    pub filter: cl_filter_mode,
}

pub struct Sampler {
    handle: Handle<Self>,
    pub context: Arc<Context>,
    pub modes: SamplerModes,
    /// As the application gave them.
    pub properties: Vec<cl_sampler_properties>,
    pub(super) resources: Resources,
}

object!(Sampler, CL_INVALID_SAMPLER, "sampler");

impl Sampler {
    pub fn new(
        context: Arc<Context>,
        modes: SamplerModes,
        properties: Vec<cl_sampler_properties>,
    ) -> Result<Arc<Self>> {
        let addressing = match modes.addressing {
            CL_ADDRESS_NONE => ZE_SAMPLER_ADDRESS_MODE_NONE,
            CL_ADDRESS_CLAMP_TO_EDGE => ZE_SAMPLER_ADDRESS_MODE_CLAMP,
            CL_ADDRESS_CLAMP => ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER,
            CL_ADDRESS_REPEAT => ZE_SAMPLER_ADDRESS_MODE_REPEAT,
            CL_ADDRESS_MIRRORED_REPEAT => ZE_SAMPLER_ADDRESS_MODE_MIRROR,
            _ => {
                return Err(error!(
                    CL_INVALID_VALUE,
                    "addressing_mode", "{:#x} is not an addressing mode", modes.addressing
                ));
            }
        };
        let filter = match modes.filter {
            CL_FILTER_NEAREST => ZE_SAMPLER_FILTER_MODE_NEAREST,
            CL_FILTER_LINEAR => ZE_SAMPLER_FILTER_MODE_LINEAR,
            _ => {
                return Err(error!(
                    CL_INVALID_VALUE,
                    "filter_mode", "{:#x} is not a filter mode", modes.filter
                ));
            }
        };
        context.check_has_images()?;
        let resources = Resources::new(&context, |device| {
            Resource::sampler(&context.ze, &device.ze, addressing, filter, modes.normalized)
        })?;
        Ok(Arc::new(Self { handle: Handle::new(), context, modes, properties, resources }))
    }
}
