//! Runs a kernel on the first device. The kernel is spelled out in SPIR-V, so that no clang is needed.

use crate::driver::{LoadedDriver, call};
use anyhow::{Context, Result, ensure};
use level_zero_sys::*;
use spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionModel, MemoryModel, Op, StorageClass,
};
use std::ptr::null_mut;

/// `kernel void sqr(global ulong *out) { size_t i = get_global_id(0); out[i] = i * i; }`
pub fn spirv() -> Vec<u8> {
    let [
        void,
        ulong,
        ulong3,
        input,
        global,
        signature,
        id,
        kernel,
        out,
        block,
        ids,
        i,
        square,
        slot,
        bound,
    ] = std::array::from_fn(|index| index as u32 + 1);
    let instructions: &[(Op, &[u32])] = &[
        (Op::Capability, &[Capability::Addresses as u32]),
        (Op::Capability, &[Capability::Kernel as u32]),
        (Op::Capability, &[Capability::Int64 as u32]),
        (Op::MemoryModel, &[AddressingModel::Physical64 as u32, MemoryModel::OpenCL as u32]),
        (
            Op::EntryPoint,
            &[ExecutionModel::Kernel as u32, kernel, u32::from_le_bytes(*b"sqr\0"), id],
        ),
        (Op::Decorate, &[id, Decoration::BuiltIn as u32, BuiltIn::GlobalInvocationId as u32]),
        (Op::TypeVoid, &[void]),
        (Op::TypeInt, &[ulong, 64, 0]),
        (Op::TypeVector, &[ulong3, ulong, 3]),
        (Op::TypePointer, &[input, StorageClass::Input as u32, ulong3]),
        (Op::TypePointer, &[global, StorageClass::CrossWorkgroup as u32, ulong]),
        (Op::TypeFunction, &[signature, void, global]),
        (Op::Variable, &[input, id, StorageClass::Input as u32]),
        (Op::Function, &[void, kernel, 0, signature]),
        (Op::FunctionParameter, &[global, out]),
        (Op::Label, &[block]),
        (Op::Load, &[ulong3, ids, id]),
        (Op::CompositeExtract, &[ulong, i, ids, 0]),
        (Op::IMul, &[ulong, square, i, i]),
        (Op::InBoundsPtrAccessChain, &[global, slot, out, i]),
        (Op::Store, &[slot, square]),
        (Op::Return, &[]),
        (Op::FunctionEnd, &[]),
    ];
    let mut words = vec![spirv::MAGIC_NUMBER, 0x0001_0000, 0, bound, 0];
    for &(op, operands) in instructions {
        words.push((operands.len() as u32 + 1) << 16 | op as u32);
        words.extend(operands);
    }
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// Nothing is destroyed: the process ends next.
pub fn run() -> Result<String> {
    const GROUP: u32 = 64;
    const ITEMS: usize = 64 * GROUP as usize;
    let (driver, spirv) = (LoadedDriver::load()?, spirv());
    let device = *driver.devices()?.first().context("there is no device")?;
    let context_desc =
        ze_context_desc_t { stype: ZE_STRUCTURE_TYPE_CONTEXT_DESC, ..Default::default() };
    let host_desc = ze_host_mem_alloc_desc_t {
        stype: ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC,
        ..Default::default()
    };
    let module_desc = ze_module_desc_t {
        stype: ZE_STRUCTURE_TYPE_MODULE_DESC,
        format: ZE_MODULE_FORMAT_IL_SPIRV,
        inputSize: spirv.len(),
        pInputModule: spirv.as_ptr(),
        ..Default::default()
    };
    let kernel_desc = ze_kernel_desc_t {
        stype: ZE_STRUCTURE_TYPE_KERNEL_DESC,
        pKernelName: c"sqr".as_ptr(),
        ..Default::default()
    };
    let queue_desc = ze_command_queue_desc_t {
        stype: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
        mode: ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
        ..Default::default()
    };
    let groups =
        ze_group_count_t { groupCountX: ITEMS as u32 / GROUP, groupCountY: 1, groupCountZ: 1 };
    let (mut context, mut module, mut log, mut kernel) =
        (null_mut(), null_mut(), null_mut(), null_mut());
    let (mut list, mut memory) = (null_mut(), null_mut());
    // SAFETY: the calls follow the specification, and the memory is read after the synchronous launch.
    let squares = unsafe {
        call!(driver.context.pfnCreate(driver.handle, &context_desc, &mut context))?;
        call!(driver.module.pfnCreate(context, device, &module_desc, &mut module, &mut log))
            .or_else(|error| {
                let mut characters = [0; 4096];
                call!(driver.log.pfnGetString(
                    log,
                    &mut characters.len(),
                    characters.as_mut_ptr()
                ))?;
                Err(error.context(array_text(&characters)))
            })?;
        call!(driver.kernel.pfnCreate(module, &kernel_desc, &mut kernel))?;
        call!(driver.memory.pfnAllocHost(context, &host_desc, ITEMS * 8, 8, &mut memory))?;
        call!(driver.kernel.pfnSetArgumentValue(kernel, 0, 8, (&raw const memory).cast()))?;
        call!(driver.kernel.pfnSetGroupSize(kernel, GROUP, 1, 1))?;
        call!(driver.list.pfnCreateImmediate(context, device, &queue_desc, &mut list))?;
        call!(driver.list.pfnAppendLaunchKernel(list, kernel, &groups, null_mut(), 0, null_mut()))?;
        std::slice::from_raw_parts(memory.cast::<u64>(), ITEMS)
    };
    ensure!((0..).zip(squares).all(|(i, &square)| square == i * i), "a kernel gave wrong results");
    Ok("ran a kernel".into())
}
