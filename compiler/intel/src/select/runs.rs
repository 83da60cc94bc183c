//! Finds the loads and stores of a block that one message can do together.

use crate::lower::{Address, Lowered};
use gen_isa::{Access, Platform, Surface};
use rustc_hash::FxHashMap;
use zeolite_ir::{Block, Op, Value};
use zeolite_simd::Uniformity;

/// Four dwords.
const MAX_RUN_BYTES: i64 = 16;
const MAX_UNALIGNED_BYTES: i64 = 4;

#[derive(Clone, Copy)]
pub struct Member {
    pub inst: Value,
    /// The loaded or the stored value.
    pub data: Value,
    pub bytes: i64,
    pub align: u32,
    pub address: Address,
    position: usize,
}

impl Member {
    /// Whether a message keeps its 64 bits together, and does not move them as two dwords.
    pub fn moves_qwords(&self, platform: &Platform) -> bool {
        self.bytes == 8
            && self.align >= 8
            && (platform.has_lsc || self.address.surface == Surface::Flat)
    }
}

/// Accesses to consecutive bytes, in their order in memory. Several cover a word or whole dwords.
pub struct Run {
    pub access: Access,
    pub base: Value,
    pub members: Vec<Member>,
}

impl Run {
    pub fn bytes(&self) -> i64 {
        self.members.iter().map(|member| member.bytes).sum()
    }
}

/// By the instruction at which each is done: the first of its loads, or the last of its stores.
pub fn find(
    platform: &Platform,
    lowered: &Lowered,
    uniformity: &Uniformity,
    block: Block,
) -> FxHashMap<Value, Run> {
    let f = &lowered.f;
    let mut runs = FxHashMap::default();
    // Accesses that may still be joined: they share a base, and nothing in between forbids it.
    let mut loads = FxHashMap::<(Value, bool, u8), Run>::default();
    let mut stores: Option<Run> = None;
    for (position, &inst) in f.blocks[block].insts.iter().enumerate() {
        let (access, details, data) = match f.view(inst) {
            (Op::Load(details), _) => (Access::Read, details, inst),
            (Op::Store(details), args) => (Access::Write, details, args[1]),
            (op, _) => {
                if op.has_effect() {
                    loads
                        .drain()
                        .map(|(_, run)| run)
                        .chain(stores.take())
                        .for_each(|run| cut(platform, run, &mut runs));
                }
                continue;
            }
        };
        let (base, address) = (f.args(inst)[0], lowered.addresses[&inst]);
        let member = Member {
            inst,
            data,
            bytes: f.ty(data).bytes().into(),
            align: details.align,
            address,
            position,
        };
        let new = || Run { access, base, members: Vec::new() };
        let joins = |run: &Run| {
            let apart = |other: &Member| {
                let (own, others) = (address.displacement, other.address.displacement);
                own.saturating_add(member.bytes) <= others
                    || others.saturating_add(other.bytes) <= own
            };
            let first = run.members[0];
            (access, base, address.surface) == (Access::Write, run.base, first.address.surface)
                && uniformity.is_uniform(inst) == uniformity.is_uniform(first.inst)
                && run.members.len() < 64
                && run.members.iter().all(apart)
        };
        if let Some(run) = stores.take_if(|run| details.volatile || !joins(run)) {
            cut(platform, run, &mut runs);
        }
        let is_local = address.surface == Surface::Local;
        if access == Access::Write || details.volatile {
            let affected = loads.extract_if(|key, _| details.volatile || key.1 == is_local);
            affected.for_each(|(_, run)| cut(platform, run, &mut runs));
        }
        let table = if let Surface::Table(index) = address.surface { index } else { u8::MAX };
        match access {
            _ if details.volatile => {
                cut(platform, Run { members: vec![member], ..new() }, &mut runs)
            }
            Access::Read => {
                loads.entry((base, is_local, table)).or_insert_with(new).members.push(member)
            }
            Access::Write => stores.get_or_insert_with(new).members.push(member),
        }
    }
    loads.into_values().chain(stores).for_each(|run| cut(platform, run, &mut runs));
    runs
}

/// Cuts accesses that may be reordered into runs.
fn cut(
    platform: &Platform,
    Run { access, base, mut members }: Run,
    runs: &mut FxHashMap<Value, Run>,
) {
    members.sort_by_key(|member| member.address.displacement);
    let mut rest = &members[..];
    while let [first, ..] = rest {
        let (mut bytes, mut length) = (0, 1);
        for (index, member) in rest.iter().enumerate() {
            let follows =
                member.address.displacement == first.address.displacement.wrapping_add(bytes);
            let has_own_message = match platform.has_lsc {
                true => member.moves_qwords(platform) != first.moves_qwords(platform),
                false => member.bytes == 8 && member.address.surface == Surface::Flat,
            };
            let limit = if first.align >= 4 { MAX_RUN_BYTES } else { MAX_UNALIGNED_BYTES };
            let fits = bytes % member.bytes.min(4) == 0 && bytes + member.bytes <= limit;
            if !follows || !fits || has_own_message {
                break;
            }
            bytes += member.bytes;
            if bytes == 2 || bytes % 4 == 0 {
                length = index + 1;
            }
        }
        let (members, later) = rest.split_at(length);
        let leader = members.iter().min_by_key(|member| match access {
            Access::Read => member.position,
            Access::Write => usize::MAX - member.position,
        });
        runs.insert(leader.unwrap_or(first).inst, Run { access, base, members: members.to_vec() });
        rest = later;
    }
}
