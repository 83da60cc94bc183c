use crate::rig::*;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Appends a decimal digit, so the number shows which commands ran, and in what order.
const APPEND: &str = "kernel void t(global int *p, int digit) { *p = *p * 10 + digit; }";
const PATIENCE: Duration = Duration::from_secs(60);

fn appender(rig: &Rig) -> (Kernel, cl_mem) {
    let number = rig.buffer(&[0]);
    (rig.kernel(APPEND).argument(0, number), number)
}

type Callback = Box<dyn FnOnce(cl_event, cl_int)>;

fn on(event: cl_event, trigger: cl_int, callback: impl FnOnce(cl_event, cl_int) + 'static) {
    extern "C" fn call(event: cl_event, status: cl_int, data: *mut c_void) {
        // SAFETY: the data is the box below, and a callback is called once.
        (unsafe { Box::from_raw(data.cast::<Callback>()) })(event, status);
    }
    let callback: Box<Callback> = Box::new(Box::new(callback));
    check!(clSetEventCallback(event, trigger, Some(call), Box::into_raw(callback).cast()));
}

fn statuses(event: cl_event, triggers: &[cl_int]) -> Receiver<cl_int> {
    let (sender, receiver): (Sender<_>, _) = channel();
    for &trigger in triggers {
        let sender = sender.clone();
        on(event, trigger, move |_, status| sender.send(status).unwrap());
    }
    receiver
}

#[test]
fn held_commands_keep_their_order_arguments_and_buffers() {
    let rig = Rig::new();
    let (kernel, number) = appender(&rig);
    let gate = create!(clCreateUserEvent(rig.context));
    let first = rig.task(kernel.argument(1, 1), &[gate]);
    rig.task(kernel.argument(1, 2), &[]);
    let mut seen = 0;
    check!(clEnqueueReadBuffer(
        rig.queue,
        number,
        CL_FALSE,
        0,
        4,
        from_mut(&mut seen).cast(),
        0,
        null(),
        null_mut()
    ));
    check!(clReleaseKernel(kernel.argument(1, 3).0));
    check!(clReleaseMemObject(number));
    assert_eq!(status(first), CL_QUEUED);
    check!(clSetUserEventStatus(gate, CL_COMPLETE));
    check!(clSetUserEventStatus(gate, CL_COMPLETE) => CL_INVALID_OPERATION);
    check!(clFinish(rig.queue));
    assert_eq!(seen, 12);
}

#[test]
fn a_failed_user_event_calls_back_and_fails_its_dependants() {
    let rig = Rig::new();
    let (kernel, number) = appender(&rig);
    let gate = create!(clCreateUserEvent(rig.context));
    let direct = rig.task(kernel.argument(1, 1), &[gate]);
    let indirect = rig.with_queue(0).task(kernel, &[direct]);
    let (of_gate, of_command) =
        (statuses(gate, &[CL_COMPLETE]), statuses(indirect, &[CL_COMPLETE]));
    check!(clSetUserEventStatus(gate, -5));
    assert_eq!(of_gate.recv_timeout(PATIENCE), Ok(-5));
    assert!(of_command.recv_timeout(PATIENCE).unwrap() < 0 && status(direct) < 0);
    check!(clWaitForEvents(1, &indirect) => CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert!(status(rig.task(kernel, &[gate])) < 0);
    rig.task(kernel.argument(1, 2), &[]);
    assert_eq!(rig.read::<i32>(number), [2]);
}

#[test]
fn callbacks_need_no_further_call_and_may_release_and_complete_events() {
    let rig = Rig::new();
    let (kernel, number) = appender(&rig);
    let [start, relay] = [(); 2].map(|()| create!(clCreateUserEvent(rig.context)));
    let first = rig.task(kernel.argument(1, 1), &[start]);
    on(first, CL_COMPLETE, move |event, _| {
        check!(clReleaseEvent(event));
        check!(clSetUserEventStatus(relay, CL_COMPLETE));
    });
    let second = rig.task(kernel.argument(1, 2), &[relay]);
    let seen = statuses(second, &[CL_COMPLETE, CL_SUBMITTED, CL_RUNNING]);
    check!(clSetUserEventStatus(start, CL_COMPLETE));
    let mut seen = [(); 3].map(|()| seen.recv_timeout(PATIENCE).unwrap());
    seen.sort();
    assert_eq!(seen, [CL_COMPLETE, CL_RUNNING, CL_SUBMITTED]);
    assert_eq!(rig.read::<i32>(number), [12]);
}

#[test]
fn a_thread_may_poll_and_wait_under_a_lock_that_a_callback_takes() {
    let rig = Rig::new();
    let kernel = rig
        .kernel("kernel void t(global volatile int *p) { for (int i = 0; i < 50000; i++) ++*p; }");
    let (kernel, shared) = (kernel.argument(0, rig.buffer(&[0])), Arc::new(Mutex::new(())));
    for round in 0..40 {
        let gate = create!(clCreateUserEvent(rig.context));
        let (event, (sender, receiver)) = (rig.task(kernel, &[gate]), channel());
        let (guard, theirs) = (shared.lock().unwrap(), shared.clone());
        let waiter = std::thread::current().id();
        on(event, CL_COMPLETE, move |_, _| {
            let is_apart = std::thread::current().id() != waiter && theirs.lock().is_ok();
            sender.send(is_apart).unwrap();
        });
        check!(clSetUserEventStatus(gate, CL_COMPLETE));
        match round {
            0 => check!(clFinish(rig.queue)),
            1 => check!(clWaitForEvents(1, &event)),
            _ => {
                while status(event) != CL_COMPLETE {
                    std::thread::yield_now();
                }
            }
        }
        drop(guard);
        assert_eq!(receiver.recv_timeout(PATIENCE), Ok(true));
    }
}

#[test]
fn out_of_order_commands_pass_a_held_one_but_not_a_barrier() {
    let rig = Rig::new().with_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    let (kernel, number) = appender(&rig);
    let gate = create!(clCreateUserEvent(rig.context));
    rig.task(kernel.argument(1, 2), &[gate]);
    check!(clWaitForEvents(1, &rig.task(kernel.argument(1, 1), &[])));
    check!(clEnqueueBarrier(rig.queue));
    assert_eq!(status(rig.task(kernel.argument(1, 3), &[])), CL_QUEUED);
    check!(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_eq!(rig.read::<i32>(number), [123]);
}

/// A search through the held commands at each release would take minutes.
#[test]
fn many_held_commands_go_in_the_order_of_their_events() {
    const COUNT: i32 = 40_000;
    let rig = Rig::new().with_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    let (count, last_gate) = (rig.buffer(&[0]), create!(clCreateUserEvent(rig.context)));
    let kernel = rig.kernel("kernel void t(global int *p, int turn) { if (*p == turn) ++*p; }");
    let hold = |turn| {
        let gate = create!(clCreateUserEvent(rig.context));
        rig.task(kernel.argument(0, count).argument(1, turn), &[gate]);
        gate
    };
    let gates: Vec<_> = (0..COUNT).rev().map(hold).collect();
    let last = rig.task(kernel.argument(1, COUNT), &[&gates[..], &[last_gate]].concat());
    gates.iter().rev().for_each(|&gate| check!(clSetUserEventStatus(gate, CL_COMPLETE)));
    assert_eq!(status(last), CL_QUEUED);
    check!(clSetUserEventStatus(last_gate, CL_COMPLETE));
    check!(clFinish(rig.queue));
    assert_eq!(rig.read::<i32>(count), [COUNT + 1]);
}

#[test]
fn a_long_chain_between_two_queues_runs_in_order() {
    const LINKS: i32 = 20_000;
    let rig = Rig::new();
    let (rigs, count) = ([rig, rig.with_queue(0)], rig.buffer(&[0]));
    let kernel = rig.kernel("kernel void t(global int *p, int turn) { if (*p == turn) ++*p; }");
    let gate = create!(clCreateUserEvent(rig.context));
    let link = |before, turn| {
        rigs[turn as usize % 2].task(kernel.argument(0, count).argument(1, turn), &[before])
    };
    let last = (0..LINKS).fold(gate, link);
    check!(clSetUserEventStatus(gate, CL_COMPLETE));
    check!(clWaitForEvents(1, &last));
    assert_eq!(rig.read::<i32>(count), [LINKS]);
}

#[test]
fn profiling_times_are_ordered_on_the_devices_clock() {
    let plain = Rig::new();
    let rig = plain.with_queue(CL_QUEUE_PROFILING_ENABLE);
    let kernel = appender(&rig).0.argument(1, 0);
    let now = || {
        let (mut device, mut host) = (0, 0);
        check!(clGetDeviceAndHostTimer(rig.device, &mut device, &mut host));
        device
    };
    let before = now();
    let (timed, untimed) = (rig.task(kernel, &[]), plain.task(kernel, &[]));
    check!(clWaitForEvents(2, [timed, untimed].as_ptr()));
    let names = CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_COMPLETE;
    let times = names.map(|name| query!(clGetEventProfilingInfo(timed, name) as u64)[0]);
    let times: Vec<_> = [before].into_iter().chain(times).chain([now()]).collect();
    assert!(times.is_sorted() && times[3] < times[4], "{times:?}");
    check!(clGetEventProfilingInfo(untimed, CL_PROFILING_COMMAND_END, 0, null_mut(), &mut 0) => CL_PROFILING_INFO_NOT_AVAILABLE);
}
