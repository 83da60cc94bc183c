//! What is found out about a function before it is changed.

use crate::speculation::speculative_loads;
use zeolite_ir::analysis::{Cfg, Origin, trace_origins};
use zeolite_ir::*;

/// A larger private variable counts as initialised, since each work-item would first have to fill
/// its shadow.
const MAX_SHADOWED_BYTES: u64 = 16 << 10;

pub struct Facts {
    pub cfg: Cfg,
    origins: SecondaryMap<Value, Origin<Value>>,
    /// The pointers whose bounds some access or call needs.
    pub bounded: EntitySet<Value>,
    /// The slots whose addresses go where they cannot be followed.
    pub escaping: EntitySet<Slot>,
    /// The slots of which each bit is followed.
    pub shadowed: EntitySet<Slot>,
    /// The values that may have undefined bits.
    pub doubtful: EntitySet<Value>,
    /// The plain loads that only take a first guess for an atomic update of the same place.
    pub peeks: EntitySet<Value>,
    pub used: EntitySet<Value>,
    /// See [`speculative_loads`].
    pub speculative: SecondaryMap<Value, Option<usize>>,
}

pub fn is_access(op: Op) -> bool {
    matches!(op, Op::Load(_) | Op::Store(_) | Op::Atomic(..))
}

/// The pointers that this one is computed from.
fn pointer_operands(f: &Function, value: Value) -> &[Value] {
    match f.view(value) {
        (Op::PtrAdd | Op::Cast(CastOp::Space), args) => &args[..1],
        (Op::Select, args) => &args[1..],
        _ => &[],
    }
}

impl Facts {
    pub fn new(f: &Function, module: &Module, follows_bits: bool) -> Self {
        let cfg = Cfg::new(f);
        let is_source = |value: Value| pointer_operands(f, value).is_empty();
        let mut facts = Self {
            origins: trace_origins(f, &cfg, |value| is_source(value).then_some(value)),
            used: cfg.used_values(f),
            speculative: speculative_loads(f, &cfg),
            cfg,
            bounded: EntitySet::new(),
            escaping: EntitySet::new(),
            shadowed: EntitySet::new(),
            doubtful: EntitySet::new(),
            peeks: EntitySet::new(),
        };
        facts.find_bounded(f);
        facts.find_escaping(f);
        facts.find_peeks(f);
        if follows_bits {
            let slots = f.slots.iter().filter(|(_, data)| data.size <= MAX_SHADOWED_BYTES);
            let slots = slots.map(|(slot, _)| slot);
            facts.shadowed.extend(slots.filter(|&slot| !facts.escaping.contains(slot)));
            facts.find_doubtful(f, module);
        }
        facts
    }

    /// The one pointer that this one comes from.
    pub fn origin(&self, pointer: Value) -> Option<Value> {
        match self.origins[pointer] {
            Origin::One(origin) => Some(origin),
            _ => None,
        }
    }

    pub fn slot(&self, f: &Function, pointer: Value) -> Option<Slot> {
        match f.op(self.origin(pointer)?) {
            Op::Slot(slot) => Some(slot),
            _ => None,
        }
    }

    /// The space of a pointer's origin, which is often more exact than its own.
    pub fn space(&self, f: &Function, pointer: Value) -> Space {
        let spaces = [self.origin(pointer), Some(pointer)].into_iter().flatten();
        let mut spaces = spaces.filter_map(|value| f.ty(value).space());
        spaces.find(|&space| space != Space::Generic).unwrap_or(Space::Generic)
    }

    /// Whether another work-item, or the host, may have written what a pointer leads to.
    pub fn is_shared(&self, f: &Function, module: &Module, pointer: Value) -> bool {
        let is_table =
            |origin| matches!(f.op(origin), Op::Global(g) if module.globals[g].immutable);
        !matches!(self.space(f, pointer), Space::Private | Space::Argument)
            && !self.origin(pointer).is_some_and(is_table)
    }

    /// Whether it is a load that no compiler needs to make. Only its address is checked.
    pub fn is_needless(&self, f: &Function, inst: Value) -> bool {
        !f.op(inst).has_effect() && !self.used.contains(inst)
    }

    fn find_bounded(&mut self, f: &Function) {
        let (mut incoming, mut work) = (SecondaryMap::<Value, Vec<Value>>::new(), Vec::new());
        for edge in self.cfg.order.iter().flat_map(|&block| f.blocks[block].terminator.edges()) {
            for (&arg, &param) in edge.args.iter().zip(&f.blocks[edge.target].params) {
                incoming[param].push(arg);
            }
        }
        for inst in self.cfg.insts(f) {
            match f.view(inst) {
                (op, args) if is_access(op) => work.push(args[0]),
                (Op::Call(..), args) => work.extend(args),
                _ => {}
            }
        }
        while let Some(value) = work.pop() {
            if f.ty(value).space().is_some() && self.bounded.insert(value) {
                work.extend(pointer_operands(f, value).iter().chain(&incoming[value]));
                work.extend(f.args(value).first().filter(|_| f.op(value) == Op::Shuffle));
            }
        }
    }

    fn find_escaping(&mut self, f: &Function) {
        let mut escaping = Vec::new();
        for &block in &self.cfg.order {
            let BlockData { insts, terminator, .. } = &f.blocks[block];
            for &inst in insts {
                let lost = match f.view(inst) {
                    (Op::Load(_) | Op::Store(_), args) => &args[1..],
                    (Op::Compare(_) | Op::InSpace(_), _) => &[],
                    _ if self.slot(f, inst).is_some() => &[],
                    (_, args) => args,
                };
                escaping.extend(lost);
            }
            escaping.extend(terminator.own_operands());
            for edge in terminator.edges() {
                let pairs = edge.args.iter().zip(&f.blocks[edge.target].params);
                escaping.extend(pairs.filter(|(_, to)| self.slot(f, **to).is_none()).map(|p| p.0));
            }
        }
        let slots: Vec<Slot> = escaping.into_iter().filter_map(|v| self.slot(f, v)).collect();
        self.escaping.extend(slots);
    }

    fn find_peeks(&mut self, f: &Function) {
        use AtomicOp::*;
        use BinOp::*;
        let mut updated = EntitySet::new();
        for &inst in self.cfg.order.iter().rev().flat_map(|&b| f.blocks[b].insts.iter().rev()) {
            match f.view(inst) {
                (Op::Atomic(op, ..), args) => {
                    let is_limit = matches!(op, Update(UMin | UMax | SMin | SMax | FMin | FMax));
                    if is_limit || matches!(op, CompareExchange | Exchange) {
                        updated.insert(args[0]);
                    }
                }
                (Op::Load(_), &[address]) if updated.contains(address) => {
                    self.peeks.insert(inst);
                }
                _ => {}
            }
        }
        // A loop that waits for a lock may read it only to pass the time.
        let is_idle = |&inst: &Value| {
            matches!(f.op(inst), Op::Load(access) if access.volatile) && !self.used.contains(inst)
        };
        self.peeks.extend(self.cfg.insts(f).filter(is_idle));
    }

    fn find_doubtful(&mut self, f: &Function, module: &Module) {
        let (mut users, mut work) = (SecondaryMap::<Value, Vec<Value>>::new(), Vec::new());
        for &block in &self.cfg.order {
            for &inst in &f.blocks[block].insts {
                match f.view(inst) {
                    (Op::Uninitialised(_), _) => work.push(inst),
                    (Op::Load(_) | Op::Atomic(..), &[address, ..]) => {
                        let slot = self.slot(f, address);
                        let is_shadowed = slot.is_some_and(|slot| self.shadowed.contains(slot));
                        work.extend(
                            (is_shadowed || self.is_shared(f, module, address)).then_some(inst),
                        );
                    }
                    (Op::Shuffle | Op::GroupBroadcast | Op::Collective(..), args) => {
                        users[args[0]].push(inst);
                    }
                    (op, args) if op.is_pure() || matches!(op, Op::Call(..) | Op::Result(_)) => {
                        args.iter().for_each(|&arg| users[arg].push(inst));
                    }
                    _ => {}
                }
            }
            for edge in f.blocks[block].terminator.edges() {
                let pairs = edge.args.iter().zip(&f.blocks[edge.target].params);
                pairs.for_each(|(&arg, &param)| users[arg].push(param));
            }
        }
        while let Some(value) = work.pop() {
            if self.doubtful.insert(value) {
                work.extend(&users[value]);
            }
        }
    }
}
