//! The memory of the discrete GPUs, and their copies and fills, on the simulator.

use std::sync::{Arc, LazyLock, mpsc};
use zeolite_hal::{Device, Error, Memory, Operation, Pitched, Transfer, Work};
use zeolite_intel::Nodes;
use zeolite_settings::SimulatedGpu;

const PAGE_BYTES: usize = 4096;

/// Linking the simulator has the effect of preloading it.
fn open(model: SimulatedGpu) -> Arc<dyn Device> {
    static OPENING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _alone = OPENING.lock().unwrap();
    zeolite_intel_sim::simulate(model);
    zeolite_intel::open(Nodes::Simulated).pop().unwrap()
}

fn cards() -> [Arc<dyn Device>; 2] {
    [SimulatedGpu::A750, SimulatedGpu::B580].map(open)
}

fn run(device: &dyn Device, operation: Operation) {
    let (stream, (sender, receiver)) = (device.create_stream().unwrap(), mpsc::channel());
    let done = Box::new(move |outcome| sender.send(outcome).unwrap());
    // SAFETY: the callers keep their memory until this returns.
    unsafe { stream.submit(Work { operation, ticket: 0, timed: false, watched: true, done }) };
    receiver.recv().unwrap().unwrap();
}

fn noise(size: usize) -> &'static [u8] {
    static BYTES: LazyLock<Vec<u8>> = LazyLock::new(|| {
        (0..12_u32 << 20).map(|at| (at.wrapping_mul(0x9E37_79B9) >> 24) as u8).collect()
    });
    &BYTES[..size]
}

fn upload(device: &dyn Device, bytes: &[u8]) -> Box<dyn Memory> {
    let memory = device.allocate(bytes.len() as u64, 1).unwrap();
    // SAFETY: both have this size.
    unsafe { device.copy_now(memory.address(), bytes.as_ptr() as u64, bytes.len() as u64) }
        .unwrap();
    memory
}

fn download(device: &dyn Device, memory: &dyn Memory, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    // SAFETY: the callers give the memory's size.
    unsafe { device.copy_now(bytes.as_mut_ptr() as u64, memory.address(), size as u64) }.unwrap();
    bytes
}

/// Memory of one of the three kinds that a copy can name.
enum Place {
    Device(Box<dyn Memory>),
    Pageable(Vec<u8>),
    Mapped { _mapping: Box<dyn Memory>, bytes: Vec<u8>, start: usize },
}

impl Place {
    fn new(device: &dyn Device, kind: usize, contents: &[u8]) -> Self {
        match kind {
            0 => Self::Device(upload(device, contents)),
            1 => Self::Pageable(contents.to_vec()),
            _ => {
                let size = contents.len().next_multiple_of(PAGE_BYTES);
                let mut bytes = vec![0; size + PAGE_BYTES];
                let start = bytes.as_ptr().align_offset(PAGE_BYTES);
                bytes[start..][..contents.len()].copy_from_slice(contents);
                // SAFETY: the mapping is dropped before the bytes.
                let mapping =
                    unsafe { device.map_host(bytes[start..].as_ptr() as u64, size as u64) };
                Self::Mapped { _mapping: mapping.unwrap(), bytes, start }
            }
        }
    }

    fn address(&mut self) -> u64 {
        match self {
            Self::Device(memory) => memory.address(),
            Self::Pageable(bytes) => bytes.as_mut_ptr() as u64,
            Self::Mapped { bytes, start, .. } => bytes[*start..].as_mut_ptr() as u64,
        }
    }

    fn read(&self, device: &dyn Device, size: usize) -> Vec<u8> {
        match self {
            Self::Device(memory) => download(device, &**memory, size),
            Self::Pageable(bytes) => bytes.clone(),
            Self::Mapped { bytes, start, .. } => bytes[*start..][..size].to_vec(),
        }
    }
}

#[test]
fn boxes_of_every_shape_are_copied_between_every_kind_of_memory() {
    // The extent, and the row pitches of the destination and the source.
    let shapes: [([u64; 3], [u64; 2]); 6] = [
        ([1, 1, 1], [1, 1]),
        ([(5 << 20) + 77, 1, 1], [6 << 20, 6 << 20]),
        ([33, 300, 3], [40, 33]),
        ([20_000, 120, 2], [20_001, 20_480]),
        ([5, 3, 2], [300_000, 7]),
        ([3, 2, 5000], [4, 3]),
    ];
    for device in cards().iter().map(|device| &**device) {
        for (extent, [to_pitch, from_pitch]) in shapes {
            let place = |address, row_pitch| Pitched {
                address,
                row_pitch,
                slice_pitch: row_pitch * extent[1] + 1,
            };
            let at = |to: u64, from: u64| Transfer {
                to: place(to + 3, to_pitch),
                from: place(from + 1, from_pitch),
                extent,
            };
            let size = (to_pitch.max(from_pitch) * extent[1] + 1) as usize * extent[2] as usize + 8;
            let mut expected = vec![0xEE; size];
            for (to, from) in (0..extent[1] * extent[2]).map(|row| at(0, 0).row(row)) {
                let row = &noise(size)[from as usize..][..extent[0] as usize];
                expected[to as usize..][..row.len()].copy_from_slice(row);
            }
            for (to_kind, from_kind) in [(0, 0), (0, 1), (0, 2), (1, 0), (2, 0)] {
                let mut to = Place::new(device, to_kind, &vec![0xEE; size]);
                let mut from = Place::new(device, from_kind, noise(size));
                run(device, Operation::Copy(at(to.address(), from.address())));
                assert!(
                    to.read(device, size) == expected,
                    "{extent:?}, {to_kind} from {from_kind}"
                );
            }
        }
    }
}

#[test]
fn fills_start_and_end_at_any_byte() {
    for device in cards().iter().map(|device| &**device) {
        for (size, pattern_bytes) in [(1, 4), (1000, 1), (65_537, 128), (700_001, 16)] {
            let (memory, pattern) = (upload(device, &vec![0xEE; size + 10]), noise(pattern_bytes));
            let to = memory.address() + 5;
            run(device, Operation::Fill { to, size: size as u64, pattern: pattern.into() });
            let filled = pattern.iter().cycle().take(size);
            let expected = [0xEE; 5].iter().chain(filled).chain(&[0xEE; 5]);
            assert!(download(device, &*memory, size + 10).iter().eq(expected), "{size}");
        }
    }
}

#[test]
fn allocations_are_aligned_and_apart_and_give_their_memory_back() {
    for device in cards() {
        let (total, sizes) =
            (device.info().memory.bytes, [1, 300, 4096, 100_000, 200_000, 3 << 20]);
        let mut all = Vec::new();
        for (size, align) in sizes.iter().flat_map(|&size| [1, 4096, 8 << 20].map(|to| (size, to)))
        {
            for _ in 0..20 {
                let memory = device.allocate(size, align).unwrap();
                assert_eq!(memory.address() % align, 0);
                all.push((memory, size));
            }
        }
        all.sort_by_key(|(memory, _)| memory.address());
        assert!(all.windows(2).all(|pair| pair[0].0.address() + pair[0].1 <= pair[1].0.address()));
        for size in [total - (100 << 20), u64::MAX] {
            assert_eq!(device.allocate(size, 1).err(), Some(Error::OutOfDeviceMemory));
        }
        drop(all);
        assert!(device.free_memory().unwrap() > total - (20 << 20));
        device.allocate(total - (100 << 20), 1).unwrap();
    }
}

#[test]
fn pages_stay_bound_until_their_last_mapping_ends() {
    use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, munmap};
    let page = PAGE_BYTES as u64;
    for device in cards().iter().map(|device| &**device) {
        let (size, protection) = (5 * PAGE_BYTES, ProtFlags::PROT_READ | ProtFlags::PROT_WRITE);
        // SAFETY: the pages are ours, and each is unmapped only once no mapping holds it.
        unsafe {
            let pages =
                mmap_anonymous(None, size.try_into().unwrap(), protection, MapFlags::MAP_PRIVATE);
            let (pages, source) = (pages.unwrap(), upload(device, noise(size)));
            let start = pages.as_ptr() as u64;
            let whole = device.map_host(start, 4 * page).unwrap();
            let [first, last] = [(0, 1), (3, 2)]
                .map(|(at, count)| device.map_host(start + at * page, count * page).unwrap());
            drop(whole);
            munmap(pages.byte_add(PAGE_BYTES), 2 * PAGE_BYTES).unwrap();
            for (at, count) in [(0, 1), (3, 2)] {
                device.copy_now(start + at * page, source.address(), count * page).unwrap();
                let copy = (start + at * page) as *const u8;
                let size = count as usize * PAGE_BYTES;
                assert!(std::slice::from_raw_parts(copy, size) == noise(size));
            }
            drop((first, last));
        }
    }
}

#[test]
fn read_only_memory_is_copied_from_but_not_imported() {
    #[repr(align(4096))]
    struct Constant([u8; PAGE_BYTES]);
    static CONSTANT: Constant = Constant([7; PAGE_BYTES]);
    for device in cards().iter().map(|device| &**device) {
        let refused = device.check_import(CONSTANT.0.as_ptr() as u64, PAGE_BYTES as u64);
        assert!(matches!(refused, Err(Error::Unsupported(_))));
        assert_eq!(download(device, &*upload(device, &CONSTANT.0), PAGE_BYTES), CONSTANT.0);
        let mut writable = Box::new(Constant([0; PAGE_BYTES]));
        device.check_import(writable.0.as_mut_ptr() as u64, PAGE_BYTES as u64).unwrap();
    }
}
