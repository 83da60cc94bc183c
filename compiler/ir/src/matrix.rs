//! Cooperative matrices, and the operations of GPUs' matrix units that they may become.
//!
//! A matrix is spread over a sub-group, whose size only the kernel knows. So until the kernel's
//! calls are inlined, a matrix is one opaque value that takes eight bytes of private memory. The
//! optimiser then replaces it with each work-item's elements, and no back end sees one. The text
//! form shows these types and operations, but cannot be parsed with them.

use crate::{Space, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MatrixType {
    /// A position in [`Type::NUMBERS`].
    element: u8,
    pub role: MatrixRole,
    pub rows: u8,
    pub columns: u8,
}

impl MatrixType {
    /// `None` unless the element is a number.
    pub fn new(element: Type, role: MatrixRole, rows: u8, columns: u8) -> Option<Self> {
        let element = Type::NUMBERS.iter().position(|&number| number == element)? as u8;
        Some(Self { element, role, rows, columns })
    }

    pub fn element(self) -> Type {
        Type::NUMBERS[usize::from(self.element)]
    }

    pub fn shape(self) -> [u32; 2] {
        [self.rows.into(), self.columns.into()]
    }
}

/// A matrix's place in `A * B + C`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum MatrixRole {
    A,
    B,
    Accumulator,
}

/// How a matrix lies in memory, with SPIR-V's numbers. It takes several *lines* of neighbouring
/// elements, which are one stride apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixOrder {
    RowMajor = 0,
    ColumnMajor = 1,
    /// A line holds as many rows as elements fit in 32 bits, interleaved.
    Packed = 2,
}

/// What the bits of a matrix's elements mean to a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    Signed,
    Unsigned,
    Float,
    /// In an `I16`.
    BFloat16,
}

impl Encoding {
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Signed | Self::Unsigned)
    }

    fn suits(self, element: Type) -> bool {
        match self {
            Self::Signed | Self::Unsigned => element.is_int(),
            Self::Float => element.is_float(),
            Self::BFloat16 => element == Type::I16,
        }
    }
}

/// A constant of a matrix type has its bits in every element. An *index* is an `I32` that counts a
/// work-item's own elements, and names the same place in all matrices of one shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixOp {
    /// An `I32`: how many elements the work-item has.
    Length(MatrixType),
    /// `[index]`: an `I32`, the element's row for axis 0 and its column for axis 1.
    Coordinate(MatrixType, u8),
    /// `[address of a matrix, index]`
    ElementPointer(MatrixType),
    /// `[element]`
    Splat,
    /// `[matrix, index]`
    Extract,
    /// `[matrix, index, element]`
    Insert,
    /// `[address, I32 order, I64 stride in bytes, bounds...]`. The bounds, if any, are four `I64`:
    /// the address's line and its position in that, then the number of lines and their length. An
    /// element outside them is zero.
    Load,
    /// `[matrix, ...]`, then as `Load`. An element outside the bounds is left out.
    Store,
    /// `[a, b, c]`, with their encodings and the result's. Saturation applies to adding `c`.
    MulAdd { encodings: [Encoding; 4], saturates: bool },
}

impl MatrixOp {
    /// The whole sub-group takes part, with the same addresses.
    pub fn is_collective(self) -> bool {
        matches!(self, Self::Load | Self::Store | Self::MulAdd { .. })
    }

    pub(crate) fn accepts(self, ty: Type, args: &[Type]) -> bool {
        use Type::{I32, I64, Matrix, Ptr, Void};
        let place = |args: &[Type]| match *args {
            [Ptr(space), I32, I64] | [Ptr(space), I32, I64, I64, I64, I64, I64] => Some(space),
            _ => None,
        };
        match (self, ty, args) {
            (Self::Length(_), I32, []) | (Self::Coordinate(_, 0 | 1), I32, [I32]) => true,
            (Self::ElementPointer(_), Ptr(_), &[matrix, I32]) => matrix == ty,
            (Self::Splat, Matrix(matrix), &[element])
            | (Self::Extract, element, &[Matrix(matrix), I32]) => matrix.element() == element,
            (Self::Insert, Matrix(matrix), &[old, I32, element]) => {
                old == ty && matrix.element() == element
            }
            (Self::Load, Matrix(_), _) => place(args).is_some(),
            (Self::Store, Void, [Matrix(_), rest @ ..]) => {
                place(rest).is_some_and(|space| !space.is_read_only())
            }
            (Self::MulAdd { encodings, .. }, Matrix(d), &[Matrix(a), Matrix(b), Matrix(c)]) => {
                can_multiply([a, b, c, d], encodings)
            }
            _ => false,
        }
    }
}

/// Whether `A * B + C` can give the fourth type.
pub fn can_multiply(types @ [a, b, c, d]: [MatrixType; 4], encodings: [Encoding; 4]) -> bool {
    use MatrixRole::*;
    let suits = |(ty, encoding): (&MatrixType, Encoding)| {
        encoding.suits(ty.element()) && encoding.is_integer() == encodings[0].is_integer()
    };
    types.map(|ty| ty.role) == [A, B, Accumulator, Accumulator]
        && [a.rows, a.columns, b.columns] == [c.rows, b.rows, c.columns]
        && c.shape() == d.shape()
        && types.iter().zip(encodings).all(suits)
}

/// What a tensor core multiplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TensorInput {
    Half,
    BFloat16,
    TensorFloat32,
    /// Whether each of the two factors is signed.
    Bytes([bool; 2]),
}

impl TensorInput {
    pub fn accumulator(self) -> Type {
        if matches!(self, Self::Bytes(_)) { Type::I32 } else { Type::F32 }
    }
}

/// For NVIDIA GPUs only, but for `Systolic`. All 32 threads of a warp reach such an operation together. A kernel that
/// has one gets a warp for each sub-group, and its spare threads repeat what the others do.
///
/// A *tile* is 8 lines of 16 bytes, of which each thread holds one `I32`, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WarpOp {
    /// An `I32` below 32.
    Thread,
    /// `[value, I32 thread]`
    Shuffle,
    /// `[tile]`, of 16-bit elements.
    Transpose,
    /// `[local address]`: 1, 2 or 4 tiles, for `Result` to read. Thread `i` gives line `i`.
    LoadTiles { count: u8, transposed: bool },
    /// `[four tiles, two tiles, four sums]`: PTX's `mma` of 16 by 8, with four sums for `Result`.
    MulAdd(TensorInput),
    /// Orders the warp's accesses.
    Sync,
    /// `[elements of B, sums, elements of A]`: Intel's `dpas`, by a whole sub-group. Each work-item has
    /// one column of B, of 32 bytes, and its sums in up to 8 rows, which `Result` reads anew. The
    /// elements of A go to the work-items in turn, row by row.
    Systolic(TensorInput),
}

/// The most rows of A in a [`WarpOp::Systolic`], and the length of each.
pub const SYSTOLIC_ROWS: u32 = 8;
pub const SYSTOLIC_BYTES: u32 = 32;

impl WarpOp {
    /// The type of `Result(index)`, if the operation has it.
    pub fn result(self, index: u32) -> Option<Type> {
        match self {
            Self::LoadTiles { count, .. } => (index < count.into()).then_some(Type::I32),
            Self::MulAdd(input) => (index < 4).then_some(input.accumulator()),
            Self::Systolic(input) => (index < SYSTOLIC_ROWS).then_some(input.accumulator()),
            _ => None,
        }
    }

    pub(crate) fn accepts(self, ty: Type, args: &[Type]) -> bool {
        use Type::{I32, Ptr, Void};
        match (self, ty, args) {
            (Self::Thread, I32, []) | (Self::Transpose, I32, [I32]) | (Self::Sync, Void, []) => {
                true
            }
            (Self::Shuffle, _, &[value, I32]) => value == ty,
            (Self::LoadTiles { count: 1 | 2 | 4, .. }, Void, [Ptr(Space::Local)]) => true,
            (Self::MulAdd(input), Void, [I32, I32, I32, I32, I32, I32, sums @ ..]) => {
                sums == [input.accumulator(); 4]
            }
            (Self::Systolic(input), Void, _) => {
                let parts: Vec<&[Type]> = args.chunk_by(Type::eq).collect();
                matches!(parts[..], [b, sums, a] if a[0] == b[0]
                    && b.len() as u32 * b[0].bytes() == SYSTOLIC_BYTES
                    && sums[0] == input.accumulator()
                    && sums.len() as u32 <= SYSTOLIC_ROWS)
            }
            _ => false,
        }
    }
}
