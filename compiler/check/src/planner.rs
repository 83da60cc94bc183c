//! What the functions of one kernel share while they are instrumented: its sites and its objects.

use crate::gpu::GpuHelpers;
use crate::is_library;
use rustc_hash::FxHashMap;
use zeolite_abi::{Check, Checks, Signature, Target};
use zeolite_check_plan::*;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

const MAX_FRAMES: usize = 8;
/// The names of C++ templates run to thousands of characters.
const MAX_NAME_BYTES: usize = 160;
const MAX_TEXT_BYTES: usize = 300;
const MAX_GRANULE: u32 = 3;

pub struct Planner<'m> {
    pub module: &'m Module,
    pub signature: &'m Signature,
    pub plan: Plan,
    /// `None` on the CPU.
    pub gpu_helpers: Option<GpuHelpers>,
    /// The number of each function in the checked module.
    pub numbers: SecondaryMap<Func, Option<Func>>,
    /// The variables in local memory that any of the functions uses.
    pub local_variables: Vec<Global>,
    pub has_fences: bool,
    /// Some operation may publish a work-item's accesses to whoever reads an atomic variable.
    pub has_releases: bool,
    /// The block at the kernel's start that tells where its local objects lie.
    pub placing: Option<Block>,
    sites: FxHashMap<Site, u32>,
    objects: FxHashMap<ObjectKind, usize>,
    /// The last position, and its frames.
    last_frames: Option<(Position, Vec<Frame>)>,
}

impl<'m> Planner<'m> {
    pub fn new(
        module: &'m Module,
        signature: &'m Signature,
        functions: &[(Func, Function)],
        checks: Checks,
        target: Target,
    ) -> Self {
        let (global_granule, local_granule) = (MAX_GRANULE, MAX_GRANULE);
        let is_gpu = !matches!(target, Target::Cpu(_));
        let mut this = Self {
            module,
            signature,
            plan: Plan { checks, global_granule, local_granule, ..Plan::default() },
            gpu_helpers: is_gpu.then(|| GpuHelpers::after(functions.len())),
            numbers: SecondaryMap::new(),
            local_variables: Vec::new(),
            has_fences: false,
            has_releases: false,
            placing: None,
            sites: FxHashMap::default(),
            objects: FxHashMap::default(),
            last_frames: None,
        };
        for (number, (func, f)) in functions.iter().enumerate() {
            this.numbers[*func] = Some(Func::new(number));
            let cfg = Cfg::new(f);
            cfg.insts(f).chain(cfg.operands(f)).for_each(|value| this.survey(f.op(value)));
        }
        this
    }

    fn survey(&mut self, op: Op) {
        match op {
            Op::Global(global)
                if self.module.globals[global].space == Space::Local
                    && !self.local_variables.contains(&global) =>
            {
                self.local_variables.push(global);
            }
            Op::Fence(..) => (self.has_fences, self.has_releases) = (true, true),
            Op::Atomic(_, ordering, _) => self.has_releases |= releases(ordering),
            Op::Barrier(_) | Op::GroupBroadcast | Op::Collective(Scope::Group, ..) => {
                self.has_releases = true;
            }
            _ => {}
        }
    }

    pub fn has(&self, check: Check) -> bool {
        self.plan.checks.has(check)
    }

    pub fn is_library(&self, func: Func) -> bool {
        is_library(&self.module.functions[func])
    }

    /// Equal actions at one position share a site, but each barrier has its own.
    pub fn site(&mut self, action: Action, position: Option<&Position>) -> u32 {
        self.last_frames.take_if(|(last, _)| Some(&*last) != position);
        let describe = |at: &Position| {
            self.last_frames.get_or_insert_with(|| (at.clone(), frames(at))).1.clone()
        };
        let site = Site { action, frames: position.map(describe).unwrap_or_default() };
        if let Some(&known) = self.sites.get(&site).filter(|_| action != Action::Barrier) {
            return known;
        }
        let number = self.plan.sites.len() as u32;
        self.sites.insert(site.clone(), number);
        self.plan.sites.push(site);
        number
    }

    pub fn object(&mut self, kind: ObjectKind) -> usize {
        *self.objects.entry(kind.clone()).or_insert_with(|| {
            self.plan.objects.push(Object { kind, uses: Uses::default() });
            self.plan.objects.len() - 1
        })
    }

    pub fn variable(&mut self, global: Global) -> usize {
        let GlobalData { name, size, space, .. } = &self.module.globals[global];
        let (name, size) = (shorten(name, MAX_NAME_BYTES), *size);
        self.object(match space {
            Space::Local => ObjectKind::Local { id: global.as_u32(), name, size },
            _ => {
                let index = self.module.variables().take_while(|&other| other != global).count();
                ObjectKind::Variable { index: index as u32, name, size }
            }
        })
    }

    pub fn finish(self, kernel: &mut Function) -> Plan {
        let is_needed = self.plan.watches() || self.plan.looks_up;
        if let Some(block) = self.placing.filter(|_| !is_needed) {
            kernel.blocks[block].insts.clear();
        }
        self.plan
    }
}

pub fn releases(ordering: Ordering) -> bool {
    !matches!(ordering, Ordering::Relaxed | Ordering::Acquire)
}

fn frames(position: &Position) -> Vec<Frame> {
    let has_lines = position.lines().any(|line| line.file.is_some());
    let mut lines: Vec<&SourceLine> = position.lines().collect();
    if has_lines {
        let first = lines.iter().copied().find(|line| line.file.is_some());
        lines.retain(|line| line.is_own() || Some(*line) == first);
    } else {
        lines.retain(|line| !line.function.is_empty());
    }
    lines.dedup();
    let describe = |line: &SourceLine| {
        let source = line.file.as_ref().and_then(|file| file.text.as_ref());
        let text = source.and_then(|text| text.lines().nth(line.line.checked_sub(1)? as usize));
        Frame {
            function: shorten(&line.function, MAX_NAME_BYTES),
            file: line.file.as_ref().map(|file| file.name.clone()).unwrap_or_default(),
            line: line.line,
            text: text
                .filter(|text| !text.is_empty())
                .map(|text| shorten(text.trim(), MAX_TEXT_BYTES)),
            is_own: line.is_own(),
        }
    };
    lines.into_iter().take(MAX_FRAMES).map(describe).collect()
}

fn shorten(text: &str, bytes: usize) -> String {
    match text.len() > bytes {
        true => format!("{}...", &text[..text.floor_char_boundary(bytes)]),
        false => text.into(),
    }
}
