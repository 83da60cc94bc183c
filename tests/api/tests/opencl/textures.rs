//! Read-only images, which a device may read with texture units and from a second copy.

use crate::images::{fill, format, read, shape};
use crate::rig::*;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

fn image_of(rig: &Rig, format: cl_image_format, desc: cl_image_desc, bytes: &[u8]) -> cl_mem {
    let from = bytes.as_ptr().cast_mut().cast();
    create!(clCreateImage(rig.context, CL_MEM_COPY_HOST_PTR, &format, &desc, from))
}

/// An image that the kernel may write is never read by texture units, and so is the reference.
#[test]
fn every_format_reads_as_it_does_from_memory() {
    let (rig, mut rng) = (Rig::new(), SmallRng::seed_from_u64(1));
    let (mut formats, mut count) = ([format(0, 0); 200], 0);
    let (kind, list) = (CL_MEM_OBJECT_IMAGE2D, formats.as_mut_ptr());
    check!(clGetSupportedImageFormats(rig.context, CL_MEM_READ_WRITE, kind, 200, list, &mut count));
    let kernel = rig.kernel(
        "#define READ(...) (type < CLK_SIGNED_INT8 || type > CLK_UNSIGNED_INT32 ? as_uint4(read_imagef(__VA_ARGS__)) \\
             : type <= CLK_SIGNED_INT32 ? as_uint4(read_imagei(__VA_ARGS__)) : read_imageui(__VA_ARGS__))
         constant sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
         kernel void t(global uint4 *out, image2d_t image, read_write image2d_t same) {
             int x = get_global_id(0), type = get_image_channel_data_type(image);
             // The second row of `same` is all zero bits, as the border is.
             out[2 * x] = READ(image, border, (int2)(x, 0));
             out[2 * x + 1] = READ(same, x < get_image_width(same) ? (int2)(x, 0) : (int2)(0, 1));
         }",
    );
    const WIDTH: usize = 301;
    let out = rig.buffer(&[0u32; 8 * (WIDTH + 1)]);
    for &format in &formats[..count as usize] {
        let names = [format.image_channel_order, format.image_channel_data_type];
        let bytes: Vec<u8> = (0..WIDTH * 32).map(|_| rng.random()).collect();
        let image = image_of(&rig, format, shape(kind, [WIDTH, 2, 1]), &bytes);
        fill(&rig, image, [0; 4], [0, 1, 0], [WIDTH, 1, 1]);
        rig.launch(
            kernel.argument(0, out).argument(1, image).argument(2, image),
            &[WIDTH + 1],
            &[],
        );
        for (x, pair) in rig.read::<[[u32; 4]; 2]>(out).into_iter().enumerate() {
            let agree = |(a, b): (u32, u32)| match names[1] {
                CL_SIGNED_INT8..=CL_UNSIGNED_INT32 => a == b,
                CL_HALF_FLOAT | CL_FLOAT => {
                    let [a, b] = [a, b].map(f32::from_bits);
                    a == b || a.is_nan() && b.is_nan() || a == 0.0 && b.is_subnormal()
                }
                // Each may be 1.5 ulp out.
                _ => a.abs_diff(b) <= 3,
            };
            assert!(
                pair[0].into_iter().zip(pair[1]).all(agree),
                "{names:#x?}, pixel {x}: {pair:#x?}"
            );
        }
        check!(clReleaseMemObject(image));
    }
}

/// The specification allows no error here, however near a coordinate is to the next pixel.
#[test]
fn the_nearest_pixel_is_exact() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void t(global float *all, image2d_t image, sampler_t sampler) {
             all[get_global_id(0)] = read_imagef(image, sampler, (float2)(all[get_global_id(0)], 0.99999994f)).x;
         }",
    );
    const WIDTH: usize = 16384;
    let pixels: Vec<u8> = (1..=2 * WIDTH).flat_map(|x| (x as f32).to_ne_bytes()).collect();
    let image = image_of(
        &rig,
        format(CL_R, CL_FLOAT),
        shape(CL_MEM_OBJECT_IMAGE2D, [WIDTH, 2, 1]),
        &pixels,
    );
    let edges =
        [-3e9, -1.0, 1.0, 2.0, 255.0, 4097.0, 16383.0, 16384.0, 65536.0, 16777216.0, 3e9f32];
    let points: Vec<f32> =
        edges.into_iter().flat_map(|x| [x.next_down(), x]).chain([-1e-30, 0.0]).collect();
    for mode in [CL_ADDRESS_CLAMP_TO_EDGE, CL_ADDRESS_CLAMP] {
        let sampler = create!(clCreateSampler(rig.context, CL_FALSE, mode, CL_FILTER_NEAREST));
        let all = rig.buffer(&points);
        rig.launch(
            kernel.argument(0, all).argument(1, image).argument(2, sampler),
            &[points.len()],
            &[],
        );
        for (x, got) in points.iter().zip(rig.read::<f32>(all)) {
            let inside = x.floor().clamp(0.0, (WIDTH - 1) as f32);
            let is_border = mode == CL_ADDRESS_CLAMP && inside != x.floor();
            assert_eq!(got, if is_border { 0.0 } else { inside + 1.0 }, "at {x:?}");
        }
    }
}

#[test]
fn whole_coordinates_outside_give_the_edge_or_the_border() {
    let rig = Rig::new();
    let shapes = [
        (CL_MEM_OBJECT_IMAGE1D, "image1d_t", "x", [2, 1, 1], 1),
        (CL_MEM_OBJECT_IMAGE1D_ARRAY, "image1d_array_t", "xy", [2, 2, 1], 1),
        (CL_MEM_OBJECT_IMAGE2D, "image2d_t", "xy", [2, 2, 1], 2),
        (CL_MEM_OBJECT_IMAGE2D_ARRAY, "image2d_array_t", "xyzw", [2, 2, 2], 2),
        (CL_MEM_OBJECT_IMAGE3D, "image3d_t", "xyzw", [2, 2, 2], 3),
    ];
    let places = [i32::MIN, -65536, -1, 0, 1, 2, 65536, i32::MAX];
    let points: Vec<[i32; 4]> =
        (0..512).map(|n| [0, 3, 6, 9].map(|shift| places[n >> shift & 7])).collect();
    for (kind, ty, lanes, size, bordered_axes) in shapes {
        let kernel = rig.kernel(&format!(
            "kernel void t(global int4 *all, {ty} image, sampler_t sampler) {{
                 all[get_global_id(0)] = read_imagei(image, sampler, all[get_global_id(0)].{lanes});
             }}"
        ));
        let image = image_of(
            &rig,
            format(CL_R, CL_SIGNED_INT8),
            shape(kind, size),
            &[1, 2, 3, 4, 5, 6, 7, 8],
        );
        for mode in [CL_ADDRESS_CLAMP_TO_EDGE, CL_ADDRESS_CLAMP] {
            let sampler = create!(clCreateSampler(rig.context, CL_FALSE, mode, CL_FILTER_NEAREST));
            let all = rig.buffer(&points);
            rig.launch(
                kernel.argument(0, all).argument(1, image).argument(2, sampler),
                &[512],
                &[],
            );
            for (point, got) in points.iter().zip(rig.read::<[i32; 4]>(all)) {
                let [x, y, z] = [0, 1, 2].map(|axis| point[axis].clamp(0, size[axis] as i32 - 1));
                let is_border = mode == CL_ADDRESS_CLAMP
                    && point[..bordered_axes] != [x, y, z][..bordered_axes];
                let red = if is_border { 0 } else { 1 + x + 2 * y + 4 * z };
                assert_eq!(got, [red, 0, 0, 1], "{ty}, mode {mode:#x}, at {point:?}");
            }
        }
    }
}

#[test]
fn reads_see_every_way_of_writing() {
    let rig = Rig::new();
    let shapes = [
        (CL_MEM_OBJECT_IMAGE1D, "image1d_t", "x", [7, 1, 1]),
        (CL_MEM_OBJECT_IMAGE1D_ARRAY, "image1d_array_t", "xy", [7, 3, 1]),
        (CL_MEM_OBJECT_IMAGE2D, "image2d_t", "xy", [7, 3, 1]),
        (CL_MEM_OBJECT_IMAGE2D_ARRAY, "image2d_array_t", "xyzw", [7, 3, 4]),
        (CL_MEM_OBJECT_IMAGE3D, "image3d_t", "xyzw", [7, 3, 4]),
    ];
    for (kind, ty, lanes, size) in shapes {
        let program = rig.source(&format!(
            "#define AT ((int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0)).{lanes}
             kernel void t(global uint4 *out, {ty} image) {{ out[get_global_linear_id()] = read_imageui(image, AT); }}
             kernel void put(write_only {ty} image) {{ write_imageui(image, AT, (uint4)(1, 2, 3, 4) + (uint)get_global_linear_id()); }}"
        ));
        let get = rig.build(program, "-cl-std=CL3.0");
        let put = Kernel(create!(clCreateKernel(program, c"put".as_ptr())));
        let count: usize = size.iter().product();
        let out = rig.buffer(&vec![[0u32; 4]; count]);
        let formats = [
            (CL_R, CL_UNSIGNED_INT8, 1, 1),
            (CL_RG, CL_UNSIGNED_INT8, 2, 1),
            (CL_RGBA, CL_UNSIGNED_INT8, 4, 1),
            (CL_RGBA, CL_UNSIGNED_INT16, 4, 2),
            (CL_RGBA, CL_UNSIGNED_INT32, 4, 4),
        ];
        for (order, data_type, channels, bytes) in formats {
            let initial: Vec<u8> = (0..count * channels * bytes).map(|n| (n * 7) as u8).collect();
            let (from, flags) =
                (initial.as_ptr().cast_mut().cast(), CL_MEM_COPY_HOST_PTR | CL_MEM_ALLOC_HOST_PTR);
            let image = create!(clCreateImage(
                rig.context,
                flags,
                &format(order, data_type),
                &shape(kind, size),
                from
            ));
            let compare = |step: &str| {
                rig.launch(get.argument(0, out).argument(1, image), &size, &[]);
                let colours = rig.read::<[u32; 4]>(out);
                let values = colours.iter().flat_map(|colour| &colour[..channels]);
                let sampled: Vec<u8> =
                    values.flat_map(|x| x.to_le_bytes().into_iter().take(bytes)).collect();
                assert_eq!(
                    sampled,
                    read(&rig, image, size),
                    "{ty} of {channels}×{bytes} bytes, after {step}"
                );
                sampled
            };
            assert_eq!(compare("creation"), initial);
            let (origin, part) = (size.map(|n| usize::from(n > 1)), size.map(|n| n.div_ceil(2)));
            fill(&rig, image, [9, 8, 7, 6], origin, part);
            assert_eq!(compare("a fill").last_chunk::<1>(), initial.last_chunk());
            rig.launch(put.argument(0, image), &part, &[]);
            assert_eq!(compare("a kernel")[0], 1);
            let (origin, part, queue) = (origin.as_ptr(), part.as_ptr(), rig.queue);
            check!(clEnqueueWriteImage(
                queue,
                image,
                CL_TRUE,
                origin,
                part,
                0,
                0,
                from,
                0,
                null(),
                null_mut()
            ));
            compare("a write");
            let (mut row, mut slice) = (0, 0);
            let mapped = create!(clEnqueueMapImage(
                queue,
                image,
                CL_TRUE,
                CL_MAP_WRITE,
                origin,
                part,
                &mut row,
                &mut slice,
                0,
                null(),
                null_mut()
            ));
            // SAFETY: the mapping holds at least one pixel.
            unsafe { mapped.cast::<u8>().write(201) };
            check!(clEnqueueUnmapMemObject(queue, image, mapped, 0, null(), null_mut()));
            assert!(compare("a mapping").contains(&201));
            check!(clReleaseMemObject(image));
        }
    }
}

/// On NVIDIA GPUs the other image makes the launch need other code.
#[test]
fn filtering_gives_the_same_bits_beside_any_other_image() {
    with_and_without_variants(|| {
        let (rig, mut rng) = (Rig::new(), SmallRng::seed_from_u64(2));
        let kernel = rig.kernel(
            "constant sampler_t smooth = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
             kernel void t(global uint4 *out, image2d_t image, image2d_t other) {
                 float2 at = (float2)(0.0137f, -0.0071f) * get_global_id(0);
                 out[get_global_id(0)] = as_uint4(read_imagef(image, smooth, at));
             }",
        );
        let bytes: Vec<u8> = (0..400).map(|_| rng.random()).collect();
        let of = |order, data_type| {
            image_of(
                &rig,
                format(order, data_type),
                shape(CL_MEM_OBJECT_IMAGE2D, [10, 10, 1]),
                &bytes,
            )
        };
        let (image, out) = (of(CL_RGBA, CL_UNORM_INT8), rig.buffer(&[0u32; 4 * 256]));
        let others =
            [image, of(CL_BGRA, CL_UNORM_INT8), of(CL_A, CL_FLOAT), of(CL_RGB, CL_UNORM_SHORT_565)];
        let results = others.map(|other| {
            rig.launch(kernel.argument(0, out).argument(1, image).argument(2, other), &[256], &[]);
            rig.read::<u32>(out)
        });
        assert!(results[0].iter().any(|&bits| bits != 0));
        assert!(results.iter().all(|result| *result == results[0]));
    });
}

#[test]
fn an_image_in_a_buffer_follows_the_buffer() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void t(global uint *out, image1d_buffer_t line, image2d_t flat) {
             out[0] = read_imageui(line, 40).x;
             out[1] = read_imageui(flat, (int2)(1, 1)).x;
         }",
    );
    let add =
        rig.kernel("kernel void t(global uint *p) { p[get_global_id(0)] += get_global_id(0); }");
    for width in [32, 31] {
        let buffer = rig.buffer(&[0u32; 64]);
        let [line, flat] =
            [(CL_MEM_OBJECT_IMAGE1D_BUFFER, [64, 1, 1]), (CL_MEM_OBJECT_IMAGE2D, [width, 2, 1])]
                .map(|(kind, size)| {
                    let desc = cl_image_desc { buffer, ..shape(kind, size) };
                    create!(clCreateImage(
                        rig.context,
                        0,
                        &format(CL_R, CL_UNSIGNED_INT32),
                        &desc,
                        null_mut()
                    ))
                });
        for times in 1..3 {
            rig.launch(add.argument(0, buffer), &[64], &[]);
            let got = rig.results::<usize>(kernel.argument(1, line).argument(2, flat), 1)[0];
            assert_eq!([got & 0xffff_ffff, got >> 32], [40 * times, (width + 1) * times]);
        }
    }
}

#[test]
fn textures_go_with_their_image_though_a_kernel_names_it() {
    zeolite_tests::stand_in::isolated(&[], || {
        let rig = Rig::new();
        let kernel = rig.kernel("kernel void t(image3d_t image) {}");
        let held = [(); 3].map(|()| {
            let image = image_of(
                &rig,
                format(CL_R, CL_FLOAT),
                shape(CL_MEM_OBJECT_IMAGE3D, [2; 3]),
                &[0; 32],
            );
            kernel.argument(0, image);
            let with_image = zeolite_tests::stand_in::resources();
            check!(clReleaseMemObject(image));
            with_image - zeolite_tests::stand_in::resources()
        });
        // Twelve textures, the array and its surface.
        assert_eq!(held, [14; 3]);
    });
}
