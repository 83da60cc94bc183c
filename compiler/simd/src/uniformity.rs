//! Which values and branches are the same for all the work-items that reach them together.

use crate::Layout;
use std::collections::BTreeMap;
use zeolite_ir::analysis::Loop;
use zeolite_ir::*;

pub struct Uniformity {
    varying: EntitySet<Value>,
    joins: EntitySet<Block>,
    /// The blocks between a divergent branch and where its paths have all met.
    partial_subtrees: EntitySet<Block>,
    in_divergent_loops: EntitySet<Block>,
    divergent_loops: EntitySet<Loop>,
}

#[derive(Clone, Copy)]
enum User {
    Value(Value),
    Branch(Block),
}

impl Uniformity {
    /// Among the work-items of a sub-group or of a group.
    pub fn new(f: &Function, layout: &Layout, among: Scope) -> Self {
        Self::with_varying(f, layout, among, &[])
    }

    /// For a called function, of whose parameters these differ between work-items.
    pub fn with_varying(f: &Function, layout: &Layout, among: Scope, params: &[Value]) -> Self {
        let mut users = SecondaryMap::<Value, Vec<User>>::with_capacity(f.values.len());
        let mut work: Vec<Value> =
            f.values.keys().filter(|&value| differs_by_itself(f.op(value), among)).collect();
        work.extend(params);
        for &block in &layout.order {
            let data = &f.blocks[block];
            for &inst in &data.insts {
                for &arg in deciding_operands(f, inst) {
                    users[arg].push(User::Value(inst));
                }
            }
            if let Terminator::Branch(condition, _) = data.terminator {
                users[condition].push(User::Branch(block));
            }
            for edge in data.terminator.edges() {
                for (&arg, &param) in edge.args.iter().zip(&f.blocks[edge.target].params) {
                    users[arg].push(User::Value(param));
                }
            }
        }

        let mut this = Self {
            varying: EntitySet::with_capacity(f.values.len()),
            joins: EntitySet::new(),
            partial_subtrees: EntitySet::new(),
            in_divergent_loops: EntitySet::new(),
            divergent_loops: EntitySet::new(),
        };
        let mut frontiers = None;
        while let Some(value) = work.pop() {
            if !this.varying.insert(value) {
                continue;
            }
            for &user in &users[value] {
                match user {
                    User::Value(user) => work.push(user),
                    User::Branch(block) => {
                        let frontiers = frontiers.get_or_insert_with(|| layout.frontiers(f));
                        this.diverge(f, layout, frontiers, block, &mut work);
                    }
                }
            }
        }
        for &block in &layout.order {
            if layout.parent(block).is_some_and(|parent| this.partial_subtrees.contains(parent)) {
                this.partial_subtrees.insert(block);
            }
        }
        this
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        !self.varying.contains(value)
    }

    /// Work-items that parted may arrive here by different edges, or in different iterations.
    pub fn is_join(&self, block: Block) -> bool {
        self.joins.contains(block)
    }

    /// Only some of the work-items may run the block.
    pub fn is_partial(&self, block: Block) -> bool {
        self.partial_subtrees.contains(block) || self.in_divergent_loops.contains(block)
    }

    /// Some work-items may leave the loop while others stay.
    pub fn is_divergent(&self, id: Loop) -> bool {
        self.divergent_loops.contains(id)
    }

    /// Follows the paths from a divergent branch until they have all met. Each block ahead carries
    /// the label of the path that reaches it; where two labels meet is a join, with a new label.
    /// A subtree has one entry and so one label, and is passed in one step.
    fn diverge(
        &mut self,
        f: &Function,
        layout: &Layout,
        frontiers: &SecondaryMap<Block, Vec<Block>>,
        branch: Block,
        work: &mut Vec<Value>,
    ) {
        let mut ahead = Frontier { layout, labels: BTreeMap::new(), fresh: 0, joins: Vec::new() };
        let successors: Vec<_> = f.successors(branch).collect();
        let mut next = Some((branch, None));
        'walk: while let Some((block, label)) = next {
            for &target in if block == branch { &successors } else { &frontiers[block] } {
                if !layout.is_back_edge(block, target) {
                    ahead.reach(target, label);
                    continue;
                }
                // A loop that the paths entered after parting is left by each on its own.
                let id = layout.loops.headed_by(target).expect("a back edge leads to a header");
                if !layout.loops.contains(id, branch) {
                    continue;
                }
                // From the exits on, the walk is the same for every branch of the loop.
                if !self.divergent_loops.insert(id) {
                    break 'walk;
                }
                self.in_divergent_loops.extend(layout.loops.all[id].blocks.iter().copied());
                for exit in layout.exits(f, id) {
                    ahead.reach(exit, None);
                    ahead.joins.push(exit);
                }
            }
            next = ahead.take_first_unless_alone().map(|(block, label)| (block, Some(label)));
            self.partial_subtrees.extend(next.map(|(block, _)| block));
        }
        for join in ahead.joins {
            if self.joins.insert(join) {
                work.extend(&f.blocks[join].params);
            }
        }
    }
}

struct Frontier<'a> {
    layout: &'a Layout,
    /// By position.
    labels: BTreeMap<usize, u32>,
    fresh: u32,
    joins: Vec<Block>,
}

impl Frontier<'_> {
    /// `None` starts a path of its own.
    fn reach(&mut self, block: Block, label: Option<u32>) {
        self.fresh += 1;
        let label = label.unwrap_or(self.fresh);
        let known = self.labels.entry(self.layout.position(block)).or_insert(label);
        if *known != label {
            *known = self.fresh;
            self.joins.push(block);
        }
    }

    fn take_first_unless_alone(&mut self) -> Option<(Block, u32)> {
        let (position, label) = self.labels.pop_first().filter(|_| !self.labels.is_empty())?;
        Some((self.layout.order[position], label))
    }
}

fn differs_by_itself(op: Op, among: Scope) -> bool {
    use Builtin::*;
    let between_sub_groups = among > Scope::SubGroup;
    match op {
        Op::Builtin(GlobalId(_) | LocalId(_) | SubGroupLocalId) | Op::Slot(_) => true,
        Op::Call(_, attributes) => !attributes.uniform,
        Op::Builtin(SubGroupId | SubGroupSize) | Op::Shuffle | Op::Ballot => between_sub_groups,
        Op::Warp(WarpOp::Shuffle) => between_sub_groups,
        Op::Collective(scope, Scan::Reduce, _) => scope < among,
        // Sub-groups run at different times, between which these may change without a race.
        Op::Atomic(AtomicOp::Load, ..) => between_sub_groups,
        Op::Load(access) => access.volatile && between_sub_groups,
        Op::Collective(..) | Op::Atomic(..) | Op::Warp(_) => true,
        _ => false,
    }
}

/// The operands that make a result vary when they do.
fn deciding_operands(f: &Function, inst: Value) -> &[Value] {
    match f.view(inst) {
        (Op::Shuffle | Op::Warp(WarpOp::Shuffle) | Op::Check, args) => &args[1..],
        (Op::Collective(..) | Op::Ballot | Op::GroupBroadcast | Op::AnyLane, _) => &[],
        (_, args) => args,
    }
}
