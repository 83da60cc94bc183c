//! What `CL_PROGRAM_BINARIES` returns.
//!
//! | Bytes | Field |
//! |---|---|
//! | 8 | `ZEOLITCL` |
//! | 4 | the format's version, little-endian |
//! | 32 | a hash of the rest |
//! | | an [`Artifact`] and the driver's native binary, in postcard |
//!
//! The native binary only saves time. The SPIR-V is there too, so a binary stays usable on another
//! device and by a later release. A change to any type in it needs a new version.

use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};
use zeolite_clc::KernelInfo;
use zeolite_jobs::Key;

const HEADER: &[u8; 12] = b"ZEOLITCL\x01\0\0\0";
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

impl Artifact {
    /// For a binary of the driver's own, as `zeolite compile` writes: nothing is known of its units.
    pub fn native_only() -> Self {
        Self { stage: Stage::Executable, units: vec![CompiledUnit::default()] }
    }

    pub fn encode(&self, native: &[u8]) -> Vec<u8> {
        let body = postcard::to_stdvec(&(self, Bytes::new(native))).expect("plain data serialises");
        [&HEADER[..], &Key::of(&Bytes::new(&body)).0, &body].concat()
    }

    /// Also returns the native binary, which may be empty. Bare SPIR-V is taken as an object.
    pub fn decode(bytes: &[u8]) -> Option<(Self, Vec<u8>)> {
        if is_spirv(bytes) {
            let units = vec![CompiledUnit { spirv: bytes.into(), ..CompiledUnit::default() }];
            return Some((Self { stage: Stage::Object, units }, Vec::new()));
        }
        let (hash, body) = bytes.strip_prefix(HEADER)?.split_first_chunk()?;
        let body = Some(body).filter(|body| Key::of(&Bytes::new(body)).0 == *hash)?;
        let (artifact, native): (Self, ByteBuf) = postcard::from_bytes(body).ok()?;
        (!artifact.units.is_empty()).then(|| (artifact, native.into_vec()))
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
        let bytes = sample().encode(&[9]);
        assert_eq!(bytes[44..], body[..]);
        assert_eq!(Artifact::decode(&bytes), Some((sample(), vec![9])));
    }

    #[test]
    fn any_damage_is_noticed() {
        let bytes = sample().encode(&[9]);
        for at in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[at] ^= 1;
            assert_eq!((Artifact::decode(&damaged), Artifact::decode(&bytes[..at])), (None, None));
        }
    }
}
