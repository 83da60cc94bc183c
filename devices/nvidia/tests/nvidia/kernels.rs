//! Launches beyond CUDA's own limits, and waiting for them, on a real GPU.

use crate::harness::*;
use std::sync::Arc;
use zeolite_abi::{LaunchHeader, MachineCode, Target, Variant};
use zeolite_hal::{Device, Error, Operation, Transfer};
use zeolite_oracle::launch_header;
use zeolite_selector::KernelSource;

/// Runs a body that leaves an `i64` in `value`, and sums that over the grid.
fn sum(device: &Arc<dyn Device>, body: &str, grid: &[u64], group: &[u32]) -> u64 {
    sum_over(device, body, launch_header(grid, group))
}

fn sum_over(device: &Arc<dyn Device>, body: &str, header: LaunchHeader) -> u64 {
    let kernel = load(
        device,
        "sum",
        &format!("{body}\n old:i64 = atomic.update.add.relaxed.device data, value"),
    );
    let total = device.allocate(8, 8).unwrap();
    write(device, total.address(), &[0; 8]);
    run(device, launch(&kernel, header, &total.address().to_le_bytes(), 0)).unwrap();
    u64::from_le_bytes(read(device, total.address(), 8).try_into().unwrap())
}

const LINEAR_ID: &str = "x:i64 = globalid.0\n y:i64 = globalid.1\n z:i64 = globalid.2
    width:i64 = globalsize.0\n height:i64 = globalsize.1
    a:i64 = mul z, height\n b:i64 = add a, y\n c:i64 = mul b, width\n value:i64 = add c, x";

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn every_work_item_of_a_tall_or_deep_grid_runs_once() {
    let device = real_gpu();
    for (grid, group) in
        [([3, 140_001, 1], [2, 2, 1]), ([1, 2, 70_000], [1, 1, 1]), ([3, 3, 450], [2, 2, 200])]
    {
        let items: u64 = grid.iter().product();
        assert_eq!(sum(&device, LINEAR_ID, &grid, &group), items * (items - 1) / 2, "{grid:?}");
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn ids_may_exceed_an_int() {
    let header = LaunchHeader { global_offset: [5 << 31, 0, 0], ..launch_header(&[64], &[32]) };
    assert_eq!(sum_over(&real_gpu(), "value:i64 = globalid.0", header), (320 << 31) + 2016);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn local_variables_may_exceed_48_kib() {
    let body = "id:i64 = localid.0\n own:i64 = shl id, 10:i64\n other:i64 = sub 64512:i64, own
        mine:ptr.local = ptradd big:ptr.local, own\n theirs:ptr.local = ptradd big:ptr.local, other
        store.8 mine, id\n barrier.group\n seen:i64 = load.8 theirs\n value:i64 = mul seen, id";
    assert_eq!(sum(&real_gpu(), body, &[64], &[64]), (0..64).map(|id| id * (63 - id)).sum());
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_kernel_with_many_registers_runs_in_the_largest_group() {
    let each = |line: fn(u32) -> String| (1..=100).map(line).collect::<String>();
    let body = format!(
        "s0:i64 = localid.0\n {} barrier.group\n {} value:i64 = and s100, 1:i64",
        each(|i| format!("v{i}:i64 = load.8.volatile big:ptr.local\n")),
        each(|i| format!("m{i}:i64 = mul s{}, v{}\n s{i}:i64 = or m{i}, 1:i64\n", i - 1, 101 - i)),
    );
    assert_eq!(sum(&real_gpu(), &body, &[1024], &[1024]), 1024);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_restrict_pointer_shows_what_others_wrote_before_a_barrier() {
    let body = "before:i64 = load.8 data\n barrier.group
        id:i64 = localid.0\n last:bool = eq id, 63:i64\n branch last, write(), read()
        write():\n store.8 data, 5:i64\n jump read()
        read():\n barrier.group\n after:i64 = load.8 data\n barrier.group\n value:i64 = sub after, before";
    assert_eq!(sum(&real_gpu(), body, &[64], &[64]), 5 + 64 * 5);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn atomics_on_bytes_and_halves_lose_no_update() {
    let body = "a:i8 = atomic.update.add.relaxed.system data, 1:i8
        p:ptr.global = ptradd data, 2:i64\n b:i16 = atomic.update.add.sequential.device p, 3:i16
        q:ptr.global = ptradd data, 4:i64\n c:f16 = atomic.update.fadd.relaxed.device q, 1.0:f16";
    let (device, header) = (real_gpu(), launch_header(&[1000], &[100]));
    let cells = device.allocate(8, 8).unwrap();
    write(&device, cells.address(), &[0; 8]);
    run(&device, launch(&load(&device, "narrow", body), header, &cells.address().to_le_bytes(), 0))
        .unwrap();
    assert_eq!(read(&device, cells.address(), 6), [0xe8, 0, 0xb8, 0x0b, 0xd0, 0x63]);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_million_work_items_agree_on_a_float_maximum() {
    let body = "id:i64 = globalid.0\n value:f32 = unsignedtofloat id
        old:f32 = atomic.update.fmax.relaxed.device data, value";
    let (device, header) = (real_gpu(), launch_header(&[1 << 20], &[256]));
    let (kernel, cell) = (load(&device, "extreme", body), device.allocate(4, 4).unwrap());
    write(&device, cell.address(), &f32::NAN.to_le_bytes());
    run(&device, launch(&kernel, header, &cell.address().to_le_bytes(), 0)).unwrap();
    assert_eq!(read(&device, cell.address(), 4), 1_048_575f32.to_le_bytes());
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn atomic_sums_of_floats_keep_denormals() {
    let body = "p:ptr.global = ptradd data, 4:i64\n term:f32 = load.4 p
        old:f32 = atomic.update.fadd.relaxed.device data, term";
    let (device, header) = (real_gpu(), launch_header(&[1000], &[100]));
    let (kernel, cells) = (load(&device, "add", body), device.allocate(8, 8).unwrap());
    let least = f32::from_bits(1);
    for (start, term, sum) in
        [(0.0, least, 1000.0 * least), (least, 0.0, least), (least, 2.0, 2000.0)]
    {
        write(&device, cells.address(), [start, term].map(f32::to_le_bytes).as_flattened());
        run(&device, launch(&kernel, header, &cells.address().to_le_bytes(), 0)).unwrap();
        assert_eq!(read(&device, cells.address(), 4), sum.to_le_bytes());
    }
}

/// The stand-in knows this kernel by its name.
pub fn a_running_kernel_holds_up_only_what_follows_it(device: &Arc<dyn Device>) {
    let (kernel, flag) = (load(device, "wait_for_flag", WAIT_FOR_FLAG), pages(1));
    let (_mapping, memory) = (map(device, flag, 0..1), device.allocate(1 << 20, 8).unwrap());
    let (stream, other) = (device.create_stream().unwrap(), device.create_stream().unwrap());
    let fill =
        |byte: u8| Operation::Fill { to: memory.address(), size: 1 << 20, pattern: [byte].into() };
    let (pageable, locked) = (pages(256), pages(256));
    let (_locked, spare) = (map(device, locked, 0..256), device.allocate(1 << 22, 8).unwrap());
    let download = Operation::Copy(Transfer::linear(pageable, memory.address(), 1 << 20));

    let issued = device.now().unwrap();
    let before = submit(&*stream, fill(1), true);
    let waiting =
        submit(&*stream, launch(&kernel, launch_header(&[1], &[1]), &flag.to_le_bytes(), 0), true);
    let after = submit(&*stream, download.clone(), true);
    let before = before.wait().unwrap();
    let copy = |to, from, size| Operation::Copy(Transfer::linear(to, from, size));
    let beside = [
        download,
        copy(locked, memory.address(), 1 << 20),
        copy(memory.address(), locked, 1 << 20),
        copy(pageable, memory.address(), 16),
        copy(memory.address(), pageable, 16),
    ];
    for operation in beside {
        submit(&*other, operation, false).wait().unwrap();
    }
    drop(spare);
    assert!(waiting.is_running() && after.is_running());

    write(device, flag, &[1]);
    let (waiting, after) = (waiting.wait().unwrap(), after.wait().unwrap());
    assert!([issued, before.start, before.end, waiting.start, waiting.end].is_sorted());
    assert!(waiting.end - waiting.start > 50_000_000 && after.end <= device.now().unwrap());
    assert_eq!(read(device, pageable, 1 << 20), [1; 1 << 20]);
}

const WAIT_FOR_FLAG: &str = "jump spin()\n spin():\n flag:i32 = atomic.load.acquire.system data
    clear:bool = eq flag, 0:i32\n branch clear, spin(), done()\n done():";

pub fn uploads_and_background_loads_come_after_a_waiting_kernel(device: &Arc<dyn Device>) {
    let (kernel, flag, source) = (load(device, "wait_for_flag", WAIT_FOR_FLAG), pages(1), pages(1));
    let (_mapping, memory) = (map(device, flag, 0..1), device.allocate(1, 8).unwrap());
    let (stream, (sender, loads)) = (device.create_stream().unwrap(), std::sync::mpsc::channel());
    submit(&*stream, launch(&kernel, launch_header(&[1], &[1]), &flag.to_le_bytes(), 0), false);
    let upload = Operation::Copy(Transfer::linear(memory.address(), source, 1));
    let upload = submit(&*stream, upload, false);
    device.when_loading_is_safe(Box::new(move || sender.send(()).unwrap()));
    assert!(loads.try_recv().is_err());

    write(device, source, &[9]);
    write(device, flag, &[1]);
    upload.wait().unwrap();
    assert_eq!((read(device, memory.address(), 1), loads.try_recv()), (vec![9], Ok(())));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn waiting_on_a_gpu() {
    a_running_kernel_holds_up_only_what_follows_it(&real_gpu());
    uploads_and_background_loads_come_after_a_waiting_kernel(&real_gpu());
}

/// The stand-in knows this kernel by its name.
pub fn a_fault_loses_the_device(device: &Arc<dyn Device>) {
    assert_eq!(device.allocate(1 << 50, 8).err(), Some(Error::OutOfDeviceMemory));
    let kernel = load(device, "fault", "store.4 data, 1:i32");
    let stream = device.create_stream().unwrap();
    let faulty = submit(&*stream, launch(&kernel, launch_header(&[1], &[1]), &[0; 8], 0), false);
    assert!(matches!(faulty.wait(), Err(Error::Lost(why)) if why.contains("700")));
    assert!(matches!(submit(&*stream, Operation::Marker, false).wait(), Err(Error::Lost(_))));
}

#[test]
#[ignore = "needs an NVIDIA GPU, and a process of its own"]
fn faulting_on_a_gpu() {
    a_fault_loses_the_device(&real_gpu());
}

#[test]
fn each_trip_extends_its_own_index_into_an_array_of_unknown_size() {
    let body = "table:ptr.global = load.8 data\n first:i32 = load.4 table
        at:ptr.global = ptradd data, 8:i64\n trips:i32 = load.4 at\n jump again(0:i32, 0:i8)
        again(trip:i32, sum:i8):\n row:i32 = mul trip, 384:i32\n index:i32 = add first, row
        wide:i64 = signextend index\n cell:ptr.global = ptradd table, wide\n byte:i8 = load.1 cell
        total:i8 = add sum, byte\n store.1 data, total\n next:i32 = add trip, 1:i32
        more:bool = ult next, trips\n branch more, again(next, total), end()\n end():";
    let code = source(Target::nvidia(90), "k", body).compile(Variant::default()).unwrap();
    let MachineCode::Nvidia(code) = code.machine else { panic!("it is not NVIDIA's code") };
    let (loads, extensions) = (code.ptx.matches("ld.global.b8"), code.ptx.matches("cvt.s64.s32"));
    let loads = loads.count();
    assert!(loads > 1 && extensions.count() == loads, "{}", code.ptx);
}
