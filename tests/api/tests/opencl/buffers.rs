use crate::rig::*;

const INCREMENT: &str = "kernel void t(global uchar *p) { p[get_global_id(0)]++; }";

fn map(
    rig: &Rig,
    buffer: cl_mem,
    flags: cl_map_flags,
    offset: usize,
    size: usize,
) -> &'static mut [u8] {
    let start = create!(clEnqueueMapBuffer(
        rig.queue,
        buffer,
        CL_TRUE,
        flags,
        offset,
        size,
        0,
        null(),
        null_mut()
    ));
    // SAFETY: the tests use a mapping only until they unmap it.
    unsafe { std::slice::from_raw_parts_mut(start.cast(), size) }
}

fn unmap(rig: &Rig, buffer: cl_mem, mapping: &mut [u8]) -> cl_int {
    cl!(clEnqueueUnmapMemObject(
        rig.queue,
        buffer,
        mapping.as_mut_ptr().cast(),
        0,
        null(),
        null_mut()
    ))
}

fn sub_buffer(parent: cl_mem, origin: usize, size: usize, expected: cl_int) -> cl_mem {
    let region = cl_buffer_region { origin, size };
    create!(clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, from_ref(&region).cast()) => expected)
}

/// A GPU can work in neither, and so gets copies.
#[test]
fn a_buffer_may_use_constant_data_or_part_of_a_cache_line() {
    #[repr(align(64))]
    struct Lines([u8; 128]);
    static CONSTANT: Lines = Lines([5; 128]);
    let rig = Rig::new();
    let kernel = rig
        .kernel("kernel void t(global uchar *p, constant uchar *q) { p[get_global_id(0)] += *q; }");
    let (own, constant) = (Box::leak(Box::new(Lines([1; 128]))), CONSTANT.0.as_ptr().cast_mut());
    let flags = CL_MEM_USE_HOST_PTR | CL_MEM_READ_ONLY;
    let input = create!(clCreateBuffer(rig.context, flags, 128, constant.cast()));
    let start = own.0[3..].as_mut_ptr().cast();
    let output = create!(clCreateBuffer(rig.context, CL_MEM_USE_HOST_PTR, 7, start));
    rig.launch(kernel.argument(0, output).argument(1, input), &[7], &[]);
    assert_eq!(map(&rig, output, CL_MAP_READ, 0, 7), [6; 7]);
    assert_eq!(own.0[2..11], [1, 6, 6, 6, 6, 6, 6, 6, 1]);
}

fn mappings_carry_data_both_ways() {
    let rig = Rig::new();
    let kernel = rig.kernel(INCREMENT);
    let host = vec![0u8; 512].leak().as_mut_ptr();
    for (flags, pointer) in
        [(0, null_mut()), (CL_MEM_ALLOC_HOST_PTR, null_mut()), (CL_MEM_USE_HOST_PTR, host)]
    {
        let parent = create!(clCreateBuffer(rig.context, flags, 512, pointer.cast()));
        let whole = map(&rig, parent, CL_MAP_WRITE_INVALIDATE_REGION, 0, 512);
        whole.fill(7);
        assert_eq!(unmap(&rig, parent, whole), CL_SUCCESS);
        assert_eq!(unmap(&rig, parent, whole), CL_INVALID_VALUE);

        let child = sub_buffer(parent, 128, 100, CL_SUCCESS);
        rig.launch(kernel.argument(0, child), &[100], &[]);
        let part = map(&rig, child, CL_MAP_READ | CL_MAP_WRITE, 10, 20);
        assert_eq!(part, [8; 20]);
        assert!(pointer.is_null() || part.as_mut_ptr() == host.wrapping_add(138));
        part[0] = 1;
        assert_eq!(unmap(&rig, child, part), CL_SUCCESS);
        let bytes = rig.read::<u8>(parent);
        assert_eq!([127, 128, 138, 227, 228].map(|at| bytes[at]), [7, 8, 1, 8, 7]);
    }
}

#[test]
fn mappings_with_the_drivers_extensions() {
    mappings_carry_data_both_ways();
}

#[test]
fn mappings_on_a_plain_driver() {
    isolated(PLAIN_DRIVER, mappings_carry_data_both_ways);
}

#[test]
fn host_memory_is_used_in_place() {
    let rig = Rig::new();
    let unified = query!(clGetDeviceInfo(rig.device, CL_DEVICE_HOST_UNIFIED_MEMORY) as cl_bool);
    zeolite_tests::skip_unless!(unified == [CL_TRUE], "the device has memory of its own");
    // A GPU whose cache is not coherent takes only whole lines.
    let mut host = [1u8; 192];
    let line = host.as_ptr().align_offset(64);
    let (first, size) = if finest_grain(rig.device) == 0 { (line, 64) } else { (line + 3, 33) };
    let start = host[first..].as_mut_ptr().cast();
    let buffer = create!(clCreateBuffer(rig.context, CL_MEM_USE_HOST_PTR, size, start));
    rig.launch(rig.kernel(INCREMENT).argument(0, buffer), &[size], &[]);
    check!(clFinish(rig.queue));
    assert_eq!(host[..], [vec![1; first], vec![2; size], vec![1; 192 - first - size]].concat());
}

#[test]
fn two_sub_buffers_of_one_parent_share_a_launch() {
    let rig = Rig::new();
    let parent = rig.buffer(&[0u8; 512]);
    sub_buffer(parent, 1, 16, CL_MISALIGNED_SUB_BUFFER_OFFSET);
    sub_buffer(parent, 384, 129, CL_INVALID_VALUE);
    let (odd, even) =
        (sub_buffer(parent, 0, 127, CL_SUCCESS), sub_buffer(parent, 128, 128, CL_SUCCESS));
    let source = "kernel void t(global uchar *a, global uchar *b) { a[get_global_id(0)] = 1; b[get_global_id(0)] = 2; }";
    rig.launch(rig.kernel(source).argument(0, odd).argument(1, even), &[127], &[]);
    assert_eq!(rig.read::<u8>(parent), [&[1; 127][..], &[0], &[2; 127], &[0; 257]].concat());
}

#[test]
fn rectangles_and_fills_touch_only_their_bytes() {
    let rig = Rig::new();
    let (queue, numbers) = (rig.queue, (0..=255).collect::<Vec<u8>>());
    let buffer = rig.buffer(&numbers);
    let copy = |from: [usize; 3], to: [usize; 3]| {
        let (from, to, region) = (from.as_ptr(), to.as_ptr(), [2, 2, 2].as_ptr());
        cl!(clEnqueueCopyBufferRect(
            queue,
            buffer,
            buffer,
            from,
            to,
            region,
            8,
            64,
            8,
            64,
            0,
            null(),
            null_mut()
        ))
    };
    assert_eq!(copy([0, 0, 0], [1, 1, 1]), CL_MEM_COPY_OVERLAP);
    assert_eq!(copy([0, 0, 0], [0, 0, 3]), CL_INVALID_VALUE);
    assert_eq!(copy([0, 0, 0], [2, 1, 0]), CL_SUCCESS);
    check!(clEnqueueFillBuffer(
        queue,
        buffer,
        [9u8, 8].as_ptr().cast(),
        2,
        200,
        4,
        0,
        null(),
        null_mut()
    ));
    check!(clEnqueueFillBuffer(queue, buffer, [9u8, 8].as_ptr().cast(), 2, 1, 4, 0, null(), null_mut()) => CL_INVALID_VALUE);
    let mut expected = numbers;
    for at in [0, 1, 8, 9, 64, 65, 72, 73] {
        expected[at + 10] = at as u8;
    }
    expected[200..204].copy_from_slice(&[9, 8, 9, 8]);
    assert_eq!(rig.read::<u8>(buffer), expected);
}

#[test]
fn bad_flags_and_sizes_are_refused() {
    let rig = Rig::new();
    create!(clCreateBuffer(rig.context, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4, null_mut()) => CL_INVALID_VALUE);
    create!(clCreateBuffer(rig.context, CL_MEM_USE_HOST_PTR, 4, null_mut()) => CL_INVALID_HOST_PTR);
    create!(clCreateBuffer(rig.context, 0, usize::MAX, null_mut()) => CL_INVALID_BUFFER_SIZE);
    let hidden = create!(clCreateBuffer(rig.context, CL_MEM_HOST_NO_ACCESS, 4, null_mut()));
    let read = |buffer, offset| {
        cl!(clEnqueueReadBuffer(
            rig.queue,
            buffer,
            CL_TRUE,
            offset,
            4,
            from_mut(&mut 0).cast(),
            0,
            null(),
            null_mut()
        ))
    };
    assert_eq!(read(hidden, 0), CL_INVALID_OPERATION);
    assert_eq!(read(rig.buffer(&[0]), usize::MAX - 1), CL_INVALID_VALUE);
    assert_eq!(read(Rig::new().buffer(&[0]), 0), CL_INVALID_CONTEXT);
}

#[test]
fn a_host_pointer_needs_only_the_alignment_of_a_scalar() {
    let (rig, mut floats) = (Rig::new(), vec![1f32; 1 + 16 * 64]);
    let start = floats[1..].as_mut_ptr().cast();
    let buffer = create!(clCreateBuffer(rig.context, CL_MEM_USE_HOST_PTR, 64 * 64, start));
    let kernel = rig.kernel("kernel void t(global float16 *p) { p[get_global_id(0)] *= 2; }");
    for size in [1, 64] {
        rig.launch(kernel.argument(0, buffer), &[size], &[]);
    }
    assert_eq!(rig.read::<f32>(buffer)[15..17], [4.0, 2.0]);
}
