//! The memory of a module's program-scope variables.

use super::{Allocation, Device, Error, MemoryKind, Result};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use zeolite_abi::{ModuleImage, Variable};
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
        Ok(Self { image, places, table: block.address, _table_block: Some(block), largest })
    }

    fn iter(&self) -> impl Iterator<Item = (&Variable, u64)> {
        self.image.variables.iter().zip(self.places.iter().map(|place| place.address))
    }

    /// The address and size of a variable.
    pub fn find(&self, name: &str) -> Option<(u64, u64)> {
        let found = self.iter().find(|(variable, _)| !name.is_empty() && variable.name == name);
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
