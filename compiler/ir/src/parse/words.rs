//! Operations and types from the words that the printer makes of them.

use crate::print::word;
use crate::*;
use rustc_hash::FxHashMap;
use std::fmt::Debug;
use std::sync::LazyLock;
use zeolite_abi::ImageKind;

/// The candidate that is written as `text`.
pub fn find<T: Debug + Copy>(text: &str, candidates: &[T]) -> Option<T> {
    candidates.iter().copied().find(|candidate| word(candidate) == text)
}

pub fn parse_type(text: &str) -> Option<Type> {
    static TYPES: LazyLock<FxHashMap<String, Type>> =
        LazyLock::new(|| Type::all().map(|ty| (ty.to_string(), ty)).collect());
    TYPES.get(text).copied()
}

/// Any operation but a call, whose word holds a name.
pub fn parse_op(text: &str) -> Option<Op> {
    static SIMPLE: LazyLock<FxHashMap<String, Op>> =
        LazyLock::new(|| simple_ops().map(|op| (op.to_string(), op)).collect());
    SIMPLE.get(text).copied().or_else(|| compound_op(&text.split('.').collect::<Vec<_>>()))
}

fn simple_ops() -> impl Iterator<Item = Op> {
    use Op::*;
    [Fma, Select, PtrAdd, Shuffle, Ballot, GroupBroadcast, AnyLane, SetMask]
        .into_iter()
        .chain([Decides, KeepAlive, Check])
        .chain([Scale, Exponent, Significand])
        .chain(crate::Builtin::all().map(Builtin))
        .chain(UnOp::ALL.iter().copied().map(Unary))
        .chain(BinOp::ALL.iter().copied().map(Binary))
        .chain(Cond::ALL.iter().copied().map(Compare))
        .chain(CastOp::ALL.iter().copied().map(Cast))
        .chain(Space::ALL.iter().copied().map(InSpace))
        .chain(Scope::ALL.iter().copied().map(Barrier))
}

fn compound_op(parts: &[&str]) -> Option<Op> {
    Some(match *parts {
        ["load", ref rest @ ..] => Op::Load(access(rest)?),
        ["store", ref rest @ ..] => Op::Store(access(rest)?),
        ["copy", ref rest @ ..] => Op::Copy(access(rest)?),
        ["fill", ref rest @ ..] => Op::Fill(access(rest)?),
        // Only tests read text, so the tables may stay.
        ["lookup", "table", ref entries @ ..] => {
            let entries: Option<Vec<u64>> = entries.iter().map(|text| text.parse().ok()).collect();
            Op::Lookup(Box::leak(Box::new(crate::Table(entries?.leak()))))
        }
        ["intrinsic", number] => Op::Intrinsic(number.parse().ok()?),
        ["texture", kind, channel] => {
            Op::Texture(find(kind, ImageKind::ALL)?, channel.parse().ok()?)
        }
        ["surfacestore", kind] => Op::SurfaceStore(find(kind, ImageKind::ALL)?),
        ["uninitialised", number] => Op::Uninitialised(number.parse().ok()?),
        ["result", index] => Op::Result(index.parse().ok()?),
        ["fence", order, scope] => Op::Fence(find(order, Ordering::ALL)?, find(scope, Scope::ALL)?),
        ["atomic", ref op @ .., order, scope] => {
            Op::Atomic(atomic(op)?, find(order, Ordering::ALL)?, find(scope, Scope::ALL)?)
        }
        ["collective", scope, ref kind @ .., op] => {
            Op::Collective(find(scope, Scope::ALL)?, scan(kind)?, find(op, BinOp::ALL)?)
        }
        _ => return None,
    })
}

fn access(parts: &[&str]) -> Option<Access> {
    match parts {
        [align] => Some(Access::aligned(align.parse().ok()?)),
        [align, "volatile"] => Some(Access { align: align.parse().ok()?, volatile: true }),
        _ => None,
    }
}

fn atomic(parts: &[&str]) -> Option<AtomicOp> {
    use AtomicOp::*;
    match parts {
        ["update", op] => find(op, BinOp::ALL).map(Update),
        [op] => find(op, &[Load, Store, Exchange, CompareExchange]),
        _ => None,
    }
}

fn scan(parts: &[&str]) -> Option<Scan> {
    match parts {
        ["clustered", size] => size.parse().ok().map(Scan::Clustered),
        [scan] => find(scan, &[Scan::Reduce, Scan::Inclusive, Scan::Exclusive]),
        _ => None,
    }
}
