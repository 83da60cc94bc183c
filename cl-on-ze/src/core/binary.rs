//! What `CL_PROGRAM_BINARIES` returns: a [native binary](binary), so that `zeModuleCreate` takes it
//! too. oneMKL and oneDNN rely on that.
//!
//! Its OpenCL field holds, in postcard, an [`Artifact`] without what the native binary has already,
//! and the binary of the driver if that is not Zeolite's. A change to any type in it needs a new
//! version of the format.
//!
//! Version 1 had a container of its own: [`VERSION_1_HEADER`], a hash of 32 bytes, and then the
//! whole artifact and the driver's binary, in postcard.

use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};
use std::mem::take;
use zeolite_abi::Unit;
use zeolite_clc::KernelInfo;
use zeolite_jobs::binary::{self, Binary, BinaryError, Compiled};
use zeolite_jobs::{Key, Queue};

const VERSION_1_HEADER: &[u8; 12] = b"ZEOLITCL\x01\0\0\0";
const SPIRV_MAGIC: u32 = 0x0723_0203;
const SPIRV_HEADER_BYTES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    Object,
    Library,
    Executable,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    pub stage: Stage,
    /// At least one.
    pub units: Vec<CompiledUnit>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CompiledUnit {
    #[serde(with = "serde_bytes")]
    pub spirv: Vec<u8>,
    /// For the driver.
    pub flags: String,
    pub constants: Vec<(u32, u64)>,
    /// `None` unless it was compiled from source.
    pub kernels: Option<Vec<KernelInfo>>,
    /// The group size of a launch must divide its global size.
    pub uniform_groups: bool,
    /// The application may ask about its kernels' arguments.
    pub argument_info: bool,
}

pub fn is_spirv(bytes: &[u8]) -> bool {
    let magics = [SPIRV_MAGIC.to_le_bytes(), SPIRV_MAGIC.to_be_bytes()];
    bytes.len() >= SPIRV_HEADER_BYTES && magics.iter().any(|magic| bytes.starts_with(magic))
}

impl CompiledUnit {
    fn with_code(self, unit: Unit) -> Self {
        Self { spirv: unit.spirv, flags: unit.options, constants: unit.constants, ..self }
    }

    fn take_code(&mut self) -> Unit {
        let (spirv, options) = (take(&mut self.spirv), take(&mut self.flags));
        Unit { spirv, options, constants: take(&mut self.constants) }
    }
}

impl Artifact {
    /// For a binary that only the driver can read: nothing is known of its units.
    pub fn native_only() -> Self {
        Self { stage: Stage::Executable, units: vec![CompiledUnit::default()] }
    }

    /// For units of which OpenCL knows nothing more.
    fn of_units(stage: Stage, units: impl IntoIterator<Item = Unit>) -> Self {
        let units = units.into_iter().map(|unit| CompiledUnit::default().with_code(unit));
        Self { stage, units: units.collect() }
    }

    /// `native` is the driver's binary, and may be empty.
    pub fn encode(&self, native: &[u8]) -> Vec<u8> {
        if *self == Self::native_only() && !native.is_empty() {
            return native.into();
        }
        let mut rest = self.clone();
        let units: Vec<_> = rest.units.iter_mut().map(CompiledUnit::take_code).collect();
        let (units, compiled, foreign) = match binary::read(native) {
            // The driver's key is for its own form of the units, without unused constants.
            Ok(own) if own.units.len() == units.len() => (own.units, own.compiled, &[][..]),
            _ => (units, Compiled::NONE, native),
        };
        let opencl = (rest, Bytes::new(foreign));
        let opencl = &postcard::to_stdvec(&opencl).expect("plain data serialises");
        binary::write(&Binary { units, compiled, opencl })
    }

    /// Also returns a binary for the driver to try first, which may be empty. Bare SPIR-V is taken
    /// as an object.
    pub fn decode(bytes: &[u8]) -> Result<(Self, Vec<u8>), BinaryError> {
        let decoded = if is_spirv(bytes) {
            let unit = Unit { spirv: bytes.into(), ..Unit::default() };
            Some((Self::of_units(Stage::Object, [unit]), Vec::new()))
        } else if let Some(rest) = bytes.strip_prefix(VERSION_1_HEADER) {
            Self::decode_version_1(rest)
        } else {
            match binary::read(bytes) {
                Err(BinaryError::Foreign) => {
                    let found = Queue::shared().extract(bytes)?;
                    let stage = if found.is_object { Stage::Object } else { Stage::Executable };
                    Some((Self::of_units(stage, [found.unit]), bytes.into()))
                }
                own => Self::decode_own(own?, bytes),
            }
        };
        decoded.filter(|(artifact, _)| !artifact.units.is_empty()).ok_or(BinaryError::Damaged)
    }

    fn decode_own(binary: Binary<'_>, bytes: &[u8]) -> Option<(Self, Vec<u8>)> {
        if binary.opencl.is_empty() {
            return Some((Self::of_units(Stage::Executable, binary.units), bytes.into()));
        }
        let (Self { stage, units }, foreign): (_, ByteBuf) =
            postcard::from_bytes(binary.opencl).ok()?;
        if units.len() != binary.units.len() {
            return None;
        }
        let units = units.into_iter().zip(binary.units).map(|(unit, code)| unit.with_code(code));
        let has_code = binary.compiled != Compiled::NONE;
        let native = if has_code { bytes.into() } else { foreign.into_vec() };
        Some((Self { stage, units: units.collect() }, native))
    }

    fn decode_version_1(bytes: &[u8]) -> Option<(Self, Vec<u8>)> {
        let (hash, body) = bytes.split_first_chunk()?;
        let body = Some(body).filter(|body| Key::of(&Bytes::new(body)).0 == *hash)?;
        let (artifact, native): (Self, ByteBuf) = postcard::from_bytes(body).ok()?;
        Some((artifact, native.into_vec()))
    }

    /// The unit that defines a kernel, and what its source said of it. Units from SPIR-V do not
    /// list their kernels, so the first of them stands for all.
    pub fn describe(&self, name: &str) -> (&CompiledUnit, Option<&KernelInfo>) {
        let from_source = self.units.iter().find_map(|unit| {
            let info = unit.kernels.as_ref()?.iter().find(|kernel| kernel.name == name)?;
            Some((unit, Some(info)))
        });
        let from_il = self.units.iter().find(|unit| unit.kernels.is_none());
        from_source.unwrap_or((from_il.unwrap_or(&self.units[0]), None))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use zeolite_clc::{AccessQualifier, AddressSpace, ArgumentInfo};

    fn sample() -> Artifact {
        let argument = ArgumentInfo {
            name: "p".into(),
            type_name: "T*".into(),
            base_type_name: "int*".into(),
            address_space: AddressSpace::Local,
            access: AccessQualifier::ReadOnly,
            is_const: true,
            is_restrict: false,
            is_volatile: true,
        };
        let kernel =
            KernelInfo { name: "k".into(), arguments: vec![argument], attributes: "a".into() };
        let (spirv, flags, constants) = (vec![7], "-f".into(), vec![(5, 6)]);
        let unit = CompiledUnit {
            spirv,
            flags,
            constants,
            kernels: Some(vec![kernel]),
            uniform_groups: true,
            argument_info: false,
        };
        Artifact { stage: Stage::Executable, units: vec![unit] }
    }

    #[test]
    fn version_1_keeps_its_layout() {
        let body = b"\x02\x01\x01\x07\x02-f\x01\x05\x06\x01\x01\x01k\x01\x01p\x02T*\x04int*\x03\x01\x01\0\x01\x01a\x01\0\x01\x09";
        let bytes = [&VERSION_1_HEADER[..], &Key::of(&Bytes::new(body)).0, body].concat();
        assert_eq!(Artifact::decode(&bytes), Ok((sample(), vec![9])));
    }

    #[test]
    fn version_2_keeps_its_layout() {
        let field = b"\x02\x01\0\0\0\x01\x01\x01k\x01\x01p\x02T*\x04int*\x03\x01\x01\0\x01\x01a\x01\0\x01\x09";
        let bytes = sample().encode(&[9]);
        assert_eq!(binary::read(&bytes).unwrap().opencl, field);
        assert_eq!(Artifact::decode(&bytes), Ok((sample(), vec![9])));
    }
}
