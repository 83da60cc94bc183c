//! Tells the address space of a generic pointer.

use zeolite_abi::CPU_LOCAL_BYTES;
use zeolite_ir::*;

/// All addresses are in one space here, so the arena that one lies in tells its kind.
#[derive(Clone, Copy)]
pub struct ArenaBounds {
    pub local: Value,
    pub private: Value,
    pub private_bytes: Value,
}

impl ArenaBounds {
    /// Makes them a function's last parameters.
    pub fn add_params(f: &mut Function) -> Self {
        let types = [Type::Ptr(Space::Local), Type::Ptr(Space::Private), Type::I64];
        let [local, private, private_bytes] = types.map(|ty| f.add_param(f.entry(), ty));
        Self { local, private, private_bytes }
    }

    pub fn as_args(self) -> [Value; 3] {
        [self.local, self.private, self.private_bytes]
    }

    pub fn in_space(self, b: &mut Builder, pointer: Value, space: Space) -> Value {
        let (start, size) = match space {
            Space::Local => (self.local, b.i64(CPU_LOCAL_BYTES.into())),
            Space::Private => (self.private, self.private_bytes),
            _ => {
                let [local, private] =
                    [Space::Local, Space::Private].map(|space| self.in_space(b, pointer, space));
                let in_arena = b.or(local, private);
                return b.not(in_arena);
            }
        };
        let [address, start] =
            [pointer, start].map(|pointer| b.cast(CastOp::Bits, Type::I64, pointer));
        let offset = b.sub(address, start);
        b.compare(Cond::ULt, offset, size)
    }
}
