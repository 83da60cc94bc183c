//! Decides which products run on matrix units, and so which layouts a kernel's matrices have.

use super::layout::{Kind, Layout, TILE, WARP, per_word};
use crate::PassConfig;
use rustc_hash::FxHashSet;
use zeolite_abi::{Target, nvidia_threads};
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

pub struct Plan {
    /// Of a sub-group.
    pub lanes: u32,
    /// Whether an address is worth showing to be the same in all lanes.
    pub broadcasts_addresses: bool,
    /// The compute capability whose tensor cores may be used, or zero.
    sm: u32,
    /// Whether the GPU has a systolic array that suits the sub-groups.
    is_systolic: bool,
    /// The types that tensor cores take or give.
    tensor_types: FxHashSet<MatrixType>,
}

/// Gives a sub-group size to each kernel that may reach a matrix and requires none.
pub fn default_matrix_sub_groups(module: &mut Module, target: Target) {
    let mut callers = SecondaryMap::<Func, Vec<Func>>::new();
    let mut work = Vec::new();
    for (func, data) in &module.functions {
        for inst in data.body.values.values() {
            match inst.op {
                Op::Call(callee, _) => callers[callee].push(func),
                _ if is_of_matrix(inst) => work.push(func),
                _ => {}
            }
        }
    }
    let mut users = EntitySet::new();
    while let Some(func) = work.pop() {
        if users.insert(func) {
            work.extend(&callers[func]);
        }
    }
    let lanes = match target {
        Target::Nvidia { .. } => WARP,
        _ => systolic_columns(target).unwrap_or(16),
    };
    for kernel in module.kernels.iter_mut().filter(|kernel| users.contains(kernel.function)) {
        kernel.signature.required_sub_group_size.get_or_insert(lanes);
    }
}

/// Those of the result of one `dpas`.
fn systolic_columns(target: Target) -> Option<u32> {
    match target {
        Target::XeHpg => Some(8),
        Target::Xe2 => Some(16),
        _ => None,
    }
}

fn is_of_matrix(inst: &Inst) -> bool {
    matches!(inst.op, Op::Matrix(_)) || inst.ty.matrix().is_some()
}

pub fn involves_matrix(f: &Function) -> bool {
    f.values.values().any(is_of_matrix)
}

/// Those of a product whose types a matrix unit may take.
fn factors(f: &Function, inst: Value) -> Option<(TensorInput, [MatrixType; 2])> {
    use Encoding::*;
    let (Op::Matrix(MatrixOp::MulAdd { encodings, .. }), &[a, b, c]) = f.view(inst) else {
        return None;
    };
    let [a, b, c, d] = [a, b, c, inst].map(|value| f.ty(value).matrix());
    let (a, b, c, d) = (a?, b?, c?, d?);
    let input = match (a.element(), encodings[0]) {
        (Type::F16, _) => TensorInput::Half,
        (Type::I8, _) => TensorInput::Bytes([0, 1].map(|at| encodings[at] == Signed)),
        (_, BFloat16) => TensorInput::BFloat16,
        (Type::F32, _) => TensorInput::TensorFloat32,
        _ => return None,
    };
    let suits = a.element() == b.element() && c.element().bits().max(d.element().bits()) <= 32;
    suits.then_some((input, [a, b]))
}

impl Plan {
    /// `None` if the kernel has no matrix.
    pub fn new(f: &Function, config: &PassConfig) -> Option<Self> {
        let lanes = config.sub_group_size.filter(|_| involves_matrix(f))?;
        let items =
            config.group_size.map_or(1, |size| size.into_iter().fold(1, u32::saturating_mul));
        let sm = match config.target {
            Some(target @ Target::Nvidia { sm, .. })
                if nvidia_threads(items, lanes) <= target.max_group_size() =>
            {
                sm
            }
            _ => 0,
        };
        let broadcasts_addresses = matches!(config.target, Some(Target::Cpu(_)));
        let columns = config.target.and_then(systolic_columns);
        let is_systolic = columns.is_some_and(|columns| lanes == columns || lanes == 2 * columns);
        let tensor_types = FxHashSet::default();
        let mut plan = Self { lanes, broadcasts_addresses, sm, is_systolic, tensor_types };
        for inst in Cfg::new(f).insts(f) {
            if plan.tensor_input(f, inst).is_some() {
                let values = f.args(inst).iter().chain([&inst]);
                plan.tensor_types.extend(values.filter_map(|&value| f.ty(value).matrix()));
            }
        }
        Some(plan)
    }

    /// `None` unless the instruction is a product that tensor cores can compute.
    pub fn tensor_input(&self, f: &Function, inst: Value) -> Option<TensorInput> {
        let (input, [a, _]) = factors(f, inst)?;
        let first_sm =
            if matches!(input, TensorInput::Half | TensorInput::Bytes(_)) { 75 } else { 80 };
        (self.sm >= first_sm && a.shape()[1].is_multiple_of(4 * per_word(a))).then_some(input)
    }

    /// Likewise for a systolic array, which takes dense matrices. Singles keep all their bits.
    pub fn systolic_input(&self, f: &Function, inst: Value) -> Option<TensorInput> {
        let (input, [a, b]) = factors(f, inst)?;
        let depth = SYSTOLIC_BYTES / a.element().bytes();
        let suits = self.is_systolic
            && input != TensorInput::TensorFloat32
            && a.shape()[1].is_multiple_of(depth)
            && [depth, b.shape()[1]].iter().all(|side| side.is_multiple_of(self.lanes));
        suits.then_some(input)
    }

    /// A whole warp runs each sub-group.
    pub fn uses_warps(&self) -> bool {
        !self.tensor_types.is_empty()
    }

    pub fn threads(&self) -> u32 {
        if self.uses_warps() { WARP } else { self.lanes }
    }

    pub fn dense(&self, ty: MatrixType) -> Layout {
        Layout { ty, kind: Kind::Dense { lanes: self.lanes } }
    }

    /// Where it can, this is the layout of the tensor cores' sums, which then need no shuffles.
    pub fn visible(&self, ty: MatrixType) -> Layout {
        let is_tiled = ty.shape().iter().all(|side| side.is_multiple_of(TILE));
        match self.uses_warps() && self.lanes == WARP && is_tiled {
            true => Layout::accumulator(ty),
            false => self.dense(ty),
        }
    }

    /// The layout that products want.
    pub fn preferred(&self, ty: MatrixType) -> Layout {
        match ty.role {
            _ if !self.tensor_types.contains(&ty) => self.visible(ty),
            MatrixRole::Accumulator => Layout::accumulator(ty),
            _ => Layout { ty, kind: Kind::Factor },
        }
    }
}
