//! Pipes: the objects, and the built-in functions.

use crate::rig::*;

fn pipe(rig: &Rig, packet_bytes: u32, capacity: u32) -> cl_mem {
    create!(clCreatePipe(rig.context, 0, packet_bytes, capacity, null()))
}

/// Runs a kernel whose arguments are a pipe and a buffer of a word for each work-item.
fn run(rig: &Rig, kernel: Kernel, pipe: cl_mem, items: usize, group: usize) -> Vec<i32> {
    let out = rig.buffer(&vec![-7; items]);
    rig.launch(kernel.argument(0, pipe).argument(1, out), &[items], &[group]);
    rig.read(out)
}

#[test]
fn a_pipe_is_no_buffer() {
    let rig = Rig::new();
    assert_eq!(query!(clGetDeviceInfo(rig.device, CL_DEVICE_PIPE_SUPPORT) as u32), [CL_TRUE]);
    create!(clCreatePipe(rig.context, 0, 0, 4, null()) => CL_INVALID_PIPE_SIZE);
    create!(clCreatePipe(rig.context, 0, 4, 0, null()) => CL_INVALID_PIPE_SIZE);
    create!(clCreatePipe(rig.context, CL_MEM_READ_ONLY, 4, 4, null()) => CL_INVALID_VALUE);
    let (pipe, buffer, mut word) = (pipe(&rig, 12, 5), rig.buffer(&[0]), 0u32);
    assert_eq!(query!(clGetPipeInfo(pipe, CL_PIPE_PACKET_SIZE) as u32), [12]);
    assert_eq!(query!(clGetPipeInfo(pipe, CL_PIPE_MAX_PACKETS) as u32), [5]);
    assert_eq!(query!(clGetMemObjectInfo(pipe, CL_MEM_TYPE) as u32), [CL_MEM_OBJECT_PIPE]);
    let to = from_mut(&mut word).cast();
    check!(clGetPipeInfo(buffer, CL_PIPE_PACKET_SIZE, 4, to, null_mut()) => CL_INVALID_MEM_OBJECT);
    check!(clEnqueueReadBuffer(rig.queue, pipe, CL_TRUE, 0, 4, to, 0, null(), null_mut()) => CL_INVALID_MEM_OBJECT);

    let kernel = rig.kernel(
        "kernel void t(write_only pipe long16 p, global int *out) {
            long16 large = 1;
            *out = write_pipe(p, &large);
        }",
    );
    let qualifier = query!(clGetKernelArgInfo(kernel.0, 0, CL_KERNEL_ARG_TYPE_QUALIFIER) as u64);
    assert_eq!(qualifier, [u64::from(CL_KERNEL_ARG_TYPE_PIPE)]);
    check!(clSetKernelArg(kernel.0, 0, 8, from_ref(&buffer).cast()) => CL_INVALID_MEM_OBJECT);
    check!(clSetKernelArg(kernel.0, 1, 8, from_ref(&pipe).cast()) => CL_INVALID_MEM_OBJECT);
    assert_eq!(run(&rig, kernel, pipe, 1, 1), [-1], "the packet is larger than the pipe's");
}

#[test]
fn a_pipe_takes_as_many_packets_as_it_has_room_for() {
    let rig = Rig::new();
    let write = rig.kernel(
        "kernel void t(write_only pipe int p, global int *out) {
            int id = get_global_id(0);
            out[id] = write_pipe(p, &id) == 0 && get_pipe_max_packets(p) == 100 ? id : -1;
        }",
    );
    let read = rig.kernel(
        "kernel void t(read_only pipe int p, global int *out) {
            if (read_pipe(p, out + get_global_id(0)) < 0) out[get_global_id(0)] = -1;
        }",
    );
    let count = rig
        .kernel("kernel void t(pipe int p, global int *out) { *out = get_pipe_num_packets(p); }");
    let pipe = pipe(&rig, 4, 100);
    let moved = |kernel, items| {
        let mut packets = run(&rig, kernel, pipe, items, 10);
        packets.retain(|&packet| packet != -1);
        packets.sort();
        packets
    };
    // The later rounds wrap around the ring.
    for items in [70, 260, 70] {
        let written = moved(write, items);
        assert_eq!(written.len(), items.min(100));
        assert_eq!(run(&rig, count, pipe, 1, 1), [written.len() as i32]);
        assert_eq!(moved(read, 120), written);
    }
}

#[test]
fn reserved_packets_stay_together_and_in_order() {
    let rig = Rig::new();
    for (prefix, count, index, base) in [
        ("", "1", "0", "get_global_id(0)"),
        ("work_group_", "64", "get_local_id(0)", "get_group_id(0)"),
        (
            "sub_group_",
            "get_sub_group_size()",
            "get_sub_group_local_id()",
            "get_global_id(0) - index",
        ),
    ] {
        let source = |side: &str, each: &str| {
            format!(
                "kernel void t({side}_only pipe int2 p, global int *out) {{
                    int index = {index}, right = 0;
                    reserve_id_t id = CLK_NULL_RESERVE_ID;
                    if (!is_valid_reserve_id(id)) id = {prefix}reserve_{side}_pipe(p, 3 * {count});
                    if (is_valid_reserve_id(id)) {{
                        int2 packet, first;
                        for (int i = 3 * index + 2; i >= 3 * index; i--) {{ {each} }}
                        right += {side}_pipe(p, id, 3 * {count}, &packet) < 0;
                        {prefix}commit_{side}_pipe(p, id);
                    }}
                    out[get_global_id(0)] = right;
                }}"
            )
        };
        let put = format!("packet = (int2)({base}, i); right += !write_pipe(p, id, i, &packet);");
        let take = "right += !read_pipe(p, id, i, &packet) && !read_pipe(p, id, 0, &first)
                        && packet.x == first.x && packet.y == i;";
        let kernels = [source("write", &put), source("read", take)].map(|it| rig.kernel(&it));
        // Room for three groups of the four, and a little more.
        let pipe = pipe(&rig, 8, 3 * 3 * 64 + 2);
        for kernel in kernels.into_iter().cycle().take(4) {
            let mut right = run(&rig, kernel, pipe, 256, 64);
            right.sort();
            assert_eq!(right, [vec![0; 64], vec![4; 192]].concat(), "{prefix}");
        }
    }
}

#[test]
fn packets_are_read_only_once_all_before_them_are_committed() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void t(global int *out, write_only pipe int in, read_only pipe int same) {
            int values[] = {10, 20};
            reserve_id_t first = reserve_write_pipe(in, 1), second = reserve_write_pipe(in, 1);
            write_pipe(in, second, 0, &values[1]);
            commit_write_pipe(in, second);
            out[0] = read_pipe(same, out + 1);
            write_pipe(in, first, 0, &values[0]);
            commit_write_pipe(in, first);
            out[3] = read_pipe(same, out + 1) | read_pipe(same, out + 2);
        }",
    );
    let pipe = pipe(&rig, 4, 2);
    assert_eq!(rig.results::<i32>(kernel.argument(1, pipe).argument(2, pipe), 4), [-1, 10, 20, 0]);
}

#[test]
fn a_pipe_that_the_host_has_no_room_for_is_an_error() {
    isolated(&[("ZEOLITE_DEVICE", "cpu")], || {
        let (rig, limit) = (Rig::new(), libc::rlimit { rlim_cur: 200 << 20, rlim_max: 200 << 20 });
        // SAFETY: the limit is a whole structure.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_DATA, &limit) }, 0);
        create!(clCreatePipe(rig.context, 0, 1 << 20, 256, null()) => CL_OUT_OF_HOST_MEMORY);
    });
}
