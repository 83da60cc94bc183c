use crate::rig::*;

const R8: cl_image_format = format(CL_R, CL_UNSIGNED_INT8);
const ORIGIN: [usize; 3] = [0; 3];

pub const fn format(order: cl_channel_order, data_type: cl_channel_type) -> cl_image_format {
    cl_image_format { image_channel_order: order, image_channel_data_type: data_type }
}

pub fn shape(image_type: cl_mem_object_type, [width, second, third]: [usize; 3]) -> cl_image_desc {
    cl_image_desc {
        image_type,
        image_width: width,
        image_height: second,
        image_depth: third,
        image_array_size: if image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY { second } else { third },
        image_row_pitch: 0,
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: null_mut(),
    }
}

fn image(rig: &Rig, format: cl_image_format, desc: cl_image_desc) -> cl_mem {
    create!(clCreateImage(rig.context, 0, &format, &desc, null_mut()))
}

pub fn fill<T>(rig: &Rig, image: cl_mem, colour: [T; 4], origin: [usize; 3], region: [usize; 3]) {
    let (colour, origin, region) = (colour.as_ptr().cast(), origin.as_ptr(), region.as_ptr());
    check!(clEnqueueFillImage(rig.queue, image, colour, origin, region, 0, null(), null_mut()));
}

pub fn read(rig: &Rig, image: cl_mem, region: [usize; 3]) -> Vec<u8> {
    let pixel = query!(clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE) as usize)[0];
    let mut bytes = vec![0; pixel * region.iter().product::<usize>()];
    let (queue, origin, region, to) =
        (rig.queue, ORIGIN.as_ptr(), region.as_ptr(), bytes.as_mut_ptr().cast());
    check!(clEnqueueReadImage(
        queue,
        image,
        CL_TRUE,
        origin,
        region,
        0,
        0,
        to,
        0,
        null(),
        null_mut()
    ));
    bytes
}

/// The layer encodes a fill's colour and the kernel library a write's, so each checks the other.
#[test]
fn fills_and_kernels_agree_on_every_format() {
    let rig = Rig::new();
    let (mut formats, mut count) = ([R8; 200], 0);
    let (kind, list) = (CL_MEM_OBJECT_IMAGE2D, formats.as_mut_ptr());
    check!(clGetSupportedImageFormats(rig.context, CL_MEM_READ_WRITE, kind, 200, list, &mut count));
    assert_eq!(count, 87);
    let kernel = rig.kernel(
        "kernel void t(global uint *out, write_only image2d_t image, uint4 colour) {
            uint type = out[1] = get_image_channel_data_type(image);
            out[0] = get_image_channel_order(image);
            int2 at = (int2)(1, 0);
            if (type < CLK_SIGNED_INT8 || type > CLK_UNSIGNED_INT32) write_imagef(image, at, as_float4(colour));
            else if (type <= CLK_SIGNED_INT32) write_imagei(image, at, as_int4(colour));
            else write_imageui(image, at, colour);
        }",
    );
    for &format in &formats[..count as usize] {
        let names = [format.image_channel_order, format.image_channel_data_type];
        let colour = match names[1] {
            CL_SIGNED_INT8..=CL_UNSIGNED_INT32 => [7, 300, -70000i32 as u32, 100],
            _ => [0.3, -0.6, 1.7, 0.9].map(f32::to_bits),
        };
        let image = image(&rig, format, shape(kind, [2, 1, 1]));
        fill(&rig, image, colour, ORIGIN, [1; 3]);
        assert_eq!(rig.results::<u32>(kernel.argument(1, image).argument(2, colour), 2), names);
        let bytes = read(&rig, image, [2, 1, 1]);
        let (filled, written) = bytes.split_at(bytes.len() / 2);
        assert_eq!(filled, written, "{names:#x?}");
        check!(clReleaseMemObject(image));
    }
}

#[test]
fn boxes_are_filled_and_copied() {
    let rig = Rig::new();
    let [from, to] = [CL_MEM_OBJECT_IMAGE3D, CL_MEM_OBJECT_IMAGE2D_ARRAY].map(|kind| {
        let image = image(&rig, R8, shape(kind, [4, 7, 6]));
        fill(&rig, image, [0; 4], ORIGIN, [4, 7, 6]);
        image
    });
    fill(&rig, from, [9; 4], [1, 1, 2], [2, 5, 3]);
    let copy = |to, origin: [usize; 3], region: [usize; 3]| {
        let (source, target, region) = ([1, 0, 1].as_ptr(), origin.as_ptr(), region.as_ptr());
        cl!(clEnqueueCopyImage(rig.queue, from, to, source, target, region, 0, null(), null_mut()))
    };
    assert_eq!(copy(from, ORIGIN, [3, 7, 5]), CL_MEM_COPY_OVERLAP);
    assert_eq!(copy(to, [2, 0, 0], [3, 7, 5]), CL_INVALID_VALUE);
    assert_eq!(copy(to, ORIGIN, [3, 7, 5]), CL_SUCCESS);
    for (index, byte) in read(&rig, to, [4, 7, 6]).into_iter().enumerate() {
        let inside =
            index % 4 < 2 && (1..6).contains(&(index / 4 % 7)) && (1..4).contains(&(index / 28));
        assert_eq!(byte, if inside { 9 } else { 0 }, "pixel {index}");
    }
}

/// At an odd address, kernels work on a copy, which mappings bring back.
#[test]
fn host_memory_keeps_its_pitch_and_padding() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void t(read_write image1d_array_t image) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            write_imageui(image, at, read_imageui(image, at) + 100);
        }",
    );
    for skew in [0, 1] {
        let host = &mut vec![0u8; 16].leak()[skew..skew + 10];
        host.copy_from_slice(&[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
        let desc =
            cl_image_desc { image_slice_pitch: 5, ..shape(CL_MEM_OBJECT_IMAGE1D_ARRAY, [3, 2, 1]) };
        let start = host.as_mut_ptr().cast();
        let image = create!(clCreateImage(rig.context, CL_MEM_USE_HOST_PTR, &R8, &desc, start));
        rig.launch(kernel.argument(0, image), &[3, 2], &[]);
        let (origin, region, mut row, mut slice) = (ORIGIN.as_ptr(), [3, 2, 1].as_ptr(), 0, 0);
        let mapped = create!(clEnqueueMapImage(
            rig.queue,
            image,
            CL_TRUE,
            CL_MAP_READ,
            origin,
            region,
            &mut row,
            &mut slice,
            0,
            null(),
            null_mut()
        ));
        assert_eq!((mapped, slice), (start, 5));
        assert_eq!(std::hint::black_box(host), [101, 102, 103, 4, 5, 106, 107, 108, 9, 10]);
        check!(clEnqueueUnmapMemObject(rig.queue, image, mapped, 0, null(), null_mut()));
    }
}

#[test]
fn an_image_outlives_its_buffer_and_a_kernel_its_sampler() {
    let rig = Rig::new();
    let buffer = rig.buffer(&[1.0f32, 3.0, 5.0, 7.0]);
    let desc = cl_image_desc { buffer, ..shape(CL_MEM_OBJECT_IMAGE2D, [2, 2, 1]) };
    let flat = image(&rig, format(CL_R, CL_FLOAT), desc);
    let sampler =
        create!(clCreateSampler(rig.context, CL_TRUE, CL_ADDRESS_REPEAT, CL_FILTER_LINEAR));
    let kernel = rig.kernel(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void t(global float *out, image2d_t flat, sampler_t sampler, image3d_t solid) {
            out[0] = read_imageh(flat, sampler, (float2)(1.5f, -0.5f)).x;
            vstore4(convert_float4(get_image_dim(solid)), 0, out + 1);
        }",
    );
    let solid = image(&rig, R8, shape(CL_MEM_OBJECT_IMAGE3D, [2, 3, 4]));
    kernel.argument(1, flat).argument(2, sampler).argument(3, solid);
    check!(clReleaseMemObject(buffer));
    check!(clReleaseSampler(sampler));
    assert_eq!(rig.results::<f32>(kernel, 5), [4.0, 2.0, 3.0, 4.0, 0.0]);
}

#[test]
fn mistakes_get_their_error_codes() {
    let rig = Rig::new();
    let flat = shape(CL_MEM_OBJECT_IMAGE2D, [2, 2, 1]);
    let buffer = rig.buffer(&[0u8; 3]);
    for (format, desc, code) in [
        (format(CL_RGB, CL_FLOAT), flat, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
        (format(CL_sRGBA, CL_UNORM_INT8), flat, CL_IMAGE_FORMAT_NOT_SUPPORTED),
        (R8, cl_image_desc { image_width: usize::MAX, ..flat }, CL_INVALID_IMAGE_SIZE),
        (R8, cl_image_desc { image_row_pitch: 4, ..flat }, CL_INVALID_IMAGE_DESCRIPTOR),
        (R8, cl_image_desc { buffer, ..flat }, CL_INVALID_IMAGE_SIZE),
    ] {
        create!(clCreateImage(rig.context, 0, &format, &desc, null_mut()) => code);
    }
    let written = create!(clCreateImage(rig.context, CL_MEM_WRITE_ONLY, &R8, &flat, null_mut()));
    let kernel = rig.kernel("kernel void t(global int *p, read_only image2d_t image) {}");
    let set =
        |index, memory: cl_mem| cl!(clSetKernelArg(kernel.0, index, 8, from_ref(&memory).cast()));
    assert_eq!(set(0, written), CL_INVALID_MEM_OBJECT);
    assert_eq!(set(1, buffer), CL_INVALID_MEM_OBJECT);
    assert_eq!(set(1, written), CL_INVALID_ARG_VALUE);
}
