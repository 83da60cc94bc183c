//! However large a function is, LLVM gets it in parts of bounded size and of linear size in all.
//! The CPU back end's random kernels check that the parts do what the whole does.

use zeolite_llvm::{Label, Operand, Ty, Writer};

const LIMIT: usize = 500;

fn check(shape: fn(&mut Writer, Operand, u64)) {
    let [small, large] = [1_000, 10_000].map(|length| {
        let mut w = Writer::default();
        let param = w.register(Ty::I32);
        shape(&mut w, param, length);
        let parts = w.define_in_parts("f", "{i32}".into(), param.to_string(), LIMIT);
        let lines = || parts.iter().map(|part| part.body.lines().count());
        assert!(lines().all(|count| count <= 4 * LIMIT), "{:?}", lines().max());
        lines().sum::<usize>()
    });
    assert!(large <= 11 * small, "{small} lines grow to {large}");
}

#[test]
fn straight_line_code() {
    check(|w, param, length| {
        let last = (0..length).fold(param, |value, _| w.binary("mul", value, param));
        w.ret(&[last]);
    });
}

#[test]
fn a_chain_of_early_returns() {
    check(|w, mut value, length| {
        for step in 0..length {
            value = w.binary_imm("mul", value, step);
            let found = w.compare("icmp eq", value, Ty::I32.constant(step));
            let (leave, stay) = (w.add_block(&[]), w.add_block(&[]));
            w.branch(found, (leave, &[]), (stay, &[]));
            w.switch_to(leave);
            w.ret(&[value]);
            w.switch_to(stay);
        }
        w.ret(&[value]);
    });
}

fn search(w: &mut Writer, value: Operand, cases: std::ops::Range<u64>, header: Label) {
    let middle = cases.start.midpoint(cases.end);
    if middle == cases.start {
        let next = w.binary_imm("mul", value, middle);
        return w.jump(header, &[next]);
    }
    let is_low = w.compare("icmp ult", value, Ty::I32.constant(middle));
    let (low, high) = (w.add_block(&[]), w.add_block(&[]));
    w.branch(is_low, (low, &[]), (high, &[]));
    for (block, half) in [(low, cases.start..middle), (high, middle..cases.end)] {
        w.switch_to(block);
        search(w, value, half, header);
    }
}

#[test]
fn a_switch_in_a_loop() {
    check(|w, param, length| {
        let header = w.add_block(&[Ty::I32]);
        w.jump(header, &[param]);
        let value = w.switch_to(header)[0];
        search(w, value, 0..length, header);
    });
}
