//! A work-item's place in the launch, from CUDA's registers and the [`NvidiaSlice`].

use super::{Emitter, Role, lower_type};
use std::mem::offset_of;
use zeolite_abi::NvidiaSlice;
use zeolite_ir::Builtin;
use zeolite_llvm::{Operand, Ty};

/// Loads the low bits of a field of the slice, or of one of its three elements.
macro_rules! field {
    ($self:ident, $ty:expr, $($path:ident).+ $([$index:expr])?) => {{
        let element = (0 $(+ usize::from($index))?) * size_of_val(&NvidiaSlice::default().$($path).+) / 3;
        $self.field($ty, offset_of!(NvidiaSlice, $($path).+) + element)
    }};
}

impl Emitter<'_> {
    fn field(&mut self, ty: Ty, offset: usize) -> Operand {
        let address = self.w.index(self.last_param, Ty::I64.constant(offset as u64), 1);
        self.w.load(ty, address, ty.elem_bytes())
    }

    pub(super) fn unknown_zero(&mut self) -> Operand {
        match self.role {
            Role::Kernel => field!(self, Ty::I32, zero),
            Role::Callee => self.last_param,
        }
    }

    fn register(&mut self, name: &str, dimension: u8) -> Operand {
        let axis = ["x", "y", "z"][usize::from(dimension)];
        self.w.call(Ty::I32, &format!("nvvm.read.ptx.sreg.{name}.{axis}"), &[])
    }

    fn has_flat_groups(&self) -> bool {
        self.input.has_flat_groups() || self.warp_items < crate::WARP
    }

    /// A short last sub-group still gets a whole warp, if each has its own.
    pub(super) fn end_spare_threads(&mut self) {
        if self.warp_items < crate::WARP {
            let thread = self.register("tid", 0);
            let (id, items) = (self.flat_id(thread), self.group_items());
            let exists = self.w.compare("icmp ult", id, items);
            let (body, end) = (self.w.add_block(&[]), self.w.add_block(&[]));
            self.w.branch(exists, (body, &[]), (end, &[]));
            self.w.switch_to(end);
            self.w.ret(&[]);
            self.w.switch_to(body);
        }
    }

    fn group_size(&mut self, d: u8) -> Operand {
        match self.input.group_size() {
            Some(size) if self.input.variant.whole_groups => {
                Ty::I32.constant(size[usize::from(d)].into())
            }
            _ if self.has_flat_groups() => field!(self, Ty::I32, group_size[d]),
            _ => self.register("ntid", d),
        }
    }

    fn local_id(&mut self, d: u8) -> Operand {
        if !self.has_flat_groups() {
            return self.register("tid", d);
        }
        let thread = self.register("tid", 0);
        let mut id = self.flat_id(thread);
        for lower in 0..d {
            let size = self.group_size(lower);
            id = self.w.binary("udiv", id, size);
        }
        let size = self.group_size(d);
        self.w.binary("urem", id, size)
    }

    /// `a * b + c`
    fn multiply_add(&mut self, a: Operand, b: Operand, c: Operand) -> Operand {
        let product = self.w.binary("mul nuw nsw", a, b);
        self.w.binary("add nuw nsw", product, c)
    }

    fn linear_id(&mut self) -> Operand {
        if self.has_flat_groups() {
            let thread = self.register("tid", 0);
            return self.flat_id(thread);
        }
        [1, 0].into_iter().fold(self.local_id(2), |outer, d| {
            let (size, id) = (self.group_size(d), self.local_id(d));
            self.multiply_add(outer, size, id)
        })
    }

    fn group_items(&mut self) -> Operand {
        let [x, y, z] = [0, 1, 2].map(|d| self.group_size(d));
        let plane = self.w.binary("mul nuw nsw", x, y);
        self.w.binary("mul nuw nsw", plane, z)
    }

    /// Warps are runs of linear local ids, as sub-groups are.
    pub(super) fn lane_in_warp(&mut self) -> Operand {
        self.w.call(Ty::I32, "nvvm.read.ptx.sreg.laneid", &[])
    }

    pub(super) fn variable_table(&mut self, ty: Ty) -> Operand {
        field!(self, ty, header.variables)
    }

    pub(super) fn builtin(&mut self, builtin: Builtin) -> Operand {
        let (ty, lanes) = (lower_type(builtin.ty()), u64::from(self.input.sub_group_size()));
        let (id_ty, add) =
            if self.has_int_ids { (Ty::I32, "add nuw nsw") } else { (Ty::I64, "add") };
        let value = match builtin {
            Builtin::GlobalId(d) => {
                let parts = [self.register("ctaid", d), self.group_size(d), self.local_id(d)];
                let [group, size, id] = parts.map(|part| self.w.resize(part, id_ty.elem_bits()));
                let (within, first) =
                    (self.multiply_add(group, size, id), field!(self, id_ty, first_id[d]));
                self.w.binary(add, within, first)
            }
            Builtin::GroupId(d) => {
                let (within, first) =
                    (self.register("ctaid", d), field!(self, id_ty, first_group[d]));
                let within = self.w.resize(within, id_ty.elem_bits());
                self.w.binary(add, within, first)
            }
            Builtin::LocalId(d) => self.local_id(d),
            Builtin::GroupSize(d) => self.group_size(d),
            Builtin::GlobalSize(d) => field!(self, ty, header.global_size[d]),
            Builtin::GlobalOffset(d) => field!(self, ty, header.global_offset[d]),
            Builtin::GroupCount(d) => field!(self, ty, header.group_count[d]),
            Builtin::EnqueuedGroupSize(d) => field!(self, Ty::I32, header.group_size[d]),
            Builtin::Dimensions => field!(self, ty, header.dimensions),
            Builtin::PrintBuffer => return field!(self, ty, header.print_buffer),
            Builtin::SubGroupMaxSize => ty.constant(lanes),
            Builtin::SubGroupId => {
                let id = self.linear_id();
                self.w.binary_imm("udiv", id, lanes)
            }
            Builtin::SubGroupLocalId => {
                let lane = self.lane_in_warp();
                self.w.binary_imm("and", lane, lanes - 1)
            }
            Builtin::SubGroupSize => {
                let (id, items) = (self.linear_id(), self.group_items());
                let first = self.w.binary_imm("and", id, !(lanes - 1));
                let left = self.w.binary("sub", items, first);
                self.w.call(ty, "umin", &[left, ty.constant(lanes)])
            }
            Builtin::SubGroupCount => {
                let items = self.group_items();
                let padded = self.w.binary_imm("add", items, lanes - 1);
                self.w.binary_imm("udiv", padded, lanes)
            }
        };
        self.w.resize(value, ty.elem_bits())
    }
}
