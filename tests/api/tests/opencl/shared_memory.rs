use crate::rig::*;
use std::ffi::CStr;

/// # Safety
/// `F` is the function's pointer type.
pub unsafe fn extension<F>(name: &CStr) -> F {
    let address = cl!(clGetExtensionFunctionAddressForPlatform(platform(), name.as_ptr()));
    // SAFETY: as the caller promises.
    unsafe { std::mem::transmute_copy(&address) }
}

#[test]
fn a_kernel_follows_pointers_in_svm() {
    let rig = Rig::new();
    let kernel = rig.kernel("kernel void t(global int *global *p) { p[0][1] = p[0][0] + 1; }");
    for flags in [CL_MEM_READ_WRITE, finest_grain(rig.device)] {
        let [outer, inner] = [(); 2].map(|()| cl!(clSVMAlloc(rig.context, flags, 8, 0)));
        let copy = |to, from: *const c_void, size| {
            cl!(clEnqueueSVMMemcpy(rig.queue, CL_TRUE, to, from, size, 0, null(), null_mut()))
        };
        assert_eq!(copy(outer, from_ref(&inner).cast(), 8), CL_SUCCESS);
        assert_eq!(copy(outer, inner, 9), CL_INVALID_VALUE);
        check!(clEnqueueSVMMemFill(
            rig.queue,
            inner,
            from_ref(&41).cast(),
            4,
            8,
            0,
            null(),
            null_mut()
        ));
        check!(clSetKernelArgSVMPointer(kernel.0, 0, outer));
        check!(clSetKernelExecInfo(
            kernel.0,
            CL_KERNEL_EXEC_INFO_SVM_PTRS,
            8,
            from_ref(&inner).cast()
        ));
        rig.launch(kernel, &[1], &[]);
        let view = create!(clCreateBuffer(rig.context, CL_MEM_USE_HOST_PTR, 8, inner));
        assert_eq!(query!(clGetMemObjectInfo(view, CL_MEM_USES_SVM_POINTER) as cl_bool), [CL_TRUE]);
        assert_eq!(rig.read::<i32>(view), [41, 42]);
        check!(clEnqueueSVMFree(
            rig.queue,
            2,
            [outer, inner].as_mut_ptr(),
            None,
            null_mut(),
            0,
            null(),
            null_mut()
        ));
    }
    assert!(cl!(clSVMAlloc(rig.context, 0, 8, 3)).is_null());
}

#[test]
fn unified_shared_memory_is_allocated_described_and_freed() {
    let rig = Rig::new();
    let kernel = rig.kernel("kernel void t(global int *p) { *p = 9; }");
    // SAFETY: the types are the extension's, and the arguments valid.
    unsafe {
        let allocate = extension::<clDeviceMemAllocINTEL_t>(c"clDeviceMemAllocINTEL").unwrap();
        let describe = extension::<clGetMemAllocInfoINTEL_t>(c"clGetMemAllocInfoINTEL").unwrap();
        let set =
            extension::<clSetKernelArgMemPointerINTEL_t>(c"clSetKernelArgMemPointerINTEL").unwrap();
        let copy = extension::<clEnqueueMemcpyINTEL_t>(c"clEnqueueMemcpyINTEL").unwrap();
        let free = extension::<clMemBlockingFreeINTEL_t>(c"clMemBlockingFreeINTEL").unwrap();
        let base = allocate(rig.context, rig.device, null(), 64, 0, null_mut());
        let (inside, mut seen) = (base.byte_add(16), 0);
        let kind = || {
            let mut kind = 0;
            describe(
                rig.context,
                inside,
                CL_MEM_ALLOC_TYPE_INTEL,
                4,
                from_mut(&mut kind).cast(),
                null_mut(),
            );
            kind
        };
        assert_eq!((kind(), set(kernel.0, 0, inside)), (CL_MEM_TYPE_DEVICE_INTEL, CL_SUCCESS));
        rig.launch(kernel, &[1], &[]);
        copy(rig.queue, CL_TRUE, from_mut(&mut seen).cast(), inside, 4, 0, null(), null_mut());
        assert_eq!(seen, 9);
        assert_eq!(
            [free(rig.context, inside), free(rig.context, base)],
            [CL_INVALID_VALUE, CL_SUCCESS]
        );
        assert_eq!(kind(), CL_MEM_TYPE_UNKNOWN_INTEL);
    }
}
