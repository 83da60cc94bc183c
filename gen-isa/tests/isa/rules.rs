//! Instructions that assemble, but that hardware would not run as they read.

use gen_isa::{AluOp::*, Type::*, *};

fn source(byte: u16, [vertical, width, horizontal]: [u8; 3], ty: Type) -> Source {
    Source::new(Place::Grf(byte), Region::new(vertical, width, horizontal), ty)
}

fn alu(op: AluOp, count: u8, ty: Type, sources: &[Source]) -> Instruction {
    let alu = Alu::new(op, Destination::new(Place::Grf(640), ty), sources);
    Instruction::new(Channels::masked(count), Operation::Alu(alu))
}

#[test]
fn each_broken_rule_is_named() {
    let packed = |ty| source(64, [4, 4, 1], ty);
    let scalar = |ty| source(64, [0, 1, 0], ty);
    let immediate = |ty| Source::Immediate { ty, bits: 1 };
    assert_eq!(GEN9.check(&alu(Add, 16, D, &[packed(D), immediate(W)])), Ok(()));
    let jump = |count, jump| Instruction::new(Channels::masked(count), Operation::Jump(jump));
    assert_eq!(GEN9.check(&jump(16, Jump::call(Place::Grf(72), 16))), Ok(()));
    let broken = [
        (jump(16, Jump::call(Place::Grf(68), 16)), "a multiple of 8 bytes"),
        (jump(16, Jump::ret(Place::NULL)), "a general register"),
        (jump(1, Jump::ret(Place::Grf(64))), "unmasked"),
        (alu(Mov, 4, D, &[source(64, [8, 8, 1], D)]), "no wider than the execution size"),
        (alu(Mov, 8, D, &[source(64, [4, 8, 1], D)]), "one row"),
        (alu(Mov, 8, D, &[source(64, [1, 1, 1], D)]), "width 1"),
        (alu(Mov, 8, D, &[source(80, [8, 8, 1], D)]), "within one register"),
        (alu(Mov, 16, Q, &[packed(D)]), "at most two registers"),
        (alu(Mov, 16, D, &[source(127 * 32, [8, 8, 1], D)]), "within the register file"),
        (alu(Mov, 8, W, &[packed(D)]), "narrower destination"),
        (alu(Mov, 8, Q, &[packed(B)]), "bytes and halves"),
        (alu(Mov, 16, F, &[packed(HF)]), "halves give singles"),
        (alu(Mov, 8, HF, &[packed(W)]), "halves and integers"),
        (alu(Add, 8, D, &[immediate(D), packed(D)]), "the last of one or two"),
        (alu(Add, 8, Q, &[packed(Q), immediate(Q)]), "64-bit immediate"),
        (alu(Add, 8, F, &[packed(F), packed(D)]), "all integers or all floating-point"),
        (alu(Mul, 8, Q, &[packed(Q), packed(D)]), "at most 32 bits"),
        (alu(Mul, 8, D, &[packed(W), packed(D)]), "dword of a mixed product"),
        (alu(Quotient, 16, D, &[packed(D), packed(D)]), "at most eight channels"),
        (alu(Mad, 8, DF, &[packed(DF), packed(DF), scalar(DF)]), "broadcast a double"),
    ];
    for (instruction, rule) in broken {
        let violation = GEN9.check(&instruction).expect_err(rule).to_string();
        assert!(violation.contains(rule), "{}: {violation}", GEN9.show(&instruction));
    }
}

#[test]
fn xe_lp_has_rules_of_its_own() {
    let packed = |ty| source(64, [8, 8, 1], ty);
    let add = alu(Add, 8, D, &[packed(D), packed(D)]);
    let waiting = |distance, wait| Instruction {
        waits: Waits { distance, token: Some((wait, 3)), ..Waits::NONE },
        ..add
    };
    assert_eq!(XE_LP.check(&waiting(2, TokenUse::Destination)), Ok(()));
    assert!(GEN9.check(&waiting(2, TokenUse::Destination)).is_err());
    let broken = [
        (alu(Mov, 8, Q, &[packed(D)]), "no 64-bit integers"),
        (alu(Mov, 8, DF, &[packed(F)]), "no doubles"),
        (alu(Mul, 8, D, &[packed(D), packed(D)]), "at most 16 bits"),
        (alu(Add, 8, D, &[packed(D), packed(B)]), "first source may be of bytes"),
        (alu(Lrp, 8, F, &[packed(F); 3]), "lacks the instruction"),
        (alu(Inv, 8, F, &[packed(F)]), "take a token"),
        (waiting(0, TokenUse::Take), "only messages and math"),
        (waiting(2, TokenUse::Sources), "a wait for a destination"),
    ];
    for (instruction, rule) in broken {
        let violation = XE_LP.check(&instruction).expect_err(rule).to_string();
        assert!(violation.contains(rule), "{}: {violation}", XE_LP.show(&instruction));
    }
}

#[test]
fn later_generations_keep_channels_in_place() {
    let packed = |ty| source(64, [1, 1, 0], ty);
    let waiting = |pipes| Instruction {
        waits: Waits { distance: 1, pipes, token: Some((TokenUse::Destination, 3)) },
        ..alu(Add, 8, D, &[packed(D), packed(D)])
    };
    assert_eq!(XE2.check(&alu(Mov, 16, Q, &[source(64, [2, 1, 0], D)])), Ok(()));
    assert_eq!(XE2.check(&waiting(Pipes::All)), Ok(()));
    let broken = [
        (&XE_HPG, alu(Mov, 8, F, &[source(68, [1, 1, 0], F)]), "keep their place"),
        (&XE_HPG, alu(Mov, 8, F, &[packed(W)]), "keep their place"),
        (&XE_HPG, alu(Quotient, 8, D, &[packed(D), packed(D)]), "lacks the instruction"),
        (&XE_HPG, waiting(Pipes::All), "in those pipes"),
        (&XE2, waiting(Pipes::One(InOrder::Float)), "in those pipes"),
        (&XE2, alu(Mov, 16, Q, &[packed(D)]), "keep their place"),
        (&XE2, alu(Mov, 8, W, &[source(68, [2, 1, 0], W)]), "matching part"),
        (&XE2, alu(Mov, 32, Q, &[packed(Q)]), "at most two registers"),
        (&XE2, alu(Mach, 16, D, &[packed(D), packed(D)]), "write the accumulator"),
    ];
    for (platform, mut instruction, rule) in broken {
        if platform.needs_token(&instruction) {
            instruction.waits.token = Some((TokenUse::Take, 0));
        }
        let violation = platform.check(&instruction).expect_err(rule).to_string();
        assert!(violation.contains(rule), "{}: {violation}", platform.show(&instruction));
    }
}
