//! Scans and reductions, and the meetings of a whole group.

use super::sub_group::{Frame, SubGroup, lanes};
use super::{Fault, Interpreter, Step};
use zeolite_ir::{BinOp, Op, Scan, Type, eval};

/// The result for each of `inputs`, which are ids and values in ascending order of id.
pub fn scan(kind: Scan, op: BinOp, ty: Type, inputs: &[(u64, u64)]) -> Vec<u64> {
    let combine = |inputs: &[(u64, u64)]| {
        let total = inputs.iter().map(|input| input.1).reduce(|a, b| eval::binary(op, ty, a, b));
        total.or(op.identity(ty)).expect("the operation can be scanned") & ty.mask()
    };
    let reduce = |run: &[(u64, u64)]| vec![combine(run); run.len()];
    match kind {
        Scan::Reduce => reduce(inputs),
        Scan::Inclusive => (1..=inputs.len()).map(|end| combine(&inputs[..end])).collect(),
        Scan::Exclusive => (0..inputs.len()).map(|end| combine(&inputs[..end])).collect(),
        Scan::Clustered(size) => {
            let size = u64::from(size);
            inputs.chunk_by(|a, b| a.0 / size == b.0 / size).flat_map(reduce).collect()
        }
    }
}

/// Finishes the instruction at which the sub-groups wait. False if all of them have ended.
pub fn meet(machine: &Interpreter, sub_groups: &mut [SubGroup]) -> Step<bool> {
    let module = machine.module;
    let mut frames: Vec<&mut Frame> =
        sub_groups.iter_mut().filter_map(|sub_group| sub_group.frames.last_mut()).collect();
    let place = |frame: &Frame| (frame.function, frame.last_inst(module));
    let Some((function, value)) = frames.first().map(|frame| place(frame)) else {
        return Ok(false);
    };
    if frames.iter().any(|frame| place(frame) != (function, value)) {
        return Err(Fault(format!("only a part of the group reaches {value} in {function}")));
    }
    let f = &module.functions[function].body;
    let operand = |index: usize| -> Vec<(u64, u64)> {
        let arg = f.args(value)[index];
        let of_frame = |frame: &Frame| -> Vec<_> {
            let input = |lane| (frame.first_item + lane as u64, frame.get(arg, lane));
            lanes(frame.active).map(input).collect()
        };
        frames.iter().flat_map(|frame| of_frame(frame)).collect()
    };
    let results = match f.op(value) {
        Op::Collective(_, kind, op) => scan(kind, op, f.ty(value), &operand(0)),
        Op::GroupBroadcast => {
            let inputs = operand(0);
            let from = |source| inputs.iter().find(|input| input.0 == source).map(|input| input.1);
            let junk = machine.junk_bits() & f.ty(value).mask();
            operand(1).iter().map(|&(_, source)| from(source).unwrap_or(junk)).collect()
        }
        _ => vec![],
    };
    let mut results = results.into_iter();
    for frame in &mut frames {
        lanes(frame.active).zip(&mut results).for_each(|(lane, bits)| frame.set(value, lane, bits));
    }
    Ok(true)
}
