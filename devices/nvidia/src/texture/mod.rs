//! An image's texture objects, one for each sampler.
//!
//! They can read the image's own rows in one or two dimensions, if those are aligned. Other images
//! get a [mirror](mirror). So do those that kernels only read, since tiles are up to half as fast
//! again as rows for a kernel that walks across the rows.

mod descriptors;
mod mirror;

pub use descriptors::{ArrayDescriptor, ResourceDescriptor, TextureDescriptor};
pub use mirror::Mirrors;

use crate::cuda::{self, CudaHandle, call, fetch};
use crate::gpu::{Current, NvidiaGpu, Residence};
use mirror::Mirror;
use std::sync::Arc;
use zeolite_abi::{Addressing, Sampler, TEXTURES_PER_IMAGE};
use zeolite_hal::{Error, Result, TextureSource, Textures};

/// An image that can be read in place gets a mirror only while all of them take this part of the card.
const OPTIONAL_MIRRORS_SHARE: u64 = 8;

pub struct ImageTextures {
    gpu: Arc<NvidiaGpu>,
    handles: [u64; TEXTURES_PER_IMAGE],
    /// Samplers may share one.
    objects: Vec<(TextureDescriptor, u64)>,
    mirror: Option<Mirror>,
    surface: Option<u64>,
}

impl ImageTextures {
    pub fn new(gpu: &Arc<NvidiaGpu>, image: &TextureSource) -> Result<Self> {
        let cuda = gpu.enter()?;
        let residence = cuda.residence(image.pixels.address);
        let may_mirror =
            image.is_exclusive && residence == Residence::Device && image.kind.axes() > 1;
        let has_room =
            || gpu.mirrors.bytes_with(image) <= gpu.info.memory.bytes / OPTIONAL_MIRRORS_SHARE;
        let prefers_mirror = may_mirror && image.is_read_only && has_room();
        let attempt = |rows: Option<&ResourceDescriptor>| {
            let (handles, objects) = Default::default();
            let mut made = Self { gpu: gpu.clone(), handles, objects, mirror: None, surface: None };
            match rows {
                Some(rows) => made.create_objects(&cuda, image, rows)?,
                None => made.create_mirror(&cuda, image)?,
            }
            Ok(made)
        };
        let in_place = || match ResourceDescriptor::in_place(image) {
            Some(rows) if residence != Residence::Pageable => attempt(Some(&rows)),
            _ => Err(Error::Unsupported("a texture of these rows".into())),
        };
        if prefers_mirror {
            return attempt(None).or_else(|_| in_place());
        }
        in_place().or_else(|error| if may_mirror { attempt(None) } else { Err(error) })
    }

    fn create_objects(
        &mut self,
        cuda: &Current,
        image: &TextureSource,
        memory: &ResourceDescriptor,
    ) -> Result<()> {
        use Addressing::*;
        for addressing in [ClampToEdge, ClampToBorder, Repeat, Mirror] {
            for (normalized, linear) in [(false, false), (false, true), (true, false), (true, true)]
            {
                let sampler = Sampler { addressing, normalized, linear };
                let wanted = TextureDescriptor::new(image, sampler);
                let known = self.objects.iter().find(|(known, _)| *known == wanted);
                self.handles[sampler.texture_index()] = match known {
                    Some(&(_, handle)) => handle,
                    Option::None => {
                        // SAFETY: both descriptors are whole, and no memory is read yet.
                        let handle = unsafe {
                            fetch!(cuda, cuTexObjectCreate(memory, &wanted, std::ptr::null()))
                        }?;
                        self.objects.push((wanted, handle));
                        handle
                    }
                };
            }
        }
        Ok(())
    }

    fn create_mirror(&mut self, cuda: &Current, image: &TextureSource) -> Result<()> {
        // SAFETY: the descriptors are whole, and the stream lives until its copy is over.
        unsafe {
            let array = fetch!(cuda, cuArray3DCreate_v2(&ArrayDescriptor::of(image)))?;
            let mirror = *self.mirror.insert(Mirror { image: *image, array });
            let memory = ResourceDescriptor::array(array);
            self.surface = Some(fetch!(cuda, cuSurfObjectCreate(&memory))?);
            self.create_objects(cuda, image, &memory)?;
            let stream: CudaHandle = fetch!(cuda, cuStreamCreate(cuda::STREAM_NON_BLOCKING))?;
            let copied =
                mirror.update_all(cuda, stream).and(call!(cuda, cuStreamSynchronize(stream)));
            copied.and(call!(cuda, cuStreamDestroy_v2(stream)))?;
            self.gpu.mirrors.add(mirror);
        }
        Ok(())
    }
}

impl Textures for ImageTextures {
    fn handles(&self) -> [u64; TEXTURES_PER_IMAGE] {
        self.handles
    }

    fn surface(&self) -> Option<u64> {
        self.surface
    }
}

impl Drop for ImageTextures {
    fn drop(&mut self) {
        let Self { mirror, surface, .. } = *self;
        if mirror.is_none() && self.objects.is_empty() {
            return;
        }
        mirror.inspect(|mirror| self.gpu.mirrors.remove(mirror));
        let (gpu, objects) = (self.gpu.clone(), std::mem::take(&mut self.objects));
        // SAFETY: the objects are ours, and no kernel uses them any more.
        let destroy = move |cuda: &Current| unsafe {
            objects.iter().try_for_each(|&(_, handle)| call!(cuda, cuTexObjectDestroy(handle)))?;
            surface.map_or(Ok(()), |surface| call!(cuda, cuSurfObjectDestroy(surface)))?;
            mirror.map_or(Ok(()), |mirror| call!(cuda, cuArrayDestroy(mirror.array)))
        };
        // A GPU has about a million textures, so they must not pile up without end either.
        const WEIGHT: u64 = 256 << 10;
        let bytes = WEIGHT + mirror.map_or(0, |mirror| mirror.bytes());
        self.gpu.idle.run(bytes, move || gpu.release(destroy));
    }
}
