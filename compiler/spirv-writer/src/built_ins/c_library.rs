//! The functions of C's library that clang's builtins call, as `__builtin_cbrtf` calls `cbrtf`.

use super::math::on_floats;
use super::{Lowered, gives};
use crate::body::Body;
use crate::body::memory::Place;
use crate::types::{Operand, Operands, Type};
use spirv::{Op, OpenclStd100Op as Std};

pub(super) fn lower(body: &mut Body, name: &str, args: &[Operand], result: Type) -> Lowered {
    let is_pointer = |x: &Operand| x.ty.storage().is_some();
    let endless = body.number(Type::I64, u64::MAX);
    let (a, b, limit) = match (name, args) {
        ("strlen", &[text]) => (text, text, endless),
        ("strcmp", &[a, b]) => (a, b, endless),
        ("strncmp" | "memcmp" | "bcmp", &[a, b, limit]) => (a, b, limit),
        _ => return math(body, name, args, result),
    };
    if !is_pointer(&a) || !is_pointer(&b) || limit.ty != Type::I64 {
        return Ok(None);
    }
    let [length, difference] = compare_bytes(body, [a, b], limit, name.starts_with("str"));
    gives(if name == "strlen" { length } else { difference })
}

/// The index of the last bytes that are compared, and their difference.
fn compare_bytes(
    body: &mut Body,
    texts: [Operand; 2],
    limit: Operand,
    ends_at_zero: bool,
) -> [Operand; 2] {
    let (start, equal) = (body.number(Type::I64, 0), body.number(Type::I32, 0));
    let round = |body: &mut Body, state: &[Operand]| {
        let [a, b] = texts.map(|text| {
            let place = body.unit_at(Place::new(text, 1), Type::I8, state[0]);
            let byte = body.load(place, Type::I8);
            body.resize(byte, 32, false)
        });
        let (next, difference) =
            (body.binary_imm(Op::IAdd, state[0], 1), body.binary(Op::ISub, a, b));
        let (same, more) = (body.test(Op::IEqual, a, b), body.test(Op::INotEqual, next, limit));
        let mut again = body.binary(Op::LogicalAnd, same, more);
        if ends_at_zero {
            let goes_on = body.test_imm(Op::INotEqual, a, 0);
            again = body.binary(Op::LogicalAnd, again, goes_on);
        }
        (Operands::from_slice(&[next, state[0], difference]), again)
    };
    let any = body.test_imm(Op::INotEqual, limit, 0);
    let scan = |body: &mut Body| body.do_while(&[start, start, equal], round)[1..].into();
    let found = body.if_else(any, scan, |_| Operands::from_slice(&[start, equal]));
    [found[0], found[1]]
}

fn math(body: &mut Body, name: &str, args: &[Operand], result: Type) -> Lowered {
    let stems = [Some(name), name.strip_suffix(['f', 'l']), name.strip_suffix("f16")];
    let named = |stem| on_floats(if matches!(stem, "scalbn" | "scalbln") { "ldexp" } else { stem });
    let Some((function, pattern)) = stems.into_iter().flatten().find_map(named) else {
        return Ok(None);
    };
    if args.len() != pattern.len() || result != args[0].ty && function != Std::ilogb {
        return Ok(None);
    }
    let mut operands = Operands::new();
    for (&arg, letter) in args.iter().zip(pattern.bytes()) {
        operands.push(match (letter, arg.ty) {
            (b'T' | b't', ty) if ty.is_float() && ty == args[0].ty => arg,
            (b'i', Type::I32) => arg,
            (b'i', Type::I64) => {
                let [low, high] =
                    [i32::MIN, i32::MAX].map(|end| body.number(Type::I64, end as u64));
                let within = body.std(Std::s_clamp, &[arg, low, high]);
                body.resize(within, 32, true)
            }
            (b'p', Type::Pointer(..)) if function == Std::remquo => body.point_to(arg, Type::I32),
            _ => return Ok(None),
        });
    }
    gives(body.std_with(function, result, &operands, &[]))
}
