//! One pass over a module that notes where everything is, without interpreting it.

use crate::binary::{Id, Instruction, Operands};
use crate::decorations::Decorations;
use crate::error::{Result, error, refuse};
use crate::features;
use rustc_hash::FxHashMap;
use spirv::{AddressingModel, Capability, ExecutionModel, FunctionControl, LinkageType, Op};
use zeolite_ir::Linkage;

pub enum InstructionSet {
    OpenCl,
    /// Debug information and the like.
    Ignored,
}

pub struct EntryPoint {
    pub name: String,
    pub function: Id,
}

pub struct Parameter {
    pub ty: Id,
    pub id: Id,
}

pub struct Function<'m> {
    pub result_type: Id,
    pub control: FunctionControl,
    pub parameters: Vec<Parameter>,
    /// From the first label on; empty for a declaration.
    pub body: &'m [u32],
}

#[derive(Default)]
pub struct Index<'m> {
    /// The module was written for 32-bit pointers.
    pub narrow: bool,
    pub has_tasks: bool,
    pub has_matrices: bool,
    pub entry_points: Vec<EntryPoint>,
    /// By entry point: each mode's number and operands.
    pub modes: FxHashMap<Id, Vec<Operands<'m>>>,
    pub sets: FxHashMap<Id, InstructionSet>,
    pub functions: FxHashMap<Id, Function<'m>>,
    /// The variables and functions, in the module's order.
    pub symbols: Vec<Id>,
    pub spec_constants: Vec<Id>,
    /// Types, constants and variables.
    declarations: FxHashMap<Id, Instruction<'m>>,
    /// The operands that did not fit into a declaration's one instruction.
    continuations: FxHashMap<Id, Vec<u32>>,
    last_declared: Id,
    names: FxHashMap<Id, Operands<'m>>,
    decorations: FxHashMap<Id, Decorations<'m>>,
    undecorated: Decorations<'m>,
    has_memory_model: bool,
}

impl<'m> Index<'m> {
    pub fn new(mut words: &'m [u32]) -> Result<Self> {
        let mut index = Self::default();
        while !words.is_empty() {
            let instruction = Instruction::take(&mut words)?;
            match instruction.op {
                Op::Function => index.add_function(instruction.operands, &mut words)?,
                Op::Capability => {
                    let number = instruction.operands.word(0)?;
                    features::check_capability(number)?;
                    index.has_tasks |= number == Capability::TaskSequenceALTERA as u32;
                }
                Op::Extension => features::check_extension(&instruction.operands.string()?.0)?,
                op => index.add(instruction).map_err(|error| error.within(format!("Op{op:?}")))?,
            }
        }
        if !index.has_memory_model {
            refuse!(Invalid, "the module has no OpMemoryModel");
        }
        Ok(index)
    }

    fn add(&mut self, instruction: Instruction<'m>) -> Result<()> {
        let Instruction { op, operands } = instruction;
        match op {
            Op::ExtInstImport => {
                let set = instruction_set(&operands.skip(1).string()?.0)?;
                self.sets.insert(operands.word(0)?, set);
            }
            Op::MemoryModel => {
                self.has_memory_model = true;
                self.narrow = match AddressingModel::from_u32(operands.word(0)?) {
                    Some(AddressingModel::Physical32) => true,
                    Some(AddressingModel::Physical64) => false,
                    _ => refuse!(Unsupported, "an addressing model that is not physical"),
                };
            }
            Op::EntryPoint => {
                let [model, function] = operands.first()?;
                let name = operands.skip(2).string()?.0;
                if model != ExecutionModel::Kernel as u32 {
                    refuse!(Unsupported, "entry point `{name}` is not a kernel");
                }
                self.entry_points.push(EntryPoint { name, function });
            }
            Op::ExecutionMode | Op::ExecutionModeId => {
                self.modes.entry(operands.word(0)?).or_default().push(operands.skip(1));
            }
            Op::Name => drop(self.names.insert(operands.word(0)?, operands.skip(1))),
            Op::Decorate | Op::DecorateId | Op::DecorateString => {
                self.decorations.entry(operands.word(0)?).or_default().add(operands.skip(1))?;
            }
            Op::GroupDecorate => {
                let group = *self.decorations(operands.word(0)?);
                for &target in operands.skip(1).0 {
                    self.decorations.entry(target).or_default().add_group(&group);
                }
            }
            Op::TypeStructContinuedINTEL
            | Op::ConstantCompositeContinuedINTEL
            | Op::SpecConstantCompositeContinuedINTEL => {
                self.continuations.entry(self.last_declared).or_default().extend(operands.0);
            }
            Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse => {
                self.declare(operands.word(1)?, instruction)?;
                self.spec_constants.push(self.last_declared);
            }
            Op::Variable | Op::UntypedVariableKHR => {
                self.declare(operands.word(1)?, instruction)?;
                self.symbols.push(self.last_declared);
            }
            Op::Undef | Op::ConstantFunctionPointerINTEL | Op::ConstantPipeStorage => {
                self.declare(operands.word(1)?, instruction)?;
            }
            Op::TypeCooperativeMatrixKHR => {
                self.has_matrices = true;
                self.declare(operands.word(0)?, instruction)?;
            }
            Op::TypeForwardPointer | Op::ExtInst | Op::ExtInstWithForwardRefsKHR => {}
            _ if op.is_type() || op == Op::TypeTaskSequenceALTERA => {
                self.declare(operands.word(0)?, instruction)?
            }
            _ if op.is_constant() => self.declare(operands.word(1)?, instruction)?,
            _ if is_remark(op) || op.is_annotation() || op.is_debug() => {}
            _ => refuse!(Unsupported, "this instruction outside a function"),
        }
        Ok(())
    }

    fn declare(&mut self, id: Id, instruction: Instruction<'m>) -> Result<()> {
        self.last_declared = id;
        match self.declarations.insert(id, instruction) {
            None => Ok(()),
            Some(_) => refuse!(Invalid, "%{id} is defined twice"),
        }
    }

    fn add_function(&mut self, operands: Operands, words: &mut &'m [u32]) -> Result<()> {
        let [result_type, id, control] = operands.first()?;
        let control = FunctionControl::from_bits_truncate(control);
        let mut parameters = Vec::new();
        let mut body = None;
        let left = loop {
            let here = *words;
            if here.is_empty() {
                refuse!(Invalid, "the module ends inside function {}", self.describe(id));
            }
            let Instruction { op, operands } = Instruction::take(words)?;
            match op {
                Op::FunctionEnd => break here.len(),
                Op::Label => body = body.or(Some(here)),
                Op::FunctionParameter if body.is_none() => {
                    let [ty, id] = operands.first()?;
                    parameters.push(Parameter { ty, id });
                }
                _ => {}
            }
        };
        let body = body.map_or(&[][..], |body| &body[..body.len() - left]);
        self.symbols.push(id);
        match self.functions.insert(id, Function { result_type, control, parameters, body }) {
            None => Ok(()),
            Some(_) => refuse!(Invalid, "%{id} is defined twice"),
        }
    }

    pub fn declaration(&self, id: Id) -> Result<Instruction<'m>> {
        let found = self.declarations.get(&id).copied();
        found.ok_or_else(|| error!(Invalid, "%{id} is not defined before its use"))
    }

    /// A declaration's list of members or constituents, of which `first` is the start.
    pub fn continued(&self, id: Id, first: Operands<'m>) -> impl Iterator<Item = Id> {
        first.0.iter().chain(self.continuations.get(&id).into_iter().flatten()).copied()
    }

    pub fn function(&self, id: Id) -> Result<&Function<'m>> {
        self.functions.get(&id).ok_or_else(|| error!(Invalid, "%{id} is not a function"))
    }

    pub fn decorations(&self, id: Id) -> &Decorations<'m> {
        self.decorations.get(&id).unwrap_or(&self.undecorated)
    }

    pub fn name(&self, id: Id) -> Option<String> {
        Some(self.names.get(&id)?.string().ok()?.0)
    }

    /// A symbol's name, which may be empty, and its linkage.
    pub fn symbol(&self, id: Id) -> Result<(String, Linkage)> {
        let Some(attributes) = self.decorations(id).linkage else {
            return Ok((self.name(id).unwrap_or_default(), Linkage::Internal));
        };
        let (name, rest) = attributes.string()?;
        let linkage = match LinkageType::from_u32(rest.word(0)?) {
            Some(LinkageType::Export) => Linkage::Export,
            Some(LinkageType::Import) => Linkage::Import,
            Some(LinkageType::LinkOnceODR) => Linkage::LinkOnce,
            None => refuse!(Unsupported, "linkage type {} of `{name}`", rest.word(0)?),
        };
        Ok((name, linkage))
    }

    /// A symbol as an error message shows it.
    pub fn describe(&self, id: Id) -> String {
        let entry_point = self.entry_points.iter().find(|entry| entry.function == id);
        match (self.symbol(id), entry_point) {
            (Ok((name, _)), _) if !name.is_empty() => format!("`{name}`"),
            (_, Some(entry)) => format!("`{}`", entry.name),
            _ => format!("%{id}"),
        }
    }
}

/// Whether the instruction may stand anywhere and changes no result.
pub fn is_remark(op: Op) -> bool {
    use Op::*;
    matches!(op, Nop | Line | NoLine | ModuleProcessed)
        || matches!(op, AliasDomainDeclINTEL | AliasScopeDeclINTEL | AliasScopeListDeclINTEL)
}

fn instruction_set(name: &str) -> Result<InstructionSet> {
    match name {
        "OpenCL.std" => Ok(InstructionSet::OpenCl),
        "OpenCL.DebugInfo.100" | "DebugInfo" | "SPIRV.debug" => Ok(InstructionSet::Ignored),
        _ if name.starts_with("NonSemantic.") => Ok(InstructionSet::Ignored),
        _ => refuse!(Unsupported, "extended instruction set {name}"),
    }
}
