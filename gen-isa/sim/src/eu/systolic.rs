//! `dpas` and `dpasw`. The array ignores `cr0`: it rounds to nearest and keeps denormals.

use super::format::{Format, KEEP_DENORMALS};
use super::windows::element;
use super::{Group, Thread, ThreadStatus, lanes_of};
use crate::{Result, ensure};
use gen_isa::*;

impl Thread {
    pub(super) fn dpas(&mut self, dpas: &Dpas, lanes: u32, group: &Group) -> Result<()> {
        ensure!(group.state.systolic, "the launch has not turned the systolic array on");
        if dpas.shares_rows {
            self.status = ThreadStatus::Sharing(*dpas, lanes);
        } else {
            let [.., a] = dpas.operands(self.platform);
            let a = self.registers.file()[a].to_vec();
            multiply(self.platform, dpas, &a, lanes, self.registers.file_mut());
        }
        Ok(())
    }
}

/// The elements of A or B in the order of their bits. A double holds any of them, and their products.
fn unpack(bytes: &[u8], precision: Precision) -> Vec<f64> {
    let (bits, half) = (precision.bits(), Format::new(Type::HF, KEEP_DENORMALS));
    // Each element comes in the high bits of a dword.
    let value = |high: u32| match precision {
        Precision::HF => half.value((high >> 16).into()),
        Precision::BF => f32::from_bits(high & !0xFFFF).into(),
        Precision::TF32 => f32::from_bits(high & !0x1FFF).into(),
        _ if precision.is_signed_integer() => (high as i32 >> (32 - bits)).into(),
        _ => (high >> (32 - bits)).into(),
    };
    let mut values = Vec::with_capacity(bytes.len() * 8 / bits);
    for dword in bytes.as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes)) {
        values.extend((1..=32 / bits).map(|index| value(dword << (32 - index * bits))));
    }
    values
}

/// `a` has all of A, and `file` the other operands. Only the columns in `lanes` are written.
pub fn multiply(platform: &Platform, dpas: &Dpas, a: &[u8], lanes: u32, file: &mut [u8]) {
    let [d, c, b, _] = dpas.operands(platform);
    let (a, b, c) = (unpack(a, dpas.a.1), unpack(&file[b], dpas.b.1), file[c].to_vec());
    let (columns, inner) = (platform.register_dwords(), dpas.inner());
    let (per_dword, per_step) = (32 / dpas.b.1.bits(), inner / usize::from(dpas.depth));
    let (from, to) = (dpas.addend.1, dpas.destination.1);
    let [addend, result] = [from, to].map(|ty| Format::new(ty, KEEP_DENORMALS));
    for column in lanes_of(lanes) {
        let dwords = b.chunks(per_dword).skip(column).step_by(columns);
        let b: Vec<f64> = dwords.flatten().copied().collect();
        for (row, a) in a.chunks(inner).take(dpas.rows.into()).enumerate() {
            let index = row * columns + column;
            let start = if c.is_empty() { 0 } else { element(&c, index, from.bytes()) };
            let dot = |(a, b): (&[f64], &[f64])| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
            let steps = a.chunks(per_step).zip(b.chunks(per_step)).map(dot);
            let bits = match to.is_float() {
                // Each step of the array hands a single to the next.
                true => result.bits(
                    steps.fold(addend.value(start), |sum, step| ((sum + step) as f32).into()),
                ),
                false => start.wrapping_add_signed(steps.sum::<f64>() as i64),
            };
            file[d.start + index * to.bytes()..][..to.bytes()]
                .copy_from_slice(&bits.to_le_bytes()[..to.bytes()]);
        }
    }
}
