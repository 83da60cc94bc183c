use crate::images::{format, read, shape};
use crate::rig::*;

/// Calls a function of the extension. Its type is named after the `as`.
macro_rules! khr {
    ($name:ident as $type:ident($($argument:expr),* $(,)?)) => {{
        let name = concat!(stringify!($name), "\0").as_ptr().cast();
        let address = cl!(clGetExtensionFunctionAddressForPlatform(platform(), name));
        // SAFETY: the type is the function's, and a test passes what the layer takes or refuses.
        unsafe { std::mem::transmute::<*mut c_void, $type>(address).unwrap()($($argument),*) }
    }};
}

/// Records a command that waits for nothing, and gives the code.
macro_rules! record {
    ($buffer:expr, $name:ident as $type:ident($($argument:expr),*)) => {
        khr!($name as $type($buffer.0, null_mut(), null(), $($argument,)* 0, null(), null_mut(), null_mut()))
    };
}

const ADD: &str =
    "kernel void t(global int *p, int n) { p[get_global_id(0)] = 2 * p[get_global_id(0)] + n; }";

#[derive(Clone, Copy)]
struct Commands(cl_command_buffer_khr);

fn try_create(queues: &[cl_command_queue], properties: &[u64]) -> (Commands, cl_int) {
    let (count, properties, mut code) =
        (queues.len() as u32, properties.first().map_or(null(), from_ref), 1);
    let made = khr!(clCreateCommandBufferKHR as clCreateCommandBufferKHR_t(count, queues.as_ptr(), properties, &mut code));
    (Commands(made), code)
}

impl Commands {
    fn new(rig: &Rig) -> Self {
        let (made, code) = try_create(&[rig.queue], &[]);
        assert_eq!(code, CL_SUCCESS);
        made
    }

    fn launch(self, kernel: Kernel, size: usize) -> cl_int {
        record!(self, clCommandNDRangeKernelKHR as clCommandNDRangeKernelKHR_t(kernel.0, 1, null(), &size, null()))
    }

    fn finalize(self) -> cl_int {
        khr!(clFinalizeCommandBufferKHR as clFinalizeCommandBufferKHR_t(self.0))
    }

    fn release(self) -> cl_int {
        khr!(clReleaseCommandBufferKHR as clReleaseCommandBufferKHR_t(self.0))
    }

    fn try_enqueue(
        self,
        queues: &[cl_command_queue],
        waits: &[cl_event],
        event: *mut cl_event,
    ) -> cl_int {
        let start = |handles: &[*mut c_void]| handles.first().map_or(null(), from_ref);
        khr!(clEnqueueCommandBufferKHR as clEnqueueCommandBufferKHR_t(
            queues.len() as u32, start(queues).cast_mut(), self.0, waits.len() as u32, start(waits), event
        ))
    }

    fn enqueue(self) {
        assert_eq!(self.try_enqueue(&[], &[], null_mut()), CL_SUCCESS);
    }

    fn info<T: Default + Copy>(self, name: cl_command_buffer_info_khr) -> Vec<T> {
        let (mut items, mut size) = ([T::default(); 8], 0);
        let (room, to) = (size_of_val(&items), items.as_mut_ptr().cast());
        let code = khr!(clGetCommandBufferInfoKHR as clGetCommandBufferInfoKHR_t(self.0, name, room, to, &mut size));
        assert_eq!(code, CL_SUCCESS);
        items[..size / size_of::<T>()].to_vec()
    }
}

#[test]
fn launches_replay_in_order_with_the_arguments_of_their_recording() {
    with_and_without_variants(|| {
        let rig = Rig::new();
        let (commands, data, kernel) =
            (Commands::new(&rig), rig.buffer(&[0i32; 64]), rig.kernel(ADD));
        for n in 1..=3 {
            assert_eq!(commands.launch(kernel.argument(0, data).argument(1, n), 64), CL_SUCCESS);
        }
        check!(clReleaseKernel(kernel.argument(1, 1000).0));
        assert_eq!(commands.finalize(), CL_SUCCESS);
        assert_eq!(rig.read::<i32>(data), [0; 64]);
        (0..4).for_each(|_| commands.enqueue());
        assert_eq!(commands.release(), CL_SUCCESS);
        assert_eq!(rig.read::<i32>(data), [(0..4).fold(0, |x, _| 8 * x + 11); 64]);
    });
}

#[test]
fn every_kind_of_copy_and_fill_is_recorded() {
    let rig = Rig::new();
    let commands = Commands::new(&rig);
    let [a, b, c] = [[1u8, 2, 3, 4, 5, 6, 7, 8], [0; 8], [0; 8]].map(|bytes| rig.buffer(&bytes));
    let (format, desc) = (format(CL_R, CL_UNSIGNED_INT8), shape(CL_MEM_OBJECT_IMAGE3D, [2; 3]));
    let [first, second] =
        [(); 2].map(|()| create!(clCreateImage(rig.context, 0, &format, &desc, null_mut())));
    let [from, to] = [(); 2].map(|()| cl!(clSVMAlloc(rig.context, CL_MEM_READ_WRITE, 8, 0)));
    let (origin, corner, cube, pixel) =
        ([0; 3].as_ptr(), [1; 3].as_ptr(), [2; 3].as_ptr(), [1; 3].as_ptr());
    let (nine, colour) = (from_ref(&9u8).cast(), [77u32; 4].as_ptr().cast());
    let kernel = rig.kernel(
        "kernel void t(global uchar *out, image3d_t image, global uchar *svm) {
             out[2] = read_imageui(image, (int4)(1, 1, 1, 0)).x;
             out[3] = read_imageui(image, (int4)(1, 0, 1, 0)).x;
             out[6] = svm[7];
         }",
    );
    check!(clSetKernelArgSVMPointer(kernel.argument(0, c).argument(1, second).0, 2, to));
    let codes = [
        record!(commands, clCommandCopyBufferKHR as clCommandCopyBufferKHR_t(a, b, 0, 0, 8)),
        record!(commands, clCommandFillBufferKHR as clCommandFillBufferKHR_t(b, nine, 1, 1, 2)),
        record!(commands, clCommandCopyBufferToImageKHR as clCommandCopyBufferToImageKHR_t(b, first, 0, origin, cube)),
        record!(
            commands,
            clCommandFillImageKHR as clCommandFillImageKHR_t(first, colour, corner, pixel)
        ),
        record!(commands, clCommandBarrierWithWaitListKHR as clCommandBarrierWithWaitListKHR_t()),
        record!(
            commands,
            clCommandCopyImageKHR as clCommandCopyImageKHR_t(first, second, origin, origin, cube)
        ),
        record!(commands, clCommandCopyImageToBufferKHR as clCommandCopyImageToBufferKHR_t(second, b, origin, cube, 0)),
        record!(commands, clCommandCopyBufferRectKHR as clCommandCopyBufferRectKHR_t(b, c, origin, origin, [2, 2, 1].as_ptr(), 2, 0, 4, 0)),
        record!(commands, clCommandSVMMemFillKHR as clCommandSVMMemFillKHR_t(from, nine, 1, 8)),
        record!(commands, clCommandSVMMemcpyKHR as clCommandSVMMemcpyKHR_t(to, from, 8)),
        commands.launch(kernel, 1),
        commands.finalize(),
    ];
    assert_eq!(codes, [CL_SUCCESS; 12]);
    [b, first].into_iter().for_each(|memory| check!(clReleaseMemObject(memory)));
    // A device may run the first replay in another way than later ones.
    for sixth in [6, 16, 26] {
        let from = from_ref(&sixth).cast();
        check!(clEnqueueWriteBuffer(rig.queue, a, CL_TRUE, 5, 1, from, 0, null(), null_mut()));
        commands.enqueue();
        assert_eq!(read(&rig, second, [2; 3]), [1, 9, 9, 4, 5, sixth, 7, 77]);
        assert_eq!(rig.read::<u8>(c), [1, 9, 77, sixth, 9, 4, 9, 0]);
    }
}

#[test]
fn a_replay_waits_for_events_on_any_queue_and_is_profiled_as_a_whole() {
    let rig = Rig::new();
    let other = rig.with_queue(CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    let (commands, data, kernel) = (Commands::new(&rig), rig.buffer(&[0i32; 64]), rig.kernel(ADD));
    assert_eq!(commands.launch(kernel.argument(0, data).argument(1, 5), 64), CL_SUCCESS);
    assert_eq!(commands.finalize(), CL_SUCCESS);
    check!(clReleaseCommandQueue(rig.queue));
    let (gate, mut event) = (create!(clCreateUserEvent(rig.context)), null_mut());
    assert_eq!(commands.try_enqueue(&[other.queue], &[gate], &mut event), CL_SUCCESS);
    let mut last = null_mut();
    assert_eq!(commands.try_enqueue(&[], &[event], &mut last), CL_SUCCESS);
    assert_eq!(commands.release(), CL_SUCCESS);
    assert_eq!((status(event), other.read::<i32>(data)[0]), (CL_QUEUED, 0));
    check!(clSetUserEventStatus(gate, CL_COMPLETE));
    check!(clWaitForEvents(2, [event, last].as_ptr()));
    assert_eq!(other.read::<i32>(data), [15; 64]);
    assert_eq!(
        query!(clGetEventInfo(event, CL_EVENT_COMMAND_TYPE) as u32),
        [CL_COMMAND_COMMAND_BUFFER_KHR]
    );
    let [submitted, started, ended] =
        [CL_PROFILING_COMMAND_SUBMIT, CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END]
            .map(|name| query!(clGetEventProfilingInfo(event, name) as u64)[0]);
    assert!(submitted <= started && started < ended, "{submitted} {started} {ended}");
}

#[test]
fn memory_comes_from_the_contexts_other_devices() {
    let (mut devices, mut count) = ([null_mut(); 8], 0);
    check!(clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ALL, 8, devices.as_mut_ptr(), &mut count));
    let context = create!(clCreateContext(null(), count, devices.as_ptr(), None, null_mut()));
    let [first, last] = [0, count as usize - 1]
        .map(|at| Rig { device: devices[at], context, queue: null_mut() }.with_queue(0));
    let (commands, data, kernel) =
        (Commands::new(&first), first.buffer(&[1i32; 4]), first.kernel(ADD));
    assert_eq!(commands.launch(kernel.argument(0, data).argument(1, 1), 4), CL_SUCCESS);
    assert_eq!(commands.finalize(), CL_SUCCESS);
    for expected in [7, 31, 127] {
        last.launch(kernel, &[4], &[]);
        check!(clFinish(last.queue));
        commands.enqueue();
        check!(clFinish(first.queue));
        assert_eq!(last.read::<i32>(data), [expected; 4]);
    }
    let code = if count > 1 { CL_INVALID_DEVICE } else { CL_SUCCESS };
    assert_eq!(commands.try_enqueue(&[last.queue], &[], null_mut()), code);
}

#[test]
fn each_replay_prints() {
    let printed = isolated(&[], || {
        let rig = Rig::new();
        let commands = Commands::new(&rig);
        assert_eq!(
            commands.launch(rig.kernel("kernel void t() { printf(\"<replayed>\\n\"); }"), 1),
            CL_SUCCESS
        );
        assert_eq!(commands.finalize(), CL_SUCCESS);
        (0..3).for_each(|_| commands.enqueue());
        check!(clFinish(rig.queue));
    });
    assert_eq!(printed.stdout.matches("<replayed>").count(), 3, "{}", printed.stdout);
}

#[test]
fn queries_follow_its_life() {
    let rig = Rig::new();
    let versions = query!(clGetDeviceInfo(rig.device, CL_DEVICE_EXTENSIONS_WITH_VERSION) as u8);
    let entry = [&make_version(0, 9, 8).to_ne_bytes()[..], b"cl_khr_command_buffer\0"].concat();
    assert!(versions.chunks(size_of::<cl_name_version>()).any(|item| item.starts_with(&entry)));
    let supported = query!(clGetDeviceInfo(
        rig.device,
        CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR
    ) as u64);
    assert_ne!(supported[0] & CL_QUEUE_PROFILING_ENABLE, 0);
    let properties = [CL_COMMAND_BUFFER_FLAGS_KHR, CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR, 0];
    let commands = try_create(&[rig.queue], &properties).0;
    assert_eq!(commands.info::<u64>(CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR), properties);
    assert_eq!(commands.info::<usize>(CL_COMMAND_BUFFER_QUEUES_KHR), [rig.queue.addr()]);
    assert_eq!(commands.info::<usize>(CL_COMMAND_BUFFER_CONTEXT_KHR), [rig.context.addr()]);
    assert_eq!(
        commands.info::<u32>(CL_COMMAND_BUFFER_STATE_KHR),
        [CL_COMMAND_BUFFER_STATE_RECORDING_KHR]
    );
    assert_eq!(commands.finalize(), CL_SUCCESS);
    assert_eq!(
        commands.info::<u32>(CL_COMMAND_BUFFER_STATE_KHR),
        [CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR]
    );
    commands.enqueue();
    assert_eq!(
        khr!(clRetainCommandBufferKHR as clRetainCommandBufferKHR_t(commands.0)),
        CL_SUCCESS
    );
    assert_eq!(commands.info::<u32>(CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR), [2]);
    assert_eq!([(); 3].map(|()| commands.release()), [0, 0, CL_INVALID_COMMAND_BUFFER_KHR]);
}

#[test]
fn mistakes_get_their_error_codes() {
    let (rig, stranger) = (Rig::new(), Rig::new());
    let flags = |flags| [CL_COMMAND_BUFFER_FLAGS_KHR, flags, 0];
    assert_eq!(try_create(&[rig.queue; 2], &[]).1, CL_INVALID_VALUE);
    assert_eq!(try_create(&[rig.context], &[]).1, CL_INVALID_COMMAND_QUEUE);
    assert_eq!(try_create(&[rig.queue], &flags(1 << 9)).1, CL_INVALID_VALUE);
    assert_eq!(
        try_create(&[rig.queue], &flags(CL_COMMAND_BUFFER_MUTABLE_KHR)).1,
        CL_INVALID_PROPERTY
    );

    let (commands, mut point) = (Commands::new(&rig), 0);
    let barrier = |queue, properties: &[u64], waits: &[u32], point: *mut u32, handle| {
        let (count, waits) = (waits.len() as u32, waits.first().map_or(null(), from_ref));
        khr!(clCommandBarrierWithWaitListKHR as clCommandBarrierWithWaitListKHR_t(commands.0, queue, properties.as_ptr(), count, waits, point, handle))
    };
    let (none, nowhere) = (null_mut(), null_mut());
    assert_eq!(barrier(none, &[0], &[], &mut point, null_mut()), CL_SUCCESS);
    assert_eq!(
        barrier(none, &[0], &[point + 1], nowhere, null_mut()),
        CL_INVALID_SYNC_POINT_WAIT_LIST_KHR
    );
    assert_eq!(barrier(none, &[0], &[point], nowhere, null_mut()), CL_SUCCESS);
    assert_eq!(barrier(rig.queue, &[0], &[], nowhere, null_mut()), CL_INVALID_COMMAND_QUEUE);
    assert_eq!(barrier(none, &[1, 1, 0], &[], nowhere, null_mut()), CL_INVALID_VALUE);
    assert_eq!(barrier(none, &[0], &[], nowhere, &mut null_mut()), CL_INVALID_VALUE);
    assert_eq!(commands.launch(rig.kernel(ADD), 1), CL_INVALID_KERNEL_ARGS);
    assert_eq!(commands.launch(stranger.kernel(ADD), 1), CL_INVALID_CONTEXT);
    let data = rig.buffer(&[0u8; 8]);
    assert_eq!(
        record!(commands, clCommandCopyBufferKHR as clCommandCopyBufferKHR_t(data, data, 0, 2, 4)),
        CL_MEM_COPY_OVERLAP
    );

    assert_eq!(commands.try_enqueue(&[], &[], null_mut()), CL_INVALID_OPERATION);
    assert_eq!([commands.finalize(), commands.finalize()], [CL_SUCCESS, CL_INVALID_OPERATION]);
    assert_eq!(barrier(none, &[0], &[], nowhere, null_mut()), CL_INVALID_OPERATION);
    assert_eq!(commands.try_enqueue(&[rig.queue; 2], &[], null_mut()), CL_INVALID_VALUE);
    assert_eq!(commands.try_enqueue(&[stranger.queue], &[], null_mut()), CL_INVALID_CONTEXT);
    assert_eq!(commands.try_enqueue(&[], &[data], null_mut()), CL_INVALID_EVENT_WAIT_LIST);
    assert_eq!(Commands(rig.queue).finalize(), CL_INVALID_COMMAND_BUFFER_KHR);
}
