//! Sharing memory and events with other processes of the same user.
//!
//! A handle names the exporting process and its descriptor, so its bytes can be sent by any means.

use super::event::pool_options;
use super::memory;
use super::prelude::*;
use zerocopy::{FromBytes, FromZeros, IntoBytes, transmute};

const MEMORY_MAGIC: u64 = u64::from_le_bytes(*b"zeo mem2");
const POOL_MAGIC: u64 = u64::from_le_bytes(*b"zeo evt2");

const COUNTER_MAGIC: u64 = u64::from_le_bytes(*b"zeo cnt2");

type IpcBytes = [c_char; ZE_MAX_IPC_HANDLE_SIZE as usize];

#[derive(Clone, Copy, FromBytes, IntoBytes)]
#[repr(C)]
struct IpcPayload {
    /// Intel's handles start with a descriptor, which some clients send over a socket and replace.
    descriptor: u64,
    magic: u64,
    name: SharedName,
    /// Bytes, events, or a counter's value.
    length: u64,
    /// The memory's type, or the pool's flags.
    detail: u64,
    unused: u64,
}

impl IpcPayload {
    fn pack(magic: u64, name: SharedName, length: u64, detail: u32) -> IpcBytes {
        let descriptor = name.descriptor as u64;
        let contents = Self { descriptor, magic, name, length, detail: detail.into(), unused: 0 };
        transmute!(contents)
    }

    fn unpack(magic: u64, bytes: IpcBytes) -> Result<Self> {
        let contents: Self = transmute!(bytes);
        let is_ours = contents.magic == magic;
        ensure(
            is_ours,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "this is no IPC handle of the right kind",
        )
        .of("handle")?;
        Ok(contents)
    }
}

pub fn zeMemGetIpcHandle(
    context: Arc<Context>,
    address: Address,
    out: &mut ze_ipc_mem_handle_t,
) -> Result {
    let memory_type = |kind| match kind {
        MemoryKind::Host => Ok(ZE_MEMORY_TYPE_HOST),
        MemoryKind::Device => Ok(ZE_MEMORY_TYPE_DEVICE),
        MemoryKind::Shared => {
            Err(Error::Invalid("shared allocations have no IPC handles")).of("ptr")
        }
    };
    // The pointer may also be the handle of physical memory.
    let (kind, size, name) = match PhysicalMemory::find(address.0 as _) {
        Ok(memory) => (memory_type(memory.kind)?, memory.size, memory.export()),
        Err(_) => {
            let allocation = memory::find(&context, address)?;
            (memory_type(allocation.kind)?, allocation.size, allocation.export())
        }
    };
    out.data = IpcPayload::pack(MEMORY_MAGIC, name.of("ptr")?, size, kind);
    Ok(())
}

pub fn zeMemGetIpcHandleWithProperties(
    context: Arc<Context>,
    address: Address,
    chain: Chain,
    out: &mut ze_ipc_mem_handle_t,
) -> Result {
    if let Some(wanted) = chain.extension::<ze_ipc_mem_handle_type_ext_desc_t>() {
        check_flags(wanted.typeFlags, ZE_IPC_MEM_HANDLE_TYPE_FLAG_FABRIC_ACCESSIBLE)
            .of("pNext->typeFlags")?;
        if wanted.typeFlags & ZE_IPC_MEM_HANDLE_TYPE_FLAG_FABRIC_ACCESSIBLE != 0 {
            return Err(Error::Unsupported("sharing memory over a fabric")).of("pNext");
        }
    }
    zeMemGetIpcHandle(context, address, out)
}

/// A handle owns nothing: it holds until its allocation is freed.
pub fn zeMemPutIpcHandle(_: Arc<Context>, handle: ze_ipc_mem_handle_t) -> Result {
    IpcPayload::unpack(MEMORY_MAGIC, handle.data).map(drop)
}

pub fn zeMemOpenIpcHandle(
    context: Arc<Context>,
    device: &'static Device,
    handle: ze_ipc_mem_handle_t,
    flags: ze_ipc_memory_flags_t,
    out: &mut *mut c_void,
) -> Result {
    check_flags(flags, ZE_IPC_MEMORY_FLAG_BIAS_UNCACHED).of("flags")?;
    context.check_has(device).of("hDevice")?;
    let IpcPayload { name, length, detail, .. } = IpcPayload::unpack(MEMORY_MAGIC, handle.data)?;
    let kind = if detail == u64::from(ZE_MEMORY_TYPE_HOST) {
        MemoryKind::Host
    } else {
        MemoryKind::Device
    };
    *out = context.import(name, length, kind, device).of("handle")? as _;
    Ok(())
}

pub fn zeMemCloseIpcHandle(context: Arc<Context>, address: Address) -> Result {
    memory::zeMemFree(context, address)
}

pub fn zeEventPoolGetIpcHandle(
    pool: Arc<EventPool>,
    out: &mut ze_ipc_event_pool_handle_t,
) -> Result {
    out.data = IpcPayload::pack(
        POOL_MAGIC,
        pool.export().of("hEventPool")?,
        pool.count.into(),
        pool.options.flags,
    );
    Ok(())
}

/// A handle owns nothing: it holds until its pool is destroyed.
pub fn zeEventPoolPutIpcHandle(_: Arc<Context>, handle: ze_ipc_event_pool_handle_t) -> Result {
    IpcPayload::unpack(POOL_MAGIC, handle.data).map(drop)
}

pub fn zeEventPoolOpenIpcHandle(
    context: Arc<Context>,
    handle: ze_ipc_event_pool_handle_t,
    out: &mut Handle<EventPool>,
) -> Result {
    let IpcPayload { name, length, detail, .. } = IpcPayload::unpack(POOL_MAGIC, handle.data)?;
    *out = EventPool::new(context, length as u32, pool_options(detail as u32), Some(name))
        .of("hIpc")?
        .publish()?;
    Ok(())
}

pub fn zeEventPoolCloseIpcHandle(pool: Handle<EventPool>) -> Result {
    EventPool::destroy(pool).map(drop)
}

/// The handle stands for the event's present state. With a value of zero it names no memory.
pub fn zeEventCounterBasedGetIpcHandle(
    event: Arc<Event>,
    out: &mut ze_ipc_event_counter_based_handle_t,
) -> Result {
    if event.pool.options.counter_flags & ZE_EVENT_COUNTER_BASED_FLAG_IPC == 0 {
        return Err(Error::Invalid("it is no counter-based event with the IPC flag")).of("hEvent");
    }
    let (name, value) = match event.counter().of("hEvent")? {
        Some(Counter { name: Some(name), value, .. }) => (name, value),
        Some(_) => return Err(Error::Unsupported("sharing an external counter")).of("hEvent"),
        None => (SharedName::new_zeroed(), 0),
    };
    out.data = IpcPayload::pack(COUNTER_MAGIC, name, value, 0);
    Ok(())
}

pub fn zeEventCounterBasedOpenIpcHandle(
    context: Arc<Context>,
    handle: ze_ipc_event_counter_based_handle_t,
    out: &mut Handle<Event>,
) -> Result {
    let IpcPayload { name, length: value, .. } = IpcPayload::unpack(COUNTER_MAGIC, handle.data)?;
    let counter =
        (value != 0).then(|| Counter::import(&context, name, value)).transpose().of("hIpc")?;
    let options =
        PoolOptions { counter_flags: ZE_EVENT_COUNTER_BASED_FLAG_IPC, ..Default::default() };
    *out = Event::counter_based(context, options, [0; 2], counter)?.publish()?;
    Ok(())
}

pub fn zeEventCounterBasedCloseIpcHandle(event: Handle<Event>) -> Result {
    Event::destroy(event).map(drop)
}
