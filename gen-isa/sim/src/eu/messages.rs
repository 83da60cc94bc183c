//! `send`: takes a message from the registers to its shared unit.

use super::scoreboard::InFlight;
use super::windows::element;
use super::{Group, Thread, ThreadStatus, lanes_of};
use crate::{Fault, Result, ensure};
use gen_isa::*;

/// A message on its way.
pub struct MessageData<'a> {
    pub header: Option<&'a [u8]>,
    pub addresses: &'a [u8],
    pub data: &'a mut [u8],
    /// Starts as what the registers hold, which disabled channels keep.
    pub response: &'a mut [u8],
    pub lanes: u32,
    /// The sender's number in a scratch surface.
    pub slot: u32,
}

impl MessageData<'_> {
    pub fn enabled(&self, lanes: u8) -> impl Iterator<Item = usize> + use<> {
        lanes_of(self.lanes & u32::MAX >> (32 - lanes))
    }

    pub fn address(&self, surface: Surface, lane: usize) -> u64 {
        element(self.addresses, lane, surface.address_bytes())
    }

    pub fn moved(&mut self, access: Access) -> &mut [u8] {
        if access == Access::Read { self.response } else { self.data }
    }
}

/// The kinds of write that a thread has made since its last fence for them.
#[derive(Default)]
pub struct Unfenced {
    global: bool,
    local: bool,
    /// See [`Erratum::UncachedWritesAtEnd`].
    uncached: bool,
}

impl Unfenced {
    fn track(&mut self, message: Message) {
        match message {
            Message::Fence { commit: true, local: true } => self.local = false,
            Message::Fence { commit: true, .. } => self.global = false,
            Message::LscFence(LscFence { unit: Unit::Global, scope, .. }) => {
                self.uncached &= scope == Scope::Group;
            }
            Message::Scattered { access: Access::Write, surface, .. }
            | Message::Block { access: Access::Write, surface, .. } => {
                self.local |= surface == Surface::Local;
                self.global |= !matches!(surface, Surface::Local | Surface::General);
            }
            Message::Lsc(Lsc { surface: Surface::Local | Surface::State(_), .. }) => {}
            Message::Lsc(Lsc { op: LscOp::Store, cache, .. }) => {
                self.uncached |= cache.bypasses_first()
            }
            Message::Lsc(Lsc { op: LscOp::Atomic { returns: false, .. }, .. }) => {
                self.uncached = true
            }
            _ => {}
        }
    }

    fn check_end(&self, platform: &Platform, waits: Waits) -> Result<()> {
        // oneMKL's kernels run on hardware without this workaround. Unlike those of Intel's compiler
        // and ours, they give their last message a token.
        let is_compiled = waits.token.is_none();
        ensure!(
            !(platform.has_erratum(Erratum::WritesAtEnd)
                && is_compiled
                && (self.global || self.local)),
            "the thread ends with no fence after its writes"
        );
        ensure!(
            !(platform.has_erratum(Erratum::UncachedWritesAtEnd) && self.uncached),
            "the thread ends with no fence after an uncached store, or an atomic with no reply"
        );
        Ok(())
    }
}

/// Whether anything but the thread itself can tell that it was sent.
fn has_effect(message: Message) -> bool {
    match message {
        Message::Scattered { access, .. }
        | Message::Block { access, .. }
        | Message::Block2d(Block2d { access, .. }) => access == Access::Write,
        Message::Lsc(lsc) => !matches!(lsc.op, LscOp::Load | LscOp::Prefetch),
        Message::Atomic { .. } | Message::Barrier | Message::EndOfThread => true,
        Message::Scratch { .. } | Message::Fence { .. } | Message::LscFence(_) => false,
    }
}

/// The parts of a message after its optional header, as its descriptor gives them.
fn lengths(platform: &Platform, descriptor: Descriptor, message: Message) -> Result<Lengths> {
    let full = message.lengths(platform);
    let given = Lengths {
        addresses: descriptor.payload_length(),
        data: descriptor.tail_length.into(),
        response: descriptor.response_length(),
    };
    ensure!(descriptor.has_header() || !message.needs_header(), "{message:?} needs a header");
    let header = usize::from(descriptor.has_header() && !message.needs_header());
    let (lengths, suit) = match message {
        Message::Lsc(lsc) => (given, super::lsc::suits(platform, &lsc, given)),
        Message::LscFence(_) => {
            (given, (given.addresses, given.data) == (1, 0) && given.response <= 1)
        }
        Message::Block2d(_) => (given, given == full),
        _ => (
            full,
            given.addresses + given.data == header + full.addresses + full.data
                && given.response == full.response,
        ),
    };
    ensure!(suit, "the lengths do not suit {message:?}");
    Ok(lengths)
}

impl Thread {
    pub(super) fn send(
        &mut self,
        send: &Send,
        &Instruction { channels, waits, .. }: &Instruction,
        lanes: u32,
        group: &mut Group,
    ) -> Result<()> {
        let (platform, size) = (self.platform, self.registers.size);
        let descriptor = self.registers.descriptor(send);
        let message = descriptor.message(platform, channels.count).map_err(Fault::new)?;
        let mut lengths = lengths(platform, descriptor, message)?;
        let mut payload = Vec::with_capacity((1 + lengths.addresses + lengths.data) * size);
        payload.extend_from_slice(self.registers.run(send.payload, descriptor.payload_length())?);
        if let Tail::Split { register, .. } = send.tail {
            payload.extend_from_slice(self.registers.run(register, descriptor.tail_length.into())?);
        }
        let header_bytes = payload.len() - (lengths.addresses + lengths.data) * size;
        let (header, rest) = payload.split_at_mut(header_bytes);
        let (addresses, data) = rest.split_at_mut(lengths.addresses * size);
        if let (Message::Block2d(block), 31) = (message, lengths.response) {
            lengths.response = super::block_2d::registers(&block, addresses, size).clamp(31, 32);
        }
        let response = match send.response {
            Some(first) => self.registers.run(first, lengths.response)?,
            None => &mut vec![0; lengths.response * size],
        };
        let header = (header_bytes > 0).then_some(&*header);
        let mut exchange =
            MessageData { header, addresses, data, response, lanes, slot: self.slot };
        ensure!(
            lanes == 0 || !self.flow.is_idle() || !has_effect(message),
            "a fused unit sends this even though all its channels have skipped it"
        );
        match message {
            // A message is not sent at all if no channel is on.
            _ if lanes == 0 && !send.end_of_thread => {}
            Message::Scattered { access, surface, lanes, shape } => {
                exchange.scattered(group, access, surface, lanes, shape)?;
            }
            Message::Atomic { op, surface, lanes, bytes, .. } => {
                exchange.atomic(group, op, surface, lanes, bytes.into())?;
            }
            Message::Block { access, surface, bytes, alignment } => {
                let is_masked = platform.has_lsc && channels.count == 16;
                exchange.block(group, access, surface, bytes.into(), alignment, is_masked)?;
            }
            Message::Scratch { access, offset, .. } => {
                exchange.scratch(group, access, offset, channels.count)?;
            }
            Message::Lsc(lsc) => exchange.lsc(platform, group, &lsc)?,
            Message::Block2d(block) => exchange.block_2d(group, &block, size)?,
            Message::Fence { .. } | Message::LscFence(_) => {
                std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
                if let Message::Fence { local: true, .. }
                | Message::LscFence(LscFence { unit: Unit::Local, .. }) = message
                {
                    group.local.fence(self.slot);
                }
                if let (Message::LscFence(_), Some(in_flight)) = (message, &mut self.in_flight) {
                    in_flight.mark_fence();
                }
            }
            Message::Barrier => self.signal(element(addresses, 2, 4) as u32, group)?,
            Message::EndOfThread => {
                ensure!(send.end_of_thread, "the message that ends a thread lacks the EOT bit");
            }
        }
        if lanes != 0 {
            self.unfenced.track(message);
        }
        if send.end_of_thread {
            self.unfenced.check_end(platform, waits)?;
            ensure!(self.flow.parked == 0, "channels {:#x} never rejoined", self.flow.parked);
            self.status = ThreadStatus::Ended;
        }
        Ok(())
    }

    /// `barrier` is dword 2 of the message to the gateway.
    fn signal(&mut self, barrier: u32, group: &mut Group) -> Result<()> {
        group.local.barrier(self.slot);
        if group.named_barriers > 0 {
            // oneMKL signals these without waiting for its fence of local memory.
            return self.signal_named(barrier, group.named_barriers);
        }
        ensure!(
            !self.in_flight.as_ref().is_some_and(InFlight::has_fence),
            "the thread signals its barrier before its fence has replied"
        );
        let [number, kind, producers, consumers] = barrier.to_le_bytes();
        let (id, count) = match self.platform.barrier_id_mask {
            0 => {
                ensure!(
                    kind >> 6 == 0 && producers == consumers,
                    "separate producers and consumers are simulated only with several barriers"
                );
                (number.into(), producers.into())
            }
            mask => ((barrier & mask) >> 24, usize::MAX),
        };
        ensure!(group.barrier_id == Some(id), "the group was not given barrier {id}");
        ensure!(self.signalled.replace(count).is_none(), "the thread signals its barrier twice");
        Ok(())
    }
}
