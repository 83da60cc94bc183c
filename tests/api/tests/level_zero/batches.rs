//! Lists that run again and again, which a GPU gets as batches.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use std::ops::Range;
use zeolite_tests::*;

const BYTES: usize = 4096;
const STEPS: usize = 24;

enum Step {
    Advance(Range<usize>),
    Fill(Range<usize>, Vec<u8>),
    Copy { to: usize, from: Range<usize> },
}

fn random_step(random: &mut SmallRng) -> Step {
    let size = 16 * random.random_range(1..=BYTES / 32);
    let halves = if random.random() { [0, BYTES / 2] } else { [BYTES / 2, 0] };
    let [start, to] = halves.map(|half| half + random.random_range(0..=BYTES / 2 - size));
    match random.random_range(0..6) {
        0 => Step::Copy { to, from: start..start + size },
        1 => {
            let pattern = (0..1 << random.random_range(0..4)).map(|_| random.random()).collect();
            Step::Fill(start & !3..(start & !3) + size, pattern)
        }
        _ => Step::Advance(start..start + size),
    }
}

fn apply(step: &Step, bytes: &mut [u8]) {
    match step {
        Step::Advance(range) => stand_in::advance(&mut bytes[range.clone()]),
        Step::Fill(range, pattern) => {
            bytes[range.clone()].copy_from_slice(&pattern.repeat(range.len() / pattern.len()));
        }
        Step::Copy { to, from } => bytes.copy_within(from.clone(), *to),
    }
}

/// Some commands signal events, which later ones may wait for, and one waits for the host.
fn replay_random_lists() {
    let rig = Rig::default();
    let (queue, memory) =
        (rig.queue(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS), rig.allocate(ZE_MEMORY_TYPE_DEVICE, BYTES));
    let (advance, seen) =
        (rig.stand_in_kernel("advance").group_size([16, 1, 1]), rig.buffer([0u8; BYTES]));
    let at = |offset: usize| memory.wrapping_byte_add(offset);
    for seed in 0..20 {
        let random = &mut SmallRng::seed_from_u64(seed);
        let steps: Vec<_> = (0..STEPS).map(|_| random_step(random)).collect();
        let (events, [gate], mut signalled) = (rig.events::<STEPS>(), rig.events(), Vec::new());
        let gated = random.random_range(0..STEPS);
        let mut list = rig.record(|list| {
            for (index, step) in steps.iter().enumerate() {
                let mut waits: Vec<_> =
                    signalled.iter().copied().filter(|_| random.random_ratio(1, 6)).collect();
                waits.extend((index == gated).then_some(gate));
                let signal = if random.random_ratio(1, 3) {
                    *signalled.push_mut(events[index])
                } else {
                    null_mut()
                };
                let (count, list_of_waits) = (waits.len() as u32, waits.as_mut_ptr());
                match step {
                    Step::Advance(range) => {
                        let groups = [range.len() as u32 / 16, 1, 1];
                        advance
                            .argument(0, at(range.start))
                            .append_with(list, groups, signal, &mut waits);
                    }
                    Step::Fill(range, pattern) => {
                        let (to, bytes) = (at(range.start), pattern.as_ptr().cast());
                        check!(zeCommandListAppendMemoryFill(
                            list,
                            to,
                            bytes,
                            pattern.len(),
                            range.len(),
                            signal,
                            count,
                            list_of_waits
                        ));
                    }
                    Step::Copy { to, from } => {
                        check!(zeCommandListAppendMemoryCopy(
                            list,
                            at(*to),
                            at(from.start),
                            from.len(),
                            signal,
                            count,
                            list_of_waits
                        ));
                    }
                }
            }
        });
        let mut expected: Vec<u8> = (0..BYTES).map(|_| random.random()).collect();
        rig.copy(memory, expected.as_ptr().cast(), BYTES);
        for run in 0..4 {
            check!(zeCommandQueueExecuteCommandLists(queue, 1, &mut list, null_mut()));
            for (index, &event) in
                events.iter().enumerate().filter(|(_, it)| signalled.contains(it))
            {
                match index < gated {
                    true => check!(zeEventHostSynchronize(event, FOREVER)),
                    false => check!(zeEventQueryStatus(event) => ZE_RESULT_NOT_READY),
                }
            }
            check!(zeEventHostSignal(gate));
            check!(zeCommandQueueSynchronize(queue, FOREVER));
            for &event in signalled.iter().chain([&gate]) {
                check!(zeEventQueryStatus(event));
                check!(zeEventHostReset(event));
            }
            steps.iter().for_each(|step| apply(step, &mut expected));
            rig.copy(seen.pointer(), memory, BYTES);
            assert!(seen[..] == expected, "seed {seed}, run {run}");
        }
    }
}

#[test]
fn a_list_does_the_same_in_every_run() {
    replay_random_lists();
}

#[test]
fn graphs_do_what_their_lists_do() {
    stand_in::isolated(&[], || {
        replay_random_lists();
        assert!(stand_in::counter("graph_launches") > 0);
    });
}

#[test]
fn a_list_becomes_one_graph_when_it_runs_again() {
    stand_in::isolated(&[], || {
        let rig = Rig::default();
        let touch =
            rig.stand_in_kernel("touch").argument(0, rig.allocate(ZE_MEMORY_TYPE_DEVICE, 1));
        let (queue, events) = (rig.queue(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS), rig.events::<50>());
        let mut list = rig.record(|list| {
            touch.append_with(list, [1; 3], events[0], &mut []);
            events
                .windows(2)
                .for_each(|pair| touch.append_with(list, [1; 3], pair[1], &mut [pair[0]]));
        });
        let resources = stand_in::resources();
        for graphs in 0..3 {
            check!(zeCommandQueueExecuteCommandLists(queue, 1, &mut list, null_mut()));
            assert_eq!(stand_in::counter("graph_launches"), graphs);
        }
        check!(zeCommandListDestroy(list));
        while stand_in::resources() != resources {
            std::thread::yield_now();
        }
    });
}
