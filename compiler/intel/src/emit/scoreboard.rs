//! Gives each instruction the waits that the software scoreboard needs.
//!
//! What is unfinished is followed by whole registers, along every way that the instruction pointer
//! can take. Nothing with a token is unfinished across a call or a return.

use super::Line;
use gen_isa::*;
use std::collections::BTreeSet;
use std::ops::Range;

const MAX_TOKENS: usize = 16;
const MAX_DEPTH: usize = 18;

#[derive(Clone, Copy)]
pub struct Thread {
    pub platform: &'static Platform,
    pub scoreboard: Scoreboard,
    pub lanes: u8,
}

/// A bit for each register. Nothing writes `r0`, so its bit stands for `a0`.
type Registers = u128;

fn registers(platform: &Platform, bytes: &Range<usize>) -> Registers {
    if ADDRESS_REGISTER.contains(&bytes.start) {
        return 1;
    }
    let all = bytes.start / platform.register_bytes..bytes.end.div_ceil(platform.register_bytes);
    all.fold(0, |set, register| set | 1 << register) & !1
}

/// A bit for each 16-bit flag. Accumulators are not followed, since only the integer pipe uses them.
type Flags = u8;

/// Those that it reads, and those that it writes.
fn flags(instruction: &Instruction) -> (Flags, Flags) {
    let Channels { count, first, .. } = instruction.channels;
    let own = (1 << (first / 16) | 1 << ((first + count - 1) / 16)) << instruction.flag.0;
    let named = |place| match place {
        Place::Arf { kind: Arf::Flag, number, .. } => 0b11 << (2 * number),
        _ => 0,
    };
    let (mut read, mut written) = (if instruction.predicate.is_some() { own } else { 0 }, 0);
    match &instruction.operation {
        Operation::Alu(alu) => {
            for source in alu.sources() {
                if let Source::Register { place, .. } = *source {
                    read |= named(place);
                }
            }
            written = named(alu.destination.place) | if alu.sets_flag() { own } else { 0 };
        }
        Operation::Macro(step) if step.op != MacroOp::Madm => written = own,
        _ => {}
    }
    (read, written)
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Usage {
    read: Registers,
    written: Registers,
    /// A bit for each channel, and all 64 if it always has one that is on.
    channels: u64,
    /// It is a message to local memory that has a reply, where an erratum makes that matter.
    loads_local: bool,
    flags_read: Flags,
    flags_written: Flags,
}

impl Usage {
    const ANYTHING: Self = Self {
        read: !0,
        written: !0,
        channels: !0,
        loads_local: false,
        flags_read: !0,
        flags_written: !0,
    };

    fn of(
        platform: &Platform,
        lanes: u8,
        instruction: &Instruction,
        footprint: &Footprint,
    ) -> Self {
        let Channels { count, first, no_mask } = instruction.channels;
        let direct =
            footprint.sources.iter().fold(0, |set, bytes| set | registers(platform, bytes));
        let (flags_read, flags_written) = flags(instruction);
        Self {
            flags_read,
            flags_written,
            read: if footprint.is_indirect { !0 } else { direct },
            written: registers(platform, &footprint.destination),
            channels: if no_mask || (count == lanes && !platform.is_fused) {
                !0
            } else {
                ((1 << count) - 1) << first
            },
            loads_local: local_message(platform, instruction)
                .is_some_and(|send| send.response.is_some()),
        }
    }

    fn merge(&mut self, other: &Self) {
        self.read |= other.read;
        self.written |= other.written;
        self.channels |= other.channels;
        self.flags_read |= other.flags_read;
        self.flags_written |= other.flags_written;
        self.loads_local |= other.loads_local;
    }

    fn needs_result_of(&self, earlier: &Self) -> bool {
        (self.read | self.written) & earlier.written != 0
    }

    /// Between pipes, the hardware only makes a read of a flag wait for its write.
    fn overwrites_flag_of(&self, earlier: &Self) -> bool {
        self.flags_written & (earlier.flags_read | earlier.flags_written) != 0
    }

    fn overwrites_source_of(&self, earlier: &Self) -> bool {
        self.written & earlier.read != 0
    }
}

/// `None` too where [`Erratum::LocalStoreAfterLoad`] does not apply.
fn local_message(platform: &Platform, instruction: &Instruction) -> Option<Send> {
    let Operation::Send(send) = instruction.operation else { return None };
    (send.unit == Unit::Local && platform.has_erratum(Erratum::LocalStoreAfterLoad)).then_some(send)
}

/// For each in-order pipe, the distance that must be waited for, or zero.
#[derive(Clone, Copy)]
struct Distances([u8; InOrder::ALL.len()]);

impl Distances {
    /// For all that is in any pipe.
    fn latest(scoreboard: Scoreboard) -> Self {
        Self(scoreboard.depths.map(|depth| u8::from(depth > 0)))
    }

    /// An instruction that only waits for them.
    fn alone(self, platform: &Platform) -> Instruction {
        let nop = Instruction::new(Channels::SCALAR, Operation::Sync(Synchronize::Nop));
        let waits = self.beside(platform, &nop, None).expect("any distance fits by itself");
        Instruction { waits, ..nop }
    }

    /// The waits that cover them beside a token, if the instruction has room for any.
    fn beside(
        self,
        platform: &Platform,
        instruction: &Instruction,
        token: Option<(TokenUse, u8)>,
    ) -> Option<Waits> {
        let needed = || InOrder::ALL.into_iter().zip(self.0).filter(|&(_, distance)| distance > 0);
        let Some((pipe, distance)) = needed().min_by_key(|&(_, distance)| distance) else {
            return Some(Waits { token, ..Waits::NONE });
        };
        let is_one = needed().count() == 1;
        let is_inferred = is_one && platform.inferred_pipe(instruction) == Some(pipe);
        let choices =
            [(Pipes::One(pipe), is_one), (Pipes::Inferred, is_inferred), (Pipes::All, true)];
        let mut all = choices.into_iter().filter(|&(_, covers)| covers).map(|(pipes, _)| Waits {
            distance,
            pipes,
            token,
        });
        all.find(|&waits| platform.holds_waits(instruction, waits))
    }
}

#[derive(Clone, Default, PartialEq)]
struct Unfinished {
    /// For each pipe, the latest first.
    in_order: [[Usage; MAX_DEPTH]; InOrder::ALL.len()],
    holders: [Usage; MAX_TOKENS],
    follows_control: bool,
}

impl Unfinished {
    /// At a function's start, and after a call.
    fn unknown() -> Self {
        let mut this = Self::default();
        this.in_order.iter_mut().for_each(|pipe| pipe[0] = Usage::ANYTHING);
        this
    }

    /// Returns whether that changed anything.
    fn merge(&mut self, other: &Self) -> bool {
        let before = self.clone();
        let own = self.in_order.iter_mut().flatten().chain(&mut self.holders);
        own.zip(other.in_order.iter().flatten().chain(&other.holders))
            .for_each(|(a, b)| a.merge(b));
        self.follows_control |= other.follows_control;
        *self != before
    }

    /// A bit for each token whose holder passes the test.
    fn tokens(&self, test: impl Fn(&Usage) -> bool) -> u32 {
        (0..)
            .zip(&self.holders)
            .fold(0, |set, (token, holder)| set | u32::from(test(holder)) << token)
    }

    fn retire(&mut self, wait: TokenUse, tokens: u32) {
        for (_, holder) in
            (0..).zip(&mut self.holders).filter(|(token, _)| tokens >> token & 1 != 0)
        {
            holder.read = 0;
            if wait != TokenUse::Sources || holder.written == 0 {
                *holder = Usage::default();
            }
        }
    }

    /// Within its own pipe, an instruction can only overtake the writing of a result that it reads.
    fn distances(&self, depths: [usize; 4], usage: &Usage, own: Option<InOrder>) -> Distances {
        Distances(InOrder::ALL.map(|pipe| {
            let conflicts = |earlier: &Usage| match own == Some(pipe) {
                true => usage.read & earlier.written != 0,
                false => {
                    usage.needs_result_of(earlier)
                        || usage.overwrites_source_of(earlier)
                        || usage.overwrites_flag_of(earlier)
                }
            };
            let age =
                self.in_order[pipe as usize][..depths[pipe as usize]].iter().position(conflicts);
            age.map_or(0, |age| MAX_DISTANCE.min(age as u8 + 1))
        }))
    }

    /// Forgets what a wait by these channels has outlasted.
    fn retire_in_order(&mut self, distances: Distances, channels: u64) {
        for (pipe, distance) in self.in_order.iter_mut().zip(distances.0).filter(|&(_, at)| at > 0)
        {
            let outlasted = pipe[usize::from(distance) - 1..].iter_mut();
            outlasted
                .filter(|one| one.channels & !channels == 0)
                .for_each(|one| *one = Usage::default());
        }
    }

    /// Gives `emit` the instruction with its waits, after any that must wait in its stead.
    fn step(
        &mut self,
        thread @ Thread { platform, scoreboard, lanes }: Thread,
        mut instruction: Instruction,
        token: u8,
        mut emit: impl FnMut(Instruction),
    ) {
        if instruction.operation == Operation::Sync(Synchronize::Destinations(None)) {
            let (results, any) =
                (self.tokens(|one| one.written != 0), self.tokens(|one| one.read != 0));
            return self.synchronize(thread, results, any & !results, &mut emit);
        }
        let footprint = platform.footprint(&instruction);
        let usage = Usage::of(platform, lanes, &instruction, &footprint);
        let pipe = match platform.pipe(&instruction) {
            Some(Pipe::InOrder(pipe)) => Some(pipe),
            _ => None,
        };
        let mut distances = self.distances(scoreboard.depths, &usage, pipe);
        if self.follows_control
            || footprint.touches_control
            || (usage.written & 1 != 0 && platform.has_erratum(Erratum::AddressWriteAfterRead))
        {
            distances = Distances::latest(scoreboard);
        }
        let ends = matches!(instruction.operation, Operation::Send(send) if send.end_of_thread);
        let mut own = (platform.needs_token(&instruction) && (!ends || platform.ends_with_token))
            .then_some((TokenUse::Take, token));
        if own.is_some() {
            self.retire(TokenUse::Take, 1 << token);
        }
        let overtakes_loads = local_message(platform, &instruction).is_some_and(|send| {
            let message = send.resolve(|_| 0).message(platform, instruction.channels.count);
            !matches!(message, Ok(Message::Lsc(Lsc { op: LscOp::Load, .. })))
        });
        let mut results = self.tokens(|holder| {
            usage.needs_result_of(holder) || (overtakes_loads && holder.loads_local)
        });
        let mut sources = self.tokens(|holder| usage.overwrites_source_of(holder)) & !results;
        let fits = |wait| distances.beside(platform, &instruction, Some((wait, 0))).is_some();
        if pipe.is_some() {
            // One token fits into the instruction itself. It is best spent on a kind that has no other.
            let sources_fit = sources != 0 && fits(TokenUse::Sources);
            let (wait, set) = match results == 0 || (sources_fit && results.count_ones() > 1) {
                true if sources_fit => (TokenUse::Sources, &mut sources),
                _ => (TokenUse::Destination, &mut results),
            };
            if set.count_ones() == 1 && fits(wait) {
                let number = std::mem::take(set).ilog2();
                own = Some((wait, number as u8));
                // An instruction with no channel on may be dropped, and its wait with it.
                if self.holders[number as usize].channels & !usage.channels == 0 {
                    self.retire(wait, 1 << number);
                }
            }
        }
        self.synchronize(thread, results, sources, &mut emit);
        self.follows_control = footprint.touches_control;
        instruction.waits = distances.beside(platform, &instruction, own).unwrap_or_else(|| {
            emit(distances.alone(platform));
            Waits { token: own, ..Waits::NONE }
        });
        emit(instruction);
        self.retire_in_order(distances, usage.channels);
        if let Some(pipe) = pipe {
            let queue = &mut self.in_order[pipe as usize][..scoreboard.depths[pipe as usize]];
            queue.rotate_right(1);
            queue[0] = usage;
        } else if own.is_some() {
            self.holders[usize::from(token)] = usage;
        }
        if matches!(instruction.operation, Operation::Jump(jump) if jump.is_call()) {
            *self = Self::unknown();
        }
    }

    fn synchronize(
        &mut self,
        thread: Thread,
        results: u32,
        sources: u32,
        emit: &mut impl FnMut(Instruction),
    ) {
        if results | sources != 0 && std::mem::take(&mut self.follows_control) {
            emit(Distances::latest(thread.scoreboard).alone(thread.platform));
        }
        for (wait, tokens) in [(TokenUse::Destination, results), (TokenUse::Sources, sources)] {
            let (sync, token) = match (tokens.count_ones(), wait) {
                (0, _) => continue,
                (1, _) => (Synchronize::Nop, Some((wait, tokens.ilog2() as u8))),
                (_, TokenUse::Sources) => (Synchronize::Sources(Some(tokens)), None),
                _ => (Synchronize::Destinations(Some(tokens)), None),
            };
            let instruction = Instruction::new(Channels::SCALAR, Operation::Sync(sync));
            emit(Instruction { waits: Waits { token, ..Waits::NONE }, ..instruction });
            self.retire(wait, tokens);
        }
    }
}

/// The lines that can run next, in the same function.
fn successors(at: usize, line: &Line) -> impl Iterator<Item = usize> {
    let (goes_on, targets) = match line.instruction.operation {
        Operation::Jump(jump) if jump.is_call() => (true, None),
        Operation::Jump(Jump { op: JumpOp::Return, .. }) => (false, None),
        Operation::Send(send) => (!send.end_of_thread, None),
        // A forward `goto` takes the thread to its JIP alone.
        Operation::Branch(Branch { branch_control: false, .. }) => {
            (true, line.targets.map(|[jip, _]| [jip; 2]))
        }
        _ => (true, line.targets),
    };
    targets.into_iter().flatten().chain(goes_on.then_some(at + 1))
}

pub fn add_waits(
    thread @ Thread { platform, scoreboard, .. }: Thread,
    lines: &[Line],
) -> Vec<Line> {
    assert!(
        scoreboard.depths.iter().all(|&depth| depth <= MAX_DEPTH)
            && usize::from(scoreboard.tokens) <= MAX_TOKENS
    );
    let mut next_token = (0..scoreboard.tokens).cycle();
    let mut take =
        |line: &Line| platform.needs_token(&line.instruction).then(|| next_token.next()).flatten();
    let tokens: Vec<u8> = lines.iter().map(|line| take(line).unwrap_or(0)).collect();

    // Stretches that are entered at their start alone, each with what is unfinished there.
    let mut starts = BTreeSet::from([0, lines.len()]);
    for (at, line) in lines.iter().enumerate() {
        if line.targets.is_some() || successors(at, line).next().is_none() {
            starts.extend(line.targets.into_iter().flatten().chain([at + 1]));
        }
    }
    let starts: Vec<usize> = starts.into_iter().collect();
    let stretch_at = |line: usize| starts.partition_point(|&start| start < line);
    let mut entered = vec![Unfinished::default(); starts.len()];
    for line in lines {
        if let (Operation::Jump(jump), Some([callee, _])) =
            (line.instruction.operation, line.targets)
            && jump.is_call()
        {
            entered[stretch_at(callee)] = Unfinished::unknown();
        }
    }
    let count = starts.len() - 1;
    let mut work: BTreeSet<usize> = (0..count).collect();
    while let Some(stretch) = work.pop_first() {
        let (mut state, last) = (entered[stretch].clone(), starts[stretch + 1] - 1);
        (starts[stretch]..=last)
            .for_each(|at| state.step(thread, lines[at].instruction, tokens[at], drop));
        for next in successors(last, &lines[last]).map(stretch_at) {
            if entered[next].merge(&state) && next < count {
                work.insert(next);
            }
        }
    }

    let (mut result, mut moved) = (Vec::<Line>::new(), Vec::new());
    for (stretch, state) in starts.windows(2).zip(&mut entered) {
        for at in stretch[0]..stretch[1] {
            moved.push(result.len());
            state.step(thread, lines[at].instruction, tokens[at], |instruction| {
                let is_sync = matches!(instruction.operation, Operation::Sync(_));
                result.push(Line { instruction, targets: lines[at].targets.filter(|_| !is_sync) });
            });
        }
    }
    moved.push(result.len());
    for line in &mut result {
        line.targets = line.targets.map(|targets| targets.map(|target| moved[target]));
    }
    result
}
