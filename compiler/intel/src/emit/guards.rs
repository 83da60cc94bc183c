//! Avoids [`Erratum::UnmaskedWithoutChannels`]: a guarded instruction runs only if some channel is on.
//!
//! Most unmasked instructions need no guard. They compute a value that only the skipped code
//! reads, in a register that no waiting channel needs.

use super::{Emitter, instruction, unmasked};
use crate::machine::{Inst, Kind, SPARE_FLAG};
use gen_isa::*;

const SPARE_FLAG_REGISTER: Place =
    Place::Arf { kind: Arf::Flag, number: SPARE_FLAG.0 / 2, byte: 0 };

#[derive(Default)]
pub struct Guards {
    /// [`SPARE_FLAG`] has a bit for each channel that is on.
    flag_is_ready: bool,
    /// The line of the jump over the current barrier.
    skip: Option<usize>,
}

impl Guards {
    pub fn forget(&mut self) {
        self.flag_is_ready = false;
    }

    pub fn observe(&mut self, instruction: &Instruction) {
        self.flag_is_ready &= match &instruction.operation {
            Operation::Alu(alu) if alu.sets_flag() => instruction.flag != SPARE_FLAG,
            Operation::Alu(alu) => alu.destination.place != SPARE_FLAG_REGISTER,
            Operation::Branch(_) => false,
            _ => true,
        };
    }
}

impl Emitter<'_> {
    pub(super) fn append_for(&mut self, inst: &Inst, operation: Operation) {
        let plain = instruction(inst, operation);
        match inst.kind {
            _ if !inst.is_guarded => self.append(plain),
            // `sync` takes no predicate. All threads of a group agree on whether they are at a barrier.
            Kind::Send(Message::Barrier) => {
                let jump = Instruction::new(Channels::SCALAR, Operation::Jump(Jump::jmpi(0)));
                self.append_guarded(jump, true);
                self.guards.skip = Some(self.lines.len() - 1);
                self.append(plain)
            }
            Kind::Wait => {
                self.append(plain);
                if let Some(jump) = self.guards.skip.take() {
                    self.lines[jump].targets = Some([self.lines.len(); 2]);
                }
            }
            _ => self.append_guarded(plain, false),
        }
    }

    fn append_guarded(&mut self, plain: Instruction, invert: bool) {
        if !self.guards.flag_is_ready {
            let zero = Source::Immediate { ty: Type::UD, bits: 0 };
            self.append(unmasked(1, AluOp::Mov, SPARE_FLAG_REGISTER, Type::UD, &[zero]));
            let word = Source::new(Place::Grf(0), Region::SCALAR, Type::UW);
            let same = Alu::new(AluOp::Cmp, Destination::new(Place::NULL, Type::UW), &[word; 2]);
            let same = Operation::Alu(Alu { condition: Some(Condition::Equal), ..same });
            let compare = Instruction::new(Channels::masked(self.lanes), same);
            self.append(Instruction { flag: SPARE_FLAG, ..compare });
            self.guards.flag_is_ready = true;
        }
        let mode = match self.lanes {
            8 => PredicateMode::Any8,
            16 => PredicateMode::Any16,
            _ => PredicateMode::Any32,
        };
        let predicate = Some(Predicate { mode, invert });
        self.append(Instruction { predicate, flag: SPARE_FLAG, ..plain })
    }
}
