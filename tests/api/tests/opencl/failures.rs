//! A launch that fails is reported, whatever is released or waited for.

use crate::rig::*;
use std::ffi::{CStr, c_char};
use std::sync::Mutex;
use zeolite_tests::stand_in;

static REPORTS: Mutex<Vec<String>> = Mutex::new(Vec::new());

extern "C" fn report(text: *const c_char, _: *const c_void, _: usize, _: *mut c_void) {
    // SAFETY: the callback gets a C string.
    REPORTS.lock().unwrap().push(unsafe { CStr::from_ptr(text) }.to_string_lossy().into());
}

#[track_caller]
fn expect_report() {
    let reports = std::mem::take(&mut *REPORTS.lock().unwrap());
    assert!(reports.iter().any(|text| text.contains("out of device memory")), "{reports:?}");
}

struct Bench {
    rig: Rig,
    data: cl_mem,
    refused: Kernel,
    touch: Kernel,
}

impl Bench {
    fn new() -> Self {
        let device = Rig::new().device;
        let context = create!(clCreateContext(null(), 1, &device, Some(report), null_mut()));
        let rig = Rig { device, context, queue: null_mut() }.with_queue(0);
        let data = rig.buffer(&[0]);
        let [refused, touch] =
            ["refused", "touch"].map(|name| rig.stand_in_kernel(name).argument(0, data));
        Self { rig, data, refused, touch }
    }

    /// A blocking read through `rig`'s queue.
    fn read(&self, rig: &Rig, waits: &[cl_event]) -> cl_int {
        let (count, list) = (waits.len() as cl_uint, waits.first().map_or(null(), from_ref));
        let mut word = 0;
        let to = from_mut(&mut word).cast();
        cl!(clEnqueueReadBuffer(rig.queue, self.data, CL_TRUE, 0, 4, to, count, list, null_mut()))
    }

    /// Keeps the launches that `enqueue` makes in the driver, so that they fail only afterwards.
    fn fail_later<T>(&self, enqueue: impl FnOnce() -> T) -> T {
        let (other, flag) = (self.rig.with_queue(0), Flag::new(&self.rig));
        let running = other.task(flag.pass_to(other.stand_in_kernel("wait_for_flag")), &[]);
        check!(clEnqueueBarrierWithWaitList(self.rig.queue, 1, &running, null_mut()));
        let made = enqueue();
        flag.set();
        made
    }
}

#[test]
fn a_submit_error_comes_from_the_enqueue_and_spoils_nothing() {
    stand_in::isolated(&[], || {
        let Bench { rig, data, refused, touch } = Bench::new();
        let flag = Flag::new(&rig);
        for is_busy in [false, true] {
            if is_busy {
                rig.launch(flag.pass_to(rig.stand_in_kernel("wait_for_flag")), &[1], &[]);
            }
            for event in [null_mut(), from_mut(&mut null_mut())] {
                assert!(cl!(clEnqueueTask(rig.queue, refused.0, 0, null(), event)) < 0);
                expect_report();
            }
        }
        let after = rig.task(touch, &[]);
        assert!(status(after) > CL_COMPLETE);
        flag.set();
        check!(clWaitForEvents(1, &after));
        assert_eq!(rig.read::<i32>(data), [7]);
    });
}

#[test]
fn a_later_failure_reaches_the_next_blocking_call_whatever_is_released() {
    stand_in::isolated(&[], || {
        let bench @ Bench { rig, refused, touch, .. } = &Bench::new();
        let releases: [&dyn Fn(); 4] = [
            &|| {},
            &|| check!(clReleaseMemObject(rig.buffer(&[0]))),
            &|| check!(clReleaseKernel(create!(clCloneKernel(touch.0)))),
            &|| check!(clReleaseEvent(rig.task(*touch, &[]))),
        ];
        let waits: [&dyn Fn() -> cl_int; 3] =
            [&|| bench.read(rig, &[]), &|| cl!(clFinish(rig.queue)), &|| {
                cl!(clWaitForEvents(1, &rig.task(*touch, &[])))
            }];
        for (release, wait) in releases.iter().flat_map(|release| waits.map(|w| (release, w))) {
            for (has_event, is_polled) in
                [(false, false), (true, false), (false, true), (true, true)]
            {
                let marker = bench.fail_later(|| {
                    match has_event {
                        true => check!(clReleaseEvent(rig.task(*refused, &[]))),
                        false => rig.launch(*refused, &[1], &[]),
                    }
                    release();
                    is_polled.then(|| rig.task(*touch, &[]))
                });
                while marker.is_some_and(|marker| status(marker) > CL_COMPLETE) {}
                release();
                assert!(wait() < 0);
                expect_report();
                assert_eq!(wait(), CL_SUCCESS);
            }
        }
    });
}

#[test]
fn the_failed_command_and_its_dependants_have_the_error() {
    stand_in::isolated(&[], || {
        let bench @ Bench { rig, refused, touch, .. } = &Bench::new();
        let other = rig.with_queue(0);
        let events = bench.fail_later(|| {
            let (before, failed) = (rig.task(*touch, &[]), rig.task(*refused, &[]));
            let [here, there] = [rig, &other].map(|rig| rig.task(*touch, &[failed]));
            [before, failed, here, there, rig.task(*touch, &[])]
        });
        check!(clFinish(rig.queue) => CL_OUT_OF_RESOURCES);
        check!(clWaitForEvents(1, &events[3]) => CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        assert_eq!(events.map(|event| status(event) < 0), [false, true, true, true, false]);
    });
}

#[test]
fn a_failure_reaches_another_queue_when_its_own_is_released() {
    stand_in::isolated(&[], || {
        let bench @ Bench { rig, refused, touch, .. } = &Bench::new();
        let after = bench.fail_later(|| {
            check!(clReleaseEvent(rig.task(*refused, &[])));
            let after = rig.task(*touch, &[]);
            check!(clReleaseCommandQueue(rig.queue));
            after
        });
        while status(after) > CL_COMPLETE {}
        let other = rig.with_queue(0);
        assert!(bench.read(&other, &[after]) < 0);
        assert_eq!(bench.read(&other, &[]), CL_SUCCESS);
    });
}

#[test]
fn a_held_launch_that_is_refused_is_reported() {
    stand_in::isolated(&[], || {
        let bench @ Bench { rig, refused, .. } = &Bench::new();
        let gate = create!(clCreateUserEvent(rig.context));
        check!(clReleaseEvent(rig.task(*refused, &[gate])));
        check!(clSetUserEventStatus(gate, CL_COMPLETE));
        expect_report();
        assert_eq!([(); 2].map(|()| bench.read(rig, &[])), [CL_OUT_OF_RESOURCES, CL_SUCCESS]);
    });
}
