//! How the loader finds the entry points: the dispatch table, the functions that are looked up by
//! name, and the library's exports.

use super::entry::{BarePointer, entry, unsupported};
use super::prelude::*;
use super::*;
use crate::core::{
    Buffer, CommandBuffer, Context, Event, Kernel, Platform, Program, Queue, Sampler,
};
use opencl_sys::cl_function_types::*;
use opencl_sys::cl_icd::cl_icd_dispatch;
use std::ffi::{c_char, c_void};

macro_rules! dispatch {
    ($($name:ident = $function:expr,)* ; $($absent:ident = $code:ident,)*) => {
        cl_icd_dispatch {
            $($name: entry!($name = $function),)*
            $($absent: {
                #[allow(non_camel_case_types)]
                enum $absent {}
                unsupported::<$absent, $code, _>()
            },)*
            // Of a later OpenCL.
            clGetKernelSuggestedLocalWorkSize: 0,
        }
    };
}

pub static DISPATCH: cl_icd_dispatch = dispatch! {
    clGetPlatformIDs = platform::get_platform_ids,
    clGetPlatformInfo = platform::get_platform_info,
    clGetDeviceIDs = device::get_device_ids,
    clGetDeviceInfo = device::get_device_info,
    clCreateContext = context::create_context,
    clCreateContextFromType = context::create_context_from_type,
    clRetainContext = Context::retain,
    clReleaseContext = Context::release,
    clGetContextInfo = context::get_context_info,
    clCreateCommandQueue = queue::create_command_queue,
    clRetainCommandQueue = Queue::retain,
    clReleaseCommandQueue = queue::release_command_queue,
    clGetCommandQueueInfo = queue::get_command_queue_info,
    clSetCommandQueueProperty = queue::set_command_queue_property,
    clCreateBuffer = buffer::create_buffer,
    clCreatePipe = pipe::create_pipe,
    clGetPipeInfo = pipe::get_pipe_info,
    clRetainMemObject = Buffer::retain,
    clReleaseMemObject = Buffer::release,
    clGetSupportedImageFormats = image::get_supported_image_formats,
    clGetMemObjectInfo = buffer::get_mem_object_info,
    clCreateProgramWithSource = program::create_program_with_source,
    clCreateProgramWithBinary = program::create_program_with_binary,
    clRetainProgram = Program::retain,
    clReleaseProgram = Program::release,
    clBuildProgram = build::build_program,
    clUnloadCompiler = platform::unload_compiler,
    clGetProgramInfo = program::get_program_info,
    clGetProgramBuildInfo = program::get_program_build_info,
    clCreateKernel = kernel::create_kernel,
    clCreateKernelsInProgram = kernel::create_kernels_in_program,
    clRetainKernel = Kernel::retain,
    clReleaseKernel = Kernel::release,
    clSetKernelArg = kernel::set_kernel_arg,
    clGetKernelInfo = kernel_info::get_kernel_info,
    clGetKernelWorkGroupInfo = kernel_info::get_kernel_work_group_info,
    clWaitForEvents = event::wait_for_events,
    clGetEventInfo = event::get_event_info,
    clRetainEvent = Event::retain,
    clReleaseEvent = Event::release,
    clGetEventProfilingInfo = event::get_event_profiling_info,
    clFlush = queue::flush,
    clFinish = queue::finish,
    clEnqueueReadBuffer = transfer::enqueue_read_buffer,
    clEnqueueWriteBuffer = transfer::enqueue_write_buffer,
    clEnqueueCopyBuffer = transfer::enqueue_copy_buffer,
    clEnqueueMapBuffer = transfer::enqueue_map_buffer,
    clEnqueueUnmapMemObject = transfer::enqueue_unmap_mem_object,
    clEnqueueNDRangeKernel = launch::enqueue_nd_range_kernel,
    clEnqueueTask = launch::enqueue_task,
    clEnqueueMarker = event::enqueue_marker,
    clEnqueueWaitForEvents = event::enqueue_wait_for_events,
    clEnqueueBarrier = event::enqueue_barrier,
    clGetExtensionFunctionAddress = function_address,
    clSetEventCallback = event::set_event_callback,
    clCreateSubBuffer = buffer::create_sub_buffer,
    clSetMemObjectDestructorCallback = buffer::set_mem_object_destructor_callback,
    clCreateUserEvent = event::create_user_event,
    clSetUserEventStatus = event::set_user_event_status,
    clEnqueueReadBufferRect = transfer::enqueue_read_buffer_rect,
    clEnqueueWriteBufferRect = transfer::enqueue_write_buffer_rect,
    clEnqueueCopyBufferRect = transfer::enqueue_copy_buffer_rect,
    clRetainDeviceEXT = sub_device::retain_device,
    clReleaseDeviceEXT = sub_device::release_device,
    clCreateSubDevices = sub_device::create_sub_devices,
    clRetainDevice = sub_device::retain_device,
    clReleaseDevice = sub_device::release_device,
    clCreateProgramWithBuiltInKernels = program::create_program_with_built_in_kernels,
    clCompileProgram = build::compile_program,
    clLinkProgram = build::link_program,
    clUnloadPlatformCompiler = platform::unload_platform_compiler,
    clGetKernelArgInfo = kernel_info::get_kernel_arg_info,
    clEnqueueFillBuffer = transfer::enqueue_fill_buffer,
    clEnqueueMigrateMemObjects = transfer::enqueue_migrate_mem_objects,
    clEnqueueMarkerWithWaitList = event::enqueue_marker_with_wait_list,
    clEnqueueBarrierWithWaitList = event::enqueue_barrier_with_wait_list,
    clGetExtensionFunctionAddressForPlatform = function_address_for_platform,
    clCreateCommandQueueWithProperties = queue::create_command_queue_with_properties,
    clSVMAlloc = svm::svm_alloc,
    clSVMFree = svm::free,
    clEnqueueSVMFree = svm::enqueue_svm_free,
    clEnqueueSVMMemcpy = svm::enqueue_svm_memcpy,
    clEnqueueSVMMemFill = svm::enqueue_svm_mem_fill,
    clEnqueueSVMMap = svm::enqueue_svm_map,
    clEnqueueSVMUnmap = svm::enqueue_svm_unmap,
    clSetKernelArgSVMPointer = kernel::set_kernel_arg_pointer,
    clSetKernelExecInfo = kernel::set_kernel_exec_info,
    clGetKernelSubGroupInfoKHR = kernel_info::get_kernel_sub_group_info,
    clCloneKernel = kernel::clone_kernel,
    clCreateProgramWithIL = program::create_program_with_il,
    clEnqueueSVMMigrateMem = svm::enqueue_svm_migrate_mem,
    clGetDeviceAndHostTimer = device::get_device_and_host_timer,
    clGetHostTimer = device::get_host_timer,
    clGetKernelSubGroupInfo = kernel_info::get_kernel_sub_group_info,
    clSetProgramSpecializationConstant = program::set_program_specialization_constant,
    clCreateBufferWithProperties = buffer::create_buffer_with_properties,
    clSetContextDestructorCallback = context::set_context_destructor_callback,

    // Images and samplers.
    clCreateImage2D = image::create_image_2d,
    clCreateImage3D = image::create_image_3d,
    clGetImageInfo = image::get_image_info,
    clCreateSampler = sampler::create_sampler,
    clRetainSampler = Sampler::retain,
    clReleaseSampler = Sampler::release,
    clGetSamplerInfo = sampler::get_sampler_info,
    clEnqueueReadImage = image_transfer::enqueue_read_image,
    clEnqueueWriteImage = image_transfer::enqueue_write_image,
    clEnqueueCopyImage = image_transfer::enqueue_copy_image,
    clEnqueueCopyImageToBuffer = image_transfer::enqueue_copy_image_to_buffer,
    clEnqueueCopyBufferToImage = image_transfer::enqueue_copy_buffer_to_image,
    clEnqueueMapImage = image_transfer::enqueue_map_image,
    clCreateImage = image::create_image,
    clEnqueueFillImage = image_transfer::enqueue_fill_image,
    clCreateSamplerWithProperties = sampler::create_sampler_with_properties,
    clCreateImageWithProperties = image::create_image_with_properties,
    ;
    // Features and extensions that no device advertises, and the errors that they give.
    clEnqueueNativeKernel = CL_INVALID_OPERATION,
    clCreateFromGLBuffer = CL_INVALID_OPERATION,
    clCreateFromGLTexture2D = CL_INVALID_OPERATION,
    clCreateFromGLTexture3D = CL_INVALID_OPERATION,
    clCreateFromGLRenderbuffer = CL_INVALID_OPERATION,
    clGetGLObjectInfo = CL_INVALID_OPERATION,
    clGetGLTextureInfo = CL_INVALID_OPERATION,
    clEnqueueAcquireGLObjects = CL_INVALID_OPERATION,
    clEnqueueReleaseGLObjects = CL_INVALID_OPERATION,
    clGetGLContextInfoKHR = CL_INVALID_OPERATION,
    clGetDeviceIDsFromD3D10KHR = CL_INVALID_OPERATION,
    clCreateFromD3D10BufferKHR = CL_INVALID_OPERATION,
    clCreateFromD3D10Texture2DKHR = CL_INVALID_OPERATION,
    clCreateFromD3D10Texture3DKHR = CL_INVALID_OPERATION,
    clEnqueueAcquireD3D10ObjectsKHR = CL_INVALID_OPERATION,
    clEnqueueReleaseD3D10ObjectsKHR = CL_INVALID_OPERATION,
    clCreateSubDevicesEXT = CL_INVALID_VALUE,
    clCreateEventFromGLsyncKHR = CL_INVALID_OPERATION,
    clCreateFromGLTexture = CL_INVALID_OPERATION,
    clGetDeviceIDsFromD3D11KHR = CL_INVALID_OPERATION,
    clCreateFromD3D11BufferKHR = CL_INVALID_OPERATION,
    clCreateFromD3D11Texture2DKHR = CL_INVALID_OPERATION,
    clCreateFromD3D11Texture3DKHR = CL_INVALID_OPERATION,
    clCreateFromDX9MediaSurfaceKHR = CL_INVALID_OPERATION,
    clEnqueueAcquireD3D11ObjectsKHR = CL_INVALID_OPERATION,
    clEnqueueReleaseD3D11ObjectsKHR = CL_INVALID_OPERATION,
    clGetDeviceIDsFromDX9MediaAdapterKHR = CL_INVALID_OPERATION,
    clEnqueueAcquireDX9MediaSurfacesKHR = CL_INVALID_OPERATION,
    clEnqueueReleaseDX9MediaSurfacesKHR = CL_INVALID_OPERATION,
    clCreateFromEGLImageKHR = CL_INVALID_OPERATION,
    clEnqueueAcquireEGLObjectsKHR = CL_INVALID_OPERATION,
    clEnqueueReleaseEGLObjectsKHR = CL_INVALID_OPERATION,
    clCreateEventFromEGLSyncKHR = CL_INVALID_OPERATION,
    clSetDefaultDeviceCommandQueue = CL_INVALID_OPERATION,
    clSetProgramReleaseCallback = CL_INVALID_OPERATION,
};

fn function_address(name: In<c_char>) -> Result<BarePointer> {
    macro_rules! functions {
        ($($name:ident: $type:ty = $function:path;)*) => {
            match str::from_utf8(name.text().unwrap_or_default()) {
                $(Ok(stringify!($name)) => {
                    let function: $type = entry!($name = $function);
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
        clCreateCommandBufferKHR: clCreateCommandBufferKHR_t = command_buffer::create;
        clRetainCommandBufferKHR: clRetainCommandBufferKHR_t = CommandBuffer::retain;
        clReleaseCommandBufferKHR: clReleaseCommandBufferKHR_t = CommandBuffer::release;
        clFinalizeCommandBufferKHR: clFinalizeCommandBufferKHR_t = command_buffer::finalize;
        clEnqueueCommandBufferKHR: clEnqueueCommandBufferKHR_t = command_buffer::enqueue;
        clGetCommandBufferInfoKHR: clGetCommandBufferInfoKHR_t = command_buffer::get_info;
        clCommandBarrierWithWaitListKHR: clCommandBarrierWithWaitListKHR_t = recording::barrier;
        clCommandCopyBufferKHR: clCommandCopyBufferKHR_t = recording::copy_buffer;
        clCommandCopyBufferRectKHR: clCommandCopyBufferRectKHR_t = recording::copy_buffer_rect;
        clCommandCopyBufferToImageKHR: clCommandCopyBufferToImageKHR_t = recording::copy_buffer_to_image;
        clCommandCopyImageKHR: clCommandCopyImageKHR_t = recording::copy_image;
        clCommandCopyImageToBufferKHR: clCommandCopyImageToBufferKHR_t = recording::copy_image_to_buffer;
        clCommandFillBufferKHR: clCommandFillBufferKHR_t = recording::fill_buffer;
        clCommandFillImageKHR: clCommandFillImageKHR_t = recording::fill_image;
        clCommandNDRangeKernelKHR: clCommandNDRangeKernelKHR_t = recording::nd_range_kernel;
        clCommandSVMMemcpyKHR: clCommandSVMMemcpyKHR_t = recording::svm_memcpy;
        clCommandSVMMemFillKHR: clCommandSVMMemFillKHR_t = recording::svm_mem_fill;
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
        clGetDeviceFunctionPointerINTEL: program::GetFunctionPointerFn = program::get_function_pointer;
        clGetDeviceGlobalVariablePointerINTEL: variable::VariablePointerFn = variable::get_pointer;
        clEnqueueReadGlobalVariableINTEL: variable::VariableTransferFn = variable::enqueue_transfer::<false>;
        clEnqueueWriteGlobalVariableINTEL: variable::VariableTransferFn = variable::enqueue_transfer::<true>;
    };
    address.map(BarePointer).ok_or_else(|| {
        let name = String::from_utf8_lossy(name.text().unwrap_or_default());
        error!(CL_INVALID_VALUE, "funcname", "there is no extension function `{name}`").into_probe()
    })
}

fn function_address_for_platform(
    platform: cl_platform_id,
    name: In<c_char>,
) -> Result<BarePointer> {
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
    capacity: cl_uint, platforms: *mut cl_platform_id, count: *mut cl_uint
) -> cl_int);
