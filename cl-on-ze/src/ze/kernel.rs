//! Kernels.

use super::{ZeHandle, ZeModule, chain_if, list_of, typed};
use crate::Result;
use level_zero_sys::zeolite::*;
use level_zero_sys::*;
use opencl_sys::{CL_INVALID_GLOBAL_OFFSET, CL_INVALID_GLOBAL_WORK_SIZE, CL_INVALID_KERNEL_NAME};
use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::sync::Arc;

pub struct ZeKernel {
    pub(super) raw: ZeHandle<_ze_kernel_handle_t>,
    module: Arc<ZeModule>,
    /// The range that the driver has, which most launches repeat.
    range: Option<(NdRange, ze_group_count_t)>,
    /// The arguments that the driver takes for buffers.
    buffers: u64,
}

/// The work-items of a launch. Unused dimensions have size 1.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct NdRange {
    pub dimensions: u32,
    pub size: [u64; 3],
    pub offset: [u64; 3],
    /// `None` leaves it to the driver.
    pub group: Option<[u32; 3]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ParameterKind {
    Value,
    Global,
    Constant,
    Local,
    Image,
    Sampler,
}

/// What is known of a kernel's parameter.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Parameter {
    pub kind: Option<ParameterKind>,
    pub size: Option<usize>,
}

#[derive(Clone)]
pub struct KernelProperties {
    pub parameters: Vec<Parameter>,
    pub required_group: Option<[u32; 3]>,
    /// Zero if there is no requirement.
    pub required_sub_group_size: u32,
    pub required_sub_groups: u32,
    pub sub_group_size: u32,
    /// `None` if the driver does not tell.
    pub max_group_size: Option<u32>,
    pub local_bytes: u32,
    pub private_bytes: u32,
    pub spill_bytes: u32,
}

impl ZeKernel {
    pub fn new(module: &Arc<ZeModule>, name: &str) -> Result<Self> {
        let name = CString::new(name)
            .map_err(|_| error!(CL_INVALID_KERNEL_NAME, "kernel_name", "it holds a zero byte"))?;
        let description =
            typed!(ze_kernel_desc_t, ZE_STRUCTURE_TYPE_KERNEL_DESC, pKernelName: name.as_ptr());
        let mut raw = null_mut();
        // SAFETY: the handle and the description are valid.
        unsafe { call!(kernel.pfnCreate(module.raw.0, &description, &mut raw)) }?;
        Ok(Self { raw: ZeHandle(raw), module: module.clone(), range: None, buffers: 0 })
    }

    pub fn properties(&self) -> Result<KernelProperties> {
        let mut limit = typed!(
            ze_kernel_max_group_size_properties_ext_t,
            ZE_STRUCTURE_TYPE_KERNEL_MAX_GROUP_SIZE_EXT_PROPERTIES
        );
        let all = self.query(&mut limit)?;
        let required = [all.requiredGroupSizeX, all.requiredGroupSizeY, all.requiredGroupSizeZ];
        Ok(KernelProperties {
            parameters: match self.module.context.driver.has.kernel_arguments {
                true => self.parameters()?,
                false => vec![Parameter::default(); all.numKernelArgs as usize],
            },
            required_group: (required[0] != 0).then_some(required),
            required_sub_group_size: all.requiredSubgroupSize,
            required_sub_groups: all.requiredNumSubGroups,
            sub_group_size: all.maxSubgroupSize.max(1),
            max_group_size: Some(limit.maxGroupSize).filter(|&size| size != 0),
            local_bytes: all.localMemSize,
            private_bytes: all.privateMemSize,
            spill_bytes: all.spillMemSize,
        })
    }

    fn query<T>(&self, chained: &mut T) -> Result<ze_kernel_properties_t> {
        let mut properties = typed!(ze_kernel_properties_t, ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES);
        properties.pNext = chain_if(true, chained);
        // SAFETY: the handle is valid, and our callers chain structures that belong to this call.
        unsafe { call!(kernel.pfnGetProperties(self.raw.0, &mut properties)) }?;
        Ok(properties)
    }

    fn parameters(&self) -> Result<Vec<Parameter>> {
        let arguments = list_of(ze_zeolite_argument_t::default(), |count, items| {
            let mut query = ze_zeolite_kernel_arguments_t {
                count: *count,
                pArguments: items,
                ..Default::default()
            };
            self.query(&mut query)?;
            *count = query.count;
            Ok(())
        })?;
        let describe = |argument: &ze_zeolite_argument_t| Parameter {
            size: Some(argument.size as usize).filter(|&size| size != 0),
            kind: match argument.kind {
                ZE_ZEOLITE_ARGUMENT_KIND_VALUE => Some(ParameterKind::Value),
                ZE_ZEOLITE_ARGUMENT_KIND_GLOBAL => Some(ParameterKind::Global),
                ZE_ZEOLITE_ARGUMENT_KIND_CONSTANT => Some(ParameterKind::Constant),
                ZE_ZEOLITE_ARGUMENT_KIND_LOCAL => Some(ParameterKind::Local),
                ZE_ZEOLITE_ARGUMENT_KIND_IMAGE => Some(ParameterKind::Image),
                ZE_ZEOLITE_ARGUMENT_KIND_SAMPLER => Some(ParameterKind::Sampler),
                _ => None,
            },
        };
        Ok(arguments.iter().map(describe).collect())
    }

    pub fn set_argument(&mut self, index: usize, value: &[u8]) -> Result<()> {
        let (size, start) = (value.len(), value.as_ptr().cast());
        // SAFETY: the handle is valid and the value has that size.
        unsafe { call!(kernel.pfnSetArgumentValue(self.raw.0, index as u32, size, start)) }
    }

    pub fn set_local_argument(&mut self, index: usize, size: usize) -> Result<()> {
        // SAFETY: the handle is valid, and local memory has no value.
        unsafe { call!(kernel.pfnSetArgumentValue(self.raw.0, index as u32, size, null())) }
    }

    /// Lets the kernel follow pointers that are not its arguments.
    pub fn allow_indirect_access(&mut self) -> Result<()> {
        let all = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
        // SAFETY: the handle is valid.
        unsafe { call!(kernel.pfnSetIndirectAccess(self.raw.0, all)) }
    }

    /// Says which arguments are buffers, as a bit for each of the first, to a driver that can use it.
    pub fn set_buffers(&mut self, arguments: u64) -> Result<()> {
        if self.buffers != arguments && self.module.context.driver.has.kernel_buffers {
            self.hint(&mut ze_zeolite_kernel_buffers_desc_t { arguments, ..Default::default() })?;
            self.buffers = arguments;
        }
        Ok(())
    }

    /// Tells the driver's checker how far a buffer reaches, until the argument is set again.
    pub fn declare_bounds(&mut self, index: usize, size: usize, is_read_only: bool) -> Result<()> {
        if self.module.context.driver.has.kernel_buffers {
            self.hint(&mut ze_zeolite_kernel_bounds_desc_t {
                argument: index as u32,
                size: size as u64,
                readOnly: is_read_only.into(),
                ..Default::default()
            })?;
        }
        Ok(())
    }

    /// Returns the group counts to launch with.
    pub(super) fn set_range(&mut self, range: &NdRange) -> Result<ze_group_count_t> {
        if let Some((_, groups)) = self.range.filter(|(last, _)| last == range) {
            return Ok(groups);
        }
        let had_offset = self.range.take().is_some_and(|(last, _)| last.offset != [0; 3]);
        let [x, y, z] = match self.module.context.driver.has.kernel_range {
            true => self.set_whole_range(range).map(|()| [1; 3]),
            false => self.set_uniform_range(range, had_offset),
        }?;
        let groups = ze_group_count_t { groupCountX: x, groupCountY: y, groupCountZ: z };
        Ok(self.range.insert((*range, groups)).1)
    }

    fn set_whole_range(&mut self, range: &NdRange) -> Result<()> {
        self.hint(&mut ze_zeolite_kernel_range_desc_t {
            dimensions: range.dimensions,
            groupSize: range.group.unwrap_or_default(),
            globalSize: range.size,
            globalOffset: range.offset,
            ..Default::default()
        })
    }

    fn hint<T>(&mut self, chained: &mut T) -> Result<()> {
        let mut hint =
            typed!(ze_scheduling_hint_exp_desc_t, ZE_STRUCTURE_TYPE_SCHEDULING_HINT_EXP_DESC);
        hint.pNext = chain_if(true, chained);
        // SAFETY: the handle is valid, and our callers chain structures that belong to this call.
        unsafe { call!(kernel_exp.pfnSchedulingHintExp(self.raw.0, &mut hint)) }
    }

    /// With the standard calls, which take 32-bit sizes and whole groups.
    fn set_uniform_range(&mut self, range: &NdRange, had_offset: bool) -> Result<[u32; 3]> {
        let narrow = |values: [u64; 3], code, parameter| {
            let error =
                |_| error!(code, parameter, "this driver takes only 32 bits, not {values:?}");
            let [x, y, z] = values.map(|value| u32::try_from(value).map_err(error));
            Result::Ok([x?, y?, z?])
        };
        let size @ [x, y, z] = narrow(range.size, CL_INVALID_GLOBAL_WORK_SIZE, "global_work_size")?;
        let offset = narrow(range.offset, CL_INVALID_GLOBAL_OFFSET, "global_work_offset")?;
        let (kernel, mut group) = (self.raw.0, range.group.unwrap_or_default());
        // SAFETY: the handle is valid and the results have room.
        unsafe {
            if range.group.is_none() {
                let [width, height, depth] = &mut group;
                call!(kernel.pfnSuggestGroupSize(kernel, x, y, z, width, height, depth))?;
            }
            call!(kernel.pfnSetGroupSize(kernel, group[0], group[1], group[2]))?;
            if had_offset || offset != [0; 3] {
                call!(kernel_exp.pfnSetGlobalOffsetExp(kernel, offset[0], offset[1], offset[2]))?;
            }
        }
        Ok([0, 1, 2].map(|d| size[d] / group[d].max(1)))
    }
}

impl Drop for ZeKernel {
    fn drop(&mut self) {
        // SAFETY: `core` waits for the kernel's launches.
        let _ = unsafe { call!(kernel.pfnDestroy(self.raw.0)) };
    }
}
