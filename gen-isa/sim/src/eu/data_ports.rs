//! The messages of the data ports, which the load-store cache replaces.

use super::lanes_of;
use super::messages::MessageData;
use super::windows::{element, require_alignment};
use super::{Group, atomic};
use crate::{Result, ensure};
use gen_isa::*;

/// Scratch offsets count the registers of the generations that have these messages.
const SCRATCH_UNIT: usize = 32;

impl MessageData<'_> {
    pub fn scattered(
        &mut self,
        group: &mut Group,
        access: Access,
        surface: Surface,
        lanes: u8,
        shape: Shape,
    ) -> Result<()> {
        let window = group.window(surface, self.header, self.slot)?;
        let first = |count: u8| !(u32::MAX << count);
        let (elements, size, alignment) = match shape {
            Shape::Bytes(count) => (1, usize::from(count), 1),
            Shape::Dwords(count) => (first(count), 4, 4),
            Shape::Qwords(count) => (first(count), 8, 8),
            Shape::Components(mask) => (mask.into(), 4, 4),
        };
        // Off the flat address space, this message counts in dwords. oneMKL relies on the offset in
        // bytes wrapping at 32 bits.
        let counts_dwords = surface != Surface::Flat && shape == Shape::Dwords(1);
        for lane in self.enabled(lanes) {
            let given = self.address(surface, lane);
            let address = if counts_dwords { ((given as u32) << 2).into() } else { given };
            require_alignment(address, alignment)?;
            for (row, element) in lanes_of(elements).enumerate() {
                let at = (row * usize::from(lanes) + lane) * size.max(4);
                let address = address.wrapping_add((element * size) as u64);
                group.transfer(access, window, address, &mut self.moved(access)[at..at + size])?;
            }
        }
        Ok(())
    }

    pub fn atomic(
        &mut self,
        group: &mut Group,
        op: AtomicOp,
        surface: Surface,
        lanes: u8,
        bytes: usize,
    ) -> Result<()> {
        let window = group.window(surface, self.header, self.slot)?;
        for lane in self.enabled(lanes) {
            let operands = [0, 1].map(|row| match row < op.operands() {
                true => element(self.data, row * usize::from(lanes) + lane, bytes),
                false => 0,
            });
            let change = |old| atomic::apply(op, bytes, old, operands);
            let old = group.update(window, self.address(surface, lane), bytes, &change)?;
            let returned = if op == AtomicOp::PreDecrement { change(old) } else { old };
            if let Some(place) = self.response.get_mut(lane * bytes..(lane + 1) * bytes) {
                place.copy_from_slice(&returned.to_le_bytes()[..bytes]);
            }
        }
        Ok(())
    }

    /// If it `is_masked`, each of 16 channels stands for every 16th dword.
    pub fn block(
        &mut self,
        group: &mut Group,
        access: Access,
        surface: Surface,
        bytes: usize,
        alignment: BlockAlignment,
        is_masked: bool,
    ) -> Result<()> {
        let window = group.window(surface, Some(self.addresses), self.slot)?;
        let unit = if alignment == BlockAlignment::Oword { 16 } else { 4 };
        let address = match (surface, alignment) {
            (Surface::Flat, _) => element(self.addresses, 0, 8),
            (_, BlockAlignment::Oword) => 16 * element(self.addresses, 2, 4),
            (_, BlockAlignment::Dword) => element(self.addresses, 2, 4),
        };
        require_alignment(address, unit)?;
        let (lanes, moved) = (self.lanes, &mut self.moved(access)[..bytes]);
        if !is_masked || lanes == 0xFFFF {
            return group.transfer_run(access, window, address, moved, 4);
        }
        let dwords = moved.chunks_mut(4).enumerate();
        for (index, dword) in dwords.filter(|(index, _)| lanes >> (index % 16) & 1 != 0) {
            group.transfer(access, window, address.wrapping_add(4 * index as u64), dword)?;
        }
        Ok(())
    }

    /// Each channel stands for every dword that a value of the instruction's width has there.
    pub fn scratch(
        &mut self,
        group: &mut Group,
        access: Access,
        offset: u16,
        width: u8,
    ) -> Result<()> {
        let window = group.window(Surface::General, Some(self.addresses), self.slot)?;
        let (start, lanes) = (usize::from(offset) * SCRATCH_UNIT, self.lanes);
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
