use crate::rig::*;
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;
use zeolite_tests::process::{Usage, children};
use zeolite_tests::stand_in;

/// Takes a while, and then stores the number of rounds.
const SLOW: &str = "kernel void t(global volatile int *p, int rounds) { for (int i = 0; i < rounds; i++) *p += 1; }";

extern "C" fn send_name(_: *mut c_void, data: *mut c_void) {
    // SAFETY: the data is a box from `notice`, and a destructor callback is called once.
    let (sender, name) = *unsafe { Box::from_raw(data.cast::<(Sender<&str>, &str)>()) };
    sender.send(name).unwrap();
}

fn notice(sender: &Sender<&'static str>, name: &'static str) -> *mut c_void {
    Box::into_raw(Box::new((sender.clone(), name))).cast()
}

#[test]
fn objects_outlive_their_commands_and_die_in_order() {
    const ROUNDS: i32 = 20_000_000;
    let (rig, (sender, receiver)) = (Rig::new(), channel());
    let (kernel, buffer, mut seen) = (rig.kernel(SLOW), rig.buffer(&[0]), 0);
    check!(clSetContextDestructorCallback(
        rig.context,
        Some(send_name),
        notice(&sender, "context")
    ));
    for name in ["first", "second"] {
        check!(clSetMemObjectDestructorCallback(buffer, Some(send_name), notice(&sender, name)));
    }
    rig.launch(kernel.argument(0, buffer).argument(1, ROUNDS), &[1], &[]);
    check!(clEnqueueReadBuffer(
        rig.queue,
        buffer,
        CL_FALSE,
        0,
        4,
        from_mut(&mut seen).cast(),
        0,
        null(),
        null_mut()
    ));
    check!(clReleaseKernel(kernel.0));
    check!(clReleaseMemObject(buffer));
    let next = || receiver.recv_timeout(Duration::from_secs(60)).unwrap();
    assert_eq!([next(), next()], ["second", "first"]);
    assert_eq!(seen, ROUNDS);
    check!(clReleaseCommandQueue(rig.queue));
    check!(clReleaseContext(rig.context));
    assert_eq!(next(), "context");
}

/// Releases all that a kernel uses, and all of another context, before it lets the kernel end.
fn release_under_a_running_kernel() {
    let ([rig, other], (sender, receiver)) = ([(); 2].map(|()| Rig::new()), channel());
    let [waiting, unused] = [rig, other].map(|rig| rig.stand_in_kernel("wait_for_flag"));
    // The stand-in's GPU keeps a block of this size for no reuse.
    let large = create!(clCreateBuffer(other.context, 0, 32 << 20, null_mut()));
    let (flag, mut seen) = (Flag::new(&rig), 0);
    let shared = cl!(clSVMAlloc(other.context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 4, 0));
    let (buffer, to) = (rig.buffer(&[5]), from_mut(&mut seen).cast());
    check!(clSetContextDestructorCallback(
        rig.context,
        Some(send_name),
        notice(&sender, "context")
    ));
    rig.launch(flag.pass_to(waiting), &[1], &[]);
    check!(clEnqueueReadBuffer(rig.queue, buffer, CL_FALSE, 0, 4, to, 0, null(), null_mut()));
    cl!(clSVMFree(other.context, shared));
    for (rig, kernel, buffer) in [(other, unused, large), (rig, waiting, buffer)] {
        check!(clReleaseKernel(kernel.0));
        check!(clReleaseMemObject(buffer));
        check!(clReleaseCommandQueue(rig.queue));
        check!(clReleaseContext(rig.context));
    }
    assert!(receiver.try_recv().is_err());
    flag.set();
    assert_eq!(receiver.recv_timeout(Duration::from_secs(60)), Ok("context"));
    assert_eq!(seen, 5);
}

/// Ends the process if the test hangs.
fn set_alarm() {
    nix::unistd::alarm::set(60);
}

#[test]
fn no_release_waits_for_a_running_kernel() {
    isolated(&[], || {
        set_alarm();
        release_under_a_running_kernel();
    });
}

#[test]
fn what_is_released_under_a_running_kernel_goes_back_to_cuda_afterwards() {
    stand_in::isolated(&[], || {
        set_alarm();
        release_under_a_running_kernel();
        // The small buffer and the staging memory are kept for reuse.
        while stand_in::resources() > 2 {
            std::thread::yield_now();
        }
    });
}

#[test]
fn a_full_gpu_takes_back_what_was_released_under_a_running_kernel() {
    stand_in::isolated(&[], || {
        set_alarm();
        let (rig, more_than_half) = (Rig::new(), 600 << 20);
        let waiting = rig.stand_in_kernel("wait_for_flag");
        let first = create!(clCreateBuffer(rig.context, 0, more_than_half, null_mut()));
        let flag = Flag::new(&rig);
        rig.launch(flag.pass_to(waiting), &[1], &[]);
        check!(clReleaseMemObject(first));
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(50));
            flag.set();
        });
        create!(clCreateBuffer(rig.context, 0, more_than_half, null_mut()));
    });
}

#[test]
fn launches_events_and_programs_leave_nothing_behind() {
    isolated(&[], || {
        let rig = Rig::new();
        let churn = || {
            for _ in 0..100 {
                let (kernel, buffer) = (rig.kernel(SLOW), rig.buffer(&[0]));
                kernel.argument(0, buffer).argument(1, 1);
                for _ in 0..500 {
                    rig.launch(kernel, &[1], &[]);
                    check!(clReleaseEvent(rig.task(kernel, &[])));
                }
                assert_eq!(rig.read::<i32>(buffer), [1000]);
                check!(clReleaseKernel(kernel.0));
                check!(clReleaseMemObject(buffer));
            }
            Usage::now()
        };
        let (before, after) = (churn(), churn());
        after.assert_flat_since(&before);
    });
}

#[test]
fn a_warm_cache_starts_no_process() {
    let folder = tempfile::tempdir().unwrap();
    for expected in ["children: true", "children: false"] {
        let printed = isolated(
            &[("ZEOLITE_CACHE", "1"), ("ZEOLITE_CACHE_DIR", folder.path().to_str().unwrap())],
            || {
                let rig = Rig::new();
                assert_eq!(rig.results::<i32>(rig.kernel(SLOW).argument(1, 3), 1), [3]);
                println!("children: {}", !children().is_empty());
            },
        );
        assert!(printed.stdout.contains(expected), "{}", printed.stdout);
    }
}

#[test]
fn a_forked_child_makes_its_own_context() {
    isolated(&[], || {
        let run = |rig: Rig| rig.results::<i32>(rig.kernel(SLOW).argument(1, 3), 1) == [3];
        let parent = Rig::new();
        assert!(run(parent));
        // SAFETY: this is what Python's multiprocessing does, and the child only calls OpenCL.
        let status = unsafe {
            let (child, mut status) = (libc::fork(), -1);
            if child == 0 {
                let refused = cl!(clEnqueueMarker(parent.queue, &mut null_mut())) != CL_SUCCESS;
                libc::_exit(i32::from(!(refused && run(Rig::new()))));
            }
            libc::waitpid(child, &mut status, 0);
            status
        };
        assert!(status == 0 && run(parent));
    });
}

#[test]
fn exit_with_work_in_flight_and_blocked_is_quiet() {
    let printed = isolated(&[], || {
        let rig = Rig::new();
        let kernel = rig.kernel(SLOW).argument(0, rig.buffer(&[0])).argument(1, i32::MAX);
        rig.launch(kernel, &[64], &[1]);
        rig.task(kernel, &[create!(clCreateUserEvent(rig.context))]);
    });
    assert_eq!(printed.stderr, "");
}
