//! Modules.

use super::{ZeContext, ZeDevice, ZeHandle, chain_if, list_of, typed};
use crate::Result;
use level_zero_sys::zeolite::*;
use level_zero_sys::*;
use std::ffi::{CString, c_void};
use std::ptr::{from_ref, null, null_mut};
use std::sync::Arc;

pub struct ZeModule {
    pub(super) raw: ZeHandle<_ze_module_handle_t>,
    pub(super) context: Arc<ZeContext>,
}

/// One SPIR-V module and how to build it.
pub struct SpirvInput<'a> {
    pub spirv: &'a [u8],
    pub flags: CString,
    /// Specialization constants: ids and zero-extended values.
    pub constants: &'a [(u32, u64)],
}

fn description(format: ze_module_format_t, input: &[u8]) -> ze_module_desc_t {
    typed!(
        ze_module_desc_t,
        ZE_STRUCTURE_TYPE_MODULE_DESC,
        format: format,
        inputSize: input.len(),
        pInputModule: input.as_ptr(),
        pBuildFlags: c"".as_ptr(),
    )
}

impl ZeModule {
    /// Builds and links one or more units, and adds what the driver says to `log`.
    pub fn build(
        context: &Arc<ZeContext>,
        device: &ZeDevice,
        units: &[SpirvInput],
        log: &mut String,
    ) -> Result<Self> {
        let split = |unit: &SpirvInput| -> (Vec<u32>, Vec<*const c_void>) {
            unit.constants.iter().map(|(id, value)| (*id, from_ref(value).cast::<c_void>())).unzip()
        };
        let mut lists: Vec<_> = units.iter().map(split).collect();
        let constants: Vec<_> = (lists.iter_mut())
            .map(|(ids, values)| ze_module_constants_t {
                numConstants: ids.len() as u32,
                pConstantIds: ids.as_ptr(),
                pConstantValues: values.as_mut_ptr(),
                ..Default::default()
            })
            .collect();
        let sizes: Vec<_> = units.iter().map(|unit| unit.spirv.len()).collect();
        let mut inputs: Vec<_> = units.iter().map(|unit| unit.spirv.as_ptr()).collect();
        let mut flags: Vec<_> = units.iter().map(|unit| unit.flags.as_ptr()).collect();
        let mut constants: Vec<_> = constants.iter().map(from_ref).collect();
        let mut program = typed!(
            ze_module_program_exp_desc_t,
            ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC,
            count: units.len() as u32,
            inputSizes: sizes.as_ptr(),
            pInputModules: inputs.as_mut_ptr(),
            pBuildFlags: flags.as_mut_ptr(),
            pConstants: constants.as_mut_ptr(),
        );
        if units.len() > 1 && !context.driver.has.static_linking {
            *log += "error: this Level Zero driver cannot link modules\n";
            return Err(error!(
                opencl_sys::CL_INVALID_OPERATION,
                "input_programs", "this Level Zero driver cannot link modules"
            ));
        }
        let description = ze_module_desc_t {
            pNext: chain_if(units.len() > 1, &mut program),
            pBuildFlags: flags[0],
            pConstants: constants[0],
            ..description(ZE_MODULE_FORMAT_IL_SPIRV, units[0].spirv)
        };
        let module = Self::create(context, device, &description, log)?;
        module.check_imports_resolved(log)?;
        Ok(module)
    }

    /// Loads what [`native_binary`](Self::native_binary) returned.
    pub fn load(context: &Arc<ZeContext>, device: &ZeDevice, binary: &[u8]) -> Result<Self> {
        let description = description(ZE_MODULE_FORMAT_NATIVE, binary);
        let module = Self::create(context, device, &description, &mut String::new())?;
        module.check_imports_resolved(&mut String::new()).map(|()| module)
    }

    fn create(
        context: &Arc<ZeContext>,
        device: &ZeDevice,
        description: &ze_module_desc_t,
        log: &mut String,
    ) -> Result<Self> {
        let (mut raw, mut written) = (null_mut(), null_mut());
        // SAFETY: the handles are valid, and all that the description points at is borrowed by
        // our caller.
        unsafe {
            let (context, device) = (context.raw.0, device.raw.0);
            let result =
                call!(module.pfnCreate(context, device, description, &mut raw, &mut written));
            *log += &take_log(written);
            result?;
        }
        Ok(Self { raw: ZeHandle(raw), context: context.clone() })
    }

    /// Level Zero lets a module wait for its imports. Linking it alone makes the driver name them.
    fn check_imports_resolved(&self, log: &mut String) -> Result<()> {
        if self.properties()?.0 & ZE_MODULE_PROPERTY_FLAG_IMPORTS == 0 {
            return Ok(());
        }
        let (mut modules, mut written) = ([self.raw.0], null_mut());
        // SAFETY: the array holds one valid handle.
        unsafe {
            let result = call!(module.pfnDynamicLink(1, modules.as_mut_ptr(), &mut written));
            *log += &take_log(written);
            result
        }
    }

    /// The flags, and the size of the program-scope variables if the driver tells it.
    fn properties(&self) -> Result<(ze_module_property_flags_t, u64)> {
        let mut own = ze_zeolite_module_properties_t::default();
        let mut properties = typed!(ze_module_properties_t, ZE_STRUCTURE_TYPE_MODULE_PROPERTIES);
        properties.pNext = chain_if(self.context.driver.has.module_info, &mut own);
        // SAFETY: the handle and the chain are valid.
        unsafe { call!(module.pfnGetProperties(self.raw.0, &mut properties)) }?;
        Ok((properties.flags, own.variableBytes))
    }

    pub fn variable_bytes(&self) -> Result<u64> {
        Ok(self.properties()?.1)
    }

    /// The device address and the size of a program-scope variable.
    pub fn variable(&self, name: &[u8]) -> Result<(usize, usize)> {
        let name = CString::new(name)
            .map_err(|_| error!(opencl_sys::CL_INVALID_VALUE, "name", "it holds a zero byte"))?;
        let (mut size, mut address) = (0, null_mut());
        // SAFETY: the handle and the name are valid.
        unsafe {
            call!(module.pfnGetGlobalPointer(self.raw.0, name.as_ptr(), &mut size, &mut address))
        }
        .map_err(|_| {
            error!(
                opencl_sys::CL_INVALID_ARG_VALUE,
                "name", "the program has no variable named {name:?}"
            )
        })?;
        Ok((address as usize, size))
    }

    pub fn function(&self, name: &[u8]) -> Result<u64> {
        let name = CString::new(name)
            .map_err(|_| error!(opencl_sys::CL_INVALID_VALUE, "name", "it holds a zero byte"))?;
        let mut address = null_mut();
        // SAFETY: the handle and the name are valid.
        unsafe { call!(module.pfnGetFunctionPointer(self.raw.0, name.as_ptr(), &mut address)) }
            .map_err(|_| {
                error!(
                    opencl_sys::CL_INVALID_ARG_VALUE,
                    "name", "no pointer names a function {name:?} of the program"
                )
            })?;
        Ok(address as u64)
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        // SAFETY: the array has the given length, and the names live as long as the module.
        unsafe {
            let get =
                |count: &mut u32, names| call!(module.pfnGetKernelNames(self.raw.0, count, names));
            Ok(list_of(null(), get)?.into_iter().map(|name| pointer_text(name)).collect())
        }
    }

    pub fn native_binary(&self) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the buffer has the size that the driver asked for.
        unsafe {
            call!(module.pfnGetNativeBinary(self.raw.0, &mut size, null_mut()))?;
            let mut binary = vec![0; size];
            call!(module.pfnGetNativeBinary(self.raw.0, &mut size, binary.as_mut_ptr()))?;
            Ok(binary)
        }
    }
}

impl Drop for ZeModule {
    fn drop(&mut self) {
        // SAFETY: every kernel held a reference to its module.
        let _ = unsafe { call!(module.pfnDestroy(self.raw.0)) };
    }
}

/// Lets the driver get its compiler ready for a module of about this many kernels.
pub fn expect_module(context: &Arc<ZeContext>, device: &ZeDevice, kernels: usize) {
    if context.driver.has.module_hint {
        let mut hint =
            ze_zeolite_module_hint_desc_t { kernels: kernels as u32, ..Default::default() };
        // Loaders refuse an empty input.
        let mut description = description(ZE_MODULE_FORMAT_IL_SPIRV, &[0; 4]);
        description.pNext = chain_if(true, &mut hint);
        let _ = ZeModule::create(context, device, &description, &mut String::new());
    }
}

/// The ids and sizes of a module's specialization constants, if the driver can tell.
pub fn specialization_constants(
    context: &Arc<ZeContext>,
    device: &ZeDevice,
    spirv: &[u8],
) -> Option<Vec<(u32, usize)>> {
    let list = |count: &mut u32, items| {
        let mut query = ze_zeolite_module_constants_t {
            count: *count,
            pConstants: items,
            ..Default::default()
        };
        let mut description = description(ZE_MODULE_FORMAT_IL_SPIRV, spirv);
        description.pNext = chain_if(true, &mut query);
        ZeModule::create(context, device, &description, &mut String::new())?;
        *count = query.count;
        Ok(())
    };
    let constants =
        context.driver.has.module_info.then(|| list_of(Default::default(), list))?.ok()?;
    Some(constants.iter().map(|constant| (constant.id, constant.size as usize)).collect())
}

/// Reads and destroys a build log.
///
/// # Safety
/// `log` is null, or a log that nothing else uses.
unsafe fn take_log(log: ze_module_build_log_handle_t) -> String {
    if log.is_null() {
        return String::new();
    }
    let mut size = 0;
    // SAFETY: the handle is valid, and the buffer is longer than the driver asked for.
    unsafe {
        let _ = call!(log.pfnGetString(log, &mut size, null_mut()));
        let mut text = vec![0; size + 1];
        let _ = call!(log.pfnGetString(log, &mut size, text.as_mut_ptr()));
        let _ = call!(log.pfnDestroy(log));
        pointer_text(text.as_ptr())
    }
}
