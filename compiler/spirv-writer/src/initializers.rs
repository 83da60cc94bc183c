//! Variables outside functions. An initial value is written as its bytes, with addresses among
//! them.

use crate::module::Module;
use crate::types::{Operand, Type, storage_class};
use crate::writer::{MAX_OPERANDS, Writer, aliased};
use crate::{Result, refuse};
use spirv::{Decoration, LinkageType, Op, StorageClass};
use zeolite_abi::source::Product;
use zeolite_llvm::bitcode::{self as llvm, Linkage, Opcode, TypeKind, ValueKind};

/// SPIR-V's limit on a structure.
const MAX_MEMBERS: usize = 16_383;
/// Fewer zeros than this are written out like other bytes.
const LONG_GAP: u64 = 256;

/// An initial value so far, as the members of a packed structure.
struct InitialValue {
    members: Vec<Operand>,
    /// What follows the last member.
    bytes: Vec<u8>,
    size: u64,
    /// The size of the integers that hold the bytes.
    unit: usize,
    /// The instruction that joins the members, which differs if an address is among them.
    composite: Op,
}

impl InitialValue {
    fn new(align: u32) -> Self {
        Self {
            members: Vec::new(),
            bytes: Vec::new(),
            size: 0,
            unit: align.clamp(1, 8) as usize,
            composite: Op::ConstantComposite,
        }
    }

    fn pad(&mut self, module: &mut Module, offset: u64) {
        let gap = offset - self.size;
        if gap < LONG_GAP {
            self.bytes.resize(self.bytes.len() + gap as usize, 0);
        } else {
            self.flush(module);
            let zeros = module.blob(gap, self.unit as u32);
            self.members.push(module.null(zeros));
        }
        self.size = offset;
    }

    fn add_bytes(&mut self, module: &mut Module, offset: u64, bytes: &[u8]) {
        self.pad(module, offset);
        self.bytes.extend_from_slice(bytes);
        self.size += bytes.len() as u64;
    }

    fn add_address(&mut self, module: &mut Module, offset: u64, address: Operand) {
        self.pad(module, offset);
        self.flush(module);
        self.members.push(address);
        self.composite = Op::SpecConstantComposite;
        self.size += 8;
    }

    fn flush(&mut self, module: &mut Module) {
        let (whole, rest) = self.bytes.split_at(self.bytes.len() / self.unit * self.unit);
        let runs = whole.chunks(MAX_OPERANDS * self.unit).map(|run| (run, self.unit));
        for (run, unit) in runs.chain(rest.chunks(8).map(|run| (run, 1))) {
            let ty = Type::int(8 * unit as u32);
            let bits =
                |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let ids: Vec<_> =
                run.chunks(unit).map(|bytes| module.number(ty, bits(bytes)).id).collect();
            let array = module.array(ty, ids.len() as u64);
            self.members.push(module.constant(Op::ConstantComposite, array, &ids));
        }
        self.bytes.clear();
    }

    fn finish(mut self, module: &mut Module, size: u64) -> Operand {
        self.pad(module, size.max(1));
        self.flush(module);
        while self.members.len() > 1 {
            let join = |members: &[Operand]| {
                let (ids, types): (Vec<_>, Vec<_>) = members.iter().map(|m| (m.id, m.ty)).unzip();
                let ty = module.structure(&types, true);
                module.constant(self.composite, ty, &ids)
            };
            self.members = self.members.chunks(MAX_MEMBERS).map(join).collect();
        }
        self.members[0]
    }
}

impl<'m> Writer<'m> {
    /// The address of a variable or a function, which is declared when it is first needed.
    pub fn variable(&mut self, variable: llvm::Value<'m>) -> Result<Operand> {
        if let Some(&known) = self.variables.get(&variable) {
            return Ok(known);
        }
        if variable.kind() == ValueKind::Function {
            return self.function_pointer(variable);
        }
        let (name, contents) = (variable.name(), variable.symbol_type());
        let (ValueKind::Variable, TypeKind::Pointer(space)) =
            (variable.kind(), variable.ty().kind())
        else {
            refuse!("the address of '{name}' is taken, which is not supported");
        };
        let storage = storage_class(space)?;
        if matches!(storage, StorageClass::Function | StorageClass::Generic) {
            refuse!("the variable '{name}' must be in the global or the constant address space");
        }
        if variable.is_declaration() && self.product == Product::Executable {
            if variable.linkage() != Linkage::ExternalWeak {
                refuse!("the variable '{name}' is used, but not defined");
            }
            let ty = self.module.pointer_to(storage, Type::I8);
            return Ok(self.module.null(ty));
        }
        if !self.unfinished.insert(variable) {
            return Ok(self.forward_reference(variable, storage));
        }
        let size = self.source.size_of(contents);
        let align = Some(variable.alignment()).filter(|&align| align > 0);
        let align = align.unwrap_or_else(|| self.source.align_of(contents));
        let initial = match variable.initializer().filter(|_| storage != StorageClass::Workgroup) {
            Some(initializer) => {
                let mut image = InitialValue::new(align);
                self.add_constant(&mut image, 0, initializer, name)?;
                Some(image.finish(&mut self.module, size))
            }
            None => None,
        };
        let ty = initial.map_or_else(|| self.module.blob(size.max(1), align), |value| value.ty);
        let address = self.module.variable(storage, ty, initial.map(|value| value.id));
        self.module.name(address.id, name);
        self.module.decorate(address.id, Decoration::Alignment, &[align]);
        if variable.is_read_only() {
            self.module.decorate(address.id, Decoration::Constant, &[]);
        }
        match (self.linkage(variable), self.forward_references.get(&variable)) {
            (Some(linkage), _) => self.module.link(address.id, name, linkage),
            (None, Some((_, name))) => self.module.link(address.id, name, LinkageType::LinkOnceODR),
            (None, None) => {}
        }
        self.unfinished.remove(&variable);
        self.variables.insert(variable, address);
        Ok(address)
    }

    /// A constant cannot name a variable that is declared after it, so a cycle goes through an
    /// import of what the module itself exports.
    fn forward_reference(&mut self, variable: llvm::Value<'m>, storage: StorageClass) -> Operand {
        if let Some((known, _)) = self.forward_references.get(&variable) {
            return *known;
        }
        let name = match self.linkage(variable) {
            Some(_) => variable.name().to_owned(),
            // Other units may have a static variable of the same name.
            None => {
                let unit = self.unit_hash.get_or_insert_with(|| blake3::hash(self.bitcode));
                format!("{}.{}", variable.name(), &unit.to_hex()[..16])
            }
        };
        let import = self.module.variable(storage, Type::I8, None);
        self.module.link(import.id, &name, LinkageType::Import);
        self.forward_references.insert(variable, (import, name));
        import
    }

    /// A pointer to bytes of constant memory.
    pub fn constant_bytes(&mut self, bytes: &[u8], align: u32) -> Operand {
        let key = (bytes.to_vec(), align);
        *self.constant_data.entry(key).or_insert_with(|| {
            let (module, mut image) = (&mut self.module, InitialValue::new(align));
            image.add_bytes(module, 0, bytes);
            let initial = image.finish(module, bytes.len() as u64);
            let address =
                module.variable(StorageClass::UniformConstant, initial.ty, Some(initial.id));
            module.decorate(address.id, Decoration::Alignment, &[align]);
            module.decorate(address.id, Decoration::Constant, &[]);
            address
        })
    }

    /// `owner` names the variable.
    fn add_constant(
        &mut self,
        image: &mut InitialValue,
        offset: u64,
        constant: llvm::Value<'m>,
        owner: &str,
    ) -> Result<()> {
        let ty = constant.ty();
        match (constant.kind(), ty.kind()) {
            (ValueKind::Zero | ValueKind::Undefined, _) => {}
            (ValueKind::Data, _) => image.add_bytes(&mut self.module, offset, constant.data()),
            (ValueKind::Int, TypeKind::Int(bits)) => {
                let limbs = (0..bits.div_ceil(64)).map(|index| self.source.limb(constant, index));
                let bytes: Vec<u8> = limbs.flat_map(u64::to_le_bytes).collect();
                image.add_bytes(&mut self.module, offset, &bytes[..bits.div_ceil(8) as usize]);
            }
            (ValueKind::Float, TypeKind::Float(width)) if let Some(bits) = constant.bits() => {
                image.add_bytes(
                    &mut self.module,
                    offset,
                    &bits.to_le_bytes()[..width as usize / 8],
                );
            }
            (ValueKind::Aggregate, _) => {
                for (index, member) in (0..).zip(constant.operands()) {
                    let within = self.source.member(ty, index).1;
                    self.add_constant(image, offset + within, member, owner)?;
                }
            }
            (_, TypeKind::Pointer(_) | TypeKind::Int(64)) => match self.fold_address(constant)? {
                Some((None, bits)) => {
                    image.add_bytes(&mut self.module, offset, &bits.to_le_bytes())
                }
                Some((Some(base), addend)) => {
                    let address = self.address_constant(base, addend, ty)?;
                    image.add_address(&mut self.module, offset, address);
                }
                None => refuse!("the initial value of '{owner}' does arithmetic on an address"),
            },
            (ValueKind::Expression, _) => {
                refuse!("the initial value of '{owner}' has an address in a type of another size")
            }
            _ => refuse!("the variable '{owner}' has a type that is not supported"),
        }
        Ok(())
    }

    /// A constant as a variable's address, or none, plus a number.
    fn fold_address(
        &mut self,
        constant: llvm::Value<'m>,
    ) -> Result<Option<(Option<Operand>, u64)>> {
        if !matches!(constant.ty().kind(), TypeKind::Pointer(_) | TypeKind::Int(64)) {
            return Ok(constant.bits().map(|bits| (None, bits)));
        }
        let constant = aliased(constant);
        let mut operand = |index| self.fold_address(constant.operand(index));
        Ok(match (constant.kind(), constant.opcode()) {
            (ValueKind::Zero | ValueKind::Undefined, _) => Some((None, 0)),
            (ValueKind::Int, _) => constant.bits().map(|bits| (None, bits)),
            (ValueKind::Function, _) if is_block_body(constant) => Some((None, 0)),
            (ValueKind::Variable | ValueKind::Function, _) => {
                Some((Some(self.variable(constant)?), 0))
            }
            (_, Opcode::AddrSpaceCast | Opcode::BitCast | Opcode::PtrToInt | Opcode::IntToPtr) => {
                operand(0)?
            }
            (_, opcode @ (Opcode::Add | Opcode::Sub)) => match (opcode, operand(0)?, operand(1)?) {
                (Opcode::Add, Some((base, a)), Some((None, b)))
                | (Opcode::Add, Some((None, a)), Some((base, b))) => {
                    Some((base, a.wrapping_add(b)))
                }
                (Opcode::Sub, Some((base, a)), Some((None, b))) => Some((base, a.wrapping_sub(b))),
                (Opcode::Sub, Some((x, a)), Some((y, b))) if x == y => {
                    Some((None, a.wrapping_sub(b)))
                }
                _ => None,
            },
            (_, Opcode::GetElementPtr) => {
                let (base, (offset, steps)) = (operand(0)?, self.offsets(constant));
                base.filter(|_| steps.is_empty()).map(|(base, at)| (base, at.wrapping_add(offset)))
            }
            _ => None,
        })
    }

    /// What a `getelementptr` adds: a number of bytes, and indices with the types that they count.
    pub fn offsets(&self, gep: llvm::Value<'m>) -> (u64, Vec<(llvm::Value<'m>, llvm::Type<'m>)>) {
        let (mut ty, mut offset, mut steps) = (gep.element_type(), 0u64, Vec::new());
        for (position, index) in gep.operands().enumerate().skip(1) {
            let known = index.bits().zip(Some(index.ty().kind())).map(|(bits, kind)| match kind {
                TypeKind::Int(width) => ((bits << (64 - width)) as i64 >> (64 - width)) as u64,
                _ => bits,
            });
            let bytes;
            (ty, bytes) = match position {
                1 => (ty, known.unwrap_or(0).wrapping_mul(self.source.size_of(ty))),
                _ => self.source.member(ty, known.unwrap_or(0)),
            };
            offset = offset.wrapping_add(bytes);
            steps.extend(known.is_none().then_some((index, ty)));
        }
        (offset, steps)
    }

    /// `base` plus some bytes, as a pointer or an integer of type `ty`.
    fn address_constant(&mut self, base: Operand, addend: u64, ty: llvm::Type) -> Result<Operand> {
        let (wanted, module) = (self.module.plain_type(ty)?, &mut self.module);
        let storage = base.ty.storage().unwrap_or(StorageClass::CrossWorkgroup);
        let (bytes, step) =
            (module.pointer_to(storage, Type::I8), module.number(Type::I64, addend));
        let mut apply = |op: Op, ty, operands: &[u32]| {
            module.constant(Op::SpecConstantOp, ty, &[&[op as u32], operands].concat())
        };
        let mut address =
            if base.ty == bytes { base } else { apply(Op::Bitcast, bytes, &[base.id]) };
        if addend != 0 {
            address = apply(Op::PtrAccessChain, bytes, &[address.id, step.id]);
        }
        Ok(match (storage, wanted.storage()) {
            (_, Some(to)) if to == storage => address,
            (StorageClass::CrossWorkgroup, Some(StorageClass::Generic)) => {
                apply(Op::PtrCastToGeneric, wanted, &[address.id])
            }
            _ => apply(Op::ConvertPtrToU, Type::I64, &[address.id]),
        })
    }
}

/// A block holds the address of its body, but only device-side enqueue reads that.
pub fn is_block_body(function: llvm::Value) -> bool {
    function.linkage() == Linkage::Internal && function.name().contains("_block_invoke")
}
