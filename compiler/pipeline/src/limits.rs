//! What no device can give a kernel. Each device has lower limits, which it checks at the launch.

use crate::KernelError;
use zeolite_abi::{Signature, Target};
use zeolite_ir::{Module, Op, Space};
use zeolite_passes::OptimizedKernel;

/// Per work-item.
const MAX_PRIVATE_BYTES: u128 = 16 << 20;
/// Per group, without the arguments.
const MAX_LOCAL_BYTES: u128 = 16 << 20;

pub(crate) fn check_signature(signature: &Signature, target: Target) -> Result<(), KernelError> {
    if let Target::Nvidia { driver: Some(driver), .. } = target {
        driver.ptx().map_err(zeolite_nvptx::Error::OldDriver)?;
    }
    let sizes = target.sub_group_sizes();
    match signature.required_sub_group_size {
        Some(size) if !sizes.contains(&size) => {
            Err(KernelError::SubGroupSize { size, supported: sizes })
        }
        _ => Ok(()),
    }
}

/// Its body is compact, so it names only the memory that it uses.
pub(crate) fn check_memory(kernel: &OptimizedKernel, module: &Module) -> Result<(), KernelError> {
    let private = kernel.private_bytes().into();
    let globals = kernel.body().values.values().filter_map(|inst| match inst.op {
        Op::Global(global) => Some(&module.globals[global]),
        _ => None,
    });
    let local =
        globals.filter(|data| data.space == Space::Local).map(|data| u128::from(data.size)).sum();
    let demands: [(_, u128, _); 2] =
        [("private", private, MAX_PRIVATE_BYTES), ("local", local, MAX_LOCAL_BYTES)];
    match demands.into_iter().find(|(_, needed, limit)| needed > limit) {
        Some((space, needed, limit)) => Err(KernelError::Memory { space, needed, limit }),
        None => Ok(()),
    }
}
