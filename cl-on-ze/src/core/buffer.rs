//! Memory objects: buffers, and the sub-buffers and images that are views of one.

use super::{BASE_ALIGN, Context, Destructors, Image, ImageLayout, SharedKind};
use crate::Result;
use crate::handle::{Handle, Object, object};
use crate::ze::{Placement, ZeAllocation};
use opencl_sys::*;
use std::sync::{Arc, Mutex};
use zeolite_process::lock;

/// A dead buffer of this size is worth a thread that frees it as soon as it can.
const URGENT_BYTES: usize = 64 << 20;

pub struct Buffer {
    handle: Handle<Self>,
    pub context: Arc<Context>,
    pub flags: cl_mem_flags,
    /// As the application gave them.
    pub properties: Vec<cl_mem_properties>,
    pub size: usize,
    /// Where kernels find it, or its nominal address if it is [movable](super::movable).
    pub address: usize,
    /// The application's memory, under `CL_MEM_USE_HOST_PTR`.
    pub host_pointer: Option<usize>,
    /// A view's buffer and its offset there.
    pub parent: Option<(Arc<Buffer>, usize)>,
    pub image: Option<Box<Image>>,
    pub pipe: Option<zeolite_clc::pipe::PipeLayout>,
    /// The host can use `address` too.
    pub(super) host_visible: bool,
    allocation: Option<ZeAllocation>,
    /// What is mapped in place of memory that the host cannot see.
    pub(super) staging: Mutex<Option<ZeAllocation>>,
    pub(super) mappings: Mutex<Vec<MappedRegion>>,
    pub destructors: Destructors,
}

object!(Buffer, CL_INVALID_MEM_OBJECT, "memobj");

/// What a new buffer holds.
#[derive(Clone, Copy)]
pub enum InitialContents {
    Undefined,
    /// An address, and how many bytes from there the buffer starts with.
    CopyOf(usize, usize),
    /// The application's memory at this address is the buffer, or its copy on the host.
    Use(usize),
    /// As `Use`, but kernels need a copy elsewhere.
    Shadow(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct MappedRegion {
    pub pointer: usize,
    pub offset: usize,
    pub extent: [usize; 3],
    pub flags: cl_map_flags,
}

/// Where a buffer lives: its address, its allocation, and whether the host can see it.
type BufferStorage = (usize, Option<ZeAllocation>, bool);

fn allocate(context: &Context, size: usize, contents: InitialContents) -> Result<BufferStorage> {
    let on_host = context.devices.iter().all(|device| device.ze.shares_host_memory);
    if let InitialContents::Use(pointer) = contents {
        if let Some(range) = context.find_shared(pointer) {
            let is_visible = range.kind != SharedKind::Device && !context.has_host_view(pointer);
            return Ok((pointer, None, on_host || is_visible));
        }
        // A GPU refuses memory in which it cannot safely work, and gets a copy.
        if on_host
            && context.ze.driver.has.host_pointer
            && let Ok(import) = context.ze.allocate(Placement::Imported(pointer), size, 0)
        {
            return Ok((pointer, Some(import), true));
        }
    }
    let source = match contents {
        InitialContents::Undefined => None,
        InitialContents::CopyOf(pointer, length) => Some((pointer, length)),
        InitialContents::Use(pointer) | InitialContents::Shadow(pointer) => Some((pointer, size)),
    };
    if context.movable.is_tracked {
        return Ok((context.add_movable_buffer(size, source)?, None, false));
    }
    // The checker knows which bytes have been written only if the host writes them by commands.
    let on_host = on_host && zeolite_settings::get().check.is_none();
    // Host memory is the one kind that several devices are all sure to reach.
    let placement = match context.devices[..] {
        [device] if !on_host => Placement::Device(&device.ze),
        _ => Placement::Host,
    };
    let allocation = context.reclaiming(|| context.ze.allocate(placement, size, BASE_ALIGN))?;
    if let Some((pointer, length)) = source {
        context.copy_now(allocation.address, pointer, length)?;
    }
    Ok((allocation.address, Some(allocation), matches!(placement, Placement::Host)))
}

impl Buffer {
    pub fn new(
        context: Arc<Context>,
        flags: cl_mem_flags,
        properties: Vec<cl_mem_properties>,
        size: usize,
        contents: InitialContents,
    ) -> Result<Arc<Self>> {
        let (address, allocation, host_visible) = allocate(&context, size, contents)?;
        Ok(Arc::new(Self {
            handle: Handle::new(),
            context,
            flags,
            properties,
            size,
            address,
            host_pointer: match contents {
                InitialContents::Use(pointer) | InitialContents::Shadow(pointer) => Some(pointer),
                _ => None,
            },
            parent: None,
            image: None,
            pipe: None,
            host_visible,
            allocation,
            staging: Mutex::default(),
            mappings: Mutex::default(),
            destructors: Destructors::default(),
        }))
    }

    pub fn sub_buffer(
        self: Arc<Self>,
        flags: cl_mem_flags,
        offset: usize,
        size: usize,
    ) -> Arc<Self> {
        Arc::new(self.view(flags, offset, size))
    }

    pub fn view_as(
        self: Arc<Self>,
        image: Image,
        flags: cl_mem_flags,
        properties: Vec<cl_mem_properties>,
    ) -> Arc<Self> {
        let mut view = self.view(flags, 0, image.layout.bytes());
        (view.image, view.properties) = (Some(image.into()), properties);
        Arc::new(view)
    }

    fn view(self: Arc<Self>, flags: cl_mem_flags, offset: usize, size: usize) -> Self {
        Self {
            handle: Handle::new(),
            context: self.context.clone(),
            flags,
            properties: Vec::new(),
            size,
            address: self.address + offset,
            host_pointer: self.host_pointer.map(|pointer| pointer + offset),
            host_visible: self.host_visible,
            parent: Some((self, offset)),
            image: None,
            pipe: None,
            allocation: None,
            staging: Mutex::default(),
            mappings: Mutex::default(),
            destructors: Destructors::default(),
        }
    }

    /// Finds a memory object that is neither an image nor a pipe.
    pub fn lookup_plain(raw: cl_mem) -> Result<Arc<Self>> {
        let memory = Self::lookup(raw)?;
        ensure!(memory.image.is_none(), CL_INVALID_MEM_OBJECT, "buffer", "it is an image")?;
        ensure!(memory.pipe.is_none(), CL_INVALID_MEM_OBJECT, "buffer", "it is a pipe")?;
        Ok(memory)
    }

    pub fn image_layout(&self) -> Result<&ImageLayout> {
        self.image
            .as_ref()
            .map(|image| &image.layout)
            .ok_or_else(|| error!(CL_INVALID_MEM_OBJECT, "image", "it is a buffer, not an image"))
    }

    /// The application's buffer that this is a view of.
    pub fn associated(&self) -> Option<&Arc<Self>> {
        let is_known = self.image.as_ref().is_none_or(|image| image.shares_buffer);
        self.parent.as_ref().filter(|_| is_known).map(|(parent, _)| parent)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let has_callbacks = !self.destructors.is_empty();
        if self.parent.is_some() && !has_callbacks {
            return;
        }
        // In this order, so that a callback may free imported memory, and runs before its parent's.
        let owns_memory = self.parent.is_none() && self.host_pointer != Some(self.address);
        let garbage = (
            owns_memory.then(|| self.context.movable.remove(self.address)),
            self.allocation.take(),
            lock(&self.staging).take(),
            std::mem::take(&mut self.destructors),
            self.parent.take(),
            self.context.clone(),
        );
        self.context.drop_when_idle(garbage, has_callbacks || self.size >= URGENT_BYTES);
    }
}
