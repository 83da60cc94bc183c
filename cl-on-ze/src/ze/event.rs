//! Level Zero events. Each is the signal event of one command.

use super::{ZeContext, ZeHandle, check, tables, typed};
use crate::Result;
use level_zero_sys::*;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};
use zeolite_process::lock;

const POOL_SIZE: u32 = 256;

/// Hands out unsignalled events, and takes them back for reuse.
pub struct ZeEventPool {
    context: Arc<ZeContext>,
    timed: bool,
    free: Mutex<FreeEvents>,
}

#[derive(Default)]
struct FreeEvents {
    pools: Vec<ZeHandle<_ze_event_pool_handle_t>>,
    created: u32,
    spare: Vec<ZeHandle<_ze_event_handle_t>>,
}

pub struct ZeEvent {
    pool: Arc<ZeEventPool>,
    pub(super) raw: ZeHandle<_ze_event_handle_t>,
}

impl ZeEventPool {
    pub fn new(context: Arc<ZeContext>, timed: bool) -> Arc<Self> {
        Arc::new(Self { context, timed, free: Mutex::default() })
    }

    pub fn take(self: &Arc<Self>) -> Result<ZeEvent> {
        let mut free = lock(&self.free);
        let raw = match free.spare.pop() {
            Some(raw) => raw,
            None => self.create(&mut free)?,
        };
        Ok(ZeEvent { pool: self.clone(), raw })
    }

    fn create(&self, free: &mut FreeEvents) -> Result<ZeHandle<_ze_event_handle_t>> {
        let number = (free.created / POOL_SIZE) as usize;
        if number == free.pools.len() {
            let timed = if self.timed { ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP } else { 0 };
            let mut description = typed!(ze_event_pool_desc_t, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
            description.flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | timed;
            description.count = POOL_SIZE;
            let (context, mut pool) = (self.context.raw.0, null_mut());
            // SAFETY: the handle and the description are valid; no devices means all of them.
            unsafe {
                call!(event_pool.pfnCreate(context, &description, 0, null_mut(), &mut pool))
            }?;
            free.pools.push(ZeHandle(pool));
        }
        let mut description = typed!(ze_event_desc_t, ZE_STRUCTURE_TYPE_EVENT_DESC);
        description.index = free.created % POOL_SIZE;
        description.signal = ZE_EVENT_SCOPE_FLAG_HOST;
        let mut event = null_mut();
        // SAFETY: the index is in the pool, and not yet used.
        unsafe { call!(event.pfnCreate(free.pools[number].0, &description, &mut event)) }?;
        free.created += 1;
        Ok(ZeHandle(event))
    }
}

impl Drop for ZeEventPool {
    fn drop(&mut self) {
        let free = lock(&self.free);
        // SAFETY: every signal held a reference to the pool, so all events are spare.
        unsafe {
            free.spare.iter().for_each(|event| _ = call!(event.pfnDestroy(event.0)));
            free.pools.iter().for_each(|pool| _ = call!(event_pool.pfnDestroy(pool.0)));
        }
    }
}

impl ZeEvent {
    /// The outcome, once there is one. The driver may give a failure only once.
    pub fn poll(&self) -> Option<Result<()>> {
        // SAFETY: the handle is valid.
        let result = unsafe { tables().event.pfnQueryStatus?(self.raw.0) };
        let outcome =
            (result != ZE_RESULT_NOT_READY).then(|| check("event.pfnQueryStatus", result));
        // The driver would also tell the next wait, which may be for a command that went well.
        outcome.map(|outcome| outcome.inspect_err(|_| _ = self.wait()))
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the handle is valid.
        unsafe { call!(event.pfnHostSynchronize(self.raw.0, u64::MAX)) }
    }

    /// When the command started and ended, in device ticks. The pool must be a timed one.
    pub fn span(&self) -> Result<(u64, u64)> {
        let mut times = ze_kernel_timestamp_result_t::default();
        // SAFETY: the handle is valid and the result has room.
        unsafe { call!(event.pfnQueryKernelTimestamp(self.raw.0, &mut times)) }?;
        Ok((times.global.kernelStart, times.global.kernelEnd))
    }
}

impl Drop for ZeEvent {
    fn drop(&mut self) {
        // SAFETY: the handle is valid, and commands keep the signals that they use.
        if unsafe { call!(event.pfnHostReset(self.raw.0)) }.is_ok() {
            lock(&self.pool.free).spare.push(ZeHandle(self.raw.0));
        }
    }
}
