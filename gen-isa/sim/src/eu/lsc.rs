//! Loads, stores and atomics through the load-store cache.

use super::messages::MessageData;
use super::windows::{element, require_alignment};
use super::{Group, UNWRITTEN, atomic, lanes_of};
use crate::Result;
use gen_isa::*;

/// Whether each part has its full length, less any last registers that no channel reaches.
pub fn suits(platform: &Platform, lsc: &Lsc, given: Lengths) -> bool {
    let full = lsc.lengths(platform);
    let reached = |bytes: usize| (usize::from(lsc.lanes) * bytes).div_ceil(platform.register_bytes);
    let spare = match lsc.elements {
        Elements::Transposed(_) => 0,
        _ => lsc.row_registers(platform) - reached(lsc.data.register_bytes()),
    };
    let suits = |given, full: usize| (full.saturating_sub(spare)..=full).contains(&given);
    (reached(lsc.surface.address_bytes())..=full.addresses).contains(&given.addresses)
        && suits(given.data, full.data)
        && suits(given.response, full.response)
}

impl MessageData<'_> {
    pub fn lsc(&mut self, platform: &Platform, group: &mut Group, lsc: &Lsc) -> Result<()> {
        let access = match lsc.op {
            LscOp::Prefetch => return Ok(()),
            LscOp::Atomic { op, returns } => {
                return self.lsc_atomic(platform, group, lsc, op, returns);
            }
            LscOp::Load => Access::Read,
            LscOp::Store => Access::Write,
        };
        let window = group.window(lsc.surface, None, self.slot)?;
        let (size, room) = (lsc.data.memory_bytes(), lsc.data.register_bytes());
        let (elements, alignment) = match lsc.elements {
            Elements::Transposed(count) => {
                let address = self.lsc_address(lsc, 0);
                require_alignment(address, size)?;
                let bytes = &mut self.moved(access)[..usize::from(count) * size];
                return group.transfer_run(access, window, address, bytes, size);
            }
            // A single element may lie anywhere.
            Elements::Vector(1) => (1, 1),
            Elements::Vector(count) => (!(u32::MAX << count), size),
            Elements::Components(mask) => (mask.into(), size),
        };
        let row_bytes = lsc.row_registers(platform) * platform.register_bytes;
        let padding = if platform.extends_narrow_loads { 0 } else { UNWRITTEN };
        for lane in self.enabled(lsc.lanes) {
            let address = self.lsc_address(lsc, lane);
            require_alignment(address, alignment)?;
            for (row, element) in lanes_of(elements).enumerate() {
                let place = &mut self.moved(access)[row * row_bytes + lane * room..][..room];
                let address = address.wrapping_add((element * size) as u64);
                if access == Access::Read && size < room {
                    place.fill(padding);
                }
                group.transfer(access, window, address, &mut place[..size])?;
            }
        }
        Ok(())
    }

    fn lsc_address(&self, lsc: &Lsc, lane: usize) -> u64 {
        let address = self.address(lsc.surface, lane).wrapping_add_signed(lsc.offset.into());
        if lsc.surface == Surface::Flat { address } else { u64::from(address as u32) }
    }

    fn lsc_atomic(
        &mut self,
        platform: &Platform,
        group: &mut Group,
        lsc: &Lsc,
        op: AtomicOp,
        returns: bool,
    ) -> Result<()> {
        let window = group.window(lsc.surface, None, self.slot)?;
        let (size, room) = (lsc.data.memory_bytes(), lsc.data.register_bytes());
        let row_bytes = lsc.row_registers(platform) * platform.register_bytes;
        for lane in self.enabled(lsc.lanes) {
            let operands = [0, 1].map(|row| match row < op.operands() {
                true => element(&self.data[row * row_bytes + lane * room..], 0, size),
                false => 0,
            });
            let change = |old| atomic::apply(op, size, old, operands);
            let old = group.update(window, self.lsc_address(lsc, lane), size, &change)?;
            if returns {
                self.response[lane * room..][..room].copy_from_slice(&old.to_le_bytes()[..room]);
            }
        }
        Ok(())
    }
}
