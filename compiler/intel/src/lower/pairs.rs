//! Keeps each 64-bit value in two dwords, for execution units that have no 64-bit integers.
//!
//! Messages still move some values whole. For those, a `Bits` cast of *two* operands joins the halves,
//! and truncation reads them. Doubles are only moved here: their arithmetic has become calls.

use super::Address;
use super::qwords::{expand_extrema, negate_if};
use gen_isa::Surface;
use rustc_hash::FxHashMap;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::{BinOp::*, Type::*, *};

/// The low half, and the high one.
type Pair = [Value; 2];

const ONES: u64 = u32::MAX as u64;

/// Whether an access of 64 bits is done as two.
pub fn splits(op: Op) -> bool {
    matches!(op, Op::Load(access) | Op::Store(access) if !access.volatile)
}

fn is_wide(ty: Type) -> bool {
    ty.bytes() == 8
}

/// `params` are those that callers pass, and `results` has the types that each function returns.
pub fn split(
    f: &mut Function,
    params: &mut Vec<Value>,
    addresses: &mut FxHashMap<Value, Address>,
    results: &PrimaryMap<Func, Vec<Type>>,
) {
    expand_extrema(f);
    expand_conversions(f);
    let order = Cfg::new(f).order;
    let (pairs, substitution, available) = Default::default();
    let mut this =
        Splitter { b: Builder::at_entry(f), addresses, results, pairs, substitution, available };
    for &block in &order[1..] {
        let whole = std::mem::take(&mut this.b.f.blocks[block].params);
        this.add_params(block, whole);
    }
    let entry = this.b.block;
    let mut inputs = std::mem::take(&mut this.b.f.blocks[entry].params);
    inputs.retain(|param| !params.contains(param));
    this.add_params(entry, std::mem::take(params));
    params.extend(this.b.f.params());
    this.b.f.blocks[entry].params.extend(&inputs);
    for block in order {
        this.split_block(block, if block == entry { &inputs } else { &[] });
    }
    let substitution = this.substitution;
    f.substitute(&substitution);
    let halved = |&ty: &Type| if is_wide(ty) { vec![I32; 2] } else { vec![ty] };
    f.results = f.results.iter().flat_map(halved).collect();
}

fn expand_conversions(f: &mut Function) {
    use CastOp::*;
    let wanted = |f: &Function, value| match f.view(value) {
        (Op::Cast(SignedToFloat | UnsignedToFloat), &[from]) => f.ty(from) == I64,
        (Op::Cast(FloatToSigned | FloatToUnsigned), _) => f.ty(value) == I64,
        _ => false,
    };
    zeolite_passes::expand_each(f, wanted, |b, inst| {
        Some(match inst.op {
            Op::Cast(FloatToSigned | FloatToUnsigned) => from_single(b, inst.args[0]),
            op => to_single(b, inst.args[0], op == Op::Cast(SignedToFloat)),
        })
    });
}

/// Each step is exact.
fn from_single(b: &mut Builder, x: Value) -> Value {
    let [down, back] = [2_f64.powi(-32), -2_f64.powi(32)].map(|factor| b.float(F32, factor));
    let magnitude = b.unary(UnOp::FAbs, x);
    let scaled = b.binary(FMul, magnitude, down);
    let high = b.unary(UnOp::Trunc, scaled);
    let low = b.fma(high, back, magnitude);
    let [low, high] = [low, high].map(|half| b.cast(CastOp::FloatToUnsigned, I32, half));
    let (whole, bits) = (super::arithmetic::join(b, low, high), b.cast(CastOp::Bits, I32, x));
    let sign = b.binary_imm(SShr, bits, 31);
    let sign = b.resize(I64, sign, true);
    negate_if(b, sign, whole)
}

/// Converts the leading 32 bits, the last of which also stands for all the rest.
fn to_single(b: &mut Builder, x: Value, signed: bool) -> Value {
    let sign = if signed { b.binary_imm(SShr, x, 63) } else { b.i64(0) };
    let magnitude = negate_if(b, sign, x);
    let [_, high] = super::arithmetic::halves(b, magnitude);
    let zeros = b.unary(UnOp::LeadingZeros, high);
    let count = b.resize(I64, zeros, false);
    let raised = b.binary(Shl, magnitude, count);
    let [rest, leading] = super::arithmetic::halves(b, raised);
    let sticky = b.binary_imm(UMin, rest, 1);
    let leading = b.or(leading, sticky);
    let rounded = b.cast(CastOp::UnsignedToFloat, F32, leading);
    let (largest, sign) = (b.i32(127 + 32), b.resize(I32, sign, false));
    let (exponent, sign) = (b.sub(largest, zeros), b.binary_imm(And, sign, 1 << 31));
    let field = b.binary_imm(Shl, exponent, 23);
    let factor = b.or(field, sign);
    let factor = b.cast(CastOp::Bits, F32, factor);
    b.binary(FMul, rounded, factor)
}

struct Splitter<'a> {
    b: Builder<'a>,
    addresses: &'a mut FxHashMap<Value, Address>,
    results: &'a PrimaryMap<Func, Vec<Type>>,
    pairs: SecondaryMap<Value, Option<Pair>>,
    substitution: Substitution,
    /// The instructions of the current block, by their form.
    available: FxHashMap<(Op, Type, Values), Value>,
}

impl Splitter<'_> {
    fn add_params(&mut self, block: Block, params: Vec<Value>) {
        for param in params {
            if is_wide(self.b.ty(param)) {
                self.pairs[param] = Some([(); 2].map(|()| self.b.f.add_param(block, I32)));
            } else {
                self.b.f.blocks[block].params.push(param);
            }
        }
    }

    fn split_block(&mut self, block: Block, inputs: &[Value]) {
        self.b.block = block;
        self.available.clear();
        let insts = std::mem::take(&mut self.b.f.blocks[block].insts);
        inputs.iter().for_each(|&input| self.take_apart(input));
        insts.into_iter().for_each(|inst| self.visit(inst));
        let mut terminator = std::mem::take(&mut self.b.f.blocks[block].terminator);
        for edge in terminator.edges_mut() {
            edge.args = self.flatten(&edge.args);
        }
        if let Terminator::Return(values) = &mut terminator {
            *values = self.flatten(values);
        }
        self.b.terminate(terminator);
    }

    fn flatten(&mut self, values: &[Value]) -> Values {
        let mut flat = Values::new();
        for &value in values {
            match is_wide(self.b.ty(value)) {
                true => flat.extend(self.pair(value)),
                false => flat.push(value),
            }
        }
        flat
    }

    fn pair(&mut self, value: Value) -> Pair {
        match self.b.f.op(value) {
            Op::Const(bits) => [bits, bits >> 32].map(|half| self.b.i32(half as u32)),
            Op::Undef => [self.b.f.undef(I32); 2],
            _ => self.pairs[value].expect("a definition comes before its uses"),
        }
    }

    /// For a value that arrives whole.
    fn take_apart(&mut self, value: Value) {
        if is_wide(self.b.ty(value)) {
            let high = self.b.binary_imm(UShr, value, 32);
            let truncate = |whole| self.b.inst(Op::Cast(CastOp::Truncate), I32, &[whole]);
            self.pairs[value] = Some([value, high].map(truncate));
        }
    }

    fn join(&mut self, value: Value) -> Value {
        let (ty, pair) = (self.b.ty(value), self.pair(value));
        match pair.map(|half| self.b.f.as_const(half)) {
            [Some(low), Some(high)] => self.b.constant(ty, high << 32 | low),
            _ => self.inst(Op::Cast(CastOp::Bits), ty, &pair),
        }
    }

    fn visit(&mut self, value: Value) {
        let Inst { op, ty, mut args, .. } = self.b.f.values[value].clone();
        args.iter_mut().for_each(|arg| *arg = self.substitution.resolve(*arg));
        if super::is_access(op) {
            return self.visit_access(value, &args);
        }
        let takes_wide = args.iter().any(|&arg| is_wide(self.b.ty(arg)));
        match op {
            Op::Call(..) => self.b.f.values[value].args = self.flatten(&args),
            Op::Result(index) if matches!(self.b.f.op(args[0]), Op::Call(..)) => {
                return self.visit_result(value, args[0], index);
            }
            _ if is_wide(ty) => return self.pairs[value] = Some(self.compute(op, &args)),
            Op::Compare(cond) if takes_wide => {
                let (x, y) = (self.pair(args[0]), self.pair(args[1]));
                let result = self.compare_pairs(cond, x, y);
                return self.substitution.replace(value, result);
            }
            Op::Cast(CastOp::Truncate) if takes_wide => {
                let [low, _] = self.pair(args[0]);
                let result = self.b.resize(ty, low, false);
                return self.substitution.replace(value, result);
            }
            _ if op.is_pure() => _ = self.available.insert((op, ty, args), value),
            _ => {}
        }
        self.b.keep(value);
    }

    fn visit_result(&mut self, value: Value, call: Value, index: u32) {
        let Op::Call(callee, _) = self.b.f.op(call) else { unreachable!("a result has a call") };
        let earlier = &self.results[callee][..index as usize];
        let first = index + earlier.iter().filter(|&&ty| is_wide(ty)).count() as u32;
        if is_wide(self.b.ty(value)) {
            let read = |index| self.b.inst(Op::Result(index), I32, &[call]);
            self.pairs[value] = Some([first, first + 1].map(read));
        } else {
            self.b.f.values[value].op = Op::Result(first);
            self.b.keep(value);
        }
    }

    fn visit_access(&mut self, value: Value, args: &[Value]) {
        let (op, address) = (self.b.f.op(value), self.addresses[&value]);
        let base = if address.surface == Surface::Flat { self.join(args[0]) } else { args[0] };
        if !splits(op) || !is_wide(self.b.f.accessed_type(value)) {
            let mut whole = Values::from_slice(&[base]);
            for &arg in &args[1..] {
                whole.push(if is_wide(self.b.ty(arg)) { self.join(arg) } else { arg });
            }
            self.b.f.values[value].args = whole;
            self.b.keep(value);
            return self.take_apart(value);
        }
        let halves = [0, 1].map(|index| {
            let offset = 4 * index as u64;
            let half = match op {
                Op::Load(access) => self.b.inst(Op::Load(access.at_offset(offset)), I32, &[base]),
                Op::Store(access) => {
                    let data = self.pair(args[1])[index];
                    self.b.inst(Op::Store(access.at_offset(offset)), Void, &[base, data])
                }
                _ => unreachable!("only loads and stores are split"),
            };
            let displacement = address.displacement.wrapping_add(offset as i64);
            self.addresses.insert(half, Address { displacement, ..address });
            half
        });
        self.pairs[value] = Some(halves);
    }

    fn compute(&mut self, op: Op, args: &[Value]) -> Pair {
        match (op, args) {
            (Op::Cast(op @ (CastOp::ZeroExtend | CastOp::SignExtend)), &[narrow]) => {
                let signed = op == CastOp::SignExtend;
                let low = self.b.resize(I32, narrow, signed);
                [low, if signed { self.immediate(SShr, low, 31) } else { self.b.i32(0) }]
            }
            (Op::Cast(CastOp::Bits | CastOp::Space), &[same]) => self.pair(same),
            (Op::Select, &[condition, x, y]) => {
                let (x, y) = (self.pair(x), self.pair(y));
                [0, 1].map(|half| self.select(condition, x[half], y[half]))
            }
            (Op::Shuffle, &[source, lane]) => {
                self.pair(source).map(|half| self.b.inst(op, I32, &[half, lane]))
            }
            (Op::Binary(_) | Op::PtrAdd, &[x, y]) => {
                let (x, y) = (self.pair(x), self.pair(y));
                match op {
                    Op::PtrAdd | Op::Binary(Add) => self.add(x, y),
                    Op::Binary(Sub) => self.subtract(x, y),
                    Op::Binary(Mul) => self.multiply(x, y),
                    Op::Binary(op @ (Shl | UShr | SShr)) => self.shift(op, x, y[0]),
                    Op::Binary(op @ (And | Or | Xor)) => {
                        [0, 1].map(|half| self.binary(op, x[half], y[half]))
                    }
                    _ => unreachable!("{op:?} is lowered before values are split"),
                }
            }
            _ => unreachable!("{op:?} is lowered before values are split"),
        }
    }

    /// Minus one where the first is below the second, and otherwise zero.
    fn borrow(&mut self, x: Value, y: Value) -> Value {
        let is_below = self.compare(Cond::ULt, x, y);
        self.fold(Op::Cast(CastOp::SignExtend), I32, &[is_below])
    }

    fn add(&mut self, [x0, x1]: Pair, [y0, y1]: Pair) -> Pair {
        let (low, high) = (self.binary(Add, x0, y0), self.binary(Add, x1, y1));
        let carry = self.borrow(low, if self.b.f.as_const(x0).is_some() { x0 } else { y0 });
        [low, self.binary(Sub, high, carry)]
    }

    fn subtract(&mut self, [x0, x1]: Pair, [y0, y1]: Pair) -> Pair {
        let (borrow, high) = (self.borrow(x0, y0), self.binary(Sub, x1, y1));
        [self.binary(Sub, x0, y0), self.binary(Add, high, borrow)]
    }

    /// Whether the high half only repeats the sign of the low one.
    fn is_signed_dword(&self, [low, high]: Pair) -> bool {
        let f = &*self.b.f;
        match f.view(high) {
            (Op::Const(_), _) => f.as_signed(low).map(|low| low >> 31) == f.as_signed(high),
            (Op::Binary(SShr), &[of, count]) => of == low && f.as_const(count) == Some(31),
            _ => false,
        }
    }

    fn multiply(&mut self, x @ [x0, x1]: Pair, y @ [y0, y1]: Pair) -> Pair {
        let low = self.binary(Mul, x0, y0);
        if self.is_signed_dword(x) && self.is_signed_dword(y) {
            return [low, self.binary(SMulHigh, x0, y0)];
        }
        let mut high = self.binary(UMulHigh, x0, y0);
        for (first, second) in [(x1, y0), (x0, y1)] {
            let cross = self.binary(Mul, first, second);
            high = self.binary(Add, high, cross);
        }
        [low, high]
    }

    /// Bits move from the `near` half into the `far` one.
    fn shift(&mut self, op: BinOp, [low, high]: Pair, count: Value) -> Pair {
        let (near, far, along, against) =
            if op == Shl { (low, high, Shl, UShr) } else { (high, low, UShr, Shl) };
        let crossing = match self.b.f.as_const(count).map(|count| count % 32) {
            Some(0) => self.b.i32(0),
            Some(count) => self.immediate(against, near, 32 - count),
            None => {
                let (once, rest) =
                    (self.immediate(against, near, 1), self.immediate(Xor, count, 31));
                self.binary(against, once, rest)
            }
        };
        let (moved, kept) = (self.binary(op, near, count), self.binary(along, far, count));
        let merged = self.binary(Or, kept, crossing);
        let filler = if op == SShr { self.immediate(SShr, high, 31) } else { self.b.i32(0) };
        let (whole_dwords, zero) = (self.immediate(And, count, 32), self.b.i32(0));
        let is_long = self.compare(Cond::Ne, whole_dwords, zero);
        let (near, far) =
            (self.select(is_long, filler, moved), self.select(is_long, moved, merged));
        if op == Shl { [near, far] } else { [far, near] }
    }

    fn compare_pairs(&mut self, cond: Cond, x @ [x0, x1]: Pair, y @ [y0, y1]: Pair) -> Value {
        use Cond::*;
        if self.is_signed_dword(x) && self.is_signed_dword(y) {
            return self.compare(cond, x0, y0);
        }
        let (for_low, for_high) = match cond {
            Eq | Ne => {
                let (low, high) = (self.compare(cond, x0, y0), self.compare(cond, x1, y1));
                return self.binary(if cond == Eq { And } else { Or }, low, high);
            }
            ULt => (ULt, ULt),
            ULe => (ULe, ULt),
            SLt => (ULt, SLt),
            _ => (ULe, SLt),
        };
        let (low, level) = (self.compare(for_low, x0, y0), self.compare(Eq, x1, y1));
        let (by_low, by_high) = (self.binary(And, low, level), self.compare(for_high, x1, y1));
        self.binary(Or, by_low, by_high)
    }

    fn compare(&mut self, cond: Cond, x: Value, y: Value) -> Value {
        match (cond, self.b.f.as_const(x), self.b.f.as_const(y)) {
            (Cond::ULt, _, Some(0)) | (Cond::ULt, Some(ONES), _) => self.b.bool(false),
            (Cond::ULe, Some(0), _) | (Cond::ULe, _, Some(ONES)) => self.b.bool(true),
            _ => self.fold(Op::Compare(cond), Bool, &[x, y]),
        }
    }

    fn select(&mut self, condition: Value, x: Value, y: Value) -> Value {
        match self.b.f.as_const(condition) {
            Some(0) => y,
            None if x != y => self.inst(Op::Select, I32, &[condition, x, y]),
            _ => x,
        }
    }

    fn immediate(&mut self, op: BinOp, x: Value, bits: u64) -> Value {
        let y = self.b.constant(I32, bits);
        self.binary(op, x, y)
    }

    /// Most halves of extended and of masked values are constant, and take no instruction.
    fn binary(&mut self, op: BinOp, x: Value, y: Value) -> Value {
        let (ty, swaps) = (self.b.ty(x), op.is_commutative() && self.b.f.as_const(x).is_some());
        let (x, y) = if swaps { (y, x) } else { (x, y) };
        match (op, self.b.f.as_const(x), self.b.f.as_const(y)) {
            (Shl | UShr | SShr, Some(0), _) => x,
            (Shl | UShr | SShr, _, Some(count)) if count % 32 == 0 => x,
            (Add | Sub | Or | Xor, _, Some(0)) | (Mul, _, Some(1)) => x,
            (And | Mul | UMulHigh | SMulHigh, _, Some(0)) => y,
            (And, _, Some(bits)) if bits == ty.mask() => x,
            (Or, _, Some(bits)) if bits == ty.mask() => y,
            _ => self.fold(Op::Binary(op), ty, &[x, y]),
        }
    }

    fn fold(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        match eval::fold(self.b.f, &Inst::new(op, ty, args)) {
            Some(bits) => self.b.constant(ty, bits),
            None => self.inst(op, ty, args),
        }
    }

    fn inst(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let key = (op, ty, Values::from_slice(args));
        *self.available.entry(key).or_insert_with(|| self.b.inst(op, ty, args))
    }
}
