//! What one trip of a loop costs: instructions, latency and registers.

use crate::divider;
use zeolite_ir::*;

/// How many of a loop's variables are followed round it.
const TRACKED: usize = 12;

/// One pass through the hot blocks, with values of one register.
#[derive(Default)]
pub struct Trip {
    /// Instructions, with slow ones counted several times.
    pub work: u32,
    /// The same for scalar code, in which 64 bits cost no more than 32.
    pub scalar_work: u32,
    /// Cycles along the longest chain.
    pub longest: u32,
    /// Cycles along the longest chain that the next trip must wait for.
    pub carried: u32,
    /// The most registers in use at once.
    pub pressure: u32,
}

#[derive(Clone, Copy, Default)]
struct Timing {
    ready: u32,
    /// Cycles after each of the loop's first variables, if it depends on that one.
    after_start: [Option<u16>; TRACKED],
    /// The steps that define it and last use it.
    span: Option<(usize, usize)>,
}

impl Trip {
    pub fn measure(f: &Function, is_vector: impl Fn(Value) -> bool, blocks: &[Block]) -> Self {
        let mut trip = Self::default();
        let Some(&header) = blocks.first() else { return trip };
        let mut timings = SecondaryMap::<Value, Timing>::with_capacity(f.values.len());
        let mut step = 0;
        let mut follow = |timings: &mut SecondaryMap<Value, Timing>,
                          value: Value,
                          args: &[Value],
                          cycles: u32| {
            step += 1;
            let mut timing = timings[value];
            for &arg in args {
                let Timing { ready, after_start, span } = &mut timings[arg];
                timing.ready = timing.ready.max(*ready + cycles);
                for (own, theirs) in timing.after_start.iter_mut().zip(after_start) {
                    *own = (*own).max(theirs.map(|after| after.saturating_add(cycles as u16)));
                }
                *span = span.map(|(defined, _)| (defined, step));
            }
            timing.span = timing.span.or(Some((step, step))).map(|(defined, _)| (defined, step));
            timings[value] = timing;
            timing
        };
        let is_vector = |&value: &Value| is_vector(value);
        for (index, variable) in
            f.blocks[header].params.iter().copied().filter(is_vector).enumerate()
        {
            let after_start = std::array::from_fn(|other| (other == index).then_some(0));
            timings[variable] = Timing { ready: 0, after_start, span: Some((0, 0)) };
        }
        let mut next_trip = Vec::new();
        for &block in blocks {
            for inst in f.blocks[block].insts.iter().copied().filter(is_vector) {
                let (work, cycles) = cost(f, inst);
                trip.work += work;
                trip.scalar_work += work / f.ty(inst).bytes().div_ceil(4).max(1);
                trip.longest =
                    trip.longest.max(follow(&mut timings, inst, f.args(inst), cycles).ready);
            }
            for edge in f.blocks[block].terminator.edges() {
                let pairs = f.blocks[edge.target].params.iter().zip(&edge.args);
                for (&param, &arg) in pairs.filter(|(param, _)| is_vector(param)) {
                    if edge.target == header {
                        next_trip.push(follow(&mut timings, arg, &[], 0).after_start);
                    } else {
                        follow(&mut timings, param, &[arg], 0);
                    }
                }
            }
        }

        // Cycles through one variable or two; longer ones are rarely the slowest.
        next_trip.truncate(TRACKED);
        for (a, after) in next_trip.iter().enumerate() {
            let round_trips = next_trip
                .iter()
                .zip(after)
                .filter_map(|(back, there)| Some(u32::from(back[a]?) + u32::from((*there)?)));
            trip.carried =
                round_trips.fold(trip.carried, |longest, cycles| longest.max(cycles / 2));
        }

        let mut changes = vec![0i32; step + 1];
        for (value, timing) in timings.iter().filter(|&(value, _)| !is_address_part(f, value)) {
            if let Some((defined, last_used)) = timing.span {
                let registers = f.ty(value).bytes().div_ceil(4) as i32;
                changes[defined] += registers;
                changes[last_used] -= registers;
            }
        }
        let in_use = changes
            .into_iter()
            .scan(0, |sum, change| Some(*sum + change).inspect(|&now| *sum = now));
        trip.pressure = in_use.max().unwrap_or(0) as u32 + 1;
        trip
    }
}

/// Addresses are nearly always scalars or 32-bit indices.
fn is_address_part(f: &Function, value: Value) -> bool {
    let widens = |value| matches!(f.op(value), Op::Cast(CastOp::SignExtend | CastOp::ZeroExtend));
    match f.view(value) {
        (Op::PtrAdd | Op::Builtin(_), _) => true,
        (Op::Binary(BinOp::Shl), &[index, _]) => f.ty(value) == Type::I64 && widens(index),
        _ => f.ty(value) == Type::I64 && widens(value),
    }
}

/// An instruction's share of the issue slots, and its latency.
pub fn cost(f: &Function, inst: Value) -> (u32, u32) {
    use BinOp::*;
    let (work, cycles) = match f.op(inst) {
        _ if is_address_part(f, inst) => (0, 0),
        Op::Binary(FDiv | UDiv | SDiv | URem | SRem) | Op::Unary(UnOp::Sqrt) => {
            (divider::TYPICAL_SLOTS, divider::TYPICAL_CYCLES)
        }
        Op::Unary(UnOp::ApproxRecip | UnOp::ApproxRsqrt) => (6, 20),
        Op::Binary(Mul | UMulHigh | SMulHigh) => (3, 10),
        Op::Load(_) => (1, 12),
        Op::Atomic(..) => (32, 16),
        Op::Compare(_) | Op::Shuffle => (1, 3),
        Op::Cast(CastOp::Bits | CastOp::Space) => (0, 0),
        _ if f.ty(inst).is_float() => (1, 4),
        _ => (1, 1),
    };
    (work * f.ty(inst).bytes().div_ceil(4).max(1), cycles)
}
