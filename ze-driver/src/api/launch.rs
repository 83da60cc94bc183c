//! Appending launches to a list.

use super::append::{EventArray, List, Signal};
use super::entry::FromC;
use super::kernel::set_argument;
use super::prelude::*;
use zeolite_abi::ArgumentKind;

pub fn check_launch(list: &CommandList, kernel: &Kernel) -> Result {
    if list.group == QueueGroup::Copy {
        return Err(Error::ListType("a list of the copy group cannot launch kernels"))
            .of("hCommandList");
    }
    let is_same = kernel.loaded.device.is_same_hardware(list.device);
    ensure(is_same, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the kernel was built for another device")
        .of("hKernel")
}

pub fn counts(groups: &ze_group_count_t) -> [u32; 3] {
    [groups.groupCountX, groups.groupCountY, groups.groupCountZ]
}

fn launch(
    list: &List,
    kernel: &Kernel,
    grid: Grid,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    check_launch(list, kernel)?;
    let waits = Event::find_all(waits.counted(count), "phWaitEvents")?;
    list.append_launch(kernel, grid, waits, signal).of("pLaunchFuncArgs")
}

/// A launch must not skip a parameter that it does not know.
fn grid_with(groups: &ze_group_count_t, parameters: Chain) -> Result<Grid> {
    let mut cooperative = false;
    for link in parameters.links() {
        let given = link.read::<ze_command_list_append_launch_kernel_param_cooperative_desc_t>();
        let given = given.ok_or_else(|| link.unknown(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE))?;
        cooperative = given.isCooperative != 0;
    }
    Ok(Grid::Direct { counts: counts(groups), cooperative })
}

pub fn zeCommandListAppendLaunchKernel(
    list: List,
    kernel: Arc<Kernel>,
    groups: &ze_group_count_t,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    let grid = Grid::Direct { counts: counts(groups), cooperative: false };
    launch(&list, &kernel, grid, signal, count, waits)
}

pub fn zeCommandListAppendLaunchCooperativeKernel(
    list: List,
    kernel: Arc<Kernel>,
    groups: &ze_group_count_t,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    let grid = Grid::Direct { counts: counts(groups), cooperative: true };
    launch(&list, &kernel, grid, signal, count, waits)
}

pub fn zeCommandListAppendLaunchKernelWithParameters(
    list: List,
    kernel: Arc<Kernel>,
    groups: &ze_group_count_t,
    parameters: Chain,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    launch(&list, &kernel, grid_with(groups, parameters)?, signal, count, waits)
}

/// Threads may launch one kernel in this way at once, so each sets the arguments of a duplicate.
pub fn zeCommandListAppendLaunchKernelWithArguments(
    list: List,
    kernel: Arc<Kernel>,
    groups: ze_group_count_t,
    size: ze_group_size_t,
    values: Array<*mut c_void>,
    parameters: Chain,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    let (grid, own) = (grid_with(&groups, parameters)?, kernel.duplicate());
    own.set_group_size([size.groupSizeX, size.groupSizeY, size.groupSizeZ]).of("groupSizes")?;
    let arguments = &kernel.loaded.signature().arguments;
    let values = if arguments.is_empty() {
        &[]
    } else {
        values.required(arguments.len()).of("pArguments")?
    };
    for ((index, argument), &value) in (0..).zip(arguments).zip(values) {
        // SAFETY: each pointer is null, or leads to its argument or to the size of its local memory.
        let (size, value) = unsafe {
            let size = match argument.kind {
                ArgumentKind::Local => {
                    *<&usize>::from_c(value.cast_const().cast()).of("pArguments")?
                }
                _ => argument.size as usize,
            };
            (size, Array::<u8>::from_c(value.cast_const())?)
        };
        set_argument(&own, index, size, value)?;
    }
    launch(&list, &own, grid, signal, count, waits)?;
    kernel.adopt(own);
    Ok(())
}

pub fn zeCommandListAppendLaunchKernelIndirect(
    list: List,
    kernel: Arc<Kernel>,
    Address(counts): Address,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    let grid = Grid::Indirect(IndirectGroups { counts, one_of: None });
    launch(&list, &kernel, grid, signal, count, waits)
}

pub fn zeCommandListAppendLaunchMultipleKernelsIndirect(
    list: List,
    kernel_count: u32,
    kernels: Array<Handle<Kernel>>,
    Address(total): Address,
    Address(counts): Address,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    let kernels = Kernel::find_all(kernels.required(kernel_count as usize), "phKernels")?;
    let mut launches = Vec::new();
    for (position, kernel) in (0..).zip(kernels) {
        check_launch(&list, &kernel)?;
        let counts = counts + u64::from(position) * size_of::<ze_group_count_t>() as u64;
        launches.push(
            kernel.launch_indirect(IndirectGroups { counts, one_of: Some((position, total)) })?,
        );
    }
    let waits = Event::find_all(waits.counted(count), "phWaitEvents")?;
    Ok(list.append_all(launches, waits, signal)?)
}
