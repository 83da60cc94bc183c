//! The memory of a module's program-scope variables.

use super::{Allocation, Device, Error, MemoryKind, Result};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use zeolite_abi::{ModuleImage, ROOT_BARRIER_READY, Variable};
use zeolite_hal::ArgumentBlock;
use zeolite_process::lock;

/// Where a variable lies, and the allocation that holds it.
#[derive(Clone)]
struct VariableLocation {
    address: u64,
    _block: Arc<Allocation>,
}

/// The variables that one unit of SPIR-V defines, by id. Every program that links the unit uses
/// these, so an exported variable exists once.
#[derive(Default)]
pub struct UnitVariables(Mutex<HashMap<u32, VariableLocation>>);

/// The variables of one linked program.
pub struct Variables {
    image: Arc<ModuleImage>,
    places: Vec<VariableLocation>,
    /// The device address of the table of their addresses.
    pub table: u64,
    _table_block: Option<Arc<Allocation>>,
    pub largest: u64,
    cooperative_tables: Mutex<Vec<CooperativeTable>>,
}

/// A copy of the table that names root barriers of its own. They lie after it.
struct CooperativeTable {
    block: Allocation,
    /// The arguments of the launch that uses it, which live as long as that does.
    user: Weak<ArgumentBlock>,
}

impl Variables {
    /// Allocates and initialises those of the image's variables that their units do not have yet.
    /// No other thread may be doing so for the same units.
    pub fn new(
        device: &'static Device,
        image: Arc<ModuleImage>,
        units: &[Arc<UnitVariables>],
    ) -> Result<Self> {
        let variables = &image.variables;
        let Some(largest) = variables.iter().map(|variable| variable.size).max() else {
            return Ok(Self {
                image,
                places: Vec::new(),
                table: 0,
                _table_block: None,
                largest: 0,
                cooperative_tables: Mutex::default(),
            });
        };
        let home = |variable: &Variable| {
            let (unit, id) = variable.origin?;
            Some((&units.get(unit as usize)?.0, id))
        };
        let existing =
            |variable| home(variable).and_then(|(unit, id)| lock(unit).get(&id).cloned());
        let existing: Vec<Option<VariableLocation>> = variables.iter().map(existing).collect();

        // One block holds the table, then the new variables.
        let (mut size, mut align) = (8 * variables.len() as u64, 8);
        let mut offsets = vec![0; variables.len()];
        for (index, variable) in
            variables.iter().enumerate().filter(|(i, _)| existing[*i].is_none())
        {
            let own_align = u64::from(variable.align).next_power_of_two();
            align = align.max(own_align);
            offsets[index] = size.next_multiple_of(own_align);
            size = offsets[index].saturating_add(variable.size.max(1));
            if size > device.info.memory.max_allocation {
                return Err(Error::Build(
                    "the module's variables do not fit the device's memory".into(),
                ));
            }
        }
        let block = Arc::new(Allocation::zeroed(MemoryKind::Device, device, size, align)?);
        let new_place =
            |offset| VariableLocation { address: block.address + offset, _block: block.clone() };
        let places = existing.iter().zip(offsets);
        let places: Vec<_> =
            places.map(|(old, at)| old.clone().unwrap_or_else(|| new_place(at))).collect();

        let table: Vec<u8> = places.iter().flat_map(|place| place.address.to_ne_bytes()).collect();
        // SAFETY: the block starts with room for the table.
        unsafe { device.write(block.address, &table)? };
        for (index, variable) in
            variables.iter().enumerate().filter(|(i, _)| existing[*i].is_none())
        {
            initialise(device, variable, places[index].address, &places)?;
            if let Some((unit, id)) = home(variable) {
                lock(unit).insert(id, places[index].clone());
            }
        }
        Ok(Self {
            image,
            places,
            table: block.address,
            _table_block: Some(block),
            largest,
            cooperative_tables: Mutex::default(),
        })
    }

    /// The table for a cooperative launch, whose root barriers no other launch has while
    /// `arguments` lives. A barrier is ready for the next launch once all groups have passed it.
    pub fn cooperative_table(
        &self,
        device: &'static Device,
        arguments: &mut Arc<ArgumentBlock>,
    ) -> Result<u64> {
        let barriers = self.iter().filter(|(variable, _)| variable.is_root_barrier).count();
        if barriers == 0 {
            return Ok(self.table);
        }
        *arguments = Arc::new(ArgumentBlock::clone(arguments));
        let (user, mut tables) = (Arc::downgrade(arguments), lock(&self.cooperative_tables));
        if let Some(free) = tables.iter_mut().find(|table| table.user.strong_count() == 0) {
            free.user = user;
            return Ok(free.block.address);
        }

        let (table_bytes, states) = (8 * self.places.len(), ROOT_BARRIER_READY.repeat(barriers));
        let size = (table_bytes + states.len()) as u64;
        let block = Allocation::zeroed(MemoryKind::Device, device, size, 8)?;
        let table = block.address;
        let mut own = (table + table_bytes as u64..).step_by(ROOT_BARRIER_READY.len());
        let addresses = self.iter().map(|(variable, shared)| {
            variable.is_root_barrier.then(|| own.next()).flatten().unwrap_or(shared)
        });
        let bytes: Vec<u8> = addresses.flat_map(u64::to_ne_bytes).chain(states).collect();
        // SAFETY: the block has room for the table and the barriers.
        unsafe { device.write(table, &bytes)? };
        tables.push(CooperativeTable { block, user });
        Ok(table)
    }

    fn iter(&self) -> impl Iterator<Item = (&Variable, u64)> {
        self.image.variables.iter().zip(self.places.iter().map(|place| place.address))
    }

    pub fn address(&self, index: usize) -> u64 {
        self.places.get(index).map_or(0, |place| place.address)
    }

    /// The address and size of a variable.
    pub fn find(&self, name: &str) -> Option<(u64, u64)> {
        let by_host_name = self.iter().find(|(it, _)| it.host_name.as_deref() == Some(name));
        let exported = || self.iter().find(|(it, _)| !name.is_empty() && it.name == name);
        let found = by_host_name.or_else(exported);
        found.map(|(variable, address)| (address, variable.size))
    }

    /// The constant string at a device address, without its terminator.
    pub fn string_at(&self, address: u64) -> Option<&[u8]> {
        self.iter().find_map(|(variable, start)| {
            let offset = address.checked_sub(start).filter(|&offset| offset < variable.size)?;
            let rest = variable.initial.get(offset as usize..).unwrap_or_default();
            rest.split(|&byte| byte == 0).next()
        })
    }
}

fn initialise(
    device: &Device,
    variable: &Variable,
    address: u64,
    places: &[VariableLocation],
) -> Result {
    let malformed =
        || Error::Build(format!("the variable `{}` has a malformed value", variable.name));
    let write = |offset: u64, bytes: &[u8]| {
        if offset.saturating_add(bytes.len() as u64) > variable.size {
            return Err(malformed());
        }
        // SAFETY: the bytes lie inside the variable.
        unsafe { device.write(address + offset, bytes) }
    };
    write(0, &variable.initial)?;
    variable.relocations.iter().try_for_each(|relocation| {
        let target = places.get(relocation.target as usize).ok_or_else(malformed)?;
        write(
            relocation.offset,
            &target.address.wrapping_add_signed(relocation.addend).to_ne_bytes(),
        )
    })
}
