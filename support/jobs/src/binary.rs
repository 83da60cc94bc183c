//! The native binary, as applications store it.
//!
//! It keeps the SPIR-V, so every later release and every device can build it again. Numbers are
//! little-endian, and *bytes* is a `u64` length and that many bytes.
//!
//! | Field | Layout |
//! |---|---|
//! | magic | `\x7fZEOLITE` |
//! | version | `u32`, 1 |
//! | checksum | 32 bytes: BLAKE3 of the body |
//! | body | *bytes*, holding the fields below; anything after it is ignored |
//! | units | `u32` count; for each, SPIR-V *bytes*, options *bytes*, and a `u32` count of constants, each a `u32` id and a `u64` value |
//! | key | 32 bytes that identify the compiler, the target and the units |
//! | image | *bytes* whose layout is private to the compiler that the key names |

use crate::Key;
use zeolite_abi::Unit;

pub const MAGIC: &[u8; 8] = b"\x7fZEOLITE";
const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BinaryError {
    #[error("this is not a Zeolite binary; build the module from SPIR-V or source instead")]
    Foreign,
    #[error("the binary has format version {0}, from a newer Zeolite; this one reads {VERSION}")]
    TooNew(u32),
    #[error("the binary is truncated")]
    Truncated,
    #[error("the binary is damaged")]
    Damaged,
}

/// The part that spares a build when the same compiler reads the binary back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compiled<'a> {
    pub key: Key,
    pub image: &'a [u8],
}

pub fn write(units: &[Unit], compiled: Compiled<'_>) -> Vec<u8> {
    let mut body = Vec::new();
    body.extend((units.len() as u32).to_le_bytes());
    for unit in units {
        put_bytes(&mut body, &unit.spirv);
        put_bytes(&mut body, unit.options.as_bytes());
        body.extend((unit.constants.len() as u32).to_le_bytes());
        for (id, value) in &unit.constants {
            body.extend(id.to_le_bytes());
            body.extend(value.to_le_bytes());
        }
    }
    body.extend(compiled.key.0);
    put_bytes(&mut body, compiled.image);
    seal(&body)
}

/// Puts the header before a body.
pub fn seal(body: &[u8]) -> Vec<u8> {
    let mut binary = [&MAGIC[..], &VERSION.to_le_bytes(), blake3::hash(body).as_bytes()].concat();
    put_bytes(&mut binary, body);
    binary
}

fn put_bytes(to: &mut Vec<u8>, bytes: &[u8]) {
    to.extend((bytes.len() as u64).to_le_bytes());
    to.extend(bytes);
}

pub fn read(binary: &[u8]) -> Result<(Vec<Unit>, Compiled<'_>), BinaryError> {
    let mut header = Reader(binary.strip_prefix(MAGIC).ok_or(BinaryError::Foreign)?);
    match header.u32().ok_or(BinaryError::Truncated)? {
        VERSION => {}
        0 => return Err(BinaryError::Damaged),
        newer => return Err(BinaryError::TooNew(newer)),
    }
    let (checksum, body) =
        header.array::<32>().zip(header.bytes()).ok_or(BinaryError::Truncated)?;
    if blake3::hash(body) != checksum {
        return Err(BinaryError::Damaged);
    }
    Reader(body).body().ok_or(BinaryError::Damaged)
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn body(&mut self) -> Option<(Vec<Unit>, Compiled<'a>)> {
        let units = self.list(Self::unit)?;
        Some((units, Compiled { key: Key(self.array()?), image: self.bytes()? }))
    }

    fn unit(&mut self) -> Option<Unit> {
        Some(Unit {
            spirv: self.bytes()?.to_vec(),
            options: str::from_utf8(self.bytes()?).ok()?.into(),
            constants: self.list(|reader| Some((reader.u32()?, reader.u64()?)))?,
        })
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.u32()?).map(|_| item(self)).collect()
    }

    fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(self.u64()?).ok()?;
        self.0.split_off(..length)
    }

    fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }
}
