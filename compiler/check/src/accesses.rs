//! Puts a test before each access. One that fails is not made, and a load then gives zero.

use crate::function::Instrumenter;
use crate::planner::releases;
use crate::pointers::Bounds;
use crate::runs::Run;
use zeolite_abi::Check;
use zeolite_check_plan::*;
use zeolite_ir::*;

/// A run of accesses, as the checks see it.
#[derive(Clone, Copy)]
struct Checked {
    address: Value,
    bounds: Bounds,
    site: u32,
    kind: AccessKind,
}

/// A load that counts for races only on one side of its block's branch.
pub struct SpeculativeRead {
    pub side: usize,
    request: Request,
    is_watched: Value,
    operands: [Value; 2],
}

impl Instrumenter<'_, '_> {
    pub fn confirm(&mut self, read: &SpeculativeRead) {
        self.when(read.is_watched, Hint::None, &[], |this| {
            this.ask(read.request, &read.operands, Type::Void);
            Values::new()
        });
    }

    fn speculative_side(
        &self,
        inst: Value,
        Checked { address, kind, .. }: Checked,
    ) -> Option<usize> {
        let may_race = self.planner.has(Check::Races) && kind == AccessKind::Read;
        let is_shared = self.facts.is_shared(self.b.f, self.planner.module, address);
        self.facts.speculative[inst].filter(|_| may_race && is_shared)
    }

    fn put_off_races(&mut self, run: &Run, checked: Checked, is_made: Value) {
        for &(inst, distance) in &run.parts {
            let Some(side) = self.speculative_side(inst, checked) else { continue };
            let (Bounds { offset, tag, .. }, bytes) =
                (checked.bounds, self.b.ty(inst).bytes() as u8);
            let is_watched = self.has_flag(tag, Tag::WATCHED);
            self.speculative_reads.push(SpeculativeRead {
                side,
                request: Request { bytes, ..Request::new(Service::Watch, checked.site) },
                is_watched: self.b.and(is_made, is_watched),
                operands: [tag, self.b.binary_imm(BinOp::Add, offset, distance)],
            });
        }
    }

    pub fn access(&mut self, run: &Run) {
        let first = run.parts[0].0;
        let address = self.b.f.args(first)[0];
        if self.is_trusted(address) {
            for &(inst, distance) in &run.parts {
                self.b.f.values[inst].args[0] = self.b.ptr_add_imm(address, distance);
                self.b.keep(inst);
            }
            return run.parts.iter().for_each(|&(inst, _)| self.derive_bounds(inst));
        }
        let kind = self.kind_of(first);
        self.require_defined(address, Action::Address);
        self.check_stored_choice(run);
        if !run.parts.iter().all(|part| self.facts.is_needless(self.b.f, part.0)) {
            self.note_use(run, address, kind);
        }
        let site = self.site(Action::Access { kind, bytes: run.bytes, align: run.align });
        let checked = Checked { address, bounds: self.bounds_of(address), site, kind };
        let is_made = self.test(run, checked);
        self.put_off_races(run, checked, is_made);

        // Each value that is read, then its shadow if it has one.
        let mut results = run.parts.iter().map(|part| part.0).collect::<Values>();
        results.retain(|inst| self.b.ty(*inst) != Type::Void);
        let mut zeros = Values::new();
        for &inst in &results {
            let ty = self.b.ty(inst);
            zeros.push(self.b.constant(ty, 0));
            zeros.extend(
                self.facts.doubtful.contains(inst).then(|| self.b.constant(ty.to_int(), 0)),
            );
        }
        let make_all = |this: &mut Self| {
            run.parts.iter().flat_map(|&(inst, at)| this.make(inst, at, checked)).collect()
        };
        let mut values = self.when(is_made, Hint::None, &zeros, make_all).into_iter();
        for &inst in &results {
            values.next().into_iter().for_each(|new| self.substitution.replace(inst, new));
            if self.facts.doubtful.contains(inst) {
                self.shadows[inst] = values.next();
            }
        }
        results.into_iter().for_each(|inst| self.derive_bounds(inst));
    }

    fn kind_of(&self, inst: Value) -> AccessKind {
        use BinOp::*;
        // OpenCL 1 has no atomic load or store, so its programs use these with fences.
        let signals = |access: Access| access.volatile && self.planner.has_fences;
        match self.b.f.op(inst) {
            Op::Load(access) if signals(access) || self.facts.peeks.contains(inst) => {
                AccessKind::AtomicRead
            }
            Op::Load(_) => AccessKind::Read,
            Op::Store(access) if !signals(access) => AccessKind::Write,
            Op::Atomic(AtomicOp::Load, ..) => AccessKind::AtomicRead,
            Op::Atomic(AtomicOp::Update(Add | Sub | Xor | FAdd), ..) => AccessKind::AtomicUpdate,
            _ => AccessKind::AtomicWrite,
        }
    }

    /// Tells the plan which memory may have races, and how finely it must be watched.
    fn note_use(&mut self, run: &Run, address: Value, kind: AccessKind) {
        let space = self.facts.space(self.b.f, address);
        if !self.facts.is_shared(self.b.f, self.planner.module, address) {
            return;
        }
        let (object, plan) = (self.object_of(address), &mut self.planner.plan);
        match object {
            Some(index) => plan.objects[index].uses.add(kind),
            None if space != Space::Local => plan.untraced.add(kind),
            None => {}
        }
        if kind.writes() {
            let granule = self.b.f.accessed_type(run.parts[0].0).bytes().min(run.align).ilog2();
            if space != Space::Local {
                plan.global_granule = plan.global_granule.min(granule);
            }
            if matches!(space, Space::Local | Space::Generic) {
                plan.local_granule = plan.local_granule.min(granule);
            }
        }
    }

    /// Returns whether the access is to be made.
    fn test(&mut self, run: &Run, Checked { address, bounds, site, kind }: Checked) -> Value {
        let Bounds { offset, mut size, tag } = bounds;
        if kind.writes() && self.planner.has(Check::ReadOnly) {
            let (is_read_only, zero) = (self.has_flag(tag, Tag::READ_ONLY), self.b.i64(0));
            size = self.b.select(is_read_only, zero, size);
        }
        let limit = self.b.binary_imm(BinOp::USubSat, size, (run.bytes - 1).into());
        let by_index = self.index_is_outside(address, limit);
        let mut fails = by_index.unwrap_or_else(|| self.b.compare(Cond::ULe, limit, offset));
        if let Some(is_misaligned) = self.misalignment(address, run.align) {
            fails = self.b.or(fails, is_misaligned);
        }
        let may_be_untraced = self.b.f.as_const(tag).is_none_or(|tag| Tag(tag).has(Tag::UNTRACED))
            && !(self.facts.space(self.b.f, address) == Space::Local
                && self
                    .facts
                    .origin(address)
                    .is_some_and(|origin| self.b.f.op(origin) == Op::Param)
                && self.hidden.is_some());
        let always = [self.b.bool(true)];
        self.when(fails, Hint::Check, &always, |this| {
            let verdict = match this.planner.gpu_helpers {
                Some(helpers) => {
                    let align = if this.planner.has(Check::Alignment) { run.align } else { 1 };
                    let is_far = !matches!(
                        this.b.ty(address),
                        Type::Ptr(Space::Private | Space::Local | Space::Argument)
                    );
                    let address =
                        if may_be_untraced && is_far { this.word(address) } else { offset };
                    helpers.judge(
                        &mut this.b,
                        this.context,
                        site,
                        bounds,
                        address,
                        [run.bytes, align],
                    )
                }
                None => {
                    let result = if may_be_untraced { Type::I64 } else { Type::Void };
                    this.ask(Request::new(Service::Judge, site), &[tag, offset], result)
                }
            };
            let is_excused = match may_be_untraced {
                true => this.b.compare_imm(Cond::Eq, verdict, 0),
                false => this.b.bool(false),
            };
            Values::from_slice(&[is_excused])
        })[0]
    }

    pub fn has_flag(&mut self, tag: Value, flag: u64) -> Value {
        let bit = self.b.binary_imm(BinOp::And, tag, flag);
        self.b.compare_imm(Cond::Ne, bit, 0)
    }

    /// Makes one access of a run. Returns what it reads, and the shadow of that if it has one.
    fn make(&mut self, old: Value, distance: u64, checked: Checked) -> Values {
        let mut inst = self.b.f.values[old].clone();
        inst.args[0] = self.b.ptr_add_imm(checked.address, distance);
        let offset = self.b.binary_imm(BinOp::Add, checked.bounds.offset, distance);
        let slot = self.facts.slot(self.b.f, checked.address);
        let is_watched = self.planner.plan.watches()
            && !self.facts.is_needless(self.b.f, old)
            && self.facts.is_shared(self.b.f, self.planner.module, checked.address);
        let shadow = match slot.and_then(|slot| self.shadow_slots[slot]) {
            Some(start) => self.access_shadow(&inst, start, offset),
            None if is_watched => self.watch(old, offset, checked),
            None => None,
        };
        let (ty, address) = (inst.ty, inst.args[0]);
        let is_ordered = matches!(inst.op, Op::Atomic(_, ordering, _) if releases(ordering));
        let may_order = is_watched && self.planner.has_releases && self.planner.has(Check::Races);
        if may_order && checked.kind.writes() && checked.kind != AccessKind::Write {
            let request = Request { releases: is_ordered, ..Request::new(Service::Release, 0) };
            let operands = [checked.bounds.tag, self.word(address)];
            self.ask(request, &operands, Type::Void);
        }
        let value = self.b.append(inst);
        let acquires = checked.kind != AccessKind::Read && self.facts.used.contains(old);
        if may_order && acquires {
            let operands = [checked.bounds.tag, self.word(address)];
            self.ask(Request::new(Service::Acquire, 0), &operands, Type::Void);
        }
        if ty == Type::Void {
            return Values::new();
        }
        let shadow = shadow.unwrap_or_else(|| self.b.constant(ty.to_int(), 0));
        [value].into_iter().chain(self.facts.doubtful.contains(old).then_some(shadow)).collect()
    }

    fn access_shadow(&mut self, inst: &Inst, start: Value, offset: Value) -> Option<Value> {
        let address = self.b.ptr_add(start, offset);
        match (inst.op, &inst.args[..]) {
            (Op::Load(Access { align, .. }), _) => {
                Some(self.b.inst(Op::Load(Access::aligned(align)), inst.ty.to_int(), &[address]))
            }
            (Op::Store(Access { align, .. }), &[_, value]) => {
                let shadow = self.shadow_or_zero(value);
                self.b.inst(Op::Store(Access::aligned(align)), Type::Void, &[address, shadow]);
                None
            }
            _ => None,
        }
    }

    /// Shows an access to the checker if its object is watched. Returns the shadow of what it reads.
    fn watch(&mut self, inst: Value, offset: Value, checked: Checked) -> Option<Value> {
        let ty = self.b.f.accessed_type(inst);
        let request = Request {
            kind: checked.kind,
            bytes: ty.bytes() as u8,
            is_speculative: self.speculative_side(inst, checked).is_some(),
            ..Request::new(Service::Watch, checked.site)
        };
        let gives_shadow = self.facts.doubtful.contains(inst) && self.facts.used.contains(inst);
        let (tag, zero) = (checked.bounds.tag, [self.b.constant(ty.to_int(), 0)]);
        let is_watched = self.has_flag(tag, Tag::WATCHED);
        let shadow = self.when(is_watched, Hint::None, &zero[..gives_shadow.into()], |this| {
            let mut operands = vec![tag, offset];
            if checked.kind == AccessKind::Write {
                let value = this.b.f.args(inst)[1];
                let shadow = this.shadow_or_zero(value);
                operands.extend([shadow, value].map(|operand| this.word(operand)));
            }
            let result =
                this.ask(request, &operands, if gives_shadow { Type::I64 } else { Type::Void });
            gives_shadow.then(|| this.b.resize(ty.to_int(), result, false)).into_iter().collect()
        });
        shadow.first().copied()
    }

    /// Compilers turn a branch between two stores into a selection. It still counts as a branch if
    /// what it chooses goes straight to memory that others see.
    fn check_stored_choice(&mut self, run: &Run) {
        if let [(store, _)] = run.parts[..]
            && let (Op::Store(_), &[address, value]) = self.b.f.view(store)
            && let (Op::Select, &[condition, ..]) = self.b.f.view(value)
            && self.facts.space(self.b.f, address) == Space::Global
            && self.b.f.position(value).is_some()
        {
            self.b.stand_for(value);
            self.require_defined(condition, Action::Branch);
            self.b.stand_for(store);
        }
    }
}
