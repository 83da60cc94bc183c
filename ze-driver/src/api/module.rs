//! Modules and their build logs.

use super::entry::FromC;
use super::prelude::*;
use zeolite_abi::Unit;

/// A larger input is refused before it is copied.
const MAX_INPUT_BYTES: usize = 1 << 30;

pub struct BuildLog(String);

type LogPlace<'a> = Option<&'a mut Handle<BuildLog>>;

fn give_log(place: LogPlace<'_>, text: &str) -> Result {
    if let Some(place) = place {
        *place = BuildLog(text.replace('\0', " ")).publish()?;
    }
    Ok(())
}

/// One module of a descriptor, as the client gave it.
struct Input {
    bytes: *const u8,
    size: usize,
    flags: *const c_char,
    constants: *const ze_module_constants_t,
}

/// Every pointer of an `Input` comes from a descriptor, so it is null or as the specification says.
impl Input {
    fn of(desc: &ze_module_desc_t) -> Self {
        Self {
            bytes: desc.pInputModule,
            size: desc.inputSize,
            flags: desc.pBuildFlags,
            constants: desc.pConstants,
        }
    }

    fn all_of(program: &ze_module_program_exp_desc_t) -> Result<Vec<Self>> {
        let count = program.count as usize;
        ensure(count != 0, ZE_RESULT_ERROR_INVALID_SIZE, "the program has no modules")
            .of("desc->pNext")?;
        // SAFETY: each is null or has `count` entries.
        let (sizes, modules, flags, constants) = unsafe {
            let (sizes, modules) =
                (Array::from_c(program.inputSizes)?, Array::from_c(program.pInputModules)?);
            (
                sizes,
                modules,
                Array::from_c(program.pBuildFlags)?,
                Array::from_c(program.pConstants)?,
            )
        };
        let (sizes, modules) = (sizes.required(count)?, modules.required(count)?);
        let input = |i: usize| Self {
            bytes: modules[i],
            size: sizes[i],
            flags: flags.optional(count).map_or(std::ptr::null(), |flags| flags[i]),
            constants: constants.optional(count).map_or(std::ptr::null(), |constants| constants[i]),
        };
        Ok((0..count).map(input).collect())
    }

    fn bytes(&self) -> Result<&[u8]> {
        ensure(!self.bytes.is_null(), ZE_RESULT_ERROR_INVALID_NULL_POINTER, "the module is null")
            .of("desc->pInputModule")?;
        ensure(self.size != 0, ZE_RESULT_ERROR_INVALID_SIZE, "the module is empty")
            .of("desc->pInputModule")?;
        ensure(
            self.size <= MAX_INPUT_BYTES,
            ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
            "the module is larger than 1 GiB",
        )
        .of("desc->pInputModule")?;
        // SAFETY: see above.
        Ok(unsafe { std::slice::from_raw_parts(self.bytes, self.size) })
    }

    fn unit(&self) -> Result<Unit> {
        // SAFETY: see above.
        let flags = unsafe { <&CStr>::from_c(self.flags) }.unwrap_or_default();
        let (spirv, options) = (self.bytes()?.to_vec(), flags.to_string_lossy().into());
        Ok(Unit { spirv, options, constants: self.constants()? })
    }

    /// Only the module knows how large each value is. Ids that it lacks are ignored.
    fn constants(&self) -> Result<Vec<(u32, u64)>> {
        // SAFETY: see above.
        let Some(given) = unsafe { self.constants.as_ref() }.filter(|c| c.numConstants != 0) else {
            return Ok(Vec::new());
        };
        // SAFETY: see above.
        let (ids, values) =
            unsafe { (Array::from_c(given.pConstantIds)?, Array::from_c(given.pConstantValues)?) };
        let (count, declared) = (given.numConstants as usize, inspect(self.bytes()?)?);
        let mut constants = Vec::new();
        for (&id, &value) in ids.required(count)?.iter().zip(values.required(count)?) {
            if let Some(constant) = declared.iter().find(|constant| constant.id == id) {
                let (mut bits, size) = ([0; 8], constant.bytes.min(8) as usize);
                // SAFETY: the value is of the constant's type.
                bits[..size]
                    .copy_from_slice(unsafe { Array::<u8>::from_c(value)? }.required(size)?);
                constants.push((id, u64::from_le_bytes(bits)));
            }
        }
        Ok(constants)
    }
}

fn create(
    context: Arc<Context>,
    device: &'static Device,
    mut desc: Descriptor<ze_module_desc_t>,
) -> Result<Module> {
    check_enum(desc.format, ZE_MODULE_FORMAT_NATIVE).of("desc->format")?;
    context.check_has(device).of("hDevice")?;
    if let Some(hint) = desc.extension::<ze_zeolite_module_hint_desc_t>() {
        expect_module(device.info.target, hint.kernels as usize);
        return Ok(Module::empty(context, device)?);
    }
    let own = Input::of(&desc);
    if let Some(query) = desc.output::<ze_zeolite_module_constants_t>() {
        let describe =
            |c: zeolite_abi::SpecConstant| ze_zeolite_constant_t { id: c.id, size: c.bytes };
        let constants: Vec<_> = inspect(own.bytes()?)?.into_iter().map(describe).collect();
        // SAFETY: the extension says that the array has `count` places.
        unsafe { OutArray::from_c(query.pConstants)? }.fill(query.count as usize, &constants);
        query.count = constants.len() as u32;
        return Ok(Module::empty(context, device)?);
    }
    // With a program in the chain, the descriptor's own input is a dummy.
    let inputs =
        desc.extension().map_or_else(|| Ok(vec![own]), |program| Input::all_of(&program))?;
    if desc.format == ZE_MODULE_FORMAT_NATIVE {
        let binaries = inputs.iter().map(Input::bytes).collect::<Result<Vec<_>>>()?;
        return Ok(Module::load(context, device, &binaries)?);
    }
    Ok(Module::build(context, device, inputs.iter().map(Input::unit).collect::<Result<_>>()?)?)
}

pub fn zeModuleCreate(
    context: Arc<Context>,
    device: &'static Device,
    desc: Descriptor<ze_module_desc_t>,
    out: &mut Handle<Module>,
    log: LogPlace<'_>,
) -> Result {
    let outcome = create(context, device, desc);
    give_log(log, outcome.as_ref().err().map_or("", |failure| &*failure.text))?;
    *out = outcome.of("desc")?.publish()?;
    Ok(())
}

pub fn zeModuleDestroy(module: Handle<Module>) -> Result {
    Module::destroy(module).map(drop)
}

pub fn zeModuleDynamicLink(
    count: u32,
    modules: Array<Handle<Module>>,
    log: LogPlace<'_>,
) -> Result {
    let outcome = Module::link(&Module::find_all(modules.required(count as usize), "phModules")?);
    give_log(log, &outcome.as_ref().err().map(Error::to_string).unwrap_or_default())?;
    Ok(outcome?)
}

pub fn zeModuleInspectLinkageExt(
    desc: &mut ze_linkage_inspection_ext_desc_t,
    count: u32,
    modules: Array<Handle<Module>>,
    log: &mut Handle<BuildLog>,
) -> Result {
    check_flags(desc.flags, ZE_LINKAGE_INSPECTION_EXT_FLAG_EXPORTS).of("desc->flags")?;
    let modules = Module::find_all(modules.required(count as usize), "phModules")?;
    let mut text = String::new();
    for (index, module) in modules.iter().enumerate() {
        let mut list = |flag, what, symbols: &mut dyn Iterator<Item = &String>| {
            if desc.flags == 0 || desc.flags & flag != 0 {
                text.extend(symbols.map(|symbol| format!("module {index} {what} {symbol}\n")));
            }
        };
        list(ZE_LINKAGE_INSPECTION_EXT_FLAG_IMPORTS, "imports", &mut module.image.imports.iter());
        list(
            ZE_LINKAGE_INSPECTION_EXT_FLAG_UNRESOLVABLE_IMPORTS,
            "cannot resolve",
            &mut module.unresolved_imports(&modules),
        );
        list(ZE_LINKAGE_INSPECTION_EXT_FLAG_EXPORTS, "exports", &mut module.image.exports.iter());
    }
    give_log(Some(log), &text)
}

pub fn zeModuleGetNativeBinary(module: Arc<Module>, size: &mut usize, out: OutArray<u8>) -> Result {
    // The size is not read: Unified Runtime passes an uninitialised one with the buffer.
    let binary = module.native_binary();
    *size = binary.len();
    out.fill(binary.len(), binary);
    Ok(())
}

pub fn zeModuleGetGlobalPointer(
    module: Arc<Module>,
    name: &CStr,
    size: Option<&mut usize>,
    pointer: Option<&mut *mut c_void>,
) -> Result {
    let (address, bytes) = module.variable(&name.to_string_lossy())?;
    store(size, bytes as usize);
    store(pointer, address as _);
    Ok(())
}

pub fn zeModuleGetFunctionPointer(
    module: Arc<Module>,
    name: &CStr,
    pointer: &mut *mut c_void,
) -> Result {
    *pointer = module.function(&name.to_string_lossy())? as _;
    Ok(())
}

pub fn zeModuleGetKernelNames(
    module: Arc<Module>,
    count: &mut u32,
    out: OutArray<*const c_char>,
) -> Result {
    out.answer(count, &module.kernel_names.iter().map(|name| name.as_ptr()).collect::<Vec<_>>());
    Ok(())
}

pub fn zeModuleGetProperties(
    module: Arc<Module>,
    mut out: Properties<ze_module_properties_t>,
) -> Result {
    let flags = if module.image.imports.is_empty() { 0 } else { ZE_MODULE_PROPERTY_FLAG_IMPORTS };
    out.set(ze_module_properties_t { flags, ..Default::default() });
    if let Some(own) = out.extension::<ze_zeolite_module_properties_t>() {
        let declared = module.image.variables.iter().filter(|variable| variable.origin.is_some());
        own.variableBytes = declared.map(|variable| variable.size).fold(0, u64::saturating_add);
    }
    Ok(())
}

pub fn zeModuleBuildLogDestroy(log: Handle<BuildLog>) -> Result {
    BuildLog::destroy(log).map(drop)
}

pub fn zeModuleBuildLogGetString(
    log: Arc<BuildLog>,
    size: &mut usize,
    out: OutArray<c_char>,
) -> Result {
    out.answer_text(size, &log.0);
    Ok(())
}
