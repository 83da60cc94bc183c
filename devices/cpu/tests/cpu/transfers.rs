use crate::harness::*;
use zeolite_hal::{Operation, Pitched, Transfer};

#[test]
fn fills_write_exactly_their_range() {
    let device = open(3);
    for pattern in [vec![7], vec![1, 2], vec![9; 4], (0..128).collect()] {
        for size in [1, 127, 16 << 10, 1_000_003] {
            let mut memory = vec![0xee; size + 6];
            let to = memory.as_mut_ptr() as u64 + 3;
            run(
                &device,
                Operation::Fill { to, size: size as u64, pattern: pattern.as_slice().into() },
            )
            .unwrap();
            let filled = pattern.iter().cycle().take(size);
            assert!(memory.iter().eq([0xee; 3].iter().chain(filled).chain(&[0xee; 3])));
        }
    }
}

#[test]
fn copies_move_exactly_their_box() {
    let device = open(3);
    for extent @ [width, rows, slices] in
        [[5, 1, 1], [1_000_003, 1, 1], [3, 9000, 4], [40_001, 3, 5]]
    {
        let place = |memory: &mut Vec<u8>, padding| {
            let (row_pitch, slice_pitch) = (width + padding, (width + padding) * (rows + 1));
            memory.extend((0..slice_pitch * slices).map(|i| (i % 251 + padding) as u8));
            Pitched { address: memory.as_mut_ptr() as u64, row_pitch, slice_pitch }
        };
        let (mut source, mut target) = (Vec::new(), Vec::new());
        let (from, to) = (place(&mut source, 1), place(&mut target, 4));
        let mut expected = target.clone();
        for (z, y) in (0..slices).flat_map(|z| (0..rows).map(move |y| (z, y))) {
            let start = |place: Pitched| (z * place.slice_pitch + y * place.row_pitch) as usize;
            expected[start(to)..][..width as usize]
                .copy_from_slice(&source[start(from)..][..width as usize]);
        }
        run(&device, Operation::Copy(Transfer { to, from, extent })).unwrap();
        assert!(target == expected, "{extent:?}");
    }
}
