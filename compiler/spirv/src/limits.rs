//! What the reader refuses to go past, so that a small module cannot take much time or memory.

pub const MODULE_BYTES: usize = 256 << 20;
/// Types within types, and constants within constants.
pub const NESTING: u32 = 128;
pub const VECTOR_LANES: u64 = 1 << 16;
/// A cooperative matrix's rows, and its columns.
pub const MATRIX_SIDE: u64 = 128;
pub const TYPE_BYTES: u64 = 1 << 40;
/// Of a variable.
pub const ALIGNMENT: u32 = 4096;
/// The initial values of all variables together, without their trailing zeros.
pub const INITIAL_BYTES: u64 = 256 << 20;
/// Of one kernel.
pub const ARGUMENT_BYTES: u64 = 1 << 20;
/// Scalar instructions and operands, once vectors and structures are split.
pub const SCALARS: usize = 24 << 20;
/// Instructions that create a task sequence.
pub const TASK_SITES: usize = 256;
/// The results that one task sequence has room for, and the arguments.
pub const TASK_QUEUE_BYTES: u64 = 1 << 20;
