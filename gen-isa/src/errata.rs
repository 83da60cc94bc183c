//! Faults of the hardware that sequences of legal instructions meet, and the instructions that
//! avoid them. Intel's compiler adds the same ones.

use crate::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Erratum {
    /// Nothing that writes two registers may come straight after `math.pow` or `math.fdiv`.
    WideWriteAfterPower,
    /// A call needs a thread switch, both at its target and where it returns to.
    SwitchAfterCall,
    /// A thread that ends while a write to a flag is on its way can hang its unit.
    UnreadFlagAtEnd,
    /// On Skylake and Kaby Lake, the gateway can lose the signal that ends a `wait`.
    LostBarrierSignal,
    /// A thread must clear the accumulator just before it ends.
    AccumulatorAtEnd,
    /// A thread must wait for its writes to memory, with a fence, before it ends.
    WritesAtEnd,
    /// An operand with an address per channel needs good addresses in the channels that are off too.
    AddressesOfIdleChannels,
    /// Where one divergent branch lies within another, a fused unit may run the code that all its
    /// channels have skipped. Unmasked instructions then take effect.
    UnmaskedWithoutChannels,
    /// A write to `a0` can overtake an earlier read of it, so it waits for all pipes at distance 1.
    AddressWriteAfterRead,
    /// After a global store that bypasses the first cache, or a global atomic with no reply, a thread
    /// must wait for a fence of the tile before it ends.
    UncachedWritesAtEnd,
    /// A fence of the tile or beyond with [`Flush::None`] only covers the group. [`Flush::NoneWide`]
    /// does what that should.
    FenceWithoutFlush,
    /// A store to local memory, or a fence of it, can overtake the thread's earlier loads from it.
    LocalStoreAfterLoad,
    /// An integer product whose second source lines up with its destination can get that source as
    /// the pipe's last instruction saw it, if both take it from the same register.
    StaleSecondFactor,
}

/// Follows the instructions of a kernel in the order of their addresses.
pub struct Workarounds<'a> {
    platform: &'a Platform,
    previous: Option<Instruction>,
    previous_integer: Option<Instruction>,
    /// A bit each for `f0` and `f1`, if it was written in this block and not read since.
    unread_flags: u8,
    /// Those with which some earlier block ended.
    abandoned_flags: u8,
}

impl<'a> Workarounds<'a> {
    pub fn new(platform: &'a Platform) -> Self {
        Self {
            platform,
            previous: None,
            previous_integer: None,
            unread_flags: 0,
            abandoned_flags: 0,
        }
    }

    /// Control may come from elsewhere to the next instruction.
    pub fn start_block(&mut self) {
        self.abandoned_flags |= std::mem::take(&mut self.unread_flags);
    }

    /// The instructions that must go just before this one.
    pub fn before(&mut self, next: &Instruction) -> Vec<Instruction> {
        let mut needed = Vec::new();
        let (platform, previous) = (self.platform, self.previous.replace(*next));
        let has = |erratum| platform.has_erratum(erratum);
        let is_stale = platform.is_integer_arithmetic(next)
            && (self.previous_integer.replace(*next))
                .is_some_and(|previous| platform.has_stale_factor(&previous, next));
        if is_stale {
            needed.push(replace_second_source());
        } else if previous.is_some_and(|previous| !platform.may_follow(&previous, next)) {
            needed.push(Instruction::new(Channels::masked(1), Operation::Nop));
        }
        if let Operation::Send(send) = next.operation {
            if send.end_of_thread && has(Erratum::UnreadFlagAtEnd) {
                let unread = self.unread_flags | self.abandoned_flags;
                needed.extend((0..2).filter(|flag| unread >> flag & 1 != 0).map(read_flag));
            }
            if send.end_of_thread && has(Erratum::AccumulatorAtEnd) {
                needed.push(clear_accumulator());
            }
            if send.unit == Unit::Gateway && has(Erratum::LostBarrierSignal) {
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

impl Platform {
    /// What must come first in a callee and after a call: an instruction that lets another thread run.
    pub fn after_call(&self) -> Option<Instruction> {
        let header = Source::new(self.register(0), Region::SCALAR, Type::UD);
        let hints = Hints { switch: true, ..Hints::default() };
        let switch = Instruction { hints, ..scalar_move(Place::NULL, header) };
        self.has_erratum(Erratum::SwitchAfterCall).then_some(switch)
    }

    pub fn may_follow(&self, previous: &Instruction, next: &Instruction) -> bool {
        if matches!(previous.operation, Operation::Jump(jump) if jump.is_call())
            && self.has_erratum(Erratum::SwitchAfterCall)
        {
            return next.hints.switch && matches!(next.operation, Operation::Alu(_));
        }
        let (Operation::Alu(first), Operation::Alu(second)) =
            (&previous.operation, &next.operation)
        else {
            return true;
        };
        let Destination { place, stride, ty } = second.destination;
        let bytes = usize::from(next.channels.count) * usize::from(stride) * ty.bytes();
        let writes_two = matches!(place, Place::Grf(_)) && bytes > self.register_bytes;
        let is_power = matches!(first.op, AluOp::Pow | AluOp::Fdiv);
        let is_too_wide = is_power && writes_two && self.has_erratum(Erratum::WideWriteAfterPower);
        !is_too_wide && !self.has_stale_factor(previous, next)
    }

    fn is_integer_arithmetic(&self, instruction: &Instruction) -> bool {
        matches!(instruction.operation, Operation::Alu(_))
            && self.pipe(instruction) == Some(Pipe::InOrder(InOrder::Integer))
    }

    /// Whether two instructions in a row of the integer pipe meet [`Erratum::StaleSecondFactor`].
    fn has_stale_factor(&self, previous: &Instruction, next: &Instruction) -> bool {
        use AluOp::*;
        let (Operation::Alu(first), Operation::Alu(second)) =
            (&previous.operation, &next.operation)
        else {
            return false;
        };
        let is_exposed = match (first.op, second.op) {
            (Mul | Mac, Mul | Mac) | (Mach | Macl, Mach | Macl) => {
                !self.is_second_source_flat(first)
            }
            (Mul | Mac, _) => false,
            (_, later) => matches!(later, Mach | Macl),
        };
        let share_a_register = || {
            let [a, b] = [previous, next].map(|instruction| {
                let [_, bytes, _] = self.footprint(instruction).sources;
                bytes.start / self.register_bytes..bytes.end.div_ceil(self.register_bytes)
            });
            a.start.max(b.start) < a.end.min(b.end)
        };
        self.has_erratum(Erratum::StaleSecondFactor)
            && is_exposed
            && self.is_integer_arithmetic(previous)
            && self.is_integer_arithmetic(next)
            && self.is_second_source_flat(second)
            && share_a_register()
    }

    /// Each channel lies at the same bytes of its register there as in the destination.
    fn is_second_source_flat(&self, alu: &Alu) -> bool {
        let Source::Register { place: Place::Grf(from), region, ty, .. } = alu.sources[1] else {
            return false;
        };
        let to = match alu.destination.place {
            Place::Grf(start) => start,
            Place::NULL => 0,
            _ => return false,
        };
        let step = usize::from(alu.destination.stride) * alu.destination.ty.bytes();
        let is_even =
            region.width == 1 || region.vertical == Some(region.width * region.horizontal);
        usize::from(from.abs_diff(to)).is_multiple_of(self.register_bytes)
            && is_even
            && region.element(1) * ty.bytes() == step
            && alu.sources().iter().all(|source| step.is_multiple_of(source.ty().bytes()))
    }
}

fn scalar_move(to: Place, from: Source) -> Instruction {
    let alu = Alu::new(AluOp::Mov, Destination::new(to, Type::UD), &[from]);
    Instruction::new(Channels::SCALAR, Operation::Alu(alu))
}

/// An immediate takes the place of whatever the integer pipe has kept.
fn replace_second_source() -> Instruction {
    let header = Source::new(Place::Grf(0), Region::SCALAR, Type::UW);
    let sources = [header, Source::Immediate { ty: Type::UW, bits: 0 }];
    let alu = Alu::new(AluOp::Add, Destination::new(Place::NULL, Type::UW), &sources);
    Instruction::new(Channels::SCALAR, Operation::Alu(alu))
}

fn clear_accumulator() -> Instruction {
    let accumulator = Destination::new(Place::arf(Arf::Accumulator), Type::F);
    let alu = Alu::new(AluOp::Mov, accumulator, &[Source::Immediate { ty: Type::F, bits: 0 }]);
    Instruction::new(Channels::unmasked(16), Operation::Alu(alu))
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
