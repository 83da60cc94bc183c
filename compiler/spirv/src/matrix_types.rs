//! The types of `SPV_KHR_cooperative_matrix`, and the numbers of Intel's additions, which are a
//! draft that the registry lacks.

use crate::binary::Operands;
use crate::error::{Result, error, refuse};
use crate::limits;
use crate::reader::Reader;
use crate::types::{Layout, TypeShape};
use spirv::{Op, Scope};
use zeolite_ir::{MatrixRole, MatrixType, Type};

/// Stands for each of the draft's instructions, whose operands then start with its own first word.
pub const DRAFT_OP: Op = Op::CooperativeMatrixConvertNV;

/// For checked accesses, offsets, prefetching, element coordinates (in two revisions), the packed
/// order, and the tf32 and bfloat16 interpretations.
pub const DRAFT_CAPABILITIES: [u32; 8] = [6192, 6238, 6411, 6420, 6435, 6434, 6436, 6437];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DraftOp {
    LoadChecked = 6193,
    StoreChecked = 6194,
    ConstructChecked = 6195,
    LoadOffset = 6239,
    StoreOffset = 6240,
    GetElementCoord = 6440,
    ApplyFunction = 6448,
    Prefetch = 6449,
}

impl DraftOp {
    pub fn of(first_word: u32) -> Option<Self> {
        use DraftOp::*;
        let accesses = [LoadChecked, StoreChecked, LoadOffset, StoreOffset, Prefetch];
        let mut all =
            accesses.into_iter().chain([ConstructChecked, GetElementCoord, ApplyFunction]);
        all.find(|&op| op as u32 == first_word & 0xffff)
    }
}

impl Layout {
    pub fn matrix(&self) -> Result<MatrixType> {
        match (&self.shape, self.lanes.first().map(|lane| lane.ty)) {
            (TypeShape::Matrix(_), Some(Type::Matrix(matrix))) => Ok(matrix),
            _ => refuse!(Invalid, "a cooperative matrix is needed"),
        }
    }

    /// The matrix that starts at a value's first byte.
    pub fn leading_matrix(&self) -> Option<MatrixType> {
        match &self.shape {
            TypeShape::Array(element, _) => element.leading_matrix(),
            TypeShape::Struct(members) => members.first()?.ty.leading_matrix(),
            _ => self.matrix().ok(),
        }
    }
}

impl Reader<'_> {
    pub fn matrix_type(&mut self, operands: Operands) -> Result<Layout> {
        let [element, scope, rows, columns, role] = operands.first()?;
        if self.number(scope)? != Scope::Subgroup as u64 {
            refuse!(Unsupported, "a cooperative matrix whose scope is not the sub-group");
        }
        let [rows, columns] = [self.number(rows)?, self.number(columns)?];
        let most = limits::MATRIX_SIDE;
        if ![rows, columns].iter().all(|side| (1..=most).contains(side)) {
            refuse!(
                Unsupported,
                "a cooperative matrix of {rows} by {columns}; a side is 1 to {most}"
            );
        }
        let role = match self.number(role)? {
            0 => MatrixRole::A,
            1 => MatrixRole::B,
            2 => MatrixRole::Accumulator,
            other => refuse!(Invalid, "a cooperative matrix with the unknown use {other}"),
        };
        let element = self.ty(element)?;
        let is_plain = matches!(element.shape, TypeShape::Scalar) && element.spare_bits == 0;
        let matrix = MatrixType::new(element.scalar()?, role, rows as u8, columns as u8)
            .filter(|_| is_plain)
            .ok_or_else(|| error!(Unsupported, "a cooperative matrix of such components"))?;
        Ok(Layout { shape: TypeShape::Matrix(element), ..Layout::of_scalar(Type::Matrix(matrix)) })
    }
}
