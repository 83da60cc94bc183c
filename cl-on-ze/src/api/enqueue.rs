//! What all the `clEnqueue*` calls share.

use super::prelude::*;
use crate::core::{
    Access, Buffer, Command, CommandBody, CommandBuffer, Context, Event, MemoryUse, Queue,
};
use std::sync::Arc;

/// A call's queue, wait list and event, checked.
pub struct Enqueue {
    pub queue: Arc<Queue>,
    waits: Vec<Arc<Event>>,
    event: Out<cl_event>,
    blocking: bool,
    /// Where the command goes in place of the queue, and where its sync point is returned.
    recording: Option<(Arc<CommandBuffer>, Out<cl_sync_point_khr>)>,
}

impl Enqueue {
    pub fn new(
        queue: cl_command_queue,
        count: cl_uint,
        list: In<cl_event>,
        event: Out<cl_event>,
    ) -> Result<Self> {
        let queue = Queue::lookup(queue)?;
        ensure!(
            list.is_null() == (count == 0),
            CL_INVALID_EVENT_WAIT_LIST,
            "event_wait_list",
            "it must be null if, and only if, num_events_in_wait_list is zero"
        )?;
        let mut waits = Vec::new();
        for raw in list.items(count as usize).into_iter().flatten() {
            let wait = Event::lookup(raw).map_err(|_| {
                error!(CL_INVALID_EVENT_WAIT_LIST, "event_wait_list", "{raw:?} is not a live event")
            })?;
            same_context(&wait.context, &queue.context).of("event_wait_list")?;
            waits.push(wait);
        }
        Ok(Self { queue, waits, event, blocking: false, recording: None })
    }

    pub fn recording(to: Arc<CommandBuffer>, sync_point: Out<cl_sync_point_khr>) -> Self {
        let (queue, recording) = (to.queue.clone(), Some((to, sync_point)));
        Self { queue, waits: Vec::new(), event: Out::null(), blocking: false, recording }
    }

    pub fn blocking(self, blocking: bool) -> Self {
        Self { blocking, ..self }
    }

    /// Finds a buffer of the queue's context.
    pub fn buffer(&self, raw: cl_mem) -> Result<Arc<Buffer>> {
        let buffer = Buffer::lookup_plain(raw).of("buffer")?;
        same_context(&buffer.context, &self.queue.context).of("buffer").map(|()| buffer)
    }

    /// The same for a buffer or an image.
    pub fn memory(&self, raw: cl_mem) -> Result<Arc<Buffer>> {
        let buffer = Buffer::lookup(raw)?;
        same_context(&buffer.context, &self.queue.context).of("memobj").map(|()| buffer)
    }

    pub fn submit(self, kind: cl_command_type, work: CommandBody) -> Result<()> {
        let Self { queue, waits, event, blocking, recording } = self;
        if let Some((command_buffer, sync_point)) = recording {
            return command_buffer.record(work).map(|recorded| sync_point.set(recorded));
        }
        let wants_event = !event.is_null();
        let made = queue.enqueue(Command { kind, work, waits, wants_event, blocking })?;
        event.set_all(made.filter(|_| wants_event).map(Object::publish));
        Ok(())
    }

    /// Enqueues a command, and calls `then` when it is complete.
    pub fn submit_then(
        self,
        kind: cl_command_type,
        work: CommandBody,
        then: impl FnOnce() + Send + 'static,
    ) -> Result<()> {
        let Self { queue, waits, event, blocking, .. } = self;
        let command = Command { kind, work, waits, wants_event: true, blocking };
        let made = queue.enqueue(command)?.ok_or_else(|| {
            error!(CL_OUT_OF_RESOURCES, "", "the queue made no event for the command")
        })?;
        made.on(CL_COMPLETE, |status| {
            if status == CL_COMPLETE {
                then();
            }
        });
        if !event.is_null() {
            event.set(made.publish());
        }
        Ok(())
    }
}

pub fn same_context(one: &Arc<Context>, other: &Arc<Context>) -> Result<()> {
    ensure!(
        Arc::ptr_eq(one, other),
        CL_INVALID_CONTEXT,
        "",
        "the objects are of different contexts"
    )
}

/// A fill pattern: a power of two up to 128 bytes, of which `multiples` are whole numbers.
pub fn fill_pattern(pattern: In, length: usize, multiples: [usize; 2]) -> Result<Vec<u8>> {
    ensure!(
        length.is_power_of_two() && length <= 128,
        CL_INVALID_VALUE,
        "pattern_size",
        "{length} is not a power of two up to 128"
    )?;
    ensure!(
        multiples.iter().all(|number| number.is_multiple_of(length)),
        CL_INVALID_VALUE,
        "pattern_size",
        "{length} does not divide both the start and the size, {multiples:?}"
    )?;
    Ok(pattern
        .bytes(length)
        .ok_or_else(|| error!(CL_INVALID_VALUE, "pattern", "it is null"))?
        .into())
}

pub fn check_map_flags(flags: cl_map_flags) -> Result<()> {
    let valid =
        flags == CL_MAP_WRITE_INVALIDATE_REGION || flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0;
    ensure!(valid, CL_INVALID_VALUE, "map_flags", "{flags:#x} has unknown or conflicting flags")
}

pub fn check_migration_flags(flags: cl_mem_migration_flags) -> Result<()> {
    let known = CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    ensure!(flags & !known == 0, CL_INVALID_VALUE, "flags", "{flags:#x} has unknown flags")
}

/// The work that moves these addresses, each with its size, as valid `flags` say.
pub fn migration(
    ranges: impl IntoIterator<Item = (usize, Option<usize>)>,
    flags: cl_mem_migration_flags,
) -> CommandBody {
    let keeps_contents = flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED == 0;
    let access = if keeps_contents { Access::Read } else { Access::Overwrite };
    let on_host = flags & CL_MIGRATE_MEM_OBJECT_HOST != 0;
    let uses =
        ranges.into_iter().map(|(address, size)| MemoryUse { address, size, access, on_host });
    CommandBody::Migrate(uses.collect())
}

pub fn check_apart(one: usize, other: usize, size: usize) -> Result<()> {
    ensure!(
        one.abs_diff(other) >= size,
        CL_MEM_COPY_OVERLAP,
        "size",
        "the source and the destination overlap within {size} bytes"
    )
}
