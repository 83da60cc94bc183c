//! Rewrites each matrix value as its registers.
//!
//! A work-item may change its own elements where the others are not running, but a change of layout
//! needs them all. So a matrix leaves the layout of tensor cores where it is defined, and enters it
//! where a product, or a loop with a product, needs it.

use super::Plan;
use super::fragments::{Fragment, Threads, look_up};
use super::layout::{Kind, Layout};
use super::memory::Transfer;
use super::multiply::Product;
use super::shadows::Shadows;
use crate::edit::ControlFlow;
use crate::{Alignments, Choice, version_aligned_loops};
use crate::{Error, canonicalize_loops, compact};
use zeolite_ir::*;

pub fn expand(f: &mut Function, plan: &Plan) -> Result<(), Error> {
    let assumed_aligns = version_aligned_loops(f, Choice::PerWarp, Alignments::new, |f, inst| {
        let (Op::Matrix(MatrixOp::Load), Type::Matrix(ty)) = (f.op(inst), f.ty(inst)) else {
            return None;
        };
        let align = super::memory::useful_align(f, f.args(inst), plan.preferred(ty))?;
        Some(vec![(f.args(inst)[0], align), (f.args(inst)[2], align)])
    });
    // A loop's results are then converted once, at its exit.
    canonicalize_loops(f);
    let flow = ControlFlow::new(f);
    let mut expander = Expander {
        plan,
        forms: Forms::new(f, &flow, plan),
        alignments: Alignments::new(f, &flow.cfg),
        assumed_aligns,
        shadows: Shadows::new(f, &flow.cfg, plan)?,
        threads: Threads::new(f, plan),
        fragments: SecondaryMap::new(),
        substitution: Substitution::default(),
    };
    let old_params = expander.split_params(f, &flow);
    for &block in &flow.cfg.order {
        let insts = std::mem::take(&mut f.blocks[block].insts);
        let mut terminator = std::mem::take(&mut f.blocks[block].terminator);
        let b = &mut Builder::new(f, block);
        old_params[block].iter().for_each(|&param| expander.make_visible_if_needed(b, param));
        for inst in insts {
            b.position = b.f.position(inst).cloned();
            expander.inst(b, inst)?;
            expander.make_visible_if_needed(b, inst);
        }
        for edge in terminator.edges_mut() {
            let pairs = std::mem::take(&mut edge.args).into_iter().zip(&old_params[edge.target]);
            for (arg, &param) in pairs {
                match b.ty(param).matrix().map(|ty| expander.own_layout(param, ty)) {
                    Some(layout) => edge.args.extend(expander.get(b, arg, layout).registers),
                    None => edge.args.push(arg),
                }
            }
        }
        b.terminate(terminator);
    }
    f.substitute(&expander.substitution);
    compact(f);
    Ok(())
}

/// The layouts in which matrices are made and used.
#[derive(Default)]
struct Forms {
    made_visible: EntitySet<Value>,
    used_visible: EntitySet<Value>,
    used_preferred: EntitySet<Value>,
}

impl Forms {
    fn new(f: &Function, ControlFlow { cfg, loops, .. }: &ControlFlow, plan: &Plan) -> Self {
        let mut forms = Self::default();
        let is_matrix = |value: &Value| f.ty(*value).matrix().is_some();
        let (mut work, mut multiplying) = (Vec::new(), EntitySet::new());
        // Each matrix that is passed on, to what, and whether that follows it into the visible layout.
        let mut flows = Vec::new();
        for &block in &cfg.order {
            for &inst in &f.blocks[block].insts {
                let matrices = f.args(inst).iter().copied().filter(is_matrix);
                match f.op(inst) {
                    Op::Select => flows.extend(matrices.map(|arg| (arg, inst, true))),
                    Op::Matrix(MatrixOp::Load | MatrixOp::Store) => {}
                    _ if plan.tensor_input(f, inst).is_some() => {
                        forms.used_preferred.extend(matrices);
                        multiplying.extend(loops.around(block));
                    }
                    _ => {
                        forms.used_visible.extend(matrices);
                        work.extend(Some(inst).filter(is_matrix));
                    }
                }
            }
        }
        for &block in &cfg.order {
            for edge in f.blocks[block].terminator.edges() {
                let entered = loops.headed_by(edge.target).filter(|&id| !loops.contains(id, block));
                let follows = !entered.is_some_and(|id| multiplying.contains(id));
                let pairs = edge.args.iter().zip(&f.blocks[edge.target].params);
                flows.extend(
                    pairs.filter(|(arg, _)| is_matrix(arg)).map(|(&a, &p)| (a, p, follows)),
                );
            }
        }
        flows.sort_unstable();
        while let Some(value) = work.pop() {
            if forms.made_visible.insert(value) {
                let onward = flows[flows.partition_point(|flow| flow.0 < value)..].iter();
                let onward = onward.take_while(|flow| flow.0 == value);
                work.extend(onward.filter(|flow| flow.2).map(|flow| flow.1));
            }
        }
        for (from, to, _) in flows {
            match forms.made_visible.contains(to) {
                true => forms.used_visible.insert(from),
                false => forms.used_preferred.insert(from),
            };
        }
        forms
    }
}

struct Expander<'a> {
    plan: &'a Plan,
    forms: Forms,
    alignments: Alignments,
    assumed_aligns: SecondaryMap<Value, u32>,
    shadows: Shadows,
    threads: Threads,
    /// Each matrix in the layouts that it has from its definition on, its own first.
    fragments: SecondaryMap<Value, Vec<Fragment>>,
    substitution: Substitution,
}

impl Expander<'_> {
    fn own_layout(&self, value: Value, ty: MatrixType) -> Layout {
        match self.forms.made_visible.contains(value) {
            true => self.plan.visible(ty),
            false => self.plan.preferred(ty),
        }
    }

    /// Returns the parameters that each block had.
    fn split_params(
        &mut self,
        f: &mut Function,
        flow: &ControlFlow,
    ) -> SecondaryMap<Block, Vec<Value>> {
        let mut old = SecondaryMap::<Block, Vec<Value>>::new();
        for &block in &flow.cfg.order {
            old[block] = std::mem::take(&mut f.blocks[block].params);
            for &param in &old[block] {
                let Some(ty) = f.ty(param).matrix() else {
                    f.blocks[block].params.push(param);
                    continue;
                };
                let layout = self.own_layout(param, ty);
                let types = layout.register_types().into_iter();
                let registers = types.map(|ty| f.add_param(block, ty)).collect();
                self.fragments[param].push(Fragment { layout, registers });
            }
        }
        old
    }

    fn make_visible_if_needed(&mut self, b: &mut Builder, value: Value) {
        if let Some(ty) = b.ty(value).matrix().filter(|_| self.forms.used_visible.contains(value)) {
            let visible = self.get(b, value, self.plan.visible(ty));
            self.fragments[value].push(visible);
        }
    }

    fn get(&self, b: &mut Builder, value: Value, layout: Layout) -> Fragment {
        let element = match b.f.op(value) {
            Op::Const(bits) => b.constant(layout.ty.element(), bits),
            Op::Undef => {
                let registers = layout.register_types().into_iter().map(|ty| b.f.undef(ty));
                return Fragment { layout, registers: registers.collect() };
            }
            _ => {
                let known = &self.fragments[value];
                let nearest = known.iter().find(|fragment| fragment.layout == layout);
                return self.threads.convert(b, nearest.unwrap_or(&known[0]), layout);
            }
        };
        Fragment::from_elements(b, layout, vec![element; layout.length() as usize])
    }

    fn visible(&self, b: &mut Builder, value: Value) -> Fragment {
        let ty = b.ty(value).matrix().expect("the verifier has seen a matrix");
        self.get(b, value, self.plan.visible(ty))
    }

    fn inst(&mut self, b: &mut Builder, inst: Value) -> Result<(), Error> {
        let Inst { op, ty, args, .. } = b.f.values[inst].clone();
        if let Some(ty) = ty.matrix() {
            self.fragments[inst] = vec![self.define(b, inst, self.own_layout(inst, ty))?];
            return Ok(());
        }
        let takes_matrix = args.iter().any(|&arg| b.ty(arg).matrix().is_some());
        match (op, &args[..]) {
            (Op::Matrix(MatrixOp::Coordinate(ty, axis)), &[index]) => {
                let coordinate = self.coordinate(b, ty, axis.into(), index);
                self.substitution.replace(inst, coordinate);
            }
            (Op::Matrix(MatrixOp::ElementPointer(matrix)), &[address, index]) => {
                let (start, index) =
                    (self.shadows.address(b, address), b.resize(Type::I64, index, false));
                let offset = b.binary_imm(BinOp::Mul, index, matrix.element().bytes().into());
                let element = b.ptr_add(start, offset);
                self.substitution.replace(inst, b.cast(CastOp::Space, ty, element));
            }
            (Op::Matrix(MatrixOp::Extract), &[matrix, index]) => {
                let elements = self.visible(b, matrix).registers;
                let picked =
                    (0..).zip(&elements).skip(1).fold(elements[0], |picked, (at, &next)| {
                        let is_here = b.compare_imm(Cond::Eq, index, at);
                        b.select(is_here, next, picked)
                    });
                self.substitution.replace(inst, picked);
            }
            (Op::Matrix(MatrixOp::Store), &[matrix, ref place @ ..]) => {
                let own = self.fragments[matrix].first().cloned();
                let fragment = own.unwrap_or_else(|| self.visible(b, matrix));
                self.transfer(b, inst, place).store(b, &fragment);
                self.reconverge(b);
            }
            (Op::Store(_), &[address, matrix]) if takes_matrix => {
                let start = self.shadows.address(b, address);
                for (index, element) in (0..).zip(self.visible(b, matrix).registers) {
                    let address = b.ptr_add_imm(start, index * u64::from(b.ty(element).bytes()));
                    b.store(address, element);
                }
            }
            (Op::Fill(access), &[to, byte, size]) if self.shadows.has(to) => {
                let args = [self.shadows.address(b, to), byte, self.shadows.scale(b, to, size)];
                b.inst(Op::Fill(Access { align: 1, ..access }), Type::Void, &args);
                b.keep(inst);
            }
            (Op::Copy(_), &[_, from, _]) if self.shadows.has(from) => return Err(AS_BYTES),
            _ if takes_matrix => return Err(AS_BYTES),
            _ => b.keep(inst),
        }
        Ok(())
    }

    /// Expands an instruction that gives a matrix, in this layout unless another is cheaper.
    fn define(&self, b: &mut Builder, inst: Value, layout: Layout) -> Result<Fragment, Error> {
        let Inst { op, args, .. } = b.f.values[inst].clone();
        let registers = match (op, &args[..]) {
            (Op::Matrix(MatrixOp::Load), place) => {
                let is_only_seen = self.forms.used_visible.contains(inst)
                    && !self.forms.used_preferred.contains(inst);
                let layout = if is_only_seen { self.plan.visible(layout.ty) } else { layout };
                let fragment = self.transfer(b, inst, place).load(b, layout);
                if place.len() > 3 {
                    self.reconverge(b);
                }
                return Ok(fragment);
            }
            (Op::Matrix(MatrixOp::MulAdd { encodings, saturates }), &[x, y, z]) => {
                let tensor_input = self.plan.tensor_input(b.f, inst);
                let needed = |ty| match tensor_input {
                    Some(_) => self.plan.preferred(ty),
                    None => self.plan.dense(ty),
                };
                let operands = [x, y, z].map(|operand| {
                    let ty = b.ty(operand).matrix().expect("the verifier has seen a matrix");
                    self.get(b, operand, needed(ty))
                });
                let (result, threads) = (needed(layout.ty), self.threads);
                let systolic_input = self.plan.systolic_input(b.f, inst);
                let product = Product {
                    operands,
                    result,
                    encodings,
                    saturates,
                    tensor_input,
                    systolic_input,
                    threads,
                };
                let product = product.build(b);
                return Ok(threads.convert(b, &product, layout));
            }
            (Op::Matrix(MatrixOp::Splat), &[element]) => vec![element; layout.length() as usize],
            (Op::Matrix(MatrixOp::Insert), &[matrix, index, element]) => {
                let elements = (0..).zip(self.visible(b, matrix).registers);
                let replace = |(at, old)| {
                    let is_here = b.compare_imm(Cond::Eq, index, at);
                    b.select(is_here, element, old)
                };
                elements.map(replace).collect()
            }
            (Op::Uninitialised(_), _) => {
                layout.register_types().into_iter().map(|ty| b.f.undef(ty)).collect()
            }
            (Op::Select, &[condition, yes, no]) => {
                let [yes, no] = [yes, no].map(|arm| self.get(b, arm, layout).registers);
                yes.into_iter().zip(no).map(|(yes, no)| b.select(condition, yes, no)).collect()
            }
            (Op::Load(_), &[address]) => {
                let (start, ty) = (self.shadows.address(b, address), layout.ty.element());
                let element = |index| {
                    let address = b.ptr_add_imm(start, u64::from(index * ty.bytes()));
                    b.load(ty, address)
                };
                (0..layout.length()).map(element).collect()
            }
            _ => return Err(AS_BYTES),
        };
        Ok(Fragment { layout, registers })
    }

    fn transfer(&self, b: &mut Builder, inst: Value, place: &[Value]) -> Transfer {
        let proved = self.alignments.of(place[0]).min(self.alignments.of(place[2]));
        let mut transfer =
            Transfer::new(b.f, place, self.threads, proved.max(self.assumed_aligns[inst]));
        if self.plan.broadcasts_addresses {
            transfer.broadcast(b);
        }
        transfer
    }

    /// The threads that run one work-item must meet again after accesses that only some made.
    fn reconverge(&self, b: &mut Builder) {
        if self.plan.threads() > self.plan.lanes {
            b.inst(Op::Warp(WarpOp::Sync), Type::Void, &[]);
        }
    }

    fn coordinate(&self, b: &mut Builder, ty: MatrixType, axis: usize, index: Value) -> Value {
        let layout = self.plan.visible(ty);
        if let Some(index) = b.f.as_const(index).filter(|&index| index < layout.length().into()) {
            return self.threads.vary(b, |thread| layout.place(thread, index as u32)[axis]);
        }
        if let Kind::Dense { lanes } = layout.kind {
            let before = b.binary_imm(BinOp::Mul, index, lanes.into());
            let lane = self.threads.vary(b, |thread| thread % lanes);
            let position = b.add(before, lane);
            return b.binary_imm([BinOp::UDiv, BinOp::URem][axis], position, ty.columns.into());
        }
        let starts: Vec<u32> =
            (0..layout.length()).map(|index| layout.place(0, index)[axis]).collect();
        let start = look_up(b, index, &starts);
        let own = self.threads.vary(b, |thread| layout.place(thread, 0)[axis]);
        b.add(start, own)
    }
}

const AS_BYTES: Error = Error::Matrix("is read or written as bytes, or as another type");
