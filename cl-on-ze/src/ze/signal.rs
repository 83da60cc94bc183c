//! Level Zero events, here called signals to tell them from OpenCL's.

use super::{Context, Raw, check, tables, typed};
use crate::Result;
use level_zero_sys::*;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};
use zeolite_process::lock;

const POOL_SIZE: u32 = 256;

/// Hands out unsignalled events, and takes them back for reuse.
pub struct SignalPool {
    context: Arc<Context>,
    timed: bool,
    stock: Mutex<Stock>,
}

#[derive(Default)]
struct Stock {
    pools: Vec<Raw<_ze_event_pool_handle_t>>,
    created: u32,
    spare: Vec<Raw<_ze_event_handle_t>>,
}

pub struct Signal {
    pool: Arc<SignalPool>,
    pub(super) raw: Raw<_ze_event_handle_t>,
}

impl SignalPool {
    pub fn new(context: Arc<Context>, timed: bool) -> Arc<Self> {
        Arc::new(Self { context, timed, stock: Mutex::default() })
    }

    pub fn take(self: &Arc<Self>) -> Result<Signal> {
        let mut stock = lock(&self.stock);
        let raw = match stock.spare.pop() {
            Some(raw) => raw,
            None => self.create(&mut stock)?,
        };
        Ok(Signal { pool: self.clone(), raw })
    }

    fn create(&self, stock: &mut Stock) -> Result<Raw<_ze_event_handle_t>> {
        let number = (stock.created / POOL_SIZE) as usize;
        if number == stock.pools.len() {
            let timed = if self.timed { ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP } else { 0 };
            let mut description = typed!(ze_event_pool_desc_t, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
            description.flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | timed;
            description.count = POOL_SIZE;
            let (context, mut pool) = (self.context.raw.0, null_mut());
            // SAFETY: the handle and the description are valid; no devices means all of them.
            unsafe {
                call!(event_pool.pfnCreate(context, &description, 0, null_mut(), &mut pool))
            }?;
            stock.pools.push(Raw(pool));
        }
        let mut description = typed!(ze_event_desc_t, ZE_STRUCTURE_TYPE_EVENT_DESC);
        description.index = stock.created % POOL_SIZE;
        description.signal = ZE_EVENT_SCOPE_FLAG_HOST;
        let mut event = null_mut();
        // SAFETY: the index is in the pool, and not yet used.
        unsafe { call!(event.pfnCreate(stock.pools[number].0, &description, &mut event)) }?;
        stock.created += 1;
        Ok(Raw(event))
    }
}

impl Drop for SignalPool {
    fn drop(&mut self) {
        let stock = lock(&self.stock);
        // SAFETY: every signal held a reference to the pool, so all events are spare.
        unsafe {
            stock.spare.iter().for_each(|event| _ = call!(event.pfnDestroy(event.0)));
            stock.pools.iter().for_each(|pool| _ = call!(event_pool.pfnDestroy(pool.0)));
        }
    }
}

impl Signal {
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

impl Drop for Signal {
    fn drop(&mut self) {
        // SAFETY: the handle is valid, and commands keep the signals that they use.
        if unsafe { call!(event.pfnHostReset(self.raw.0)) }.is_ok() {
            lock(&self.pool.stock).spare.push(Raw(self.raw.0));
        }
    }
}
