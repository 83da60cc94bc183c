//! Runs a few instructions on one group, with no kernel driver and no commands.

use super::*;
use crate::memory::GpuMapping;
use crate::part::{ARC_A750, ARC_B580, Part};

/// The GPU's only buffer has the code, then a surface state, then the data.
const MEMORY_BYTES: usize = 4 * 4096;
const SURFACE_STATE: usize = 4096;
const DATA: usize = 2 * 4096;

#[repr(align(4096))]
struct Pages([u8; MEMORY_BYTES]);

struct Bench {
    part: &'static Part,
    systolic: bool,
    /// For each instruction, before the next.
    waits: bool,
    memory: Box<Pages>,
    threads: Vec<Thread>,
}

impl Bench {
    fn new(part: &'static Part, threads: u32) -> Self {
        let start = |slot| {
            Thread::new(ThreadStart {
                header: [0; 8],
                payload: [&[], &[]],
                channels: u32::MAX,
                id: 0,
                subslice: 0,
                slot,
                registers: GRF_COUNT,
                platform: part.platform,
                runs_without_channels: false,
                rounding: 0,
            })
        };
        let mut memory = Box::new(Pages([0; _]));
        memory.0[DATA..].iter_mut().enumerate().for_each(|(at, byte)| *byte = at as u8);
        Self {
            part,
            systolic: true,
            waits: true,
            memory,
            threads: (0..threads).map(start).collect(),
        }
    }

    fn registers(&mut self, thread: usize, first: u8) -> &mut [u8] {
        let start = usize::from(first) * self.part.platform.register_bytes;
        &mut self.threads[thread].registers.file_mut()[start..]
    }

    /// Fills registers of every thread.
    fn set(&mut self, first: u8, dwords: &[u32]) -> &mut Self {
        let bytes: Vec<u8> = dwords.iter().flat_map(|dword| dword.to_le_bytes()).collect();
        for thread in 0..self.threads.len() {
            self.registers(thread, first)[..bytes.len()].copy_from_slice(&bytes);
        }
        self
    }

    /// The payload is at `r1`, the data at `r10` and the reply at `r20`.
    fn send(&self, message: Message) -> Instruction {
        let platform = self.part.platform;
        let Lengths { data, response, .. } = message.lengths(platform);
        let payload = if message == Message::EndOfThread { 127 } else { 1 };
        let send =
            platform.send(message, (response > 0).then_some(20), payload, (data > 0).then_some(10));
        let lanes = if let Message::Lsc(lsc) = message { lsc.lanes } else { 1 };
        Instruction::new(Channels::unmasked(lanes), Operation::Send(send.unwrap()))
    }

    /// Ends the threads after the last instruction.
    fn run(&mut self, instructions: &[Instruction]) -> Result<()> {
        let platform = self.part.platform;
        let mut wait =
            Instruction::new(Channels::SCALAR, Operation::Sync(Synchronize::Destinations(None)));
        wait.waits = Waits { distance: 1, pipes: Pipes::All, token: None };
        let mut code = Vec::new();
        for mut instruction in instructions.iter().copied().chain([self.send(Message::EndOfThread)])
        {
            if platform.needs_token(&instruction) {
                instruction.waits.token.get_or_insert((TokenUse::Take, 0));
            }
            code.extend(
                [instruction, wait][..1 + usize::from(self.waits)]
                    .iter()
                    .flat_map(|one| platform.encode(one)),
            );
        }
        self.memory.0[..code.len()].copy_from_slice(&code);
        let (host, size) = (self.memory.0.as_mut_ptr() as u64, MEMORY_BYTES as u64);
        #[allow(unsafe_code)]
        // SAFETY: the pages outlive the address space, and nothing else uses them meanwhile.
        let memory = unsafe {
            GpuAddressSpace::new(vec![GpuMapping {
                gpu: 0,
                host,
                size,
                is_writable: true,
                buffer: None,
            }])
        }
        .unwrap();
        let mut state = PipelineState::new(self.part);
        state.systolic = self.systolic;
        let mut heaps = [1; 22];
        [2, 5, 7, 9, 11, 17].into_iter().for_each(|high| heaps[high] = 0);
        heaps[12..16].fill(MEMORY_BYTES as u32 | 1);
        state.set_base_addresses(&heaps);
        let mut group = Group {
            memory: &memory,
            state: &state,
            binding_table: 0,
            scratch_bytes: 0,
            barrier_id: Some(0),
            named_barriers: 0,
            dirty: DirtyLines::new(&memory),
            local: LocalMemory::new(platform, 1024),
        };
        group.local.start_group();
        let mut kernel = DecodedKernel::new(0);
        loop {
            self.threads
                .iter_mut()
                .try_for_each(|thread| thread.run(&mut kernel, &mut group, 100))?;
            if synchronize(&mut self.threads)? {
                return Ok(());
            }
        }
    }

    fn send_all(&mut self, messages: &[Message]) -> Result<()> {
        self.run(&messages.iter().map(|&message| self.send(message)).collect::<Vec<_>>())
    }
}

#[track_caller]
fn assert_fault(result: Result<()>, cause: &str) {
    let fault = result.expect_err(cause).to_string();
    assert!(fault.contains(cause), "{fault}");
}

fn access(op: LscOp, surface: Surface, data: DataSize, elements: Elements) -> Lsc {
    Lsc { op, surface, lanes: 1, data, elements, offset: 0, cache: Cache::DEFAULT }
}

fn load(surface: Surface, data: DataSize, elements: Elements) -> Message {
    Message::Lsc(access(LscOp::Load, surface, data, elements))
}

#[test]
fn only_a_single_element_may_be_unaligned() {
    for part in [&ARC_A750, &ARC_B580] {
        let odd = [DATA as u32 + 1, 0];
        let mut bench = Bench::new(part, 1);
        bench
            .set(1, &odd)
            .send_all(&[load(Surface::Flat, DataSize::D32, Elements::Vector(1))])
            .unwrap();
        assert_eq!(bench.registers(0, 20)[..4], [1, 2, 3, 4]);
        for elements in [Elements::Vector(2), Elements::Transposed(1), Elements::Components(1)] {
            let message = load(Surface::Flat, DataSize::D32, elements);
            assert_fault(Bench::new(part, 1).set(1, &odd).send_all(&[message]), "not aligned");
        }
    }
}

#[test]
fn a_narrow_load_clears_the_rest_of_its_dword_only_from_xe2_on() {
    for (part, rest) in [(&ARC_A750, UNWRITTEN), (&ARC_B580, 0)] {
        let mut bench = Bench::new(part, 1);
        bench.set(1, &[DATA as u32 + 7, 0]).set(20, &[u32::MAX]);
        bench.send_all(&[load(Surface::Flat, DataSize::D8U32, Elements::Vector(1))]).unwrap();
        assert_eq!(bench.registers(0, 20)[..4], [7, rest, rest, rest]);
    }
}

#[test]
fn a_thread_stays_within_its_share_of_a_scratch_surface() {
    let run = |threads, offset| {
        let mut bench = Bench::new(&ARC_A750, threads);
        // Two threads with 64 bytes each.
        let fields = [6 << 29, 0, 1, 63, 0, 0, 0, 0, DATA as u32].map(u32::to_le_bytes);
        bench.memory.0[SURFACE_STATE..][..36].copy_from_slice(fields.as_flattened());
        for thread in &mut bench.threads {
            thread.registers.set_architecture(
                Arf::Address,
                SURFACE_STATE_DWORD,
                SURFACE_STATE as u32,
            );
        }
        let surface = Surface::State(SURFACE_STATE as u32);
        let result = bench.set(1, &[offset]).send_all(&[load(
            surface,
            DataSize::D32,
            Elements::Transposed(2),
        )]);
        (result, bench.registers(1, 20)[0])
    };
    assert!(matches!(run(2, 56), (Ok(()), 120)));
    assert_fault(run(2, 60).0, "outside the thread's 64 bytes");
    assert_fault(run(3, 0).0, "no room for thread 2");
}

#[test]
fn xe_hpg_needs_a_fence_between_an_atomic_with_no_reply_and_the_end() {
    let op = LscOp::Atomic { op: AtomicOp::Increment, returns: false };
    let atomic = Message::Lsc(access(op, Surface::Flat, DataSize::D32, Elements::Vector(1)));
    let fence =
        |scope| Message::LscFence(LscFence { unit: Unit::Global, scope, flush: Flush::None });
    let run =
        |part, messages: &[_]| Bench::new(part, 1).set(1, &[DATA as u32, 0]).send_all(messages);
    assert_fault(run(&ARC_A750, &[atomic, fence(Scope::Group)]), "ends with no fence");
    run(&ARC_A750, &[atomic, fence(Scope::Tile)]).unwrap();
    run(&ARC_B580, &[atomic]).unwrap();
}

#[test]
fn a_barrier_counts_its_threads() {
    let run = |count: u32| {
        let mut bench = Bench::new(&ARC_B580, 3);
        let barrier =
            [bench.send(Message::Barrier), Instruction::new(Channels::SCALAR, Operation::Wait)];
        bench.set(1, &[0, 0, count * 0x0101_0000]).run(&barrier)
    };
    run(3).unwrap();
    assert_fault(run(2), "3 threads signal a barrier for 2");
    assert_fault(run(4), "never reaches");
}

#[test]
fn a_barrier_orders_local_memory_only_after_a_fence() {
    let store = access(LscOp::Store, Surface::Local, DataSize::D32, Elements::Vector(1));
    let fence = LscFence { unit: Unit::Local, scope: Scope::Group, flush: Flush::None };
    let run = |fences: &[Message], waits: bool| {
        let mut bench = Bench { waits, ..Bench::new(&ARC_B580, 2) };
        let before = [&[Message::Lsc(store)], fences, &[Message::Barrier]].concat();
        let mut code: Vec<_> = before.into_iter().map(|message| bench.send(message)).collect();
        for (token, message) in (1..).zip(&mut code) {
            message.waits.token = Some((TokenUse::Take, token));
        }
        code.push(Instruction::new(Channels::SCALAR, Operation::Wait));
        code.push(bench.send(load(Surface::Local, DataSize::D32, Elements::Vector(1))));
        bench.set(1, &[0, 0, 0x0202_0000]).run(&code)
    };
    run(&[Message::LscFence(fence)], true).unwrap();
    assert_fault(run(&[Message::LscFence(fence)], false), "before its fence has replied");
    assert_fault(run(&[], true), "had no fence before its barrier");
}

#[test]
fn a_kernel_may_widen_its_dispatch_mask() {
    let set = |channels, place, bits| {
        let value = [Source::Immediate { ty: Type::UD, bits }];
        let alu = Alu::new(AluOp::Mov, Destination::new(place, Type::UD), &value);
        Instruction::new(channels, Operation::Alu(alu))
    };
    let mask =
        |bits| set(Channels::SCALAR, Place::Arf { kind: Arf::State, number: 0, byte: 8 }, bits);
    let fill = |register| set(Channels::masked(2), XE_HPG.register(register), 0);
    let mut bench = Bench::new(&ARC_A750, 1);
    bench.run(&[mask(1), fill(5), mask(3), fill(6)]).unwrap();
    assert_eq!([5, 6].map(|register| bench.registers(0, register)[4]), [UNWRITTEN, 0]);
}

#[test]
fn a_thread_with_the_small_register_file_cannot_use_the_large_one() {
    let destination = Destination::new(XE2.register(128), Type::UD);
    let clear = Alu::new(AluOp::Mov, destination, &[Source::Immediate { ty: Type::UD, bits: 0 }]);
    let mut bench = Bench::new(&ARC_B580, 1);
    let mut load = bench.send(load(Surface::Local, DataSize::D32, Elements::Vector(1)));
    load.waits.token = Some((TokenUse::Take, 16));
    assert_fault(
        bench.run(&[Instruction::new(Channels::SCALAR, Operation::Alu(clear))]),
        "only 128 registers",
    );
    assert_fault(bench.run(&[load]), "only 16 tokens");
}

#[test]
fn xe2_needs_an_instruction_between_two_products_that_share_a_factor() {
    let product = |to, byte: u16| {
        let words = |start| Source::new(Place::Grf(start + byte), Region::new(2, 1, 0), Type::UW);
        let destination = Destination::new(XE2.register(to), Type::D);
        let alu = Alu::new(AluOp::Mul, destination, &[words(64), words(128)]);
        Instruction::new(Channels::masked(16), Operation::Alu(alu))
    };
    let run = |code: &[_]| Bench { waits: false, ..Bench::new(&ARC_B580, 1) }.run(code);
    let (odd, even) = (product(10, 2), product(11, 0));
    assert_fault(run(&[odd, even]), "may not follow");
    run(&[even, odd]).unwrap();
    let mut workarounds = Workarounds::new(&XE2);
    run(&[workarounds.before(&odd), vec![odd], workarounds.before(&even), vec![even]].concat())
        .unwrap();
}

#[test]
fn fused_threads_must_agree_on_a_jump() {
    let run = |part| {
        let mut jump = Instruction::new(Channels::SCALAR, Operation::Jump(Jump::jmpi(32)));
        jump.predicate = Some(Predicate { mode: PredicateMode::Own, invert: false });
        let mut bench = Bench::new(part, 2);
        bench.threads[0].registers.set_architecture(Arf::Flag, 0, 0);
        bench.threads[1].registers.set_architecture(Arf::Flag, 0, 1);
        bench.run(&[jump])
    };
    assert_fault(run(&ARC_A750), "part at the jump");
    run(&ARC_B580).unwrap();
}

#[test]
fn dpasw_takes_its_rows_from_both_fused_threads() {
    let dpas = Dpas {
        shares_rows: true,
        depth: 8,
        rows: 2,
        destination: (30, Type::D),
        addend: (None, Type::D),
        b: (10, Precision::S8),
        a: (20 * 32, Precision::U8),
    };
    let code = [Instruction::new(Channels::masked(8), Operation::Dpas(dpas))];
    let mut off = Bench { systolic: false, ..Bench::new(&ARC_A750, 2) };
    assert_fault(off.run(&code), "has not turned the systolic array on");
    assert_fault(Bench::new(&ARC_A750, 1).run(&code), "no thread is fused with it");
    let mut bench = Bench::new(&ARC_A750, 2);
    for (thread, (a, b)) in [(200, -1_i8), (3, 5)].into_iter().enumerate() {
        bench.registers(thread, 20)[..32].fill(a);
        bench.registers(thread, 10)[..8 * 32].fill(b as u8);
    }
    bench.run(&code).unwrap();
    let mut sum =
        |thread, row: u8| windows::element(bench.registers(thread, 30 + row), 7, 4) as i32;
    assert_eq!(
        [sum(0, 0), sum(0, 1), sum(1, 0), sum(1, 1)],
        [-200, -3, 1000, 15].map(|one| 32 * one)
    );
}

#[test]
fn a_2d_block_is_packed_for_dpas_and_is_zero_outside_its_surface() {
    let block = Message::Block2d(Block2d {
        access: Access::Read,
        data: DataSize::D16,
        transposed: false,
        packs_rows: true,
        offset: [0, 1],
        registers: 1,
        cache: Cache::DEFAULT,
    });
    // Two rows of 16 words from the corner of a surface that has two rows of 32.
    let payload = |pitch: u32| [DATA as u32, 0, 63, 1, pitch - 1, 30, 0, 0x010F];
    let mut bench = Bench::new(&ARC_B580, 1);
    bench.set(1, &payload(64)).send_all(&[block]).unwrap();
    assert_eq!(bench.registers(0, 20)[..12], [124, 125, 0, 0, 126, 127, 0, 0, 0, 0, 0, 0]);
    assert_fault(Bench::new(&ARC_B580, 1).set(1, &payload(72)).send_all(&[block]), "a pitch of 72");
}
