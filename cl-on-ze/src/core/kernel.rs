//! Kernels.

use super::program::Attachment;
use super::{Access, ArgumentValue, Buffer, Device, MemoryUse, Program};
use crate::Result;
use crate::handle::{Handle, object};
use crate::ze::{
    self, KernelProperties, NdRange, Parameter, ParameterKind, ZeCommandList, ZeEvent,
};
use opencl_sys::*;
use smallvec::SmallVec;
use std::sync::{Arc, Mutex, Weak};
use zeolite_clc::{AccessQualifier, AddressSpace, ArgumentInfo, KernelInfo};
use zeolite_process::lock;

pub struct Kernel {
    handle: Handle<Self>,
    pub definition: Arc<KernelDefinition>,
    state: Mutex<KernelState>,
    /// `None` in a snapshot, which the application does not know of.
    attachment: Option<Arc<Attachment>>,
    /// A snapshot's buffers.
    _buffers: Vec<Arc<Buffer>>,
}

object!(Kernel, CL_INVALID_KERNEL, "kernel");

/// What a kernel shares with its clones.
pub struct KernelDefinition {
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// `None` unless it was compiled from source.
    pub info: Option<KernelInfo>,
    /// The application may ask about the arguments.
    pub argument_info: bool,
    pub uniform_groups: bool,
    /// One for each device that the program is built for.
    pub targets: Vec<DeviceKernel>,
    pub program: Arc<Program>,
}

pub struct DeviceKernel {
    pub device: &'static Device,
    pub properties: KernelProperties,
    module: Arc<ze::ZeModule>,
}

struct KernelState {
    /// One for each target. Arguments are passed on as they are set, so a launch has little to do.
    instances: Vec<ze::ZeKernel>,
    arguments: Vec<Option<ArgumentValue>>,
    indirect_access: bool,
    /// Pointers into the SVM that the kernel reaches without an argument.
    indirect_svm: Vec<usize>,
}

impl DeviceKernel {
    pub fn max_group_size(&self) -> u32 {
        self.properties.max_group_size.unwrap_or(self.device.ze.compute.maxTotalGroupSize)
    }
}

impl KernelState {
    /// The driver knows nothing of sub-buffers, or of a buffer's flags.
    fn declare_bounds(&mut self, instance: usize) -> Result<()> {
        for (index, argument) in self.arguments.iter().enumerate() {
            if let Some(ArgumentValue::Buffer(memory)) = argument
                && let Some(buffer) = memory.buffer.upgrade()
            {
                let is_read_only = buffer.flags & CL_MEM_READ_ONLY != 0;
                self.instances[instance].declare_bounds(index, buffer.size, is_read_only)?;
            }
        }
        Ok(())
    }

    fn memory_arguments(&self) -> Vec<Arc<Buffer>> {
        let buffers = self.arguments.iter().flatten().filter_map(ArgumentValue::memory);
        buffers.filter_map(Weak::upgrade).collect()
    }

    fn local_bytes(&self, target: &DeviceKernel) -> u64 {
        let sizes = self.arguments.iter().flatten().map(|argument| match argument {
            ArgumentValue::Local(size) => *size as u64,
            _ => 0,
        });
        sizes.fold(target.properties.local_bytes.into(), u64::saturating_add)
    }
}

impl Kernel {
    pub fn new(program: Arc<Program>, name: &str) -> Result<Arc<Self>> {
        let (attachment, builds) = program.attach();
        let built = program.devices.iter().zip(&builds);
        let built: Vec<_> = built
            .filter_map(|(device, build)| {
                Some((*device, build.executable.as_ref()?, build.artifact.as_ref()?))
            })
            .collect();
        let (_, _, artifact) = built.first().ok_or_else(|| {
            error!(CL_INVALID_PROGRAM_EXECUTABLE, "program", "it has not been built successfully")
        })?;
        let defining =
            built.iter().filter(|(_, built, _)| built.kernel_names.iter().any(|n| n == name));
        let defining = defining.count();
        ensure!(
            defining > 0,
            CL_INVALID_KERNEL_NAME,
            "kernel_name",
            "the program has no kernel named `{name}`"
        )?;
        ensure!(
            defining == built.len(),
            CL_INVALID_KERNEL_DEFINITION,
            "kernel_name",
            "`{name}` is defined for only some of the program's devices"
        )?;

        let (mut instances, mut targets) = (Vec::new(), Vec::new());
        for &(device, executable, _) in &built {
            let module = executable.module.clone();
            let instance =
                ze::ZeKernel::new(&module, name).map_err(|error| program.context.explain(error))?;
            targets.push(DeviceKernel { device, properties: instance.properties()?, module });
            instances.push(instance);
        }
        let mut parameters = targets[0].properties.parameters.clone();
        let alike = targets.iter().all(|target| target.properties.parameters == parameters);
        ensure!(
            alike,
            CL_INVALID_KERNEL_DEFINITION,
            "kernel_name",
            "the parameters of `{name}` differ between the program's devices"
        )?;
        let (unit, info) = artifact.describe(name);
        for (parameter, info) in
            parameters.iter_mut().zip(info.iter().flat_map(|info| &info.arguments))
        {
            parameter.kind.get_or_insert_with(|| kind_in_source(info));
        }
        let state = KernelState {
            instances,
            arguments: vec![None; parameters.len()],
            indirect_access: false,
            indirect_svm: Vec::new(),
        };
        let definition = KernelDefinition {
            name: name.into(),
            parameters,
            info: info.cloned(),
            argument_info: unit.argument_info,
            uniform_groups: unit.uniform_groups || !program.context.ze.driver.has.kernel_range,
            targets,
            program,
        };
        Ok(Self::assemble(Arc::new(definition), state, Some(attachment), Vec::new()))
    }

    fn assemble(
        definition: Arc<KernelDefinition>,
        state: KernelState,
        attachment: Option<Arc<Attachment>>,
        buffers: Vec<Arc<Buffer>>,
    ) -> Arc<Self> {
        let state = Mutex::new(state);
        Arc::new(Self { handle: Handle::new(), definition, state, attachment, _buffers: buffers })
    }

    pub fn duplicate(&self) -> Result<Arc<Self>> {
        Ok(Self::assemble(
            self.definition.clone(),
            self.copy_state()?,
            self.attachment.clone(),
            Vec::new(),
        ))
    }

    /// A duplicate that owns its buffers, for a launch that is blocked.
    pub(super) fn snapshot(&self) -> Result<Arc<Self>> {
        let state = self.copy_state()?;
        let buffers = state.memory_arguments();
        Ok(Self::assemble(self.definition.clone(), state, None, buffers))
    }

    pub(super) fn memory_arguments(&self) -> Vec<Arc<Buffer>> {
        lock(&self.state).memory_arguments()
    }

    fn copy_state(&self) -> Result<KernelState> {
        let KernelState { ref arguments, indirect_access, ref indirect_svm, .. } =
            *lock(&self.state);
        let instantiate = |target: &DeviceKernel| {
            let mut instance = ze::ZeKernel::new(&target.module, &self.definition.name)?;
            for (index, argument) in arguments.iter().enumerate() {
                argument
                    .iter()
                    .try_for_each(|argument| argument.apply(&mut instance, target.device, index))?;
            }
            if indirect_access {
                instance.allow_indirect_access()?;
            }
            Ok(instance)
        };
        let instances = self.definition.targets.iter().map(instantiate).collect::<Result<_>>()?;
        Ok(KernelState {
            instances,
            arguments: arguments.clone(),
            indirect_access,
            indirect_svm: indirect_svm.clone(),
        })
    }

    pub fn parameter(&self, index: cl_uint) -> Result<Parameter> {
        let KernelDefinition { name, parameters, .. } = &*self.definition;
        parameters.get(index as usize).copied().ok_or_else(|| {
            error!(
                CL_INVALID_ARG_INDEX,
                "arg_index",
                "it is {index}, and the argument count of `{name}` is {}",
                parameters.len()
            )
        })
    }

    /// Names an argument in a message.
    pub fn describe(&self, index: cl_uint) -> String {
        let KernelDefinition { name, info, .. } = &*self.definition;
        let argument = info.as_ref().and_then(|info| info.arguments.get(index as usize));
        match argument.filter(|argument| !argument.name.is_empty()) {
            Some(argument) => format!("argument {index} (`{}`) of `{name}`", argument.name),
            None => format!("argument {index} of `{name}`"),
        }
    }

    pub fn target(&self, device: &Device) -> Option<&DeviceKernel> {
        device
            .nearest(&self.definition.targets, |target| target.device)
            .map(|at| &self.definition.targets[at])
    }

    pub fn set_argument(&self, index: usize, argument: ArgumentValue) -> Result<()> {
        let context = &self.definition.program.context;
        // Another context's memory works if it has a real address, and some programs rely on that.
        let is_reachable = |buffer: Arc<Buffer>| {
            !buffer.context.movable.is_tracked || Arc::ptr_eq(&buffer.context, context)
        };
        ensure!(
            argument.memory().and_then(Weak::upgrade).is_none_or(is_reachable),
            CL_INVALID_MEM_OBJECT,
            "arg_value",
            "it belongs to another context than the kernel"
        )?;
        let mut state = lock(&self.state);
        for (instance, target) in state.instances.iter_mut().zip(&self.definition.targets) {
            // Too much local memory is an error of the launch, not of this call.
            let capacity = target.device.ze.compute.maxSharedLocalMemory as usize;
            if !matches!(argument, ArgumentValue::Local(size) if size > capacity) {
                argument.apply(instance, target.device, index)?;
            }
        }
        state.arguments[index] = Some(argument);
        Ok(())
    }

    pub fn allow_indirect_access(&self) -> Result<()> {
        let mut state = lock(&self.state);
        if !state.indirect_access {
            state.instances.iter_mut().try_for_each(ze::ZeKernel::allow_indirect_access)?;
            state.indirect_access = true;
        }
        Ok(())
    }

    pub fn set_indirect_svm(&self, pointers: Vec<usize>) {
        lock(&self.state).indirect_svm = pointers;
    }

    /// The memory that a launch may touch, with the arguments as they are now.
    pub(super) fn uses(&self) -> SmallVec<[MemoryUse; 8]> {
        let state = lock(&self.state);
        let allocation = |&address: &usize| MemoryUse::new(address, None, Access::Write);
        let arguments = state.arguments.iter().zip(&self.definition.parameters);
        let arguments = arguments.filter_map(|(argument, parameter)| {
            let reach = match argument.as_ref()? {
                ArgumentValue::Pointer(address) => allocation(address),
                ArgumentValue::Buffer(memory) | ArgumentValue::Image(memory) => memory.reach,
                _ => return None,
            };
            let is_constant = parameter.kind == Some(ParameterKind::Constant);
            Some(if is_constant { MemoryUse { access: Access::Read, ..reach } } else { reach })
        });
        arguments.chain(state.indirect_svm.iter().map(allocation)).collect()
    }

    /// Static local memory and that of the arguments.
    pub fn local_bytes(&self, target: &DeviceKernel) -> u64 {
        lock(&self.state).local_bytes(target)
    }

    /// Fails unless the arguments are fit for a launch.
    pub fn check_arguments(&self, target: &DeviceKernel) -> Result<()> {
        let state = lock(&self.state);
        for (index, argument) in (0..).zip(&state.arguments) {
            if let Some(buffer) = argument
                .as_ref()
                .ok_or_else(|| {
                    error!(
                        CL_INVALID_KERNEL_ARGS,
                        "kernel",
                        "{} has not been set",
                        self.describe(index)
                    )
                })?
                .memory()
            {
                ensure!(
                    buffer.strong_count() > 0,
                    CL_INVALID_MEM_OBJECT,
                    "kernel",
                    "the memory object of {} has been released",
                    self.describe(index)
                )?;
            }
        }
        let capacity = target.device.ze.compute.maxSharedLocalMemory;
        ensure!(
            state.local_bytes(target) <= capacity.into(),
            CL_OUT_OF_RESOURCES,
            "kernel",
            "`{}` needs {} bytes of local memory; the device has {capacity}",
            self.definition.name,
            state.local_bytes(target)
        )
    }

    pub(super) fn launch(
        &self,
        list: &ZeCommandList,
        device: &Device,
        range: &NdRange,
        done: Option<&ZeEvent>,
    ) -> Result<()> {
        let index = device.nearest(&self.definition.targets, |target| target.device);
        let index = index.ok_or_else(|| {
            error!(
                CL_INVALID_PROGRAM_EXECUTABLE,
                "kernel", "it was not built for the queue's device"
            )
        })?;
        let mut state = lock(&self.state);
        let context = &self.definition.program.context;
        if context.movable.is_tracked {
            let KernelState { instances, arguments, .. } = &mut *state;
            for (position, argument) in arguments.iter().enumerate() {
                if let Some(ArgumentValue::Buffer(memory)) = argument {
                    let address = context.address_for_kernels(memory.reach.address, device)?;
                    instances[index].set_argument(position, &address.to_ne_bytes())?;
                }
            }
        }
        let buffers = (0..u64::BITS).zip(&state.arguments);
        let buffers =
            buffers.filter(|(_, argument)| matches!(argument, Some(ArgumentValue::Buffer(_))));
        let buffers = buffers.map(|(bit, _)| 1 << bit).sum();
        state.instances[index].set_buffers(buffers)?;
        if zeolite_settings::get().check.is_some() {
            state.declare_bounds(index)?;
        }
        list.launch(&mut state.instances[index], range, done)
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        let instances = std::mem::take(&mut lock(&self.state).instances);
        self.definition.program.context.drop_when_idle(Mutex::new(instances), false);
    }
}

/// For a driver that does not tell.
fn kind_in_source(info: &ArgumentInfo) -> ParameterKind {
    match info.address_space {
        _ if info.is_pipe() => ParameterKind::Global,
        _ if info.access != AccessQualifier::None => ParameterKind::Image,
        _ if info.base_type_name == "sampler_t" => ParameterKind::Sampler,
        AddressSpace::Private => ParameterKind::Value,
        AddressSpace::Global => ParameterKind::Global,
        AddressSpace::Constant => ParameterKind::Constant,
        AddressSpace::Local => ParameterKind::Local,
    }
}
