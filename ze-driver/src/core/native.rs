//! Modules that run the machine code in one of Intel's binaries as it is.

use super::variables::Variables;
use super::{Device, Error, Result, checks};
use zeolite_abi::zebin::Native;
use zeolite_abi::{GenInput, GenPatch, GenSurface, KernelCode, MachineCode, ModuleImage};
use zeolite_jobs::Queue;

/// The binary's own code, or `None` if its SPIR-V is to be built.
pub(super) fn load(device: &Device, binary: &[u8]) -> Result<Option<Native>> {
    let Some(product) = device.hal.intel_product() else { return Ok(None) };
    let has_spirv = || Queue::shared().extract(binary).is_ok();
    match Queue::shared().load_native(binary, product) {
        Ok(Some(_)) if checks::debugging(product.target).is_some() && has_spirv() => Ok(None),
        Ok(Some(native)) => {
            if checks::debugging(product.target).is_some() {
                tracing::warn!(
                    "a binary has machine code but no SPIR-V, so its kernels are not checked"
                );
            }
            tracing::debug!("a binary's own machine code is loaded");
            Ok(Some(native))
        }
        Ok(None) => Ok(None),
        Err(why) if has_spirv() => {
            tracing::info!("{why}; its SPIR-V is built instead");
            Ok(None)
        }
        Err(why) => Err(Error::NativeBinary(why)),
    }
}

/// The code with the addresses of the module's variables, or `None` if it is our own compiler's.
pub(super) fn link(
    code: &KernelCode,
    image: &ModuleImage,
    variables: &Variables,
) -> Option<KernelCode> {
    if !matches!(&code.machine, MachineCode::Gen(machine) if machine.native.is_some()) {
        return None;
    }
    let mut code = code.clone();
    let MachineCode::Gen(machine) = &mut code.machine else { return None };
    let address = |variable: u32| variables.address(variable as usize);
    for GenPatch { offset, bytes, variable, addend } in &machine.native.as_ref()?.patches {
        let value = address(*variable).wrapping_add_signed(*addend).to_le_bytes();
        let part = &value[bytes.start.into()..bytes.end.into()];
        machine.instructions[*offset as usize..][..part.len()].copy_from_slice(part);
    }
    for placed in &mut machine.inputs {
        if let GenInput::Variable(variable) = placed.input {
            placed.input = GenInput::Literal(address(variable));
        }
    }
    for surface in &mut machine.surfaces {
        if let GenSurface::Variable(variable) = *surface {
            let bytes = image.variables.get(variable as usize).map_or(0, |variable| variable.size);
            *surface = GenSurface::Fixed { address: address(variable), bytes };
        }
    }
    Some(code)
}
