//! Copies, fills and mappings, on the stand-in and on a real GPU alike.

use crate::harness::*;
use crate::stand_in;
use std::sync::Arc;
use zeolite_hal::{Device, Operation, Pitched, Transfer};

const PAGES: usize = 64;
const BYTES: usize = PAGES * PAGE;

fn numbered(seed: u8) -> Vec<u8> {
    (0..BYTES).map(|i| (i % 251) as u8 ^ seed).collect()
}

/// Device, page-locked, pageable and partly locked memory.
fn with_each_kind(device: &Arc<dyn Device>, mut test: impl FnMut(u64)) {
    let memory = device.allocate(BYTES as u64, 4096).unwrap();
    assert!(memory.address().is_multiple_of(4096));
    let [locked, pageable, patchy] = [(); 3].map(|()| pages(PAGES));
    let _mappings =
        [map(device, locked, 0..PAGES), map(device, patchy, 0..3), map(device, patchy, 2..9)];
    [memory.address(), locked, pageable, patchy].into_iter().for_each(&mut test);
}

fn copies(device: &Arc<dyn Device>) {
    with_each_kind(device, |to| {
        with_each_kind(device, |from| {
            let boxed = |to_pitch, from_pitch, extent| Transfer {
                to: Pitched { address: to + 3, row_pitch: to_pitch, slice_pitch: 30_000 },
                from: Pitched { address: from + 5, row_pitch: from_pitch, slice_pitch: 40_000 },
                extent,
            };
            for transfer in [
                Transfer::linear(to + 1, from + 2, 200_000),
                Transfer::linear(to, from, 1),
                Transfer::linear(to + 9000, from + 9000, 30_000),
                boxed(700, 1001, [333, 20, 4]),
                boxed(375, 625, [333, 20, 4]),
                boxed(333, 333, [333, 20, 4]),
                boxed(700, 1001, [333, 1, 4]),
            ] {
                let (mut expected, source) = (numbered(1), numbered(2));
                write(device, to, &expected);
                write(device, from, &source);
                run(device, Operation::Copy(transfer)).unwrap();
                for (to_row, from_row) in (0..transfer.row_count()).map(|row| transfer.row(row)) {
                    let row = &source[(from_row - from) as usize..][..transfer.extent[0] as usize];
                    expected[(to_row - to) as usize..][..row.len()].copy_from_slice(row);
                }
                assert!(read(device, to, BYTES) == expected, "{transfer:?}");
            }
        });
    });
}

/// Each copy reads what the one before it wrote, and together they outgrow the staging buffer.
fn relays(device: &Arc<dyn Device>) {
    const SIZE: usize = 1000;
    const STEPS: u64 = 600;
    let memory = device.allocate(STEPS * SIZE as u64, 8).unwrap();
    let (host, copies) = (pages(STEPS as usize), pages(STEPS as usize));
    let (stream, message) = (device.create_stream().unwrap(), &numbered(3)[..SIZE]);
    let copy = |to, from| {
        submit(&*stream, Operation::Copy(Transfer::linear(to, from, SIZE as u64)), false)
    };
    let place = |base, step| base + step * SIZE as u64;
    write(device, host, message);
    for step in 0..STEPS {
        copy(place(memory.address(), step), place(host, step));
        copy(place(host, step + 1), place(memory.address(), step));
    }
    let last = (0..STEPS)
        .map(|step| copy(place(copies, step), place(memory.address(), step)))
        .fold(None, |_, next| Some(next));
    last.unwrap().wait().unwrap();
    assert!(read(device, copies, STEPS as usize * SIZE) == message.repeat(STEPS as usize));
}

fn fills(device: &Arc<dyn Device>) {
    with_each_kind(device, |base| {
        for length in [1, 2, 4, 8, 128] {
            for (start, size) in [(0, BYTES), (4, 1000), (3, 199_999), (8, 5)] {
                let (pattern, mut expected): (Vec<u8>, _) = ((1..=length).collect(), numbered(0));
                write(device, base, &expected);
                let fill = Operation::Fill {
                    to: base + start as u64,
                    size: size as u64,
                    pattern: pattern[..].into(),
                };
                run(device, fill).unwrap();
                expected[start..][..size]
                    .iter_mut()
                    .zip(pattern.iter().cycle())
                    .for_each(|(to, from)| *to = *from);
                assert!(
                    read(device, base, BYTES) == expected,
                    "{size} bytes at {start} in {length}s"
                );
            }
        }
    });
}

/// The stand-in knows this kernel by its name, and faults if the page is not registered.
fn overlapping_mappings(device: &Arc<dyn Device>) {
    let (kernel, base) = (load(device, "touch", "store.1 data, 7:i8"), pages(8));
    let reaches = |page: usize| {
        let address = base + (page * PAGE) as u64;
        write(device, address, &[0]);
        run(
            device,
            launch(&kernel, zeolite_oracle::launch_header(&[1], &[1]), &address.to_le_bytes(), 0),
        )
        .unwrap();
        read(device, address, 1) == [7]
    };
    let (wide, inner) = (map(device, base, 0..6), map(device, base, 2..4));
    drop(wide);
    assert!((2..4).all(reaches));
    let shifted = map(device, base, 3..8);
    assert!((2..8).all(reaches));
    drop(inner);
    assert!((3..8).all(reaches));
    drop(shifted);
    let _again = map(device, base, 0..8);
    assert!((0..8).all(reaches));
}

fn all(device: &Arc<dyn Device>) {
    copies(device);
    relays(device);
    fills(device);
    overlapping_mappings(device);
}

#[test]
fn on_the_stand_in() {
    all(&stand_in::open()[0]);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn on_a_gpu() {
    all(&real_gpu());
}
