//! How the loader finds the entry points: the dispatch table, the functions that are looked up by
//! name, and the library's exports.

use super::entry::{Bare, entry, refuse};
use super::prelude::*;
use super::*;
use crate::core::{Buffer, Context, Event, Kernel, Platform, Program, Queue, Sampler};
use opencl_sys::cl_function_types::*;
use opencl_sys::cl_icd::cl_icd_dispatch;
use std::ffi::{c_char, c_void};

pub static DISPATCH: cl_icd_dispatch = cl_icd_dispatch {
    clGetPlatformIDs: entry(platform::get_platform_ids),
    clGetPlatformInfo: entry(platform::get_platform_info),
    clGetDeviceIDs: entry(device::get_device_ids),
    clGetDeviceInfo: entry(device::get_device_info),
    clCreateContext: entry(context::create_context),
    clCreateContextFromType: entry(context::create_context_from_type),
    clRetainContext: entry(Context::retain),
    clReleaseContext: entry(Context::release),
    clGetContextInfo: entry(context::get_context_info),
    clCreateCommandQueue: entry(queue::create_command_queue),
    clRetainCommandQueue: entry(Queue::retain),
    clReleaseCommandQueue: entry(queue::release_command_queue),
    clGetCommandQueueInfo: entry(queue::get_command_queue_info),
    clSetCommandQueueProperty: entry(queue::set_command_queue_property),
    clCreateBuffer: entry(buffer::create_buffer),
    clRetainMemObject: entry(Buffer::retain),
    clReleaseMemObject: entry(Buffer::release),
    clGetSupportedImageFormats: entry(image::get_supported_image_formats),
    clGetMemObjectInfo: entry(buffer::get_mem_object_info),
    clCreateProgramWithSource: entry(program::create_program_with_source),
    clCreateProgramWithBinary: entry(program::create_program_with_binary),
    clRetainProgram: entry(Program::retain),
    clReleaseProgram: entry(Program::release),
    clBuildProgram: entry(build::build_program),
    clUnloadCompiler: entry(platform::unload_compiler),
    clGetProgramInfo: entry(program::get_program_info),
    clGetProgramBuildInfo: entry(program::get_program_build_info),
    clCreateKernel: entry(kernel::create_kernel),
    clCreateKernelsInProgram: entry(kernel::create_kernels_in_program),
    clRetainKernel: entry(Kernel::retain),
    clReleaseKernel: entry(Kernel::release),
    clSetKernelArg: entry(kernel::set_kernel_arg),
    clGetKernelInfo: entry(kernel_info::get_kernel_info),
    clGetKernelWorkGroupInfo: entry(kernel_info::get_kernel_work_group_info),
    clWaitForEvents: entry(event::wait_for_events),
    clGetEventInfo: entry(event::get_event_info),
    clRetainEvent: entry(Event::retain),
    clReleaseEvent: entry(Event::release),
    clGetEventProfilingInfo: entry(event::get_event_profiling_info),
    clFlush: entry(queue::flush),
    clFinish: entry(queue::finish),
    clEnqueueReadBuffer: entry(transfer::enqueue_read_buffer),
    clEnqueueWriteBuffer: entry(transfer::enqueue_write_buffer),
    clEnqueueCopyBuffer: entry(transfer::enqueue_copy_buffer),
    clEnqueueMapBuffer: entry(transfer::enqueue_map_buffer),
    clEnqueueUnmapMemObject: entry(transfer::enqueue_unmap_mem_object),
    clEnqueueNDRangeKernel: entry(launch::enqueue_nd_range_kernel),
    clEnqueueTask: entry(launch::enqueue_task),
    clEnqueueMarker: entry(event::enqueue_marker),
    clEnqueueWaitForEvents: entry(event::enqueue_wait_for_events),
    clEnqueueBarrier: entry(event::enqueue_barrier),
    clGetExtensionFunctionAddress: entry(function_address),
    clSetEventCallback: entry(event::set_event_callback),
    clCreateSubBuffer: entry(buffer::create_sub_buffer),
    clSetMemObjectDestructorCallback: entry(buffer::set_mem_object_destructor_callback),
    clCreateUserEvent: entry(event::create_user_event),
    clSetUserEventStatus: entry(event::set_user_event_status),
    clEnqueueReadBufferRect: entry(transfer::enqueue_read_buffer_rect),
    clEnqueueWriteBufferRect: entry(transfer::enqueue_write_buffer_rect),
    clEnqueueCopyBufferRect: entry(transfer::enqueue_copy_buffer_rect),
    clRetainDeviceEXT: entry(device::retain_or_release_device),
    clReleaseDeviceEXT: entry(device::retain_or_release_device),
    clRetainDevice: entry(device::retain_or_release_device),
    clReleaseDevice: entry(device::retain_or_release_device),
    clCreateProgramWithBuiltInKernels: entry(program::create_program_with_built_in_kernels),
    clCompileProgram: entry(build::compile_program),
    clLinkProgram: entry(build::link_program),
    clUnloadPlatformCompiler: entry(platform::unload_platform_compiler),
    clGetKernelArgInfo: entry(kernel_info::get_kernel_arg_info),
    clEnqueueFillBuffer: entry(transfer::enqueue_fill_buffer),
    clEnqueueMigrateMemObjects: entry(transfer::enqueue_migrate_mem_objects),
    clEnqueueMarkerWithWaitList: entry(event::enqueue_marker_with_wait_list),
    clEnqueueBarrierWithWaitList: entry(event::enqueue_barrier_with_wait_list),
    clGetExtensionFunctionAddressForPlatform: entry(function_address_for_platform),
    clCreateCommandQueueWithProperties: entry(queue::create_command_queue_with_properties),
    clSVMAlloc: entry(svm::svm_alloc),
    clSVMFree: entry(svm::free),
    clEnqueueSVMFree: entry(svm::enqueue_svm_free),
    clEnqueueSVMMemcpy: entry(svm::enqueue_svm_memcpy),
    clEnqueueSVMMemFill: entry(svm::enqueue_svm_mem_fill),
    clEnqueueSVMMap: entry(svm::enqueue_svm_map),
    clEnqueueSVMUnmap: entry(svm::enqueue_svm_unmap),
    clSetKernelArgSVMPointer: entry(kernel::set_kernel_arg_pointer),
    clSetKernelExecInfo: entry(kernel::set_kernel_exec_info),
    clGetKernelSubGroupInfoKHR: entry(kernel_info::get_kernel_sub_group_info),
    clCloneKernel: entry(kernel::clone_kernel),
    clCreateProgramWithIL: entry(program::create_program_with_il),
    clEnqueueSVMMigrateMem: entry(svm::enqueue_svm_migrate_mem),
    clGetDeviceAndHostTimer: entry(device::get_device_and_host_timer),
    clGetHostTimer: entry(device::get_host_timer),
    clGetKernelSubGroupInfo: entry(kernel_info::get_kernel_sub_group_info),
    clSetProgramSpecializationConstant: entry(program::set_program_specialization_constant),
    clCreateBufferWithProperties: entry(buffer::create_buffer_with_properties),
    clSetContextDestructorCallback: entry(context::set_context_destructor_callback),

    // Images and samplers.
    clCreateImage2D: entry(image::create_image_2d),
    clCreateImage3D: entry(image::create_image_3d),
    clGetImageInfo: entry(image::get_image_info),
    clCreateSampler: entry(sampler::create_sampler),
    clRetainSampler: entry(Sampler::retain),
    clReleaseSampler: entry(Sampler::release),
    clGetSamplerInfo: entry(sampler::get_sampler_info),
    clEnqueueReadImage: entry(image_transfer::enqueue_read_image),
    clEnqueueWriteImage: entry(image_transfer::enqueue_write_image),
    clEnqueueCopyImage: entry(image_transfer::enqueue_copy_image),
    clEnqueueCopyImageToBuffer: entry(image_transfer::enqueue_copy_image_to_buffer),
    clEnqueueCopyBufferToImage: entry(image_transfer::enqueue_copy_buffer_to_image),
    clEnqueueMapImage: entry(image_transfer::enqueue_map_image),
    clCreateImage: entry(image::create_image),
    clEnqueueFillImage: entry(image_transfer::enqueue_fill_image),
    clCreateSamplerWithProperties: entry(sampler::create_sampler_with_properties),
    clCreateImageWithProperties: entry(image::create_image_with_properties),

    // Features and extensions that no device advertises.
    clEnqueueNativeKernel: refuse::<CL_INVALID_OPERATION, _>(),
    clCreateFromGLBuffer: refuse::<CL_INVALID_OPERATION, _>(),
    clCreateFromGLTexture2D: refuse::<CL_INVALID_OPERATION, _>(),
    clCreateFromGLTexture3D: refuse::<CL_INVALID_OPERATION, _>(),
    clCreateFromGLRenderbuffer: refuse::<CL_INVALID_OPERATION, _>(),
    clGetGLObjectInfo: refuse::<CL_INVALID_OPERATION, _>(),
    clGetGLTextureInfo: refuse::<CL_INVALID_OPERATION, _>(),
    clEnqueueAcquireGLObjects: refuse::<CL_INVALID_OPERATION, _>(),
    clEnqueueReleaseGLObjects: refuse::<CL_INVALID_OPERATION, _>(),
    clGetGLContextInfoKHR: refuse::<CL_INVALID_OPERATION, _>(),
    clGetDeviceIDsFromD3D10KHR: refuse::<CL_INVALID_OPERATION, _>(),
    clCreateFromD3D10BufferKHR: refuse::<CL_INVALID_OPERATION, _>(),
    clCreateFromD3D10Texture2DKHR: refuse::<CL_INVALID_OPERATION, _>(),
    clCreateFromD3D10Texture3DKHR: refuse::<CL_INVALID_OPERATION, _>(),
    clEnqueueAcquireD3D10ObjectsKHR: refuse::<CL_INVALID_OPERATION, _>(),
    clEnqueueReleaseD3D10ObjectsKHR: refuse::<CL_INVALID_OPERATION, _>(),
    clCreateSubDevicesEXT: refuse::<CL_INVALID_VALUE, _>(),
    clCreateEventFromGLsyncKHR: refuse::<CL_INVALID_OPERATION, _>(),
    clCreateSubDevices: refuse::<CL_INVALID_VALUE, _>(),
    clCreateFromGLTexture: refuse::<CL_INVALID_OPERATION, _>(),
    clGetDeviceIDsFromD3D11KHR: refuse::<CL_INVALID_OPERATION, _>(),
    clCreateFromD3D11BufferKHR: refuse::<CL_INVALID_OPERATION, _>(),
    clCreateFromD3D11Texture2DKHR: refuse::<CL_INVALID_OPERATION, _>(),
    clCreateFromD3D11Texture3DKHR: refuse::<CL_INVALID_OPERATION, _>(),
    clCreateFromDX9MediaSurfaceKHR: refuse::<CL_INVALID_OPERATION, _>(),
    clEnqueueAcquireD3D11ObjectsKHR: refuse::<CL_INVALID_OPERATION, _>(),
    clEnqueueReleaseD3D11ObjectsKHR: refuse::<CL_INVALID_OPERATION, _>(),
    clGetDeviceIDsFromDX9MediaAdapterKHR: refuse::<CL_INVALID_OPERATION, _>(),
    clEnqueueAcquireDX9MediaSurfacesKHR: refuse::<CL_INVALID_OPERATION, _>(),
    clEnqueueReleaseDX9MediaSurfacesKHR: refuse::<CL_INVALID_OPERATION, _>(),
    clCreateFromEGLImageKHR: refuse::<CL_INVALID_OPERATION, _>(),
    clEnqueueAcquireEGLObjectsKHR: refuse::<CL_INVALID_OPERATION, _>(),
    clEnqueueReleaseEGLObjectsKHR: refuse::<CL_INVALID_OPERATION, _>(),
    clCreateEventFromEGLSyncKHR: refuse::<CL_INVALID_OPERATION, _>(),
    clCreatePipe: refuse::<CL_INVALID_OPERATION, _>(),
    clGetPipeInfo: refuse::<CL_INVALID_MEM_OBJECT, _>(),
    clSetDefaultDeviceCommandQueue: refuse::<CL_INVALID_OPERATION, _>(),
    clSetProgramReleaseCallback: refuse::<CL_INVALID_OPERATION, _>(),
    // Of a later OpenCL.
    clGetKernelSuggestedLocalWorkSize: 0,
};

fn function_address(name: In<c_char>) -> Result<Bare> {
    macro_rules! functions {
        ($($name:ident: $type:ty = $function:path;)*) => {
            match str::from_utf8(name.text().unwrap_or_default()) {
                $(Ok(stringify!($name)) => {
                    let function: $type = entry($function);
                    function.map(|function| function as *mut c_void)
                })*
                _ => None,
            }
        };
    }
    let address = functions! {
        clIcdGetPlatformIDsKHR: clGetPlatformIDs_t = platform::get_platform_ids;
        clGetPlatformInfo: clGetPlatformInfo_t = platform::get_platform_info;
        clCreateCommandQueueWithPropertiesKHR: clCreateCommandQueueWithProperties_t = queue::create_command_queue_with_properties;
        clCreateProgramWithILKHR: clCreateProgramWithIL_t = program::create_program_with_il;
        clGetKernelSubGroupInfoKHR: clGetKernelSubGroupInfo_t = kernel_info::get_kernel_sub_group_info;
        clHostMemAllocINTEL: clHostMemAllocINTEL_t = usm::host_mem_alloc;
        clDeviceMemAllocINTEL: clDeviceMemAllocINTEL_t = usm::device_mem_alloc;
        clSharedMemAllocINTEL: clSharedMemAllocINTEL_t = usm::shared_mem_alloc;
        clMemFreeINTEL: clMemFreeINTEL_t = svm::free;
        clMemBlockingFreeINTEL: clMemBlockingFreeINTEL_t = usm::mem_blocking_free;
        clGetMemAllocInfoINTEL: clGetMemAllocInfoINTEL_t = usm::get_mem_alloc_info;
        clSetKernelArgMemPointerINTEL: clSetKernelArgMemPointerINTEL_t = kernel::set_kernel_arg_pointer;
        clEnqueueMemFillINTEL: clEnqueueMemFillINTEL_t = usm::enqueue_mem_fill;
        clEnqueueMemsetINTEL: clEnqueueMemsetINTEL_t = usm::enqueue_memset;
        clEnqueueMemcpyINTEL: clEnqueueMemcpyINTEL_t = usm::enqueue_memcpy;
        clEnqueueMigrateMemINTEL: clEnqueueMigrateMemINTEL_t = usm::enqueue_migrate_mem;
        clEnqueueMemAdviseINTEL: clEnqueueMemAdviseINTEL_t = usm::enqueue_mem_advise;
        clEnqueueReadGlobalVariableINTEL: variable::Transfer = variable::enqueue_transfer::<false>;
        clEnqueueWriteGlobalVariableINTEL: variable::Transfer = variable::enqueue_transfer::<true>;
    };
    Ok(Bare(address.unwrap_or_default()))
}

fn function_address_for_platform(platform: cl_platform_id, name: In<c_char>) -> Result<Bare> {
    Platform::lookup(platform).and_then(|_| function_address(name))
}

/// Exports an entry of the table, for loaders that look it up with `dlsym`.
macro_rules! export {
    ($name:ident = $entry:ident($($argument:ident: $type:ty),*) -> $result:ty) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            // SAFETY: the arguments are those of the same OpenCL call.
            DISPATCH.$entry.map_or_else(Default::default, |function| unsafe { function($($argument),*) })
        }
    };
}

export!(clGetExtensionFunctionAddress = clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void);
export!(clIcdGetPlatformIDsKHR = clGetPlatformIDs(
    room: cl_uint, platforms: *mut cl_platform_id, count: *mut cl_uint
) -> cl_int);
