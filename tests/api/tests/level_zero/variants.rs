//! Tuned variants against general code, and both against a model.

use std::ffi::{CString, c_void};
use zeolite_tests::differential::*;
use zeolite_tests::*;

struct LevelZero {
    rig: Rig,
    /// It is synchronous.
    list: ze_command_list_handle_t,
    built: Option<(ze_module_handle_t, Kernel)>,
}

impl LevelZero {
    fn new() -> Self {
        let rig = Rig::default();
        Self { list: rig.immediate_list(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS), rig, built: None }
    }

    fn copy(&self, to: *mut c_void, from: *const c_void, size: usize) {
        check!(zeCommandListAppendMemoryCopy(self.list, to, from, size, null_mut(), 0, null_mut()));
    }
}

fn pointer(memory: Memory, offset: u64) -> *mut c_void {
    (memory.address().unwrap() + offset) as _
}

impl Api for LevelZero {
    fn abilities(&self) -> Abilities {
        Abilities {
            max_allocation: describe(self.rig.device).0.maxMemAllocSize,
            any_host_pointer: self.rig.is_cpu(),
            imports_in_place: true,
            virtual_memory: self.rig.is_cpu(),
            uneven_groups: false,
            max_global_offset: u32::MAX.into(),
        }
    }

    fn build(&mut self, source: &str, options: &str) {
        let (spirv, flags) =
            (compile::opencl_c_with(source, options), CString::new(options).unwrap());
        let desc = module_desc(ZE_MODULE_FORMAT_IL_SPIRV, &spirv);
        let module = self.rig.try_build(&ze_module_desc_t { pBuildFlags: flags.as_ptr(), ..desc });
        let module = module.unwrap_or_else(|error| panic!("{error:?}\n{source}"));
        let kernel = Kernel::new(module, "t");
        let all = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
        check!(zeKernelSetIndirectAccess(kernel.0, all));
        self.built = Some((module, kernel));
    }

    fn allocate(&mut self, kind: Kind, size: u64) -> Memory {
        let kind = match kind {
            Kind::Device => ZE_MEMORY_TYPE_DEVICE,
            Kind::Host => ZE_MEMORY_TYPE_HOST,
            Kind::Shared => ZE_MEMORY_TYPE_SHARED,
        };
        Memory::Pointer(self.rig.allocate(kind, size as usize) as u64)
    }

    fn import(&mut self, address: u64, size: u64) -> Memory {
        Memory::Pointer(self.rig.import(address as _, size as usize) as u64)
    }

    fn reserve(&mut self, size: u64) -> u64 {
        let start: *mut c_void = get!(zeVirtualMemReserve(self.rig.context, null(), size as usize));
        start as u64
    }

    fn map_page(&mut self, addresses: &[u64]) {
        let (Rig { context, device, .. }, size) = (&self.rig, PAGE as usize);
        let mut desc =
            typed!(ze_physical_mem_desc_t, ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, size: size);
        let page = get!(zePhysicalMemCreate(*context, *device, &mut desc));
        for &address in addresses {
            let access = ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE;
            check!(zeVirtualMemMap(*context, address as _, size, page, 0, access));
        }
        check!(zePhysicalMemDestroy(*context, page));
    }

    fn write(&mut self, to: Memory, offset: u64, bytes: &[u8]) {
        self.copy(pointer(to, offset), bytes.as_ptr().cast(), bytes.len());
    }

    fn read(&mut self, from: Memory, offset: u64, bytes: &mut [u8]) {
        self.copy(bytes.as_mut_ptr().cast(), pointer(from, offset), bytes.len());
    }

    fn launch(&mut self, arguments: &[Argument], grid: &Grid) {
        let (_, kernel) = self.built.unwrap();
        for (index, argument) in (0..).zip(arguments) {
            match *argument {
                Argument::Value(ref bytes) => {
                    check!(zeKernelSetArgumentValue(
                        kernel.0,
                        index,
                        bytes.len(),
                        bytes.as_ptr().cast()
                    ))
                }
                Argument::Memory(memory, offset) => {
                    _ = kernel.argument(index, pointer(memory, offset))
                }
            }
        }
        let [size, group, offset] =
            [grid.size, grid.group, grid.offset].map(|all| all.map(|n| n as u32));
        check!(zeKernelSetGlobalOffsetExp(kernel.0, offset[0], offset[1], 0));
        let counts = [size[0] / group[0], size[1] / group[1], 1];
        kernel.group_size([group[0], group[1], 1]).append(self.list, counts);
    }
}

impl Drop for LevelZero {
    fn drop(&mut self) {
        ze!(zeCommandListDestroy(self.list));
        if let Some((module, kernel)) = self.built {
            ze!(zeKernelDestroy(kernel.0));
            ze!(zeModuleDestroy(module));
        }
    }
}

#[test]
fn random_launches_agree() {
    skip_unless!(!is_validated(), "the validation layer refuses structures that it does not know");
    compare(0..18, LevelZero::new);
}

#[test]
#[ignore = "long; `make conformance` runs it"]
fn many_random_launches_agree() {
    compare(1000..1500, LevelZero::new);
}
