//! Instructions as text that Intel's assembler, `iga64`, accepts.

use crate::code::Syntax;
use crate::*;
use std::fmt::{self, Display, Formatter, Write};

/// An instruction and how it lies in its kernel, which its labels and options depend on.
pub(crate) struct Line<'a> {
    pub platform: &'a Platform,
    pub instruction: &'a Instruction,
    pub offset: usize,
    pub compacted: bool,
}

impl Line<'_> {
    /// The offsets that the instruction names.
    pub fn targets(&self) -> Vec<i64> {
        let start = self.offset as i64;
        match self.instruction.operation {
            Operation::Branch(Branch { op, jip, uip, .. }) if op.has_uip() => {
                vec![start + i64::from(jip), start + i64::from(uip)]
            }
            Operation::Branch(Branch { jip, .. }) => vec![start + i64::from(jip)],
            Operation::Jump(Jump { op, target: Source::Immediate { bits, .. }, .. }) => {
                let base = match op {
                    JumpOp::Jmpi => {
                        start
                            + self.platform.jump_origin(if self.compacted { 8 } else { 16 }) as i64
                    }
                    JumpOp::CallAbsolute => 0,
                    JumpOp::Call | JumpOp::Return => start,
                };
                vec![base + i64::from(bits as i32)]
            }
            _ => Vec::new(),
        }
    }

    fn prefix(&self) -> String {
        let Instruction { channels, predicate, flag, .. } = self.instruction;
        let predicate = predicate.map(|Predicate { mode, invert }| {
            format!("{}{flag}{}", if invert { "~" } else { "" }, mode.name())
        });
        match (channels.no_mask, predicate) {
            (true, Some(predicate)) => format!("(W&{predicate})"),
            (false, Some(predicate)) => format!("({predicate})"),
            (true, None) => "(W)".into(),
            (false, None) => String::new(),
        }
    }

    fn options(&self) -> Vec<String> {
        let Instruction { hints, waits, operation, .. } = self.instruction;
        let is_marked = |send: &Send| {
            matches!(send.extended, Extended::SurfaceState { .. })
                && !(self.platform.has_lsc_offsets && send.unit == Unit::Global)
        };
        let options = [
            (
                matches!(operation, Operation::Alu(alu) if alu.write_accumulator)
                    && self.platform.has_accumulator_control,
                "AccWrEn",
            ),
            (matches!(operation, Operation::Send(send) if is_marked(send)), "ExBSO"),
            (hints.serialize, "Serialize"),
            (matches!(operation, Operation::Send(send) if send.end_of_thread), "EOT"),
            (hints.atomic, "Atomic"),
            (hints.switch, "Switch"),
            (hints.breakpoint, "Breakpoint"),
            (hints.no_dependency_clear, "NoDDClr"),
            (hints.no_dependency_check, "NoDDChk"),
            (self.compacted, "Compacted"),
        ];
        let pipes = match waits.pipes {
            Pipes::Inferred => "",
            Pipes::All => "A",
            Pipes::One(pipe) => pipe.name(),
        };
        let distance = (waits.distance > 0).then(|| format!("{pipes}@{}", waits.distance));
        let token = waits.token.map(|(wait, number)| match wait {
            TokenUse::Take => format!("${number}"),
            TokenUse::Sources => format!("${number}.src"),
            TokenUse::Destination => format!("${number}.dst"),
        });
        let names = options.into_iter().filter(|&(set, _)| set).map(|(_, name)| name.into());
        names.chain(distance).chain(token).collect()
    }
}

impl Display for Line<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Instruction { channels, flag, operation, .. } = self.instruction;
        let (platform, is_xe) = (self.platform, self.platform.encoding.syntax == Syntax::Xe);
        write!(f, "{:<11} ", self.prefix())?;
        match operation {
            Operation::Alu(alu) => write_alu(f, platform, alu, *channels, *flag)?,
            Operation::Macro(step) => write_macro(f, step, *channels, *flag)?,
            Operation::Dpas(dpas) => write_dpas(f, platform, dpas, *channels)?,
            Operation::Send(send) if is_xe => write_xe_send(f, platform, send, *channels)?,
            Operation::Send(send) => write_send(f, send, *channels)?,
            Operation::Branch(branch) => {
                let marked = branch.branch_control && branch.op != BranchOp::While;
                write!(f, "{}{} {channels}", branch.op.name(), if marked { ".b" } else { "" })?;
            }
            Operation::Jump(jump) => write_jump(f, platform, jump, *channels)?,
            Operation::Sync(sync) => write_sync(f, platform, *sync)?,
            Operation::Wait if platform.has_named_barriers => f.write_str("sync.bar 0x0")?,
            Operation::Wait if is_xe => f.write_str("sync.bar null")?,
            Operation::Wait => f.write_str("wait n0.0<0;1,0>:ud")?,
            Operation::Nop => f.write_str("nop")?,
        }
        for target in self.targets() {
            write!(f, " L{target}")?;
        }
        let options = self.options();
        if options.is_empty() { Ok(()) } else { write!(f, " {{{}}}", options.join(",")) }
    }
}

fn write_alu(
    f: &mut Formatter,
    platform: &Platform,
    alu: &Alu,
    channels: Channels,
    flag: Flag,
) -> fmt::Result {
    let is_xe = platform.encoding.syntax == Syntax::Xe;
    match alu.op {
        AluOp::Bfn => write!(f, "bfn.{:#04X} {channels} ", alu.truth_table)?,
        op => write!(f, "{} {channels} ", op.name())?,
    }
    if let Some(condition) = alu.condition {
        write!(f, "({}){flag} ", condition.name())?;
    }
    let Destination { place, stride, ty } = alu.destination;
    write!(
        f,
        "{}{}<{stride}>:{ty}",
        if alu.saturate { "(sat)" } else { "" },
        Named(platform, place, ty)
    )?;
    for (index, source) in alu.sources().iter().enumerate() {
        f.write_char(' ')?;
        write_source(
            f,
            platform,
            source,
            if alu.op.is_logic() { '~' } else { '-' },
            |region| match (alu.op.arity(), index, region == Region::SCALAR) {
                (3, 2, _) if is_xe => format!("<{}>", region.element(1)),
                (3, ..) if is_xe => {
                    format!("<{};{}>", region.vertical.unwrap_or(0), region.horizontal)
                }
                (3, 2, true) => "<0>".into(),
                (3, 2, false) => "<1>".into(),
                (3, _, true) => "<0;0>".into(),
                (3, _, false) => "<2;1>".into(),
                _ => region.to_string(),
            },
        )?;
    }
    if alu.op == AluOp::Movi { f.write_str(" null<0;1,0>:ud") } else { Ok(()) }
}

fn write_dpas(
    f: &mut Formatter,
    platform: &Platform,
    dpas: &Dpas,
    channels: Channels,
) -> fmt::Result {
    let Dpas { shares_rows, depth, rows, destination, addend, b, a } = *dpas;
    let (start, size) = (usize::from(a.0), platform.register_bytes);
    write!(f, "dpas{}.{depth}x{rows} {channels} ", if shares_rows { "w" } else { "" })?;
    write!(f, "r{}:{} {}:{} ", destination.0, destination.1, whole(addend.0), addend.1)?;
    let element = start % size * 8 / a.1.bits().max(8);
    write!(f, "r{}:{} r{}.{element}:{}", b.0, b.1, start / size, a.1)
}

/// An operand that is whole general registers, or null.
fn whole(first: Option<u8>) -> String {
    first.map_or("null".into(), |register| format!("r{register}"))
}

fn write_source(
    f: &mut Formatter,
    platform: &Platform,
    source: &Source,
    minus: char,
    spell: impl Fn(Region) -> String,
) -> fmt::Result {
    match *source {
        Source::Immediate { ty, bits } if ty.is_signed_integer() && !ty.is_packed() => {
            write!(f, "{}:{ty}", ty.integer(bits))
        }
        Source::Immediate { ty, bits } => write!(f, "{bits:#X}:{ty}"),
        Source::Register { place, region, ty, negate, absolute } => {
            if negate {
                f.write_char(minus)?;
            }
            let absolute = if absolute { "(abs)" } else { "" };
            write!(f, "{absolute}{}{}:{ty}", Named(platform, place, ty), spell(region))
        }
    }
}

fn write_macro(f: &mut Formatter, step: &Macro, channels: Channels, flag: Flag) -> fmt::Result {
    write!(f, "{} {channels}", step.op.name())?;
    if step.op != MacroOp::Madm {
        write!(f, " (eo){flag}")?;
    }
    for operand in [&step.destination].into_iter().chain(&step.sources[..step.op.arity()]) {
        write!(f, " {}r{}", if operand.negate { "-" } else { "" }, operand.register)?;
        match operand.extension {
            Some(number) => write!(f, ".mme{number}:{}", step.ty)?,
            None => write!(f, ".nomme:{}", step.ty)?,
        }
    }
    Ok(())
}

fn write_send(f: &mut Formatter, send: &Send, channels: Channels) -> fmt::Result {
    let operands =
        format!("{channels} {}:{} r{}", whole(send.response), send.response_type, send.payload);
    let unit = send.unit as u32 | u32::from(send.end_of_thread) << 5;
    match send.tail {
        Tail::Joined(ty) => write!(f, "send {operands}:{ty} {unit:#X}")?,
        Tail::Split { register, length } => {
            write!(f, "sends {operands} r{register} {:#X}", unit | u32::from(length) << 6)?;
        }
    }
    match send.descriptor {
        Some(descriptor) => write!(f, " {descriptor:#010X}"),
        None => f.write_str(" a0.0"),
    }
}

fn write_xe_send(
    f: &mut Formatter,
    platform: &Platform,
    send: &Send,
    channels: Channels,
) -> fmt::Result {
    let unit = match send.unit {
        Unit::Sampler => "smpl",
        Unit::Gateway => "gtwy",
        Unit::Spawner => "ts",
        Unit::ConstantCache => "dcro",
        Unit::DataPort0 => "dc0",
        Unit::DataPort1 => "dc1",
        Unit::Typed => "tgm",
        Unit::Local => "slm",
        Unit::Global => "ugm",
    };
    write!(f, "send.{unit} {channels} {} r{} ", whole(send.response), send.payload)?;
    let (tail, length) = match send.tail {
        Tail::Joined(_) => (whole(None), 0),
        Tail::Split { register, length } => (whole(Some(register)), u32::from(length)),
    };
    match send.extended {
        Extended::Immediate(bits) if platform.has_lsc => write!(f, "{tail}:{length} {bits:#X}")?,
        Extended::Immediate(bits) => write!(f, "{tail} {:#X}", bits | length << 6)?,
        Extended::Register { dword } => write!(f, "{tail} a0.{dword}")?,
        Extended::SurfaceState { dword, offset: 0 } => write!(f, "{tail}:{length} a0.{dword}")?,
        Extended::SurfaceState { dword, offset } => {
            // Its bits lie around those that name the register.
            let bits = offset >> 4 << 19 | (offset & 0xF) << 12;
            write!(f, "{tail}:{length} {bits:#X}:a0.{dword}")?;
        }
    }
    match send.descriptor {
        Some(descriptor) => write!(f, " {descriptor:#010X}"),
        None => f.write_str(" a0.0"),
    }
}

fn write_sync(f: &mut Formatter, platform: &Platform, sync: Synchronize) -> fmt::Result {
    let (name, tokens) = match sync {
        Synchronize::Barrier(Source::Register { place, ty, .. }) => {
            return write!(f, "sync.bar {}", Named(platform, place, ty));
        }
        Synchronize::Barrier(Source::Immediate { bits, .. }) => ("bar", Some(bits as u32)),
        Synchronize::Nop => ("nop", None),
        Synchronize::Sources(tokens) => ("allrd", tokens),
        Synchronize::Destinations(tokens) => ("allwr", tokens),
    };
    match tokens {
        Some(tokens) => write!(f, "sync.{name} {tokens:#X}"),
        None => write!(f, "sync.{name} null"),
    }
}

fn write_jump(
    f: &mut Formatter,
    platform: &Platform,
    jump: &Jump,
    channels: Channels,
) -> fmt::Result {
    f.write_str(jump.op.name())?;
    let register = match jump.op {
        JumpOp::Jmpi => jump.target,
        JumpOp::Return => {
            write!(f, " {channels}")?;
            jump.origin
        }
        JumpOp::Call | JumpOp::CallAbsolute => {
            write!(f, " {channels} {}", Named(platform, jump.link.place, Type::D))?;
            jump.target
        }
    };
    match register {
        Source::Register { place, .. } => write!(f, " {}", Named(platform, place, Type::D)),
        Source::Immediate { .. } => Ok(()),
    }
}

/// A place, with its sub-register counted in elements of a type.
struct Named<'a>(&'a Platform, Place, Type);

impl Display for Named<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (size, place, ty) = (self.0.register_bytes, self.1, self.2);
        let element = |byte: usize| byte % size / ty.bytes();
        match place {
            Place::Grf(byte) => write!(f, "r{}.{}", usize::from(byte) / size, element(byte.into())),
            Place::Arf { kind: kind @ (Arf::Null | Arf::InstructionPointer), .. } => {
                f.write_str(kind.name())
            }
            Place::Arf { kind: Arf::ChannelEnable, .. } => f.write_str("ce"),
            Place::Arf { kind: Arf::Flag, number, byte } => write!(f, "f{number}.{}", byte / 2),
            Place::Arf { kind, number, byte } => {
                write!(f, "{}{number}.{}", kind.name(), element(byte.into()))
            }
            Place::Indirect { address, offset: 0 } => write!(f, "r[a0.{address}]"),
            Place::Indirect { address, offset } => write!(f, "r[a0.{address},{offset}]"),
        }
    }
}

impl Display for Region {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.vertical {
            Some(vertical) => write!(f, "<{vertical};{},{}>", self.width, self.horizontal),
            None => write!(f, "<{},{}>", self.width, self.horizontal),
        }
    }
}

impl Display for Channels {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "({}|M{})", self.count, self.first)
    }
}

impl Display for Flag {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "f{}.{}", self.0 / 2, self.0 % 2)
    }
}

impl Display for Precision {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::U8 => f.write_str("ub"),
            Self::S8 => f.write_str("b"),
            _ => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
