//! LLVM's intrinsics, which clang's own builtins lead to.

use super::integers::{Int, width};
use super::{Body, Typed};
use crate::built_ins::standard_named;
use crate::types::{Operands, Type, Value};
use crate::{Result, refuse};
use spirv::{Op, OpenclStd100Op as Std};
use zeolite_llvm::bitcode::{self as llvm, IntPredicate, Opcode, ValueKind};

/// An intrinsic's name without the types that end it.
fn stem(mut name: &str) -> &str {
    let is_type = |part: &str| {
        let part = part.strip_prefix("bf").or(part.strip_prefix(['i', 'f', 'p', 'v']));
        part.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    while let Some((before, _)) = name.rsplit_once('.').filter(|(_, last)| is_type(last)) {
        name = before;
    }
    name
}

impl<'m> Body<'_, 'm> {
    /// `name` is what follows `llvm.`.
    pub(super) fn intrinsic(
        &mut self,
        call: llvm::Value<'m>,
        name: &str,
        args: &[llvm::Value<'m>],
    ) -> Result<Value> {
        let (name, ty) = (stem(name), call.ty());
        let mut number = |number| {
            let shape = self.module().shape(ty)?;
            Ok(shape.map(&mut |leaf| match number {
                0 => self.module().null(leaf.ty),
                _ => self.number(leaf.ty, number),
            }))
        };
        match name {
            // Hints.
            "assume" | "prefetch" | "lifetime.start" | "lifetime.end" | "var.annotation" => {}
            "stackrestore" | "donothing" | "sideeffect" | "clear_cache" | "fake.use" => {}
            "expect"
            | "expect.with.probability"
            | "annotation"
            | "ptr.annotation"
            | "arithmetic.fence"
            | "launder.invariant.group" => return self.value(args[0]),
            // What LLVM defines these to be on a target that cannot tell.
            "stacksave" | "returnaddress" | "frameaddress" | "readcyclecounter"
            | "readsteadycounter" => return number(0),
            "objectsize" => return number(if args[1].bits() == Some(1) { 0 } else { u64::MAX }),
            "is.constant" => {
                return number(matches!(args[0].kind(), ValueKind::Int | ValueKind::Float).into());
            }
            // To nearest.
            "get.rounding" => return number(1),
            "memcpy" | "memcpy.inline" => self.transfer(call, false)?,
            "memmove" => self.transfer(call, true)?,
            "memset" | "memset.inline" => self.fill(call)?,
            "trap" | "debugtrap" | "ubsantrap" => self.trap(),
            "va_start" | "va_end" | "va_copy" => {
                refuse!("variable numbers of arguments are not supported")
            }
            _ => {
                let operands =
                    args.iter().map(|&arg| self.typed(arg)).collect::<Result<Vec<_>>>()?;
                if let Some(operation) = name.strip_prefix("vector.reduce.") {
                    return self.reduce(operation, &operands);
                }
                let last = args.last().and_then(|arg| arg.bits()).unwrap_or(0);
                return self.elementwise(ty, &operands, &|body, ty, x| match name {
                    "is.fpclass" => Ok(body.is_in_classes(x[0].one()?, last).into()),
                    _ => body.computation(name, ty, x),
                });
            }
        }
        Ok(Value::NONE)
    }

    fn computation(&mut self, name: &str, ty: llvm::Type<'m>, x: &[Typed<'m>]) -> Result<Value> {
        let on_floats =
            matches!(x.first(), Some(Typed { value: Value::One(x), .. }) if x.ty.is_float());
        let result = match name {
            _ if on_floats => self.on_floats(name, ty, x)?,
            "ptrmask" => {
                let (pointer, mask) = (self.point_to(x[0].one()?, Type::I8), x[1].one()?);
                let address = self.reinterpret(pointer, Type::I64);
                let masked = self.binary(Op::BitwiseAnd, address, mask);
                let step = self.binary(Op::ISub, masked, address);
                Some(self.binary(Op::PtrAccessChain, pointer, step).into())
            }
            _ => {
                let x: Vec<Int> = x.iter().map(|x| self.int(x)).collect();
                self.on_integers(name, ty, &x)
            }
        };
        result.ok_or_else(|| format!("the builtin that clang calls 'llvm.{name}' is not supported"))
    }

    fn on_floats(&mut self, name: &str, ty: llvm::Type<'m>, x: &[Typed]) -> Result<Option<Value>> {
        let x = x.iter().map(Typed::one).collect::<Result<Operands>>()?;
        let pair = |pair: [_; 2]| Value::Parts(pair.map(Value::One).into());
        Ok(Some(match (name, &x[..]) {
            ("fmuladd", _) => self.std(Std::mad, &x).into(),
            ("nearbyint" | "roundeven", _) => self.std(Std::rint, &x).into(),
            ("minnum", _) => self.std(Std::fmin, &x).into(),
            ("maxnum", _) => self.std(Std::fmax, &x).into(),
            ("canonicalize", &[x]) => self.std(Std::fmax, &[x, x]).into(),
            ("minimum" | "maximum" | "minimumnum" | "maximumnum", &[a, b]) => {
                self.extremum(name.starts_with("max"), name.ends_with("num"), a, b).into()
            }
            ("powi" | "ldexp", &[x, exponent]) => {
                let exponent = self.resize(exponent, 32, true);
                let exponent = self.splat(exponent, x.ty.lanes());
                self.std(if name == "powi" { Std::pown } else { Std::ldexp }, &[x, exponent]).into()
            }
            ("frexp", &[x]) => {
                pair(self.with_output(Std::frexp, x, Type::I32.with_lanes(x.ty.lanes())))
            }
            ("modf", &[x]) => pair(self.with_output(Std::modf, x, x.ty)),
            ("sincos", &[x]) => pair(self.with_output(Std::sincos, x, x.ty)),
            ("sincospi", &[x]) => pair([Std::sinpi, Std::cospi].map(|part| self.std(part, &[x]))),
            ("lround" | "llround" | "lrint" | "llrint", &[x]) => {
                let whole =
                    self.std(if name.ends_with("round") { Std::round } else { Std::rint }, &[x]);
                let result = self.float_to_int(whole, true, width(ty));
                self.int_value(result)
            }
            _ => match standard_named(name) {
                Some(function) => self.std(function, &x).into(),
                None => return Ok(None),
            },
        }))
    }

    fn on_integers(&mut self, name: &str, ty: llvm::Type<'m>, x: &[Int]) -> Option<Value> {
        let signed = name.starts_with('s');
        let arithmetic = match name.get(1..4) {
            Some("add") => Op::IAdd,
            Some("sub") => Op::ISub,
            _ => Op::IMul,
        };
        let standard = match name {
            "abs" => Some(Std::s_abs),
            "smin" => Some(Std::s_min),
            "smax" => Some(Std::s_max),
            "umin" => Some(Std::u_min),
            "umax" => Some(Std::u_max),
            "sadd.sat" => Some(Std::s_add_sat),
            "ssub.sat" => Some(Std::s_sub_sat),
            "uadd.sat" => Some(Std::u_add_sat),
            "usub.sat" => Some(Std::u_sub_sat),
            _ => None,
        };
        let less = if signed { IntPredicate::Slt } else { IntPredicate::Ult };
        let result = match (name, x) {
            (_, [first, ..]) if let (Some(function), Some(_)) = (standard, first.usual()) => {
                let args: Operands = x.iter().filter_map(Int::usual).collect();
                self.std(function, &args).into()
            }
            ("abs", [x, _]) => {
                let negative = self.is_negative(x);
                self.negate_if(negative, x)
            }
            ("smin" | "umin" | "smax" | "umax", [a, b]) => {
                let (low, high) = if name.ends_with("min") { (a, b) } else { (b, a) };
                let first = self.compare(less, low, high);
                self.int_choose(first, a, b)
            }
            ("scmp" | "ucmp", [a, b]) => {
                let [above, below] = [(b, a), (a, b)].map(|(x, y)| {
                    let truth = self.compare(less, x, y);
                    self.truth_as(truth, Type::I8.with_lanes(truth.ty.lanes()), 1)
                });
                let sign = self.binary(Op::ISub, above, below);
                self.int_resize(&sign.into(), width(ty), true)
            }
            (_, [a, b]) if standard.is_some() => self.saturating(arithmetic, signed, a, b),
            (_, [a, b]) if name.ends_with(".with.overflow") => {
                let (result, overflowed) = self.with_overflow(arithmetic, signed, a, b);
                return Some(Value::Parts(vec![self.int_value(result), overflowed.into()]));
            }
            ("ctpop", [x]) => self.count_ones(x),
            ("ctlz", [x, _]) => self.count_zeros(Std::clz, x),
            ("cttz", [x, _]) => self.count_zeros(Std::ctz, x),
            ("bswap" | "bitreverse", [x]) => self.reverse(x, name == "bswap"),
            ("fshl" | "fshr", [high, low, amount]) => {
                self.funnel_shift(name == "fshl", high, low, amount)
            }
            _ => return None,
        };
        Some(self.int_value(result))
    }

    /// The last operand is the vector. One before it is where the reduction starts.
    fn reduce(&mut self, operation: &str, operands: &[Typed<'m>]) -> Result<Value> {
        let (vector, start) = operands.split_last().expect("a reduction has a vector");
        let lanes = 0..vector.ty.member_count().unwrap_or(1) as u32;
        let elements: Vec<_> = lanes.map(|lane| self.element(vector, lane)).collect();
        let mut terms = start.iter().cloned().chain(elements);
        let mut total = terms.next().expect("a vector has elements");
        for term in terms {
            let instruction = match operation {
                "add" => Ok(Opcode::Add),
                "mul" => Ok(Opcode::Mul),
                "and" => Ok(Opcode::And),
                "or" => Ok(Opcode::Or),
                "xor" => Ok(Opcode::Xor),
                "fadd" => Ok(Opcode::FAdd),
                "fmul" => Ok(Opcode::FMul),
                "fmin" => Err("minnum"),
                "fmax" => Err("maxnum"),
                name => Err(name.trim_start_matches('f')),
            };
            total.value = match instruction {
                Ok(opcode) => self.binary_instruction(opcode, &total, &term)?,
                Err(intrinsic) => self.computation(intrinsic, term.ty, &[total.clone(), term])?,
            };
        }
        Ok(total.value)
    }
}
