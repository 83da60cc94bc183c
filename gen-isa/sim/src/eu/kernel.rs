//! Fetches and decodes instructions.

use super::Group;
use super::scoreboard::Usage;
use crate::{Fault, Result, ensure};
use gen_isa::*;

/// A kernel's instructions, decoded and checked when a thread first reaches them.
pub struct DecodedKernel {
    /// Instruction pointers are offsets into the instruction heap.
    pub(super) entry: u32,
    /// By distance from the entry, in units of eight bytes.
    decoded: Vec<Option<Box<(Decoded, Usage)>>>,
    /// The latest one that lies too far from the entry.
    distant: Option<Box<(Decoded, Usage)>>,
}

impl DecodedKernel {
    /// Code further from the entry than this is decoded at each visit.
    const REMEMBERED: usize = 1 << 20;

    pub fn new(entry: u64) -> Self {
        Self { entry: entry as u32, decoded: Vec::new(), distant: None }
    }

    fn decode(ip: u32, group: &Group) -> Result<Decoded> {
        let mut bytes = [0; 16];
        group.memory.read(group.state.instructions.address(ip.into(), 16)?, &mut bytes)?;
        group.state.part.platform.decode(&bytes).map_err(Fault::new)
    }

    pub(super) fn fetch(
        &mut self,
        ip: u32,
        registers: usize,
        group: &Group,
    ) -> Result<&(Decoded, Usage)> {
        let offset = ip.wrapping_sub(self.entry);
        let index = offset as usize / 8;
        ensure!(ip.is_multiple_of(8), "a jump leads into the middle of an instruction");
        if index >= Self::REMEMBERED {
            return Ok(self.distant.insert(Self::prepare(ip, offset, registers, group)?));
        }
        if index >= self.decoded.len() {
            self.decoded.resize(index + 1, None);
        }
        match &mut self.decoded[index] {
            Some(known) => Ok(known),
            unknown => Ok(unknown.insert(Self::prepare(ip, offset, registers, group)?)),
        }
    }

    #[cold]
    fn prepare(
        ip: u32,
        offset: u32,
        registers: usize,
        group: &Group,
    ) -> Result<Box<(Decoded, Usage)>> {
        let platform = group.state.part.platform;
        let mut decoded = Self::decode(ip, group)?;
        let instruction = &decoded.instruction;
        let show = |instruction| platform.show(instruction);
        (platform.check(instruction))
            .map_err(|rule| Fault(format!("`{}` breaks the rule: {rule}", show(instruction))))?;
        check_register_file(platform, instruction, registers)
            .map_err(|fault| fault.within(format_args!("`{}`", show(instruction))))?;
        let callee = match instruction.operation {
            Operation::Jump(Jump {
                op: JumpOp::Call,
                target: Source::Immediate { bits, .. },
                ..
            }) => Some(bits as u32),
            _ => None,
        };
        for distance in [decoded.bytes() as u32].into_iter().chain(callee) {
            // What follows the last instruction need not be one.
            let Ok(next) = Self::decode(ip.wrapping_add(distance), group) else { continue };
            let next = &next.instruction;
            ensure!(
                platform.may_follow(instruction, next),
                "`{}` may not follow `{}`",
                platform.show(next),
                show(instruction)
            );
        }
        let usage = Usage::new(platform, offset, instruction, &platform.footprint(instruction));
        // Whatever its region says, `movi` takes an address for each channel.
        if let Operation::Alu(alu @ Alu { op: AluOp::Movi, .. }) =
            &mut decoded.instruction.operation
            && let Source::Register { region, .. } = &mut alu.sources[0]
        {
            *region = Region { vertical: None, width: 1, horizontal: 0 };
        }
        Ok(Box::new((decoded, usage)))
    }
}

/// What only the large register file has may be encoded by any kernel.
fn check_register_file(
    platform: &Platform,
    instruction: &Instruction,
    registers: usize,
) -> Result<()> {
    if registers == platform.max_registers {
        return Ok(());
    }
    let Footprint { sources, destination, .. } = platform.footprint(instruction);
    let missing = registers * platform.register_bytes..MAX_GRF_FILE_BYTES;
    ensure!(
        !sources
            .iter()
            .chain([&destination])
            .any(|bytes| bytes.start.max(missing.start) < bytes.end.min(missing.end)),
        "the thread has only {registers} registers"
    );
    if let (Some(Scoreboard { tokens, .. }), Some((_, token))) =
        (platform.scoreboard, instruction.waits.token)
    {
        ensure!(token < tokens, "a thread with {registers} registers has only {tokens} tokens");
    }
    Ok(())
}
