//! The codes of the scoreboard's annotations.

use crate::*;
use InOrder::{Float, Integer, Long, Math};
use Pipes::{All, Inferred, One};
use TokenUse::{Destination, Sources, Take};

struct Codes {
    token_bits: u32,
    /// What is added to a distance that stands alone.
    distances: &'static [(u32, Pipes)],
    /// What is added to a token that stands alone.
    tokens: [(u32, TokenUse); 3],
    /// What the modes from 1 mean, which stand above a distance and a token. For messages, then for
    /// the other instructions that take a token, then for the rest.
    both: [&'static [(Pipes, TokenUse)]; 3],
}

const LP: Codes = Codes {
    token_bits: 4,
    distances: &[(0, Inferred)],
    tokens: [(0x20, Destination), (0x30, Sources), (0x40, Take)],
    both: [&[(Inferred, Take)], &[(Inferred, Take)], &[(Inferred, Destination)]],
};

const HPG: Codes = Codes {
    distances: &[
        (0, Inferred),
        (8, All),
        (0x10, One(Float)),
        (0x18, One(Integer)),
        (0x50, One(Long)),
    ],
    both: [&[(All, Take)], LP.both[1], LP.both[2]],
    ..LP
};

const XE2: Codes = Codes {
    token_bits: 5,
    distances: &[
        (0, Inferred),
        (8, All),
        (0x10, One(Float)),
        (0x18, One(Integer)),
        (0x20, One(Long)),
        (0x28, One(Math)),
    ],
    tokens: [(0x80, Destination), (0xA0, Sources), (0xC0, Take)],
    both: [
        &[(All, Take), (One(Float), Take), (One(Integer), Take)],
        &[(Inferred, Take), (Inferred, Sources), (Inferred, Destination)],
        &[(Inferred, Destination), (Inferred, Sources), (All, Destination)],
    ],
};

const DISTANCE_BITS: u32 = 3;

fn codes(platform: &Platform, instruction: &Instruction) -> (Codes, usize) {
    let codes = match platform.scoreboard {
        Some(scoreboard) if scoreboard.has_pipe(Math) => XE2,
        Some(scoreboard) if scoreboard.has_several_pipes() => HPG,
        _ => LP,
    };
    let kind = match platform.pipe(instruction) {
        Some(Pipe::Message(_)) => 0,
        Some(Pipe::Math | Pipe::Systolic) => 1,
        Some(Pipe::InOrder(_)) | None => 2,
    };
    (codes, kind)
}

pub fn decode(platform: &Platform, instruction: &Instruction, code: u32) -> Option<Waits> {
    let (codes, kind) = codes(platform, instruction);
    let number = code & !(u32::MAX << codes.token_bits);
    let with_pipes = |distance: u32, pipes| {
        let distance = distance as u8 & MAX_DISTANCE;
        Waits { distance, pipes: if distance == 0 { Inferred } else { pipes }, token: None }
    };
    let (waits, wait) = match code >> (codes.token_bits + DISTANCE_BITS) {
        0 => match codes.tokens.iter().find(|(base, _)| base + number == code) {
            Some(&(_, wait)) => (Waits::NONE, wait),
            None => {
                let found =
                    codes.distances.iter().find(|(base, _)| (base ^ code) >> DISTANCE_BITS == 0);
                return Some(with_pipes(code, found?.1));
            }
        },
        mode => {
            let (pipes, wait) = *codes.both[kind].get(mode as usize - 1)?;
            (with_pipes(code >> codes.token_bits, pipes), wait)
        }
    };
    Some(Waits { token: Some((wait, number as u8)), ..waits })
}

/// `None` if the instruction has no room for these.
pub fn encode(platform: &Platform, instruction: &Instruction, waits: Waits) -> Option<u32> {
    let ((codes, kind), distance) = (codes(platform, instruction), u32::from(waits.distance));
    let Some((wait, number)) = waits.token else {
        return Some(codes.distances.iter().find(|(_, pipes)| *pipes == waits.pipes)?.0 + distance);
    };
    let base = match distance {
        0 => codes.tokens.iter().find(|(_, one)| *one == wait)?.0,
        _ => {
            let mode = 1 + codes.both[kind].iter().position(|&one| one == (waits.pipes, wait))?;
            ((mode as u32) << DISTANCE_BITS | distance) << codes.token_bits
        }
    };
    Some(base + u32::from(number))
}
