//! A group with several barriers. Each opens for its consumers once they and its producers have
//! signalled it.

use super::{Thread, ThreadStatus};
use crate::{Result, ensure};
use gen_isa::Source;

/// Dword 2 of the message to the gateway.
#[derive(Clone, Copy)]
pub struct Signal {
    number: u8,
    produces: bool,
    consumes: bool,
    /// How many producers and consumers the barrier has.
    counts: [usize; 2],
}

impl Thread {
    pub(super) fn signal_named(&mut self, message: u32, barriers: u8) -> Result<()> {
        let [number, kind, producers, consumers] = message.to_le_bytes();
        ensure!(number < barriers, "the group was not given barrier {number}");
        ensure!(
            self.named_signals.iter().all(|signal| signal.number != number),
            "the thread signals barrier {number} twice"
        );
        let (produces, consumes) = (kind >> 6 != 2, kind >> 6 != 1);
        let counts = [producers.into(), consumers.into()];
        self.named_signals.push(Signal { number, produces, consumes, counts });
        Ok(())
    }

    pub(super) fn barrier_number(&self, source: Source) -> Result<u8> {
        let mut value = [0];
        self.registers.read(source, 1, &mut value)?;
        Ok(value[0] as u8 % 32)
    }

    pub(super) fn wait_for_named(&mut self, number: u8) {
        let is_open = self.open_barriers >> number & 1 != 0;
        self.open_barriers &= !(1 << number);
        self.status = if is_open { ThreadStatus::Running } else { ThreadStatus::AtNamed(number) };
    }
}

pub fn open(threads: &mut [Thread]) -> Result<()> {
    let all: Vec<Signal> = threads.iter().flat_map(|thread| thread.named_signals.clone()).collect();
    for (at, &Signal { number, counts, .. }) in all.iter().enumerate() {
        if all[..at].iter().any(|signal| signal.number == number) {
            continue;
        }
        let own = || all.iter().filter(|signal| signal.number == number);
        let arrived =
            [own().filter(|one| one.produces).count(), own().filter(|one| one.consumes).count()];
        ensure!(
            own().all(|one| one.counts == counts)
                && arrived[0] <= counts[0]
                && arrived[1] <= counts[1],
            "the producers and consumers that signal barrier {number} differ from its {counts:?}"
        );
        if arrived == counts {
            threads.iter_mut().for_each(|thread| release(thread, number));
        }
    }
    Ok(())
}

fn release(thread: &mut Thread, number: u8) {
    let Some(at) = thread.named_signals.iter().position(|one| one.number == number) else { return };
    if thread.named_signals.remove(at).consumes {
        thread.open_barriers |= 1 << number;
        if thread.status == ThreadStatus::AtNamed(number) {
            thread.wait_for_named(number);
        }
    }
}
