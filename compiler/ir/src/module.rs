//! A module's functions, variables and kernels.

use crate::{Function, Space, Type};
use cranelift_entity::{PrimaryMap, entity_impl};
use zeolite_abi::{ArgumentKind, Signature};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Func(u32);
entity_impl!(Func, "f");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Global(u32);
entity_impl!(Global, "g");

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub functions: PrimaryMap<Func, FuncData>,
    pub globals: PrimaryMap<Global, GlobalData>,
    pub kernels: Vec<Kernel>,
    /// Second names, by which the host may ask for variables.
    pub host_names: Vec<(String, Global)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Internal,
    Export,
    /// Exported, and any one of several definitions will do.
    LinkOnce,
    /// Defined elsewhere. An imported function's body only gives its type.
    Import,
}

#[derive(Clone, Debug)]
pub struct FuncData {
    pub name: String,
    pub linkage: Linkage,
    pub body: Function,
    /// Without one, no pointer names the function.
    pub address: Option<FunctionAddress>,
}

/// What a pointer to a function holds: a number that code and variables have as a plain constant.
///
/// An indirect call is a call of a *dispatcher*, an import that takes the number as an `I64` before
/// the arguments. Once the whole program is known, a pass defines it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionAddress {
    /// Never zero.
    pub id: u64,
    /// The program has the number. Otherwise only the host can get it, by an export's name.
    pub is_taken: bool,
    /// The copies that a direct caller makes, and so a dispatcher must.
    pub by_value: Vec<ByValue>,
}

/// A parameter that points to a private copy of what the argument points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByValue {
    pub param: usize,
    pub size: u64,
    pub align: u32,
}

const DISPATCHER: &str = "indirect.call";

impl FuncData {
    pub fn new(name: String, linkage: Linkage, body: Function) -> Self {
        Self { name, linkage, body, address: None }
    }

    /// The name of the dispatcher for a type. `params` start with the address.
    pub fn dispatcher_name(params: &[Type], results: &[Type]) -> String {
        let list = |types: &[Type]| types.iter().map(Type::to_string).collect::<Vec<_>>().join(",");
        format!("{DISPATCHER}({})({})", list(params), list(results))
    }

    /// Whether this is a dispatcher that is not defined yet.
    pub fn is_dispatcher(&self) -> bool {
        let Self { name, linkage, body, .. } = self;
        *linkage == Linkage::Import
            && name.starts_with(DISPATCHER)
            && body.params().first().is_some_and(|&address| body.ty(address) == Type::I64)
    }
}

/// The name of a variable without an origin that is a [`zeolite_abi::Variable::is_root_barrier`].
pub const ROOT_BARRIER: &str = "root.barrier";

#[derive(Clone, Debug)]
pub struct GlobalData {
    pub name: String,
    pub linkage: Linkage,
    /// `Global` or `Constant`; or `Local`, of which each group has its own.
    pub space: Space,
    pub size: u64,
    pub align: u32,
    /// The first bytes; the rest are zero. Local variables have no initial value.
    pub initial: Vec<u8>,
    /// At each offset, the address of a variable plus an addend.
    pub relocations: Vec<(u64, Global, i64)>,
    /// Neither a kernel nor the host ever changes it, so loads from it may be folded.
    pub immutable: bool,
    /// As [`zeolite_abi::Variable::origin`].
    pub origin: Option<(u32, u32)>,
}

/// An entry point. Its function returns nothing and has one pointer parameter per argument, of
/// [`argument_type`]: a `Value` argument is passed as the address of its bytes.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub signature: Signature,
    pub function: Func,
}

pub fn argument_type(kind: ArgumentKind) -> Type {
    Type::Ptr(match kind {
        ArgumentKind::Value => Space::Argument,
        ArgumentKind::Global => Space::Global,
        ArgumentKind::Constant => Space::Constant,
        ArgumentKind::Local => Space::Local,
    })
}

impl Module {
    /// The variables that the driver allocates, in the order of its table.
    pub fn variables(&self) -> impl Iterator<Item = Global> {
        self.globals.iter().filter(|(_, data)| data.space != Space::Local).map(|(global, _)| global)
    }
}
