//! Where the threads of a group meet: at the barrier, and in pairs on a fused unit.

use super::ThreadStatus::*;
use super::{Thread, named_barriers, systolic};
use crate::{Fault, Result, ensure};

/// Lets the threads go on that have nothing more to wait for. Returns whether all have ended.
pub fn synchronize(threads: &mut [Thread]) -> Result<bool> {
    if threads.iter().all(|thread| thread.status == Ended) {
        return threads.as_chunks().0.iter().try_for_each(check_jumps).map(|()| true);
    }
    for pair in threads.as_chunks_mut().0 {
        share_rows(pair)?;
    }
    open_barrier(threads)?;
    named_barriers::open(threads)?;
    if threads.iter().any(|thread| thread.status == Running) {
        return Ok(false);
    }
    let waiting =
        threads.iter().filter(|thread| matches!(thread.status, Waiting | AtNamed(_))).count();
    Err(Fault(match threads.iter().position(|thread| matches!(thread.status, Sharing(..))) {
        Some(index) => format!("thread {index} runs a dpasw, and no thread is fused with it there"),
        None => format!(
            "{waiting} threads wait at a barrier that the rest of their group never reaches"
        ),
    }))
}

/// A barrier for some of the threads opens once the others have ended, so that one too many shows.
fn open_barrier(threads: &mut [Thread]) -> Result<()> {
    if threads.iter().any(|thread| thread.signalled.is_none() && thread.status != Ended) {
        return Ok(());
    }
    let counts = || threads.iter().filter_map(|thread| thread.signalled);
    let arrived = counts().count();
    if let Some(count) = counts().find(|&count| count < arrived) {
        return Err(Fault(format!("{arrived} threads signal a barrier for {count}")));
    }
    if counts().all(|count| count == arrived || (count == usize::MAX && arrived == threads.len())) {
        for thread in threads.iter_mut() {
            match (thread.signalled.take(), thread.status) {
                (None, _) => {}
                (_, Waiting) => thread.status = Running,
                _ => thread.notified = true,
            }
        }
    }
    Ok(())
}

fn share_rows(pair: &mut [Thread; 2]) -> Result<()> {
    let [Sharing(dpas, first_lanes), Sharing(_, second_lanes)] = [pair[0].status, pair[1].status]
    else {
        return Ok(());
    };
    ensure!(pair[0].flow.ip == pair[1].flow.ip, "two fused threads run different dpasw");
    let [.., own] = dpas.operands(pair[0].platform);
    let a = pair.each_ref().map(|thread| &thread.registers.file()[own.clone()]).concat();
    for (thread, lanes) in pair.iter_mut().zip([first_lanes, second_lanes]) {
        systolic::multiply(thread.platform, &dpas, &a, lanes, thread.registers.file_mut());
        thread.status = Running;
    }
    Ok(())
}

/// One thread may pass a jump more often than the other, which runs with no channels meanwhile. So
/// only a jump that never led both to the same place is a fault.
fn check_jumps([first, second]: &[Thread; 2]) -> Result<()> {
    for &(from, _) in &first.jumps {
        let mut same = second.jumps.iter().filter(|jump| jump.0 == from).peekable();
        ensure!(
            same.peek().is_none() || same.any(|jump| first.jumps.contains(jump)),
            "two fused threads share an instruction pointer, but part at the jump at {from:#x}"
        );
    }
    Ok(())
}
