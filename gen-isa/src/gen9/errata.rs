//! Faults of the hardware that sequences of legal instructions meet, and the instructions that
//! avoid them. Intel's compiler adds the same ones.

use crate::*;

/// Follows the instructions of a kernel in the order of their addresses.
#[derive(Default)]
pub struct Workarounds {
    previous: Option<Instruction>,
    /// A bit each for `f0` and `f1`, if it was written in this block and not read since.
    unread_flags: u8,
    /// Those with which some earlier block ended.
    abandoned_flags: u8,
}

impl Workarounds {
    /// Control may come from elsewhere to the next instruction.
    pub fn start_block(&mut self) {
        self.abandoned_flags |= std::mem::take(&mut self.unread_flags);
    }

    /// The instructions that must go just before this one.
    pub fn before(&mut self, next: &Instruction) -> Vec<Instruction> {
        let mut needed = Vec::new();
        if self.previous.replace(*next).is_some_and(|previous| !may_follow(&previous, next)) {
            needed.push(Instruction::new(Channels::masked(1), Operation::Nop));
        }
        if let Operation::Send(send) = next.operation {
            // A thread that ends while a write to a flag is on its way can hang its unit.
            if send.end_of_thread {
                let unread = self.unread_flags | self.abandoned_flags;
                needed.extend((0..2).filter(|flag| unread >> flag & 1 != 0).map(read_flag));
            }
            // On Skylake and Kaby Lake, the gateway can lose the signal that ends a `wait`.
            if send.unit == Unit::Gateway {
                needed.push(clear_notification());
            }
        }
        self.track_flags(next);
        needed
    }

    fn track_flags(&mut self, instruction: &Instruction) {
        let own = 1 << (instruction.flag.0 / 2);
        let named = |place| match place {
            Place::Arf { kind: Arf::Flag, number, .. } => 1 << number,
            _ => 0,
        };
        if instruction.predicate.is_some() {
            self.unread_flags &= !own;
        }
        match &instruction.operation {
            Operation::Alu(alu) => {
                for source in alu.sources() {
                    if let Source::Register { place, .. } = *source {
                        self.unread_flags &= !named(place);
                    }
                }
                self.unread_flags |=
                    named(alu.destination.place) | if alu.sets_flag() { own } else { 0 };
            }
            Operation::Macro(step) if step.op != MacroOp::Madm => self.unread_flags |= own,
            // The callee may lie further on, and leave either flag unread.
            Operation::Jump(jump) if jump.is_call() => self.abandoned_flags = 0b11,
            _ => {}
        }
    }
}

/// Nothing that writes two registers may come straight after `math.pow` or `math.fdiv`. A call is
/// followed by a [`thread_switch`], both at its target and where it returns to.
pub fn may_follow(previous: &Instruction, next: &Instruction) -> bool {
    if matches!(previous.operation, Operation::Jump(jump) if jump.is_call()) {
        return next.hints.switch && matches!(next.operation, Operation::Alu(_));
    }
    let (Operation::Alu(first), Operation::Alu(second)) = (&previous.operation, &next.operation)
    else {
        return true;
    };
    let Destination { place, stride, ty } = second.destination;
    let bytes = usize::from(next.channels.count) * usize::from(stride) * ty.bytes();
    let writes_two = matches!(place, Place::Grf(_)) && bytes > GRF_BYTES;
    !(matches!(first.op, AluOp::Pow | AluOp::Fdiv) && writes_two)
}

fn scalar_move(to: Place, from: Source) -> Instruction {
    let alu = Alu::new(AluOp::Mov, Destination::new(to, Type::UD), &[from]);
    Instruction::new(Channels::SCALAR, Operation::Alu(alu))
}

/// Does nothing but let another thread run.
pub fn thread_switch() -> Instruction {
    let header = Source::new(Place::register(0), Region::SCALAR, Type::UD);
    let hints = Hints { switch: true, ..Hints::default() };
    Instruction { hints, ..scalar_move(Place::NULL, header) }
}

fn read_flag(number: u8) -> Instruction {
    let flag = Place::Arf { kind: Arf::Flag, number, byte: 0 };
    scalar_move(Place::NULL, Source::new(flag, Region::SCALAR, Type::UD))
}

fn clear_notification() -> Instruction {
    let zero = Source::Immediate { ty: Type::UD, bits: 0 };
    let hints = Hints { switch: true, ..Hints::default() };
    Instruction { hints, ..scalar_move(Place::arf(Arf::Notification), zero) }
}
