//! Tells the checker which group is running, and where its work-items synchronise.

use crate::function::{Context, Instrumenter};
use zeolite_abi::Check;
use zeolite_check_plan::{Action, Request, Service};
use zeolite_ir::*;

type PerDimension = fn(u8) -> Builtin;

impl Instrumenter<'_, '_> {
    pub fn start_kernel(&mut self, params: &[Value]) {
        use Builtin::*;
        self.hidden = Some(self.b.f.add_param(self.b.block, Type::Ptr(Space::Argument)));
        let follows_groups = self.planner.plan.follows_groups();
        let item = match follows_groups {
            true => self.linear(LocalId, GroupSize),
            false => self.linear(GlobalId, GlobalSize),
        };
        self.context = Context { item, words: [0, 1].map(|index| self.hidden_word(index)) };
        params.iter().for_each(|&param| self.derive_bounds(param));
        if follows_groups {
            let group = self.linear(GroupId, GroupCount);
            let [x, y, z] = [0, 1, 2].map(|d| self.b.builtin(GroupSize(d)));
            let plane = self.b.mul(x, y);
            let operands = [group, self.b.mul(plane, z)];
            self.ask(Request::new(Service::Enter, 0), &operands, Type::Void);
        }
        if self.planner.gpu_helpers.is_none() {
            self.place_local_objects(params);
        }
    }

    /// A global id counts from the launch's offset.
    fn linear(&mut self, id: PerDimension, size: PerDimension) -> Value {
        let b = &mut self.b;
        (0..3).rev().fold(b.i64(0), |outer, d| {
            let (mut own, size) = (b.builtin(id(d)), b.builtin(size(d)));
            if id(d) == Builtin::GlobalId(d) {
                let offset = b.builtin(Builtin::GlobalOffset(d));
                own = b.sub(own, offset);
            }
            let before = b.mul(outer, size);
            b.add(before, own)
        })
    }

    /// In a block of its own, which is emptied if it proves needless.
    fn place_local_objects(&mut self, params: &[Value]) {
        const LOCAL: Type = Type::Ptr(Space::Local);
        let mut objects: Vec<Value> = params.to_vec();
        objects.retain(|&param| self.b.ty(param) == LOCAL);
        let variables = self.planner.local_variables.iter();
        objects.extend(variables.map(|&global| self.b.f.leaf(Op::Global(global), LOCAL)));
        let [placing, rest] = [(); 2].map(|()| self.b.f.add_block(&[]));
        self.b.jump(placing, &[]);
        self.b.block = placing;
        for object in objects {
            let is_leaf = self.b.f.op(object).is_leaf();
            let bounds = if is_leaf { self.bounds_of(object) } else { self.compute_bounds(object) };
            let operands = [bounds.tag, self.word(object)];
            self.ask(Request::new(Service::Place, 0), &operands, Type::Void);
        }
        self.b.jump(rest, &[]);
        (self.b.block, self.planner.placing) = (rest, Some(placing));
    }

    /// Keeps an instruction that is neither pure nor an access. Operations over a group or a
    /// sub-group count as its barriers, which on every device they are.
    pub fn synchronise(&mut self, inst: Value) {
        let op = self.b.f.op(inst);
        let scope = match op {
            Op::Barrier(scope) | Op::Collective(scope, ..) => Some(scope),
            Op::GroupBroadcast => Some(Scope::Group),
            Op::Shuffle | Op::Ballot => Some(Scope::SubGroup),
            _ => None,
        };
        let has_races = self.planner.has(Check::Races);
        let is_barrier = scope == Some(Scope::Group);
        let is_followed = is_barrier && (has_races || self.planner.has(Check::Barriers));
        if is_followed {
            let request = Request::new(Service::Arrive, self.site(Action::Barrier));
            self.ask(request, &[], Type::Void);
        }
        if op == Op::Barrier(Scope::SubGroup) && self.planner.has(Check::Barriers) {
            let request = Request::new(Service::SubGroupArrive, self.site(Action::Barrier));
            self.ask(request, &[], Type::Void);
        }
        self.b.keep(inst);
        self.exchange_shadow(inst);
        let service = match op {
            _ if is_followed => Service::Depart,
            _ if has_races && scope.is_some() => Service::SubGroupBarrier,
            Op::Fence(..) if has_races => Service::Fence,
            _ => return,
        };
        self.ask(Request::new(service, 0), &[], Type::Void);
    }
}
