//! Code that hardware would get wrong, or hang on, loses the device, and the simulator says where.

use crate::harness::{Gpu, UHD_630, UHD_770, compile};
use crate::source::Source as OpenCl;
use gen_isa::*;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use zeolite_abi::MachineCode;
use zeolite_oracle::{Case, Features};

/// Names the faulty kernel that a child process is to run.
const CHILD: &str = "FAULTY_KERNEL";

fn faulty_kernel(name: &str) -> Vec<Instruction> {
    let scalar = |operation| Instruction::new(Channels::SCALAR, operation);
    let mov = |source| {
        scalar(Operation::Alu(Alu::new(
            AluOp::Mov,
            Destination::new(GEN9.register(20), Type::UQ),
            &[source],
        )))
    };
    let first = mov(Source::Immediate { ty: Type::UQ, bits: 0x1000 });
    let load = Message::Scattered {
        access: Access::Read,
        surface: Surface::Flat,
        lanes: 8,
        shape: Shape::Dwords(1),
    };
    let second = match name {
        "region" => mov(Source::new(GEN9.register(20), Region::new(8, 8, 1), Type::UD)),
        "address" => scalar(Operation::Send(GEN9.send(load, Some(30), 20, None).unwrap())),
        "erratum" => {
            let row = Source::new(GEN9.register(20), Region::new(8, 8, 1), Type::F);
            let to = Destination::new(GEN9.register(30), Type::F);
            let wide = |op| {
                Instruction::new(Channels::masked(16), Operation::Alu(Alu::new(op, to, &[row; 2])))
            };
            return vec![first, wide(AluOp::Fdiv), wide(AluOp::Add)];
        }
        "return" | "callee" => {
            let call = scalar(Operation::Jump(Jump::call(GEN9.register(30), 32)));
            let switch = GEN9.after_call().unwrap();
            let [after, target] = if name == "callee" { [switch, first] } else { [first, switch] };
            return vec![first, call, after, target];
        }
        "barrier" => scalar(Operation::Wait),
        "loop" => scalar(Operation::Jump(Jump::jmpi(-16))),
        _ => return vec![first],
    };
    vec![first, second]
}

/// Our own code, with one precaution taken out.
fn without(precaution: &str, mut instruction: Instruction) -> Instruction {
    let (waits, is_guarded) = (
        &mut instruction.waits,
        instruction.predicate.is_some_and(|one| one.mode != PredicateMode::Own),
    );
    match (precaution, waits.token, instruction.operation) {
        ("distances", ..) if waits.distance > 1 => waits.distance = 0,
        ("results", Some((TokenUse::Destination, _)), _) => waits.token = None,
        ("sources", Some((TokenUse::Sources, _)), _) => waits.token = None,
        ("guards", ..) if is_guarded => instruction.predicate = None,
        ("fences", _, Operation::Send(send)) if send.descriptor == Some(0x0219_E000) => {
            instruction = Instruction::new(Channels::SCALAR, Operation::Nop);
        }
        _ => {}
    }
    instruction
}

fn is_lost<T>(outcome: zeolite_hal::Result<T>) -> bool {
    matches!(outcome, Err(zeolite_hal::Error::Lost(_)))
}

fn run_without(precaution: &str) {
    let body = "uint x = in[g]; out[g + 128] = x * n; x = in[x & 255];
        for (int i = 0; i < n; i++) out[256 + (g * 3 + i * i & 255)] = 1;
        if (x & 1) { if (n == 5) out[n] = n; x += in[n]; }
        out[g] = x;";
    let input: Vec<u8> = (0..4096_u32).map(|index| (index / 4) as u8).collect();
    let source = OpenCl::new(&UHD_770, "", "", body, 128, &input);
    let mut compiled = source.compile(Some(16));
    assert!(source.simulate(&compiled) == source.interpret(16));
    let MachineCode::Gen(machine) = &mut compiled.code.machine else { unreachable!() };
    for (offset, decoded) in XE_LP.decode_all(&machine.instructions).unwrap() {
        let changed = without(precaution, decoded.instruction);
        let place = &mut machine.instructions[offset..][..decoded.bytes()];
        match decoded.compacted {
            true => place.copy_from_slice(&XE_LP.encode_compact(&changed).unwrap()),
            false => place.copy_from_slice(&XE_LP.encode(&changed)),
        }
    }
    assert!(is_lost(source.try_simulate(&compiled, drop)));
}

/// The host writes a word while a kernel that has written its neighbour is running.
fn share_a_cache_line() {
    let body = "volatile global uint *words = out; words[0] = 1; while (!words[32]);";
    let source = OpenCl::new(&UHD_630, "", "", body, 1, &[0; 256]);
    let compiled = source.compile(None);
    let meddle = |out: u64| {
        // SAFETY: the launch does not end, and so its memory stays, until the last store.
        let word = move |index| unsafe { AtomicU32::from_ptr((out as *mut u32).add(index)) };
        std::thread::spawn(move || {
            while word(0).load(SeqCst) == 0 {
                std::thread::yield_now();
            }
            // By then the simulator has copied the line.
            std::thread::sleep(std::time::Duration::from_millis(200));
            word(1).store(7, SeqCst);
            word(32).store(1, SeqCst);
        });
    };
    assert!(is_lost(source.try_simulate(&compiled, meddle)));
}

/// With a timeout of some thousand cycles, many brief groups pass, and one long one does not.
fn outlast_the_timeout(gpu: &'static Gpu) {
    let input = [1; 1 << 18];
    let brief = OpenCl::new(gpu, "", "", "out[g] = in[g] * n;", 1 << 16, &input);
    assert!(brief.simulate(&brief.compile(Some(8))) == [37; 1 << 18]);
    let body = "for (int i = 0; i < 99 * n; i++) out[g] = out[g] * n + in[i];";
    let long = OpenCl::new(gpu, "", "", body, 1, &input);
    assert!(is_lost(long.try_simulate(&long.compile(None), drop)));
}

fn run_child(name: &str) {
    match name.split_once(' ') {
        Some(("without", precaution)) => run_without(precaution),
        Some(("long", model)) => {
            outlast_the_timeout(if model == "630" { &UHD_630 } else { &UHD_770 })
        }
        Some(("shared", _)) => share_a_cache_line(),
        _ => {
            let case = Case::generate(1, Features::NONE);
            let mut compiled = compile(&UHD_630, &case);
            if let MachineCode::Gen(machine) = &mut compiled.code.machine {
                machine.instructions =
                    faulty_kernel(name).iter().flat_map(|one| GEN9.encode(one)).collect();
            }
            assert!(is_lost(compiled.run(&case)));
        }
    }
}

#[test]
fn a_fault_is_reported_and_loses_the_device() {
    if let Ok(name) = std::env::var(CHILD) {
        return run_child(&name);
    }
    let expectations = [
        ("region", ["no wider than the execution size", "at offset 16"]),
        ("address", ["0x1000 is not mapped", "at offset 16"]),
        ("erratum", ["may not follow", "at offset 16"]),
        ("return", ["may not follow `(W) call", "at offset 16"]),
        ("callee", ["may not follow `(W) call", "at offset 16"]),
        ("no end", ["unknown opcode", "at offset 16"]),
        ("barrier", ["wait at a barrier", "group [0, 0, 0]"]),
        ("loop", ["the batch hangs", "the command at"]),
        ("long 630", ["a group cannot be preempted", "the command at"]),
        ("long 770", ["a group cannot be preempted", "the command at"]),
        ("shared line", ["both wrote to the cache line", "the command at"]),
        ("without distances", ["a dependency is missing", "the instruction at offset"]),
        ("without results", ["a dependency is missing", "the result of"]),
        ("without sources", ["a dependency is missing", "overwrites a source of"]),
        ("without guards", ["all its channels have skipped it", "send.dc1"]),
        ("without fences", ["no fence after its writes", "EOT"]),
    ];
    for (name, phrases) in expectations {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["faults::", "--nocapture"]).env(CHILD, name);
        if name == "loop" {
            child.env("ZEOLITE_SIM_TIMEOUT", "0.1");
        }
        if name.starts_with("long") {
            child.env("ZEOLITE_SIM_PREEMPT_TIMEOUT", "0.000001");
        }
        let output = child.output().unwrap();
        let report = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() && phrases.iter().all(|phrase| report.contains(phrase)),
            "{name}: {report}"
        );
    }
}
