//! Buffers and coarse-grained SVM, which move between the host and a context's devices.

use crate::rig::*;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use std::ops::Range;
use zeolite_tests::stand_in;

const BLOCK: usize = 512;
const BYTES: usize = 8 * BLOCK;
const ALL_DEVICES: &[(&str, &str)] = &[("ZEOLITE_DEVICE", "")];
/// The stand-in's first GPU and the CPU.
const ONE_GPU_AND_CPU: &[(&str, &str)] = &[("ZEOLITE_DEVICE", ""), ("ZE_AFFINITY_MASK", "0,2")];

/// Two queues on each of the platform's devices, in one context.
fn rigs() -> Vec<Rig> {
    let (mut devices, mut count) = ([null_mut(); 16], 0);
    check!(clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ALL, 16, devices.as_mut_ptr(), &mut count));
    let context = create!(clCreateContext(null(), count, devices.as_ptr(), None, null_mut()));
    let rig = |&device| Rig { device, context, queue: null_mut() }.with_queue(0);
    devices[..count as usize].iter().flat_map(|device| [rig(device), rig(device)]).collect()
}

fn sub_buffer(buffer: cl_mem, flags: cl_mem_flags, range: &Range<usize>) -> cl_mem {
    let region = cl_buffer_region { origin: range.start, size: range.len() };
    create!(clCreateSubBuffer(
        buffer,
        flags,
        CL_BUFFER_CREATE_TYPE_REGION,
        from_ref(&region).cast()
    ))
}

/// Memory with its model. Each command waits for the one before, on whatever queue that was.
struct Subject {
    /// Over `svm`, unless that is null.
    buffer: cl_mem,
    svm: *mut c_void,
    model: Vec<u8>,
    last: cl_event,
}

impl Subject {
    fn step(&mut self, rigs: &[Rig], advance: Kernel, random: &mut SmallRng) {
        let [queue, other] = [(); 2].map(|()| rigs[random.random_range(0..rigs.len())].queue);
        let first = random.random_range(0..BYTES / BLOCK);
        let range = first * BLOCK..random.random_range(first + 1..=BYTES / BLOCK) * BLOCK;
        let (buffer, start, size) = (self.buffer, range.start, range.len());
        let (pointer, by_pointer) =
            (self.svm.wrapping_byte_add(start), !self.svm.is_null() && random.random());
        let (last, mut done, byte) = (self.last, null_mut(), random.random::<u8>());
        let (pattern, mut seen) = (from_ref(&byte).cast(), vec![0u8; size]);
        let to_seen = seen.as_mut_ptr().cast();
        match random.random_range(0..8) {
            0 | 1 => {
                let part = sub_buffer(buffer, 0, &range);
                match by_pointer {
                    true => check!(clSetKernelArgSVMPointer(advance.0, 0, pointer)),
                    false => _ = advance.argument(0, part),
                }
                check!(clEnqueueNDRangeKernel(
                    queue,
                    advance.0,
                    1,
                    null(),
                    &size,
                    &64,
                    1,
                    &last,
                    &mut done
                ));
                check!(clReleaseMemObject(part));
                stand_in::advance(&mut self.model[range]);
            }
            2 => {
                match by_pointer {
                    true => check!(clEnqueueSVMMemFill(
                        queue, pointer, pattern, 1, size, 1, &last, &mut done
                    )),
                    false => check!(clEnqueueFillBuffer(
                        queue, buffer, pattern, 1, start, size, 1, &last, &mut done
                    )),
                }
                self.model[range].fill(byte);
            }
            3 => {
                // Rows with gaps between them, from another block.
                let (from, to) = ([(start + BLOCK) % BYTES, 0, 0], [start + 3, 0, 0]);
                let (origin, target, region) = (from.as_ptr(), to.as_ptr(), [50, 4, 1]);
                check!(clEnqueueCopyBufferRect(
                    queue,
                    buffer,
                    buffer,
                    origin,
                    target,
                    region.as_ptr(),
                    100,
                    0,
                    100,
                    0,
                    1,
                    &last,
                    &mut done
                ));
                for row in (0..400).step_by(100) {
                    self.model.copy_within(from[0] + row..from[0] + row + 50, to[0] + row);
                }
            }
            4 => {
                match by_pointer {
                    true => check!(clEnqueueSVMMemcpy(
                        queue, CL_TRUE, to_seen, pointer, size, 1, &last, &mut done
                    )),
                    false => check!(clEnqueueReadBuffer(
                        queue, buffer, CL_TRUE, start, size, to_seen, 1, &last, &mut done
                    )),
                }
                assert!(seen == self.model[range]);
            }
            5 => {
                let flags = if random.random() { CL_MIGRATE_MEM_OBJECT_HOST } else { 0 };
                check!(clEnqueueMigrateMemObjects(queue, 1, &buffer, flags, 1, &last, &mut done));
            }
            _ => {
                let flags = [CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION]
                    [random.random_range(0..3)];
                let mapped = if by_pointer {
                    check!(clEnqueueSVMMap(
                        queue,
                        CL_TRUE,
                        flags,
                        pointer,
                        size,
                        1,
                        &last,
                        null_mut()
                    ));
                    pointer
                } else {
                    create!(clEnqueueMapBuffer(
                        queue,
                        buffer,
                        CL_TRUE,
                        flags,
                        start,
                        size,
                        1,
                        &last,
                        null_mut()
                    ))
                };
                // SAFETY: the bytes are mapped, and no command uses them.
                let (bytes, model) = (
                    unsafe { std::slice::from_raw_parts_mut(mapped.cast::<u8>(), size) },
                    &mut self.model[range],
                );
                match flags {
                    CL_MAP_WRITE_INVALIDATE_REGION => model.fill(byte),
                    _ => assert!(bytes == model),
                }
                if flags != CL_MAP_READ {
                    stand_in::advance(model);
                    bytes.copy_from_slice(model);
                }
                // A command sees a mapping as the host does.
                check!(clEnqueueSVMMemcpy(
                    other,
                    CL_TRUE,
                    to_seen,
                    mapped,
                    size,
                    0,
                    null(),
                    null_mut()
                ));
                assert!(seen == model);
                match by_pointer {
                    true => check!(clEnqueueSVMUnmap(other, pointer, 0, null(), &mut done)),
                    false => {
                        check!(clEnqueueUnmapMemObject(other, buffer, mapped, 0, null(), &mut done))
                    }
                }
            }
        }
        check!(clReleaseEvent(std::mem::replace(&mut self.last, done)));
    }
}

fn random_commands_agree_with_a_model() {
    let rigs = rigs();
    let (rig, advance) = (rigs[0], rigs[0].stand_in_kernel("advance"));
    for seed in 0..12 {
        println!("seed {seed}");
        let random = &mut SmallRng::seed_from_u64(seed);
        let model: Vec<u8> = (0..BYTES).map(|_| random.random()).collect();
        let (mut svm, mut last) = (null_mut(), null_mut());
        let buffer = if seed % 2 == 0 {
            rig.buffer(&model)
        } else {
            svm = cl!(clSVMAlloc(rig.context, 0, BYTES, 0));
            check!(clEnqueueSVMMemcpy(
                rig.queue,
                CL_TRUE,
                svm,
                model.as_ptr().cast(),
                BYTES,
                0,
                null(),
                null_mut()
            ));
            create!(clCreateBuffer(rig.context, CL_MEM_USE_HOST_PTR, BYTES, svm))
        };
        check!(clEnqueueMarker(rig.queue, &mut last));
        let mut subject = Subject { buffer, svm, model, last };
        (0..150).for_each(|_| subject.step(&rigs, advance, random));
        check!(clWaitForEvents(1, &subject.last));
        assert!(rig.read::<u8>(buffer) == subject.model);
        check!(clReleaseMemObject(buffer));
        cl!(clSVMFree(rig.context, svm));
    }
}

#[test]
fn memory_follows_commands_on_the_chosen_device() {
    random_commands_agree_with_a_model();
}

#[test]
fn memory_follows_commands_on_this_machines_devices() {
    isolated(ALL_DEVICES, random_commands_agree_with_a_model);
}

#[test]
fn memory_follows_commands_on_one_gpu() {
    stand_in::isolated(&[], random_commands_agree_with_a_model);
}

#[test]
fn memory_follows_commands_on_a_gpu_and_the_cpu() {
    stand_in::isolated(ONE_GPU_AND_CPU, random_commands_agree_with_a_model);
}

#[test]
fn memory_follows_commands_on_two_gpus_and_the_cpu() {
    stand_in::isolated(ALL_DEVICES, random_commands_agree_with_a_model);
}

#[test]
fn memory_follows_commands_on_another_makers_devices() {
    stand_in::isolated(&[ALL_DEVICES, PLAIN_DRIVER].concat(), random_commands_agree_with_a_model);
}

#[test]
fn memory_stays_on_the_gpu_that_uses_it() {
    stand_in::isolated(ONE_GPU_AND_CPU, || {
        let rigs = rigs();
        let (gpu, cpu, advance) = (rigs[0], rigs[2], rigs[0].stand_in_kernel("advance"));
        let svm = cl!(clSVMAlloc(gpu.context, 0, BYTES, 0));
        assert!(stand_in::is_on_a_gpu(svm));
        let buffer = gpu.buffer(&[0u8; BYTES]);
        let [low, high] = [0..BLOCK, BLOCK..BYTES].map(|range| sub_buffer(buffer, 0, &range));
        let copied = stand_in::counter("copied_bytes");
        for _ in 0..5 {
            cpu.launch(advance.argument(0, low), &[BLOCK], &[]);
            gpu.launch(advance.argument(0, high), &[BYTES - BLOCK], &[]);
        }
        rigs.iter().for_each(|rig| check!(clFinish(rig.queue)));
        assert_eq!(stand_in::counter("copied_bytes") - copied, BLOCK as i32);
        assert!(cpu.read::<u8>(buffer) == [121; BYTES]);
    });
}

/// OpenCL leaves this undefined, but it works wherever devices share their memory.
#[test]
fn devices_may_write_one_buffer_with_no_event_between_them() {
    stand_in::isolated(ALL_DEVICES, || {
        let rigs = rigs();
        let (buffer, advance) =
            (rigs[0].buffer(&[0u8; 1 << 20]), rigs[0].stand_in_kernel("advance"));
        let mut expected = vec![0; 1 << 20];
        for rig in rigs.iter().step_by(2).cycle().take(30) {
            rig.launch(advance.argument(0, buffer), &[1 << 20], &[]);
            stand_in::advance(&mut expected);
        }
        rigs.iter().for_each(|rig| check!(clFinish(rig.queue)));
        assert!(rigs[0].read::<u8>(buffer) == expected);
    });
}

#[test]
fn a_buffer_that_a_gpu_has_no_room_for_stays_on_the_host() {
    stand_in::isolated(ONE_GPU_AND_CPU, || {
        let gpu = rigs()[0];
        let (touch, mut first) = (gpu.stand_in_kernel("touch"), 0u8);
        for _ in 0..2 {
            let buffer = create!(clCreateBuffer(gpu.context, 0, 600 << 20, null_mut()));
            gpu.launch(touch.argument(0, buffer), &[1], &[]);
            let to = from_mut(&mut first).cast();
            check!(clEnqueueReadBuffer(
                gpu.queue,
                buffer,
                CL_TRUE,
                0,
                1,
                to,
                0,
                null(),
                null_mut()
            ));
            assert_eq!(std::mem::take(&mut first), 7);
        }
    });
}

#[test]
fn a_kernel_refuses_a_moving_buffer_of_another_context() {
    stand_in::isolated(ONE_GPU_AND_CPU, || {
        let (buffer, touch) = (rigs()[0].buffer(&[0u8]), rigs()[0].stand_in_kernel("touch"));
        check!(clSetKernelArg(touch.0, 0, 8, from_ref(&buffer).cast()) => CL_INVALID_MEM_OBJECT);
    });
}

#[test]
fn a_copy_from_svm_does_not_depend_on_a_pending_map_for_reading() {
    stand_in::isolated(&[], || {
        let ([mapping, copying], mut seen) = (<[Rig; 2]>::try_from(rigs()).ok().unwrap(), 0u8);
        let svm = cl!(clSVMAlloc(mapping.context, 0, 1, 0));
        let copy = |to, from| {
            check!(clEnqueueSVMMemcpy(copying.queue, CL_TRUE, to, from, 1, 0, null(), null_mut()))
        };
        copy(svm, from_ref(&7u8).cast());
        let gate = create!(clCreateUserEvent(mapping.context));
        check!(clEnqueueSVMMap(mapping.queue, CL_FALSE, CL_MAP_READ, svm, 1, 1, &gate, null_mut()));
        copy(from_mut(&mut seen).cast(), svm);
        assert_eq!(seen, 7);
    });
}
