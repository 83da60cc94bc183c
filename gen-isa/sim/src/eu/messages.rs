//! The shared units that `send` reaches: the data ports, the gateway and the thread spawner.

use super::windows::{element, require_alignment};
use super::{Group, Thread, ThreadStatus, atomic, lanes_of};
use crate::{Fault, Result, ensure};
use gen_isa::*;

/// A message on its way.
struct MessageData<'a> {
    header: Option<&'a [u8]>,
    addresses: &'a [u8],
    data: &'a mut [u8],
    /// Starts as what the registers hold, which disabled channels keep.
    response: &'a mut [u8],
    lanes: u32,
}

impl MessageData<'_> {
    fn enabled(&self, lanes: u8) -> impl Iterator<Item = usize> + use<> {
        lanes_of(self.lanes & !(u32::MAX << lanes))
    }

    fn address(&self, surface: Surface, lane: usize) -> u64 {
        element(self.addresses, lane, surface.address_bytes())
    }

    fn moved(&mut self, access: Access) -> &mut [u8] {
        if access == Access::Read { self.response } else { self.data }
    }

    fn scattered(
        &mut self,
        group: &mut Group,
        access: Access,
        surface: Surface,
        lanes: u8,
        shape: Shape,
    ) -> Result<()> {
        let window = group.window(surface, self.header)?;
        let first = |count: u8| !(u32::MAX << count);
        let (elements, size, alignment) = match shape {
            Shape::Bytes(count) => (1, usize::from(count), 1),
            Shape::Dwords(count) => (first(count), 4, 4),
            Shape::Qwords(count) => (first(count), 8, 8),
            Shape::Components(mask) => (mask.into(), 4, 4),
        };
        // Off the flat address space, this message counts in dwords.
        let scale = if surface != Surface::Flat && shape == Shape::Dwords(1) { 4 } else { 1 };
        for lane in self.enabled(lanes) {
            let address = self.address(surface, lane) * scale;
            require_alignment(address, alignment)?;
            for (row, element) in lanes_of(elements).enumerate() {
                let at = (row * usize::from(lanes) + lane) * size.max(4);
                let address = address.wrapping_add((element * size) as u64);
                group.transfer(access, window, address, &mut self.moved(access)[at..at + size])?;
            }
        }
        Ok(())
    }

    fn atomic(
        &mut self,
        group: &mut Group,
        op: AtomicOp,
        surface: Surface,
        lanes: u8,
        bytes: usize,
    ) -> Result<()> {
        let window = group.window(surface, self.header)?;
        for lane in self.enabled(lanes) {
            let operands = [0, 1].map(|row| match row < op.operands() {
                true => element(self.data, row * usize::from(lanes) + lane, bytes),
                false => 0,
            });
            let change = |old| atomic::apply(op, bytes, old, operands);
            let old = group.update(window, self.address(surface, lane), bytes, change)?;
            let returned = if op == AtomicOp::PreDecrement { change(old) } else { old };
            if let Some(place) = self.response.get_mut(lane * bytes..(lane + 1) * bytes) {
                place.copy_from_slice(&returned.to_le_bytes()[..bytes]);
            }
        }
        Ok(())
    }

    fn block(
        &mut self,
        group: &mut Group,
        access: Access,
        surface: Surface,
        bytes: usize,
        alignment: BlockAlignment,
    ) -> Result<()> {
        let window = group.window(surface, Some(self.addresses))?;
        let unit = if alignment == BlockAlignment::Oword { 16 } else { 4 };
        let address = match (surface, alignment) {
            (Surface::Flat, _) => element(self.addresses, 0, 8),
            (_, BlockAlignment::Oword) => 16 * element(self.addresses, 2, 4),
            (_, BlockAlignment::Dword) => element(self.addresses, 2, 4),
        };
        require_alignment(address, unit)?;
        for (index, dword) in self.moved(access)[..bytes].chunks_mut(4).enumerate() {
            group.transfer(access, window, address.wrapping_add(4 * index as u64), dword)?;
        }
        Ok(())
    }

    /// Each channel stands for every dword that a value of the instruction's width has there.
    fn scratch(&mut self, group: &mut Group, access: Access, offset: u16, width: u8) -> Result<()> {
        let window = group.window(Surface::General, Some(self.addresses))?;
        let (start, lanes) = (usize::from(offset) * GRF_BYTES, self.lanes);
        let bytes = self.moved(access);
        ensure!(
            (start + bytes.len()) as u64 <= group.scratch_bytes,
            "the access is outside the thread's {} bytes of scratch space",
            group.scratch_bytes
        );
        for (index, dword) in bytes.chunks_mut(4).enumerate() {
            if lanes >> (index % usize::from(width)) & 1 != 0 {
                group.transfer(access, window, (start + 4 * index) as u64, dword)?;
            }
        }
        Ok(())
    }
}

/// Whether anything but the thread itself can tell that it was sent.
fn has_effect(message: Message) -> bool {
    match message {
        Message::Scattered { access, .. } | Message::Block { access, .. } => {
            access == Access::Write
        }
        Message::Atomic { .. } | Message::Barrier | Message::EndOfThread => true,
        _ => false,
    }
}

impl Thread {
    fn track_writes(&mut self, message: Message) {
        match message {
            Message::Fence { commit: true, local } => self.unfenced[usize::from(local)] = false,
            Message::Scattered { access: Access::Write, surface, .. }
            | Message::Block { access: Access::Write, surface, .. }
                if surface != Surface::General =>
            {
                self.unfenced[usize::from(surface == Surface::Local)] = true;
            }
            _ => {}
        }
    }

    pub(super) fn send(
        &mut self,
        send: &Send,
        channels: Channels,
        lanes: u32,
        group: &mut Group,
    ) -> Result<()> {
        let descriptor = send.resolve(|_| self.registers.architecture(Arf::Address));
        let message = descriptor.message(self.platform, channels.count).map_err(Fault::new)?;
        let mut payload = self.registers.run(send.payload, descriptor.payload_length())?.to_vec();
        if let Tail::Split { register, length } = send.tail {
            payload.extend_from_slice(self.registers.run(register, length.into())?);
        }
        let lengths = message.lengths(self.platform);
        let extra_header = usize::from(descriptor.has_header() && !message.needs_header());
        ensure!(descriptor.has_header() || !message.needs_header(), "{message:?} needs a header");
        ensure!(
            payload.len() == (extra_header + lengths.addresses + lengths.data) * GRF_BYTES
                && descriptor.response_length() == lengths.response,
            "the lengths do not suit {message:?}"
        );
        let (header, rest) = payload.split_at_mut(extra_header * GRF_BYTES);
        let (addresses, data) = rest.split_at_mut(lengths.addresses * GRF_BYTES);
        let mut discarded = [0; 16 * GRF_BYTES];
        let response = match send.response {
            Some(first) => self.registers.run(first, lengths.response)?,
            None => &mut discarded,
        };
        let header = (extra_header == 1).then_some(&*header);
        let mut exchange = MessageData { header, addresses, data, response, lanes };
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
                exchange.block(group, access, surface, bytes.into(), alignment)?;
            }
            Message::Scratch { access, offset, .. } => {
                exchange.scratch(group, access, offset, channels.count)?;
            }
            Message::Fence { .. } => std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst),
            Message::Barrier => {
                let id = (element(addresses, 2, 4) as u32 & self.platform.barrier_id_mask) >> 24;
                ensure!(group.barrier_id == Some(id), "the group was not given barrier {id}");
                ensure!(!self.at_barrier, "the thread signals its barrier twice");
                self.at_barrier = true;
            }
            Message::Lsc(_) | Message::Block2d(_) | Message::LscFence(_) => {
                return Err(Fault(format!("{message:?} is not simulated")));
            }
            Message::EndOfThread => {
                ensure!(send.end_of_thread, "the message to the spawner lacks the EOT bit");
            }
        }
        if lanes != 0 {
            self.track_writes(message);
        }
        if send.end_of_thread {
            ensure!(
                !self.platform.has_erratum(Erratum::WritesAtEnd) || self.unfenced == [false; 2],
                "the thread ends with no fence after its writes"
            );
            ensure!(self.flow.parked == 0, "channels {:#x} never rejoined", self.flow.parked);
            self.status = ThreadStatus::Ended;
        }
        Ok(())
    }
}
