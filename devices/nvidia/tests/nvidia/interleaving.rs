//! Short kernels, of which a thread runs several work-items.

use crate::harness::*;
use zeolite_abi::{LaunchHeader, MachineCode, Target, Variant};
use zeolite_oracle::launch_header;
use zeolite_selector::KernelSource;

const ADDRESS: &str = "x:i64 = globalid.0\n y:i64 = globalid.1\n row:i64 = mul y, 20000:i64
    index:i64 = add row, x\n offset:i64 = shl index, 2:i64\n cell:ptr.global = ptradd data, offset";

/// Adds the group's id and 1 to each cell of the columns from 700 to 9000, and 2 to the others.
const GUARDED_UPDATE: &str = "old:i32 = load.4 cell\n column:i64 = sub x, 700:i64
    inside:bool = ult column, 8300:i64\n branch inside, within(), outside()
    within():\n wide:i64 = groupid.0\n group:i32 = truncate wide\n sum:i32 = add old, group
    new:i32 = add sum, 1:i32\n store.4 cell, new\n return
    outside():\n other:i32 = add old, 2:i32\n store.4 cell, other";

fn is_interleaved(body: &str) -> bool {
    let source = source(Target::nvidia(90), "k", &format!("{ADDRESS}\n{body}"));
    let code = source.compile(Variant::default()).unwrap();
    matches!(code.machine, MachineCode::Nvidia(code) if code.interleaved.is_some())
}

#[test]
fn only_kernels_that_can_start_again_are_interleaved() {
    assert!(is_interleaved(GUARDED_UPDATE));
    let branch = "branch test, more(), end()\n more():\n store.4 data, 1:i32\n jump end()\n end():";
    for body in [
        format!("store.4 cell, 0:i32\n test:bool = ult x, 9:i64\n {branch}"),
        format!("old:i32 = load.4 cell\n test:bool = eq old, 9:i32\n {branch}"),
        "old:i32 = load.4 cell\n barrier.group\n store.4 data, old".into(),
        "old:i32 = atomic.update.add.relaxed.device data, 1:i32\n store.4 cell, old".into(),
        "old:i32 = load.4.volatile data\n store.4 cell, old".into(),
        "old:i32 = load.4 big:ptr.local\n store.4 cell, old".into(),
    ] {
        assert!(!is_interleaved(&body), "{body}");
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn every_work_item_runs_once_on_a_gpu() {
    const WIDTH: u64 = 20_000;
    const ROWS: u64 = 301;
    let device = real_gpu();
    let kernel = load(&device, "update", &format!("{ADDRESS}\n{GUARDED_UPDATE}"));
    let bytes = (4 * WIDTH * ROWS) as usize;
    let memory = device.allocate(bytes as u64, 8).unwrap();
    for (start, width, group) in [(0, 19_968, [256, 1]), (33, 9100, [100, 2]), (5, 9101, [64, 4])] {
        write(&device, memory.address(), &vec![1; bytes]);
        let header =
            LaunchHeader { global_offset: [start, 0, 0], ..launch_header(&[width, ROWS], &group) };
        run(&device, launch(&kernel, header, &memory.address().to_le_bytes(), 0)).unwrap();
        let added = |x: u64| match x {
            _ if !(start..start + width).contains(&x) => 0,
            700..9000 => (x - start) as u32 / group[0] + 1,
            _ => 2,
        };
        let row: Vec<u8> =
            (0..WIDTH).flat_map(|x| (0x0101_0101 + added(x)).to_le_bytes()).collect();
        assert!(read(&device, memory.address(), bytes) == row.repeat(ROWS as usize), "{header:?}");
    }
}
