//! What the optimiser may assume about the launches of a kernel.

use crate::edit::split_displacement;
use zeolite_abi::{
    Argument, Assumptions, CPU_MAX_GROUP_SIZE, ImageFormat, KnownArguments, Signature, Target,
    Variant,
};
use zeolite_ir::{Builtin, Function, Global, Module, Space, Type, Value};

/// The default assumes nothing.
#[derive(Clone, Debug, Default)]
pub struct PassConfig {
    /// The enqueued size of every group.
    pub group_size: Option<[u32; 3]>,
    /// The one that the source demands.
    pub required_group_size: Option<[u32; 3]>,
    /// No group is smaller than its enqueued size.
    pub whole_groups: bool,
    pub sub_group_size: Option<u32>,
    /// Global ids stay below this.
    pub id_limit: Option<u64>,
    /// No pointer argument, image or module variable leads to a larger array.
    pub extent_limit: Option<u64>,
    /// What the function's first parameters stand for.
    pub arguments: Vec<Argument>,
    pub known: KnownArguments,
    /// A bit for each of a callee's first parameters, set for those that point into private variables
    /// of which no two are the same.
    pub disjoint_params: u64,
    /// Compile time counts for more than the last of the speed: unroll little.
    pub quick: bool,
    pub target: Option<Target>,
    /// Floating-point results may still change, as far as the flags of their instructions allow.
    pub may_change_floats: bool,
    /// Nothing is concluded from a value being undefined, since checks will look for its uses.
    pub keeps_uninitialised: bool,
    /// From [`add_group_scratch`](crate::add_group_scratch). Without it, group operations stay.
    pub group_scratch: Option<Global>,
    /// Sees the function after each pass, with the pass's name.
    pub observer: Option<fn(&str, &Function, &Module)>,
}

impl PassConfig {
    pub fn new(signature: &Signature, target: Target, variant: Variant) -> Self {
        let granted = Assumptions::granted(signature, variant);
        Self {
            group_size: granted.group_size,
            whole_groups: granted.whole_groups,
            sub_group_size: signature.required_sub_group_size,
            id_limit: granted.id_limit,
            extent_limit: granted.extent_limit,
            arguments: signature.arguments.clone(),
            known: granted.arguments,
            // Only on the CPU is general code sure to be replaced once it proves hot.
            quick: matches!(target, Target::Cpu(_)) && !variant.tuned,
            target: Some(target),
            required_group_size: signature.required_group_size,
            ..Self::default()
        }
    }

    /// What all variants of the kernel have in common, for the passes that may change its results.
    pub(crate) fn common_to_variants(&self) -> Self {
        Self {
            group_size: self.required_group_size,
            whole_groups: false,
            id_limit: None,
            extent_limit: None,
            known: KnownArguments::default(),
            quick: matches!(self.target, Some(Target::Cpu(_))),
            may_change_floats: true,
            ..self.clone()
        }
    }

    pub(crate) fn is_tuned_for_cpu(&self) -> bool {
        matches!(self.target, Some(Target::Cpu(_))) && !self.quick
    }

    /// For a function that the kernel calls, whose parameters are not the kernel's.
    pub fn for_callee(&self) -> Self {
        Self {
            arguments: Vec::new(),
            known: KnownArguments::default(),
            disjoint_params: 0,
            ..self.clone()
        }
    }

    /// Where in the argument block an address lies, if that is fixed.
    pub fn argument_offset(&self, f: &Function, address: Value) -> Option<u32> {
        if f.ty(address) != Type::Ptr(Space::Argument) {
            return None;
        }
        let (base, offset) = split_displacement(f, address);
        let argument = self.arguments.get(f.params().iter().position(|&param| param == base)?)?;
        let offset = u32::try_from(offset).ok().filter(|&offset| offset < argument.size)?;
        Some(argument.offset + offset)
    }

    /// The word at an address in an image's descriptor, if the image's format is known and decides it.
    pub(crate) fn descriptor_word(&self, f: &Function, address: Value) -> Option<u32> {
        if f.ty(address) != Type::Ptr(Space::Constant) {
            return None;
        }
        let (base, offset) = split_displacement(f, address);
        let mut keys = ImageFormat::key_offsets(&self.arguments);
        let (_, key_offset) = keys.find(|&(index, _)| f.params()[index] == base)?;
        let format = ImageFormat::from_key(self.known.value_at(key_offset, 8)?)?;
        format.descriptor_word(offset.try_into().ok()?)
    }

    /// The least and the greatest value of a builtin, if it is bounded.
    pub fn bounds(&self, builtin: Builtin) -> Option<(u64, u64)> {
        let largest = u64::from(CPU_MAX_GROUP_SIZE);
        let size = |d: u8| self.group_size.map(|size| u64::from(size[usize::from(d)]).max(1));
        let items = (0..3).try_fold(1, |all: u64, d| all.checked_mul(size(d)?));
        let lanes = self.sub_group_size.map(|lanes| u64::from(lanes).max(1));
        let most_lanes = lanes.unwrap_or(u32::BITS.into());
        let most_sub_groups = items.unwrap_or(largest).div_ceil(lanes.unwrap_or(1));
        let whole = items.zip(lanes).filter(|_| self.whole_groups);
        Some(match builtin {
            Builtin::GlobalId(_) | Builtin::GlobalOffset(_) => (0, self.id_limit? - 1),
            Builtin::GlobalSize(_) => (1, self.id_limit?),
            Builtin::GroupId(d) => (0, (self.id_limit? - 1) / size(d).unwrap_or(1)),
            Builtin::GroupCount(d) => (1, self.id_limit?.div_ceil(size(d).unwrap_or(1))),
            Builtin::LocalId(d) => (0, size(d).unwrap_or(largest) - 1),
            Builtin::GroupSize(d) if !self.whole_groups => (1, size(d).unwrap_or(largest)),
            Builtin::GroupSize(d) | Builtin::EnqueuedGroupSize(d) => {
                size(d).map_or((1, largest), |size| (size, size))
            }
            Builtin::Dimensions => (1, 3),
            Builtin::SubGroupId => (0, most_sub_groups - 1),
            Builtin::SubGroupLocalId => (0, most_lanes - 1),
            Builtin::SubGroupSize => match whole {
                Some((items, lanes)) if items.is_multiple_of(lanes) => (lanes, lanes),
                _ => (1, most_lanes),
            },
            Builtin::SubGroupMaxSize => (lanes.unwrap_or(1), most_lanes),
            Builtin::SubGroupCount => (whole.map_or(1, |_| most_sub_groups), most_sub_groups),
            Builtin::PrintBuffer => return None,
        })
    }
}
