//! Cooperative matrices: their accesses, their products, and arithmetic on their elements.

use super::{Body, Expression, Local, Operand, Rule};
use crate::binary::{Id, Operands};
use crate::error::{Result, error, refuse};
use crate::matrix_types::DraftOp;
use crate::types::{Layout, Ty, TypeShape};
use smallvec::smallvec;
use spirv::{CooperativeMatrixOperands, Op};
use zeolite_ir::{
    self as ir, BinOp, Builder, CastOp, Cond, Encoding, MatrixOp, MatrixOrder, MatrixType, Space,
    Type, Value, Values,
};

/// The tool ids of the LLVM translator and of LLVM's own back end.
const LLVM_GENERATORS: [u16; 2] = [6, 43];
/// Intel's operands of a product that mark A, B, C and the result as bfloat16.
const BFLOAT16_OPERANDS: [u32; 4] = [0x40, 0x40, 0x80, 0x100];

/// The operands that say where a matrix lies.
#[derive(Default)]
struct Place {
    pointer: Id,
    order: Id,
    stride: Option<Id>,
    /// A line, and a position in it.
    offset: Option<[Id; 2]>,
    /// The number of lines, and their length.
    extent: Option<[Id; 2]>,
}

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::CooperativeMatrixLoadKHR => |t, e| {
            let [pointer, order] = e.args.first()?;
            t.load_matrix(e, Place { pointer, order, stride: e.args.get(2), ..Place::default() })
        },
        Op::CooperativeMatrixMulAddKHR => |t, e| t.multiply_matrices(e),
        Op::CooperativeMatrixLengthKHR => |t, e| {
            // The specification asks for a type, and DPC++ gives a value.
            let id = e.arg(0)?;
            let is_type = t.reader.index.declaration(id).is_ok_and(|found| found.op.is_type());
            let ty = if is_type { t.reader.ty(id)? } else { t.operand(id)?.ty };
            Ok(smallvec![emit(&mut t.b, MatrixOp::Length(ty.matrix()?), Type::I32, &[])])
        },
        Op::MatrixTimesScalar => |t, e| {
            let op = if e.ty.scalar()?.is_float() { BinOp::FMul } else { BinOp::Mul };
            t.lanewise(e, 2, e.ty.scalar()?, &|b, x| b.binary(op, x[0], x[1]))
        },
        Op::RoundFToTF32INTEL => |t, e| t.lanewise(e, 1, Type::F32, &|b, x| round_to_tf32(b, x[0])),
        _ => return None,
    })
}

fn emit(b: &mut Builder, op: MatrixOp, ty: Type, args: &[Value]) -> Value {
    b.inst(ir::Op::Matrix(op), ty, args)
}

/// To ten bits of fraction, with ties to even.
fn round_to_tf32(b: &mut Builder, x: Value) -> Value {
    let bits = b.cast(CastOp::Bits, Type::I32, x);
    let kept = b.binary_imm(BinOp::UShr, bits, 13);
    let odd = b.binary_imm(BinOp::And, kept, 1);
    let half = b.binary_imm(BinOp::Add, odd, 0xfff);
    let (raised, quiet) = (b.add(bits, half), b.binary_imm(BinOp::Or, bits, 1 << 22));
    let is_nan = super::arithmetic::classify(b, Op::IsNan, x);
    let chosen = b.select(is_nan, quiet, raised);
    let rounded = b.binary_imm(BinOp::And, chosen, !0x1fff);
    b.cast(CastOp::Bits, Type::F32, rounded)
}

/// How many of an instruction's first operands are matrices, if it applies to each element.
fn elementwise_operands(op: Op) -> Option<usize> {
    use Op::*;
    match op {
        FAdd | FSub | FMul | FDiv | IAdd | ISub | IMul | SDiv | UDiv => Some(2),
        FNegate | SNegate | MatrixTimesScalar | Bitcast | RoundFToTF32INTEL => Some(1),
        ConvertFToU | ConvertFToS | ConvertSToF | ConvertUToF | UConvert | SConvert => Some(1),
        FConvert | ConvertFToBF16INTEL | ConvertBF16ToFINTEL => Some(1),
        _ => None,
    }
}

impl Body<'_, '_> {
    /// The rule for an ordinary instruction that is applied to a matrix.
    pub(super) fn matrix_rule(&mut self, e: &Expression) -> Option<Rule> {
        if !self.reader.index.has_matrices {
            return None;
        }
        let gives_matrix = e.ty.matrix().is_ok();
        Some(match e.op {
            Op::CompositeConstruct if gives_matrix => |t, e| {
                let element = t.scalar_as(e.arg(0)?, e.ty.matrix()?.element())?;
                Ok(smallvec![emit(&mut t.b, MatrixOp::Splat, e.ty.lanes[0].ty, &[element])])
            },
            Op::CompositeExtract if self.operand(e.args.get(0)?).ok()?.ty.matrix().is_ok() => {
                |t, e| {
                    let ((matrix, ty), index) = (t.matrix(e.arg(0)?)?, t.b.i32(e.arg(1)?));
                    Ok(smallvec![emit(&mut t.b, MatrixOp::Extract, ty.element(), &[matrix, index])])
                }
            }
            Op::CompositeInsert if gives_matrix => |t, e| {
                let ((matrix, ty), index) = (t.matrix(e.arg(1)?)?, t.b.i32(e.arg(2)?));
                let args = [matrix, index, t.scalar_as(e.arg(0)?, ty.element())?];
                Ok(smallvec![emit(&mut t.b, MatrixOp::Insert, Type::Matrix(ty), &args)])
            },
            Op::AccessChain | Op::InBoundsAccessChain if self.indexed_matrix(e).is_some() => {
                |t, e| t.element_pointer(e)
            }
            op if gives_matrix && elementwise_operands(op).is_some() => |t, e| t.elementwise(e),
            _ => return None,
        })
    }

    pub(super) fn draft_matrix_instruction(&mut self, words: Operands) -> Result<()> {
        let op =
            DraftOp::of(words.word(0)?).ok_or_else(|| error!(Unsupported, "this instruction"))?;
        let operands = words.skip(1);
        let rule: Rule = match op {
            DraftOp::LoadChecked => |t, e| {
                let [pointer, line, position, order, height, width] = e.args.first()?;
                let (offset, extent) = (Some([line, position]), Some([height, width]));
                t.load_matrix(e, Place { pointer, order, stride: e.args.get(6), offset, extent })
            },
            DraftOp::LoadOffset => |t, e| {
                let [pointer, line, position, order] = e.args.first()?;
                let (offset, stride) = (Some([line, position]), e.args.get(4));
                t.load_matrix(e, Place { pointer, order, stride, offset, extent: None })
            },
            DraftOp::StoreChecked | DraftOp::StoreOffset => {
                let [pointer, line, position, matrix, order] = operands.first()?;
                let (extent, stride) = match op {
                    DraftOp::StoreChecked => (Some(operands.skip(5).first()?), operands.get(7)),
                    _ => (None, operands.get(5)),
                };
                let offset = Some([line, position]);
                return self.store_matrix(matrix, Place { pointer, order, stride, offset, extent });
            }
            DraftOp::ConstructChecked => |t, e| t.construct_checked(e),
            DraftOp::GetElementCoord => |t, e| {
                let (ty, index) = (t.matrix(e.arg(0)?)?.1, t.scalar_as(e.arg(1)?, Type::I32)?);
                Ok(Values::from_slice(&coordinates(&mut t.b, ty, index)))
            },
            DraftOp::Prefetch => return Ok(()),
            DraftOp::ApplyFunction => refuse!(Unsupported, "this instruction"),
        };
        let [ty, id] = operands.first()?;
        let e = Expression { op: Op::Nop, ty: self.reader.ty(ty)?, id, args: operands.skip(2) };
        let lanes = self.apply(rule, &e)?;
        self.define(id, Local::Value(Operand { lanes, ty: e.ty }))
    }

    fn matrix(&mut self, id: Id) -> Result<(Value, MatrixType)> {
        let operand = self.operand(id)?;
        operand.ty.matrix().map(|ty| (operand.lanes[0], ty))
    }

    fn load_matrix(&mut self, e: &Expression, place: Place) -> Result<Values> {
        let (ty, pointer) = (e.ty.matrix()?, self.pointer(place.pointer)?);
        let args = self.place_operands(ty, pointer, place)?;
        Ok(smallvec![emit(&mut self.b, MatrixOp::Load, Type::Matrix(ty), &args)])
    }

    pub(super) fn store_matrix_instruction(&mut self, operands: Operands) -> Result<()> {
        let [pointer, matrix, order] = operands.first()?;
        let stride = operands.get(3);
        self.store_matrix(matrix, Place { pointer, order, stride, ..Place::default() })
    }

    fn store_matrix(&mut self, matrix: Id, place: Place) -> Result<()> {
        let ((matrix, ty), pointer) = (self.matrix(matrix)?, self.writable(place.pointer)?);
        let mut args = self.place_operands(ty, pointer, place)?;
        args.insert(0, matrix);
        emit(&mut self.b, MatrixOp::Store, Type::Void, &args);
        Ok(())
    }

    fn place_operands(&mut self, ty: MatrixType, pointer: Value, place: Place) -> Result<Values> {
        let order = self.scalar_as(place.order, Type::I32)?;
        if let Some(order) = self.b.f.as_const(order).filter(|&n| n > MatrixOrder::Packed as u64) {
            refuse!(Unsupported, "cooperative matrix layout {order}");
        }
        if self.b.ty(pointer) == Type::Ptr(Space::Private) {
            refuse!(Invalid, "a cooperative matrix's elements lie in private memory");
        }
        let size = u64::from(ty.element().bytes());
        let stride = place.stride.ok_or_else(|| error!(Invalid, "the layout needs a stride"))?;
        let (stride, unit) = (self.index(stride)?, self.stride_unit(place.pointer)?);
        let stride = self.b.binary_imm(BinOp::Mul, stride, unit.unwrap_or(size));
        let Some([line, position]) = place.offset else {
            return Ok(smallvec![pointer, order, stride]);
        };
        let (line, position) = (self.index(line)?, self.index(position)?);
        let lines = self.b.mul(line, stride);
        let start = self.b.ptr_add(pointer, lines);
        let mut args: Values = smallvec![self.element(start, position, size), order, stride];
        if let Some([height, width]) = place.extent {
            args.extend([line, position, self.index(height)?, self.index(width)?]);
        }
        Ok(args)
    }

    /// A stride counts what the pointer points to. But LLVM's pointers have no types, so its
    /// producers guess one, and count the matrix's elements.
    fn stride_unit(&mut self, pointer: Id) -> Result<Option<u64>> {
        let generator = self.reader.bytes.get(10..12).and_then(|bytes| bytes.try_into().ok());
        if generator.is_some_and(|bytes| LLVM_GENERATORS.contains(&u16::from_le_bytes(bytes))) {
            return Ok(None);
        }
        let pointer = self.operand(pointer)?.ty;
        let pointee = self.reader.pointee(&pointer).ok();
        Ok(pointee.filter(|pointee| pointee.scalar().is_ok()).map(|pointee| pointee.size))
    }

    fn multiply_matrices(&mut self, e: &Expression) -> Result<Values> {
        let [a, b, c] = e.args.first()?;
        let factors = [self.matrix(a)?, self.matrix(b)?, self.matrix(c)?];
        let types = [factors[0].1, factors[1].1, factors[2].1, e.ty.matrix()?];
        let flags = e.args.get(3).unwrap_or(0);
        // The four lowest flags mark the four matrices as signed.
        let encodings = std::array::from_fn(|position| match types[position].element() {
            element if element.is_float() => Encoding::Float,
            _ if flags & BFLOAT16_OPERANDS[position] != 0 => Encoding::BFloat16,
            _ if flags >> position & 1 == 1 => Encoding::Signed,
            _ => Encoding::Unsigned,
        });
        if !ir::can_multiply(types, encodings) {
            refuse!(Invalid, "the matrices' uses, shapes or components do not make a product");
        }
        let saturates = flags & CooperativeMatrixOperands::SATURATING_ACCUMULATION_KHR.bits() != 0;
        let (op, args) =
            (MatrixOp::MulAdd { encodings, saturates }, factors.map(|(value, _)| value));
        Ok(smallvec![emit(&mut self.b, op, Type::Matrix(types[3]), &args)])
    }

    /// The matrix into whose elements a chain's last index leads.
    fn indexed_matrix(&mut self, e: &Expression) -> Option<MatrixType> {
        let (&base, [path @ .., _]) = e.args.0.split_first()? else { return None };
        let base = self.operand(base).ok()?;
        let mut ty = self.reader.pointee(&base.ty).ok()?;
        for &index in path {
            ty = ty.member(self.known(index).ok()?.unwrap_or(0)).ok()?.ty;
        }
        if let Ok(matrix) = ty.matrix() {
            return Some(matrix);
        }
        // DPC++ may give the address as a pointer to what starts with the matrix, or to bytes.
        if !path.is_empty() || self.reader.pointee(&e.ty).ok()?.leading_matrix().is_some() {
            return None;
        }
        let is_bytes = matches!(ty.shape, TypeShape::Scalar);
        ty.leading_matrix().or_else(|| self.last_matrix_at(base.lanes[0]).filter(|_| is_bytes))
    }

    /// The type of the latest load or store of a matrix at this address, or else in this variable.
    fn last_matrix_at(&self, address: Value) -> Option<MatrixType> {
        let f = &*self.b.f;
        let find = |matches: &dyn Fn(Value) -> bool| {
            f.values.keys().rev().find_map(|inst| match f.view(inst) {
                (ir::Op::Load(_) | ir::Op::Store(_), &[at, ..]) if matches(at) => {
                    f.accessed_type(inst).matrix()
                }
                _ => None,
            })
        };
        let bare = |mut pointer| {
            while let (ir::Op::Cast(CastOp::Space), &[inner]) = f.view(pointer) {
                pointer = inner;
            }
            pointer
        };
        find(&|at| bare(at) == bare(address))
            .or_else(|| find(&|at| f.pointer_root(at) == f.pointer_root(address)))
    }

    fn element_pointer(&mut self, e: &Expression) -> Result<Values> {
        let (Some(ty), Some((&index, path))) = (self.indexed_matrix(e), e.args.0.split_last())
        else {
            refuse!(Invalid, "a cooperative matrix is needed");
        };
        let (pointer, base) = (self.operand(e.arg(0)?)?.ty, self.pointer(e.arg(0)?)?);
        let outer = Expression { args: Operands(path), ty: e.ty.clone(), ..*e };
        let offset = self.chain_offset(&outer, &pointer)?;
        let args = [self.b.ptr_add(base, offset), self.scalar_as(index, Type::I32)?];
        let result = self.b.ty(base);
        Ok(smallvec![emit(&mut self.b, MatrixOp::ElementPointer(ty), result, &args)])
    }

    /// A matrix whose elements `make` gives, by their indices.
    fn build_matrix(
        &mut self,
        ty: MatrixType,
        make: impl FnOnce(&mut Self, Value) -> Result<Value>,
    ) -> Result<Values> {
        let slot = self.b.f.add_slot(8, 8);
        let [header, body, exit] = [&[Type::I32][..], &[], &[]].map(|p| self.b.f.add_block(p));
        let zero = self.b.i32(0);
        self.b.jump(header, &[zero]);
        let index = self.b.switch_to(header)[0];
        let length = emit(&mut self.b, MatrixOp::Length(ty), Type::I32, &[]);
        let goes_on = self.b.compare(Cond::ULt, index, length);
        self.b.branch(goes_on, body, exit);

        self.b.switch_to(body);
        let element = make(self, index)?;
        let private = Type::Ptr(Space::Private);
        let address = emit(&mut self.b, MatrixOp::ElementPointer(ty), private, &[slot, index]);
        self.b.store(address, element);
        let next = self.b.binary_imm(BinOp::Add, index, 1);
        self.b.jump(header, &[next]);

        self.b.switch_to(exit);
        Ok(smallvec![self.b.load(Type::Matrix(ty), slot)])
    }

    fn construct_checked(&mut self, e: &Expression) -> Result<Values> {
        let (ty, [row, column, height, width, value]) = (e.ty.matrix()?, e.args.first()?);
        self.build_matrix(ty, |t, index| {
            let (mut element, zero) =
                (t.scalar_as(value, ty.element())?, t.b.constant(ty.element(), 0));
            let limits = [(row, height), (column, width)];
            for (own, (start, end)) in coordinates(&mut t.b, ty, index).into_iter().zip(limits) {
                let (start, end) = (t.scalar_as(start, Type::I32)?, t.scalar_as(end, Type::I32)?);
                let at = t.b.add(start, own);
                let is_inside = t.b.compare(Cond::ULt, at, end);
                element = t.b.select(is_inside, element, zero);
            }
            Ok(element)
        })
    }

    /// Applies the instruction's rule for scalars, with each matrix's id standing for an element.
    fn elementwise(&mut self, e: &Expression) -> Result<Values> {
        let (ty, rule) = (e.ty.matrix()?, super::rule(e.op)?);
        let mut operands = Vec::new();
        for &id in e.args.0.iter().take(elementwise_operands(e.op).unwrap_or(0)) {
            let operand = self.operand(id)?;
            if operand.ty.matrix()?.shape() != ty.shape() {
                refuse!(Invalid, "%{id} is a matrix of another shape");
            }
            operands.push((id, operand));
        }
        self.build_matrix(ty, |t, index| {
            let mut hidden = Vec::new();
            for (id, Operand { ty, lanes }) in operands {
                let ty = element_of(&ty)?;
                let element = emit(&mut t.b, MatrixOp::Extract, ty.scalar()?, &[lanes[0], index]);
                let scalar = Local::Value(Operand { ty, lanes: smallvec![element] });
                hidden.push((id, t.locals.insert(id, scalar)));
            }
            let result = t.apply(rule, &Expression { ty: element_of(&e.ty)?, ..*e })?;
            for (id, local) in hidden.into_iter().rev() {
                t.locals.remove(&id);
                t.locals.extend(local.map(|local| (id, local)));
            }
            Ok(result[0])
        })
    }
}

fn coordinates(b: &mut Builder, ty: MatrixType, index: Value) -> [Value; 2] {
    [0, 1].map(|axis| emit(b, MatrixOp::Coordinate(ty, axis), Type::I32, &[index]))
}

fn element_of(ty: &Layout) -> Result<Ty> {
    match &ty.shape {
        TypeShape::Matrix(element) => Ok(element.clone()),
        _ => refuse!(Invalid, "a cooperative matrix is needed"),
    }
}
