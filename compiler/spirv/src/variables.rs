//! Module variables and their initial bytes.

use crate::binary::{Id, Instruction, alignment};
use crate::constants::{Atom, Constant, Contents};
use crate::error::{Result, refuse};
use crate::limits;
use crate::reader::Reader;
use crate::types::{Layout, Ty, TypeShape};
use spirv::Op;
use zeolite_ir::{Global, GlobalData, Linkage, Space};

/// What `OpVariable` and `OpUntypedVariableKHR` have in common.
pub struct Variable {
    pub space: Space,
    pub ty: Ty,
    pub align: u32,
    pub initializer: Option<Id>,
}

impl Reader<'_> {
    pub fn parse_variable(
        &mut self,
        Instruction { op, operands }: Instruction,
    ) -> Result<Variable> {
        let [pointer, id] = operands.first()?;
        let pointer = self.ty(pointer)?;
        let (ty, initializer) = match op {
            Op::UntypedVariableKHR => (self.ty(operands.word(3)?)?, operands.get(4)),
            _ => (self.pointee(&pointer)?, operands.get(3)),
        };
        Ok(Variable { space: pointer.space()?, align: self.align_of(id, &ty)?, ty, initializer })
    }

    /// The alignment of an object that `id` points to.
    pub fn align_of(&mut self, id: Id, ty: &Layout) -> Result<u32> {
        let decorations = self.index.decorations(id);
        let asked = match decorations.alignment_id {
            Some(constant) => alignment(self.number(constant)? as u32),
            None => decorations.alignment,
        };
        let is_natural =
            |asked: &u32| matches!(ty.shape, TypeShape::Vector(_)) && u64::from(*asked) == ty.size;
        let align = ty.align.max(asked.filter(|asked| !is_natural(asked)).unwrap_or(1));
        if align > limits::ALIGNMENT {
            refuse!(Limit, "an alignment of {align} bytes, of at most {}", limits::ALIGNMENT);
        }
        Ok(align)
    }

    /// Declares a module variable. Its initializer may refer back to it, so that waits.
    pub fn variable(&mut self, id: Id) -> Result<Global> {
        let (mut name, mut linkage) = self.index.symbol(id)?;
        let decorations = self.index.decorations(id);
        if decorations.builtin.is_some() {
            refuse!(Unsupported, "a use of builtin variable `{name}` other than reading it");
        }
        let variable = self.parse_variable(self.index.declaration(id)?)?;
        let space = match variable.space {
            Space::Generic => Space::Global,
            Space::Private => refuse!(Unsupported, "private variable `{name}` outside a function"),
            space => space,
        };
        let host_name = decorations.host_name.map(|name| name.string()).transpose()?;
        let mut host_name = host_name.map(|(name, _)| name);
        if let Some(only_name) = host_name.take_if(|_| linkage == Linkage::Internal) {
            (name, linkage) = (only_name, Linkage::Export);
        }
        if space == Space::Local {
            // Each group has its own, so there is nothing to share with other modules.
            linkage = Linkage::Internal;
        }
        // C++'s type information points into a run-time library, which only the host reads.
        if linkage == Linkage::Import && name.starts_with("_ZTVN10__cxxabiv1") {
            linkage = Linkage::Internal;
        }
        let read_only = space == Space::Constant || decorations.constant && space != Space::Local;
        let global = self.module.globals.push(GlobalData {
            name,
            linkage,
            space,
            size: variable.ty.size,
            align: variable.align,
            initial: Vec::new(),
            relocations: Vec::new(),
            immutable: read_only && decorations.host_name.is_none() && linkage != Linkage::Import,
            origin: Some((self.unit_index, id)),
        });
        self.module.host_names.extend(host_name.map(|name| (name, global)));
        if space != Space::Local {
            self.uninitialized.extend(variable.initializer.map(|constant| (global, constant)));
        }
        Ok(global)
    }

    /// Constant memory that holds a constant.
    pub fn table(&mut self, id: Id, ty: &Layout) -> Global {
        *self.tables.entry(id).or_insert_with(|| {
            let global = self.module.globals.push(table_data(ty.size, ty.align, Vec::new()));
            self.uninitialized.push((global, id));
            global
        })
    }

    /// Constant memory that holds a C string.
    pub fn text(&mut self, text: &'static str) -> Global {
        *self.texts.entry(text).or_insert_with(|| self.module.add_text(text))
    }

    pub fn initialize_variables(&mut self) -> Result<()> {
        let mut room = limits::INITIAL_BYTES;
        while let Some((global, id)) = self.uninitialized.pop() {
            let constant = self.constant(id)?;
            let data = &mut self.module.globals[global];
            if constant.ty.size > data.size {
                refuse!(Invalid, "initializer %{id} is larger than variable `{}`", data.name);
            }
            write(data, &constant, 0, &mut room)?;
            let globals = &self.module.globals;
            if globals[global].relocations.iter().any(|r| globals[r.1].space == Space::Local) {
                refuse!(Invalid, "initializer %{id} holds the address of a local variable");
            }
        }
        Ok(())
    }
}

fn table_data(size: u64, align: u32, initial: Vec<u8>) -> GlobalData {
    GlobalData {
        name: String::new(),
        linkage: Linkage::Internal,
        space: Space::Constant,
        size,
        align,
        initial,
        relocations: Vec::new(),
        immutable: true,
        origin: None,
    }
}

fn write(data: &mut GlobalData, constant: &Constant, at: u64, room: &mut u64) -> Result<()> {
    match &constant.contents {
        Contents::Zero | Contents::Undefined => {}
        Contents::Computed { op, .. } => {
            refuse!(Unsupported, "Op{op:?} of an address as an initial value")
        }
        Contents::Members(members) => {
            for (position, member) in (0..).zip(members) {
                take(room, 1)?;
                write(data, member, at + constant.ty.member(position)?.offset, room)?;
            }
        }
        Contents::Atoms(atoms) => {
            for (lane, atom) in constant.ty.lanes.iter().zip(atoms) {
                let (start, size) = (at + lane.offset, lane.ty.bytes() as usize);
                match *atom {
                    Atom::Undefined | Atom::Bits(0) => {}
                    Atom::Bits(bits) => {
                        let end = (start as usize + size).max(data.initial.len());
                        take(room, (end - data.initial.len()) as u64)?;
                        data.initial.resize(end, 0);
                        data.initial[start as usize..][..size]
                            .copy_from_slice(&bits.to_le_bytes()[..size]);
                    }
                    Atom::Address(target, addend) if size == 8 => {
                        take(room, size_of::<(u64, Global, i64)>() as u64)?;
                        data.relocations.push((start, target, addend as i64));
                    }
                    Atom::Address(..) => refuse!(Invalid, "an address in fewer than 64 bits"),
                }
            }
        }
    }
    Ok(())
}

fn take(room: &mut u64, bytes: u64) -> Result<()> {
    match room.checked_sub(bytes) {
        Some(left) => *room = left,
        None => refuse!(Limit, "initial values take more than {} bytes", limits::INITIAL_BYTES),
    }
    Ok(())
}
