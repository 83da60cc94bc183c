//! The numbers that stand for functions in `SPV_INTEL_function_pointers`.

use crate::binary::Id;
use crate::error::{Result, refuse};
use crate::reader::Reader;
use zeolite_ir::{ByValue, FunctionAddress, Linkage, Space, Type};

/// An address looks like one of the host's. C++ uses the low bit of a pointer to a member function.
const WIDE_MASK: u64 = (1 << 47) - 16;
const NARROW_MASK: u64 = (1 << 32) - 16;

impl Reader<'_> {
    fn address_from(&self, hash: blake3::Hash) -> u64 {
        let bits = u64::from_le_bytes(hash.as_bytes().as_chunks().0[0]);
        (bits & if self.index.narrow { NARROW_MASK } else { WIDE_MASK }).max(16)
    }

    pub fn address_of_name(&self, name: &str) -> u64 {
        self.address_from(blake3::hash(name.as_bytes()))
    }

    /// A function's address, which is the same in every process, and in every module that names it.
    pub fn describe_address(&mut self, id: Id) -> Result<FunctionAddress> {
        let (mut by_value, mut param) = (Vec::new(), 0);
        for parameter in &self.index.function(id)?.parameters {
            let ty = self.ty(parameter.ty)?;
            if self.index.decorations(parameter.id).by_value {
                let pointee = self.pointee(&ty)?;
                if !matches!(ty.scalar()?, Type::Ptr(Space::Private | Space::Generic)) {
                    refuse!(Invalid, "by-value parameter %{} is not private", parameter.id);
                }
                let align = self.align_of(parameter.id, &pointee)?;
                by_value.push(ByValue { param, size: pointee.size, align });
            }
            param += ty.lanes.len();
        }
        let address = match self.index.symbol(id)? {
            (_, Linkage::Internal) => {
                let unit = *self.unit_hash.get_or_insert_with(|| blake3::hash(self.bytes));
                self.address_from(blake3::keyed_hash(unit.as_bytes(), &id.to_le_bytes()))
            }
            (name, _) => self.address_of_name(&name),
        };
        Ok(FunctionAddress { id: address, is_taken: false, by_value })
    }

    /// Makes a function a target of indirect calls, and returns its address.
    pub fn take_address(&mut self, id: Id) -> Result<u64> {
        let (func, address) = (self.function(id)?, self.describe_address(id)?);
        let taken = FunctionAddress { is_taken: true, ..address };
        Ok(self.module.functions[func].address.insert(taken).id)
    }
}
