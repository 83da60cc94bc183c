//! Builds the function that the device calls: loops over groups, regions and vectors around
//! the kernel's code. It is still written for one lane, whose number is `SubGroupLocalId`.

mod arenas;
mod bands;
mod groups;
mod ids;
mod inline;
mod item_loops;
mod row;
mod spans;

pub use arenas::Arenas;

use crate::Error;
use crate::mapping::Mapping;
use crate::privatize::PrivatizedAtomics;
use crate::regions::{END, Regions};
use crate::stack::Stack;
use crate::storage::{load_value, store_value};
use ids::{GroupIds, LaunchValues};
use std::mem::offset_of;
use zeolite_abi::{ArgumentKind, CpuCoroutine, Signature};
use zeolite_ir::*;

/// The function has the parameters of [`zeolite_abi::CpuEntry`].
pub fn build(
    module: &Module,
    signature: &Signature,
    regions: &Regions,
    mapping: Mapping,
    stack: Stack,
    privatized: Option<PrivatizedAtomics>,
) -> Result<(Function, Arenas), Error> {
    let arenas = Arenas::lay_out(module, regions, mapping, stack, privatized)?;
    let [argument, local, private] = [Space::Argument, Space::Local, Space::Private].map(Type::Ptr);
    let params = [argument, argument, local, private, Type::I64, Type::I64, argument];
    let mut f = Function::new(&params, &[]);
    let &[header, arguments, local, private, first, count, coroutine] = f.params() else {
        unreachable!()
    };
    let mut b = Builder::at_entry(&mut f);
    let launch = LaunchValues::read(&mut b, header, mapping);
    let dynamic_local = b.ptr_add_imm(local, arenas.local.into());
    let arguments =
        read_arguments(&mut b, signature, &regions.functions[0], arguments, dynamic_local);
    let globals = arenas.addresses(&mut b, module, launch.variables, local);

    let only_vector = mapping.uses_coroutines.then(|| {
        let address = b.ptr_add_imm(coroutine, offset_of!(CpuCoroutine, vector) as u64);
        b.load(Type::I64, address)
    });

    let privatized =
        privatized.and_then(|privatized| Some((privatized, globals[privatized.table]?)));
    if let Some((privatized, table)) = privatized {
        privatized.clear(&mut b, table);
    }
    let memory = GridMemory {
        arenas: &arenas,
        stack,
        local,
        private,
        arguments: &arguments,
        globals: &globals,
    };
    let run = |b: &mut Builder, id: [Value; 3], only_row: Option<[Value; 2]>| {
        let group = launch.group(b, id, mapping);
        Grid { regions, mapping, launch: &launch, group, memory, only_vector, only_row }
            .run_regions(b);
    };
    if mapping.runs_in_strips {
        groups::in_strips(&mut b, &launch, first, count, |b, id, row| run(b, id, Some(row)));
    } else {
        groups::one_by_one(&mut b, &launch, first, count, |b, id| run(b, id, None));
    }
    if let Some((privatized, table)) = privatized {
        privatized.add_in(&mut b, table, arguments[privatized.argument]);
    }
    b.ret(&[]);
    Ok((f, arenas))
}

fn read_arguments(
    b: &mut Builder,
    signature: &Signature,
    region: &Function,
    block: Value,
    dynamic_local: Value,
) -> Vec<Value> {
    let read = |(argument, &param): (&zeolite_abi::Argument, &Value)| {
        let bytes = b.ptr_add_imm(block, argument.offset.into());
        match argument.kind {
            ArgumentKind::Value => bytes,
            ArgumentKind::Local => {
                let offset = b.load(Type::I64, bytes);
                b.ptr_add(dynamic_local, offset)
            }
            _ => b.load(region.ty(param), bytes),
        }
    };
    signature.arguments.iter().zip(region.params()).map(read).collect()
}

#[derive(Clone, Copy)]
struct GridMemory<'a> {
    arenas: &'a Arenas,
    stack: Stack,
    local: Value,
    private: Value,
    /// What the kernel's parameters are.
    arguments: &'a [Value],
    globals: &'a SecondaryMap<Global, Option<Value>>,
}

/// The inside of the loop over groups.
struct Grid<'a> {
    regions: &'a Regions,
    mapping: Mapping,
    launch: &'a LaunchValues,
    group: GroupIds,
    memory: GridMemory<'a>,
    /// The one vector to run, in coroutine code.
    only_vector: Option<Value>,
    /// The second and third local id of the one row to run, in a strip of groups.
    only_row: Option<[Value; 2]>,
}

/// A word of the private arena that the whole group shares. Only some lanes write it and all read
/// it, which the optimiser must not see through, so its accesses are volatile.
#[derive(Clone, Copy)]
enum GroupVariable {
    /// The region that the group goes on with.
    Next,
    Shared(usize),
    /// Whether any work-item waits for this region, where they go their own ways.
    Awaited(u32),
}

impl Grid<'_> {
    fn variable_address(&self, b: &mut Builder, variable: GroupVariable) -> Value {
        let index = match variable {
            GroupVariable::Next => 0,
            GroupVariable::Shared(index) => 1 + index as u64,
            GroupVariable::Awaited(region) => region.into(),
        };
        b.ptr_add_imm(self.memory.private, 8 * index)
    }

    fn read_variable(&self, b: &mut Builder, variable: GroupVariable, ty: Type) -> Value {
        let address = self.variable_address(b, variable);
        load_value(b, address, ty, true)
    }

    fn write_variable(&self, b: &mut Builder, variable: GroupVariable, value: Value) {
        let address = self.variable_address(b, variable);
        store_value(b, address, value, true);
    }

    fn run_regions(&self, b: &mut Builder) {
        let count = self.regions.functions.len() as u32;
        if count == 1 {
            return self.run_region(b, 0, &[]);
        }
        let starts: Vec<Block> = (0..count).map(|_| b.f.add_block(&[])).collect();
        let end = b.f.add_block(&[]);
        let start_of = |region: u32| if region == END { end } else { starts[region as usize] };
        let scheduler = self.regions.positions.map(|_| b.f.add_block(&[]));
        let no = b.bool(false);
        if scheduler.is_some() {
            (1..count)
                .for_each(|region| self.write_variable(b, GroupVariable::Awaited(region), no));
        }
        b.jump(starts[0], &[]);

        for region in 0..count {
            b.block = start_of(region);
            let successors = self.regions.successors(region);
            if let Some(scheduler) = scheduler {
                self.write_variable(b, GroupVariable::Awaited(region), no);
                self.run_region(b, region, successors);
                b.jump(scheduler, &[]);
                continue;
            }
            self.run_region(b, region, successors);
            let (&last, others) = successors.split_last().unwrap_or((&END, &[]));
            let next =
                (!others.is_empty()).then(|| self.read_variable(b, GroupVariable::Next, Type::I32));
            for (&other, next) in others.iter().zip(next.into_iter().cycle()) {
                let chosen = b.compare_imm(Cond::Eq, next, other.into());
                leave_if(b, chosen, start_of(other));
            }
            b.jump(start_of(last), &[]);
        }
        if let Some(scheduler) = scheduler {
            b.block = scheduler;
            for region in 1..count {
                let awaited = self.read_variable(b, GroupVariable::Awaited(region), Type::Bool);
                leave_if(b, awaited, start_of(region));
            }
            b.jump(end, &[]);
        }
        b.block = end;
    }
}

fn leave_if(b: &mut Builder, condition: Value, target: Block) {
    let onward = b.f.add_block(&[]);
    b.branch(condition, target, onward);
    b.block = onward;
}
