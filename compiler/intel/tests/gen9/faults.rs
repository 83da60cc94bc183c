//! Code that hardware would get wrong, or hang on, loses the device, and the simulator says where.

use crate::harness::compile;
use gen_isa::*;
use std::process::Command;
use zeolite_abi::MachineCode;
use zeolite_oracle::{Case, Features};

/// Names the faulty kernel that a child process is to run.
const CHILD: &str = "FAULTY_KERNEL";

fn faulty_kernel(name: &str) -> Vec<Instruction> {
    let scalar = |operation| Instruction::new(Channels::SCALAR, operation);
    let mov = |source| {
        scalar(Operation::Alu(Alu::new(
            AluOp::Mov,
            Destination::new(Place::register(20), Type::UQ),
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
    let descriptor = gen9::Descriptor::new(load).unwrap();
    let second = match name {
        "region" => mov(Source::new(Place::register(20), Region::new(8, 8, 1), Type::UD)),
        "address" => scalar(Operation::Send(Send {
            response: Some(30),
            response_type: Type::UD,
            payload: 20,
            tail: Tail::Joined(Type::UD),
            unit: descriptor.unit,
            descriptor: Some(descriptor.bits),
            end_of_thread: false,
        })),
        "erratum" => {
            let row = Source::new(Place::register(20), Region::new(8, 8, 1), Type::F);
            let to = Destination::new(Place::register(30), Type::F);
            let wide = |op| {
                Instruction::new(Channels::masked(16), Operation::Alu(Alu::new(op, to, &[row; 2])))
            };
            return vec![first, wide(AluOp::Fdiv), wide(AluOp::Add)];
        }
        "return" | "callee" => {
            let call = scalar(Operation::Jump(Jump::call(Place::register(30), 32)));
            let switch = gen9::thread_switch();
            let [after, target] = if name == "callee" { [switch, first] } else { [first, switch] };
            return vec![first, call, after, target];
        }
        "barrier" => scalar(Operation::Wait),
        "loop" => scalar(Operation::Jump(Jump::jmpi(-16))),
        _ => return vec![first],
    };
    vec![first, second]
}

#[test]
fn a_fault_is_reported_and_loses_the_device() {
    if let Ok(name) = std::env::var(CHILD) {
        let case = Case::generate(1, Features::NONE);
        let mut compiled = compile(&case);
        if let MachineCode::Gen(machine) = &mut compiled.code.machine {
            machine.instructions = faulty_kernel(&name).iter().flat_map(gen9::encode).collect();
        }
        return assert!(matches!(compiled.run(&case), Err(zeolite_hal::Error::Lost(_))));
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
    ];
    for (name, phrases) in expectations {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["faults::", "--nocapture"]).env(CHILD, name);
        if name == "loop" {
            child.env("ZEOLITE_SIM_TIMEOUT", "0.1");
        }
        let output = child.output().unwrap();
        let report = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() && phrases.iter().all(|phrase| report.contains(phrase)),
            "{name}: {report}"
        );
    }
}
