//! What a command list records.

use super::batch::Batch;
use super::launch::{KernelLaunch, KernelSnapshot};
use super::{Device, Event, Result, host_threads};
use std::ffi::c_void;
use std::sync::Arc;
use zeolite_hal::{Operation, Transfer};

/// Every address in a command came from the client, who answers for it until the command finishes.
#[derive(Clone)]
pub struct Command {
    pub waits: Vec<Arc<Event>>,
    pub action: Action,
    pub signal: Option<Arc<Event>>,
}

#[derive(Clone)]
pub enum Action {
    /// A copy, a fill or a marker.
    Device(Operation),
    Launch(KernelLaunch),
    /// Several of the above, from a list that is replayed.
    Batch(Arc<Batch>),
    /// A launch whose group counts are in memory.
    LaunchIndirect(Box<KernelSnapshot>, IndirectGroups),
    /// A copy that only the owner of one of its ends can do.
    ForeignCopy(&'static Device, Transfer),
    ResetEvent(Arc<Event>),
    /// The queue waits for the call as for a dependency, so nothing is left to do in its turn.
    HostFunction(HostFunction),
    WriteTimestamp(u64),
    /// Writes each event's timestamps to the address beside it.
    CopyTimestamps(Vec<(Arc<Event>, u64)>),
}

#[derive(Clone, Copy)]
pub struct IndirectGroups {
    /// The address of three counts.
    pub counts: u64,
    /// The launch's position among several, and the address of how many of those are to run.
    pub one_of: Option<(u32, u64)>,
}

#[derive(Clone, Copy)]
pub struct HostFunction {
    function: extern "C" fn(*mut c_void),
    data: usize,
}

impl HostFunction {
    pub fn new(function: extern "C" fn(*mut c_void), data: *mut c_void) -> Result<Self> {
        host_threads::reserve()?;
        Ok(Self { function, data: data as usize })
    }

    pub(super) fn call(self) {
        (self.function)(self.data as _);
    }
}

impl Action {
    pub const NOTHING: Self = Self::Device(Operation::Marker);

    pub(super) fn is_nothing(&self) -> bool {
        matches!(self, Self::Device(Operation::Marker))
    }

    pub(super) fn launch(launch: Option<KernelLaunch>) -> Self {
        launch.map_or(Self::NOTHING, Self::Launch)
    }

    /// Whether the host does a part of the action, and so must wait for all earlier commands. The
    /// checker has a part in every one.
    pub(super) fn needs_host(&self) -> bool {
        super::checks::is_on()
            || !matches!(self, Self::Device(_) | Self::Launch(_) | Self::Batch(_))
    }

    /// Does the host's part, and returns the device's: a launch or a plain operation.
    ///
    /// # Safety
    /// The action's addresses are valid.
    pub(super) unsafe fn run_host_part(self, device: &Device) -> Result<Self> {
        // SAFETY: each access is to an address of the action, of the size that the API gives it.
        unsafe {
            match self {
                Self::Device(_) | Self::Launch(_) | Self::Batch(_) => return Ok(self),
                Self::LaunchIndirect(launch, groups) => {
                    if let Some((position, total)) = groups.one_of
                        && position >= device.read_words::<1>(total)?[0]
                    {
                        return Ok(Self::NOTHING);
                    }
                    return launch.over_groups(device.read_words(groups.counts)?).map(Self::launch);
                }
                Self::ForeignCopy(owner, transfer) => {
                    for (to, from) in (0..transfer.row_count()).map(|row| transfer.row(row)) {
                        owner.hal.copy_now(to, from, transfer.extent[0])?;
                    }
                }
                Self::ResetEvent(event) => event.clear(),
                Self::HostFunction(_) => {}
                Self::WriteTimestamp(to) => device.write(to, &device.now()?.to_ne_bytes())?,
                Self::CopyTimestamps(copies) => {
                    for (event, to) in copies {
                        let span = event.span();
                        let global_and_context = [span.start, span.end, span.start, span.end];
                        device
                            .write(to, global_and_context.map(u64::to_ne_bytes).as_flattened())?;
                    }
                }
            }
        }
        Ok(Self::NOTHING)
    }
}

impl From<Action> for Command {
    fn from(action: Action) -> Self {
        Self { waits: Vec::new(), action, signal: None }
    }
}
