//! Waits between the queues of one device.

use zeolite_tests::*;

const LINKS: usize = 60;

/// Runs a chain of kernels that takes turns among three queues. `hold` gets what appends them
/// and then signals the event that the first waits for.
fn run_chain(hold: impl FnOnce(&dyn Fn())) {
    let rig = Rig::default();
    let (memory, seen) = (rig.allocate(ZE_MEMORY_TYPE_DEVICE, 1 << 16), rig.buffer([5u8; 1 << 16]));
    rig.copy(memory, seen.pointer(), seen.len());
    let advance = rig.stand_in_kernel("advance").argument(0, memory).group_size([64, 1, 1]);
    let lists = [(); 3].map(|()| rig.immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS));
    let (events, [gate]) = (rig.events::<LINKS>(), rig.events());
    hold(&|| {
        for link in 0..LINKS {
            let mut waits = [link.checked_sub(1).map_or(gate, |before| events[before])];
            advance.append_with(lists[link % 3], [1 << 10, 1, 1], events[link], &mut waits);
        }
        check!(zeEventHostSignal(gate));
    });
    check!(zeEventHostSynchronize(events[LINKS - 1], FOREVER));
    // Whoever has seen the last event must see the others.
    events.iter().for_each(|&event| check!(zeEventQueryStatus(event)));
    let mut expected = seen.to_vec();
    (0..LINKS).for_each(|_| stand_in::advance(&mut expected));
    rig.copy(seen.pointer(), memory, seen.len());
    assert!(seen[..] == expected);
}

#[test]
fn a_chain_across_queues_runs_in_order() {
    run_chain(|append| append());
}

#[test]
fn a_gpu_gets_the_whole_chain_before_any_of_it_has_ended() {
    stand_in::isolated(&[], || {
        run_chain(|append| {
            stand_in::while_paused(|| {
                append();
                assert_eq!(stand_in::counter("stream_waits"), LINKS as i32 - 1);
            });
        });
    });
}

/// Long bursts go to a thread that issues them, while waits, polls and copies come in between.
fn run_bursts() {
    let rig = Rig::default();
    let (memory, seen) = (rig.allocate(ZE_MEMORY_TYPE_DEVICE, 64), rig.buffer([5u8; 64]));
    rig.copy(memory, seen.pointer(), 64);
    let advance = rig.stand_in_kernel("advance").argument(0, memory).group_size([64, 1, 1]);
    let lists = [(); 2].map(|()| rig.immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS));
    let (events, [copied], mut expected) = (rig.events::<700>(), rig.events(), seen.to_vec());
    for (round, length) in
        [700usize, 30, 3, 333, 1, 700, 90].into_iter().cycle().take(20).enumerate()
    {
        let list = |link: usize| lists[link / (1 + round % 3 * 20) % 2];
        for link in 0..length {
            let mut waits = events[link.saturating_sub(1)..link].to_vec();
            advance.append_with(list(link), [1; 3], events[link], &mut waits);
            stand_in::advance(&mut expected);
        }
        let (last, to) = (list(length - 1), seen.pointer());
        check!(zeCommandListAppendMemoryCopy(last, to, memory, 64, copied, 0, null_mut()));
        match round % 2 {
            0 => check!(zeEventHostSynchronize(copied, FOREVER)),
            _ => while ze!(zeEventQueryStatus(copied)) == ZE_RESULT_NOT_READY {},
        }
        assert_eq!(seen[..], expected, "round {round}");
        for &event in events[..length].iter().chain([&copied]) {
            check!(zeEventQueryStatus(event));
            check!(zeEventHostReset(event));
        }
    }
}

#[test]
fn bursts_of_launches_run_in_order() {
    run_bursts();
}

#[test]
fn bursts_of_launches_reach_a_gpu_in_order() {
    stand_in::isolated(&[], run_bursts);
}

#[test]
fn an_upload_waits_for_the_download_of_its_source_on_another_queue() {
    stand_in::isolated(&[], || {
        let rig = Rig::default();
        let [first, second] = [(); 2].map(|()| rig.allocate(ZE_MEMORY_TYPE_DEVICE, 1));
        rig.launch(rig.stand_in_kernel("touch").argument(0, first), 1, 1);
        let [down, up] = [(); 2].map(|()| rig.immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS));
        let ([mut landed, done], mut pageable, seen) = (rig.events(), 0u8, rig.buffer([0u8]));
        let between = (&raw mut pageable).cast();
        stand_in::while_paused(|| {
            check!(zeCommandListAppendMemoryCopy(down, between, first, 1, landed, 0, null_mut()));
            check!(zeCommandListAppendMemoryCopy(
                up,
                second,
                between,
                1,
                null_mut(),
                1,
                &mut landed
            ));
        });
        check!(zeCommandListAppendSignalEvent(up, done));
        check!(zeEventHostSynchronize(done, FOREVER));
        rig.copy(seen.pointer(), second, 1);
        assert_eq!(seen[0], 7);
    });
}
