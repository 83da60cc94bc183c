//! The interpreter. Groups run one after another, a group's sub-groups take turns from barrier to
//! barrier, and a sub-group's work-items run in lock step.

mod collective;
mod grid;
mod memory;
mod operations;
mod order;
mod sub_group;

pub use grid::launch_header;
pub use memory::Memory;

use grid::Group;
use order::Order;
use sub_group::SubGroup;
use zeolite_abi::{ArgumentKind, LaunchHeader};
use zeolite_ir::analysis::Cfg;
use zeolite_ir::{Func, Function, Global, Module, PrimaryMap, SecondaryMap, Space, Value};

/// Something that no correct kernel does, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Fault(String);

type Step<T> = Result<T, Fault>;

#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// An index into the module's kernels.
    pub kernel: usize,
    /// Its `variables` is not read: the interpreter keeps them itself.
    pub header: LaunchHeader,
    /// The argument block, with addresses from [`Memory::allocate`].
    pub arguments: &'a [u8],
    pub dynamic_local_bytes: u32,
    /// From 1 to 32.
    pub sub_group_size: u32,
}

/// What is worked out once for each function.
struct Prepared {
    order: Order,
    leaves: Vec<Value>,
}

impl Prepared {
    fn new(f: &Function) -> Self {
        let cfg = Cfg::new(f);
        let mut leaves: Vec<_> = cfg.operands(f).filter(|&value| f.op(value).is_leaf()).collect();
        leaves.sort_unstable();
        leaves.dedup();
        Self { order: Order::new(&cfg), leaves }
    }
}

/// Runs a module that passes the verifier. Its variables keep their values from run to run.
pub struct Interpreter<'m> {
    pub memory: Memory,
    /// Every byte of an undefined value or of uninitialised memory.
    junk: u8,
    /// Runs groups, sub-groups and the lanes of an instruction last to first. With another `junk`,
    /// this shows up results that the IR leaves open.
    backwards: bool,
    /// How many blocks the sub-groups of one run may enter before it is taken to be endless.
    pub block_limit: u64,
    module: &'m Module,
    prepared: PrimaryMap<Func, Prepared>,
    addresses: SecondaryMap<Global, u64>,
    blocks_entered: u64,
}

impl<'m> Interpreter<'m> {
    pub fn new(module: &'m Module) -> Self {
        let mut memory = Memory::default();
        let mut addresses = SecondaryMap::new();
        for global in module.variables() {
            addresses[global] = memory.allocate(Space::Global, vec![]);
        }
        // The addresses must be known first; a released one is the next to be handed out.
        for global in module.variables() {
            let data = &module.globals[global];
            memory.release(addresses[global]);
            memory.allocate(data.space, initial_bytes(module, global, &addresses));
        }
        Self {
            memory,
            junk: 0xa5,
            backwards: false,
            block_limit: 20_000_000,
            module,
            prepared: module.functions.values().map(|data| Prepared::new(&data.body)).collect(),
            addresses,
            blocks_entered: 0,
        }
    }

    /// One that makes the other choice wherever the IR leaves a result open.
    pub(crate) fn contrary(module: &'m Module) -> Self {
        Self { junk: 0x3e, backwards: true, ..Self::new(module) }
    }

    /// Calls a function on zero-extended bits, as the only work-item of a launch.
    pub fn call(&mut self, function: Func, args: &[u64]) -> Result<Vec<u64>, Fault> {
        self.blocks_entered = 0;
        let group = Group::new(launch_header(&[1], &[1]), 0, 1);
        Ok(self.run_group(&group, function, args)?.swap_remove(0).results)
    }

    pub fn launch(&mut self, launch: &Launch) -> Result<(), Fault> {
        self.blocks_entered = 0;
        let kernel = &self.module.kernels[launch.kernel];
        let block = self.memory.allocate(Space::Argument, launch.arguments.to_vec());
        for number in self.turns(launch.header.group_count.iter().product()) {
            let local = self.allocate_junk(Space::Local, launch.dynamic_local_bytes.into());
            let pass = |argument: &zeolite_abi::Argument| {
                let word = || {
                    let bytes = launch.arguments[argument.offset as usize..].first_chunk();
                    u64::from_le_bytes(*bytes.expect("the block holds every argument"))
                };
                match argument.kind {
                    ArgumentKind::Value => block + u64::from(argument.offset),
                    ArgumentKind::Global | ArgumentKind::Constant => word(),
                    ArgumentKind::Local => local + word(),
                }
            };
            let args: Vec<u64> = kernel.signature.arguments.iter().map(pass).collect();
            let group = Group::new(launch.header, number, launch.sub_group_size);
            self.run_group(&group, kernel.function, &args)
                .map_err(|fault| Fault(format!("group {:?}: {fault}", group.id)))?;
            self.memory.release(local);
        }
        self.memory.release(block);
        Ok(())
    }

    fn turns(&self, count: u64) -> impl Iterator<Item = u64> + use<> {
        let backwards = self.backwards;
        (0..count).map(move |turn| if backwards { count - 1 - turn } else { turn })
    }

    fn allocate_junk(&mut self, space: Space, size: u64) -> u64 {
        self.memory.allocate(space, vec![self.junk; size as usize])
    }

    fn junk_bits(&self) -> u64 {
        u64::from_le_bytes([self.junk; 8])
    }

    fn run_group(&mut self, group: &Group, function: Func, args: &[u64]) -> Step<Vec<SubGroup>> {
        let module = self.module;
        let locals = || module.globals.iter().filter(|(_, data)| data.space == Space::Local);
        for (global, data) in locals() {
            self.addresses[global] = self.allocate_junk(Space::Local, data.size);
        }
        let firsts = (0..group.items()).step_by(group.sub_group_size as usize);
        let mut sub_groups: Vec<_> =
            firsts.map(|first| SubGroup::start(self, group, first, function, args)).collect();
        loop {
            for turn in self.turns(sub_groups.len() as u64) {
                sub_groups[turn as usize].run(self, group)?;
            }
            if !collective::meet(self, &mut sub_groups)? {
                break;
            }
        }
        locals().for_each(|(global, _)| self.memory.release(self.addresses[global]));
        Ok(sub_groups)
    }
}

/// A variable's first value, given where all variables lie.
pub(crate) fn initial_bytes(
    module: &Module,
    variable: Global,
    addresses: &SecondaryMap<Global, u64>,
) -> Vec<u8> {
    let data = &module.globals[variable];
    let mut bytes = data.initial.clone();
    bytes.resize(data.size as usize, 0);
    for &(offset, target, addend) in &data.relocations {
        let address = addresses[target].wrapping_add_signed(addend);
        bytes[offset as usize..][..8].copy_from_slice(&address.to_le_bytes());
    }
    bytes
}
