//! Tuned variants against general code, and both against a model.

use crate::rig::*;
use zeolite_tests::differential::*;

struct OpenCl {
    rig: Rig,
    kernel: Option<Kernel>,
    buffers: Vec<cl_mem>,
    svm: Vec<*mut c_void>,
}

impl OpenCl {
    fn new() -> Self {
        Self { rig: Rig::new(), kernel: None, buffers: Vec::new(), svm: Vec::new() }
    }

    fn buffer(&mut self, flags: cl_mem_flags, size: u64, address: u64) -> Memory {
        let buffer = create!(clCreateBuffer(self.rig.context, flags, size as usize, address as _));
        Memory::Buffer(*self.buffers.push_mut(buffer) as usize)
    }

    /// From `offset` to the end.
    fn sub_buffer(&mut self, buffer: cl_mem, offset: usize) -> cl_mem {
        let size = query!(clGetMemObjectInfo(buffer, CL_MEM_SIZE) as usize)[0];
        let region = cl_buffer_region { origin: offset, size: size - offset };
        let (kind, region) = (CL_BUFFER_CREATE_TYPE_REGION, from_ref(&region).cast());
        *self.buffers.push_mut(create!(clCreateSubBuffer(buffer, 0, kind, region)))
    }

    fn copy(&self, to: *mut c_void, from: *const c_void, size: usize) {
        check!(clEnqueueSVMMemcpy(self.rig.queue, CL_TRUE, to, from, size, 0, null(), null_mut()));
    }
}

impl Api for OpenCl {
    fn abilities(&self) -> Abilities {
        let number = |name| query!(clGetDeviceInfo(self.rig.device, name) as u64)[0];
        let has_system_svm =
            number(CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0;
        Abilities {
            max_allocation: number(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
            any_host_pointer: has_system_svm,
            imports_in_place: has_system_svm,
            virtual_memory: false,
            uneven_groups: true,
            max_global_offset: u64::MAX,
        }
    }

    fn build(&mut self, source: &str, options: &str) {
        let program = self.rig.source(source);
        self.kernel = Some(self.rig.build(program, options));
        check!(clReleaseProgram(program));
    }

    fn allocate(&mut self, kind: Kind, size: u64) -> Memory {
        let flags = match kind {
            Kind::Device => return self.buffer(0, size, 0),
            Kind::Host => finest_grain(self.rig.device),
            Kind::Shared => 0,
        };
        let start = cl!(clSVMAlloc(self.rig.context, flags, size as usize, 0));
        assert!(!start.is_null());
        Memory::Pointer(*self.svm.push_mut(start) as u64)
    }

    fn import(&mut self, address: u64, size: u64) -> Memory {
        self.buffer(CL_MEM_USE_HOST_PTR, size, address)
    }

    fn reserve(&mut self, _: u64) -> u64 {
        unreachable!("OpenCL has no virtual memory")
    }

    fn map_page(&mut self, _: &[u64]) {
        unreachable!("OpenCL has no virtual memory")
    }

    fn write(&mut self, to: Memory, offset: u64, bytes: &[u8]) {
        let (queue, from, size) = (self.rig.queue, bytes.as_ptr().cast(), bytes.len());
        match to {
            Memory::Pointer(address) => self.copy((address + offset) as _, from, size),
            Memory::Buffer(buffer) => {
                let (to, at, none) = (buffer as cl_mem, offset as usize, null());
                check!(clEnqueueWriteBuffer(
                    queue,
                    to,
                    CL_TRUE,
                    at,
                    size,
                    from,
                    0,
                    none,
                    null_mut()
                ))
            }
        }
    }

    fn read(&mut self, from: Memory, offset: u64, bytes: &mut [u8]) {
        let (queue, to, size) = (self.rig.queue, bytes.as_mut_ptr().cast(), bytes.len());
        match from {
            Memory::Pointer(address) => self.copy(to, (address + offset) as _, size),
            Memory::Buffer(buffer) => {
                let (from, at, none) = (buffer as cl_mem, offset as usize, null());
                check!(clEnqueueReadBuffer(queue, from, CL_TRUE, at, size, to, 0, none, null_mut()))
            }
        }
    }

    fn launch(&mut self, arguments: &[Argument], grid: &Grid) {
        let kernel = self.kernel.unwrap();
        for (index, argument) in (0..).zip(arguments) {
            match *argument {
                Argument::Value(ref bytes) => {
                    check!(clSetKernelArg(kernel.0, index, bytes.len(), bytes.as_ptr().cast()))
                }
                Argument::Memory(Memory::Pointer(address), offset) => {
                    check!(clSetKernelArgSVMPointer(kernel.0, index, (address + offset) as _))
                }
                Argument::Memory(Memory::Buffer(buffer), 0) => _ = kernel.argument(index, buffer),
                Argument::Memory(Memory::Buffer(buffer), offset) => {
                    kernel.argument(index, self.sub_buffer(buffer as cl_mem, offset as usize));
                }
            }
        }
        let (size, pointers) = (size_of_val(&self.svm[..]), self.svm.as_ptr().cast());
        check!(clSetKernelExecInfo(kernel.0, CL_KERNEL_EXEC_INFO_SVM_PTRS, size, pointers));
        let all = [grid.offset, grid.size, grid.group];
        let [offset, size, group] = all.each_ref().map(|sizes| sizes.as_ptr().cast());
        let queue = self.rig.queue;
        check!(clEnqueueNDRangeKernel(
            queue,
            kernel.0,
            2,
            offset,
            size,
            group,
            0,
            null(),
            null_mut()
        ));
    }
}

impl Drop for OpenCl {
    fn drop(&mut self) {
        self.kernel.iter().for_each(|kernel| _ = cl!(clReleaseKernel(kernel.0)));
        self.buffers.iter().for_each(|&buffer| _ = cl!(clReleaseMemObject(buffer)));
        self.svm.iter().for_each(|&start| cl!(clSVMFree(self.rig.context, start)));
        cl!(clReleaseCommandQueue(self.rig.queue));
        cl!(clReleaseContext(self.rig.context));
    }
}

#[test]
fn random_launches_agree() {
    compare(100..116, OpenCl::new);
}

#[test]
#[ignore = "long; `make conformance` runs it"]
fn many_random_launches_agree() {
    compare(2000..2500, OpenCl::new);
}
