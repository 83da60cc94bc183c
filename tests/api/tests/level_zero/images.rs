//! Images and samplers, against the specification's formulas.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use std::ffi::c_void;
use zeolite_tests::*;

const RGBA: [ze_image_format_swizzle_t; 4] = [
    ZE_IMAGE_FORMAT_SWIZZLE_R,
    ZE_IMAGE_FORMAT_SWIZZLE_G,
    ZE_IMAGE_FORMAT_SWIZZLE_B,
    ZE_IMAGE_FORMAT_SWIZZLE_A,
];

fn describe_image(
    kind: ze_image_type_t,
    layout: ze_image_format_layout_t,
    type_: ze_image_format_type_t,
    [width, second, third]: [u32; 3],
) -> ze_image_desc_t {
    let [x, y, z, w] = RGBA;
    typed!(
        ze_image_desc_t,
        ZE_STRUCTURE_TYPE_IMAGE_DESC,
        flags: ZE_IMAGE_FLAG_KERNEL_WRITE,
        type_: kind,
        format: ze_image_format_t { layout, type_, x, y, z, w },
        width: width.into(),
        height: second,
        depth: third,
        arraylevels: if kind == ZE_IMAGE_TYPE_1DARRAY { second } else { third },
    )
}

fn image_of<T>(rig: &Rig, desc: &ze_image_desc_t, pixels: &[T]) -> ze_image_handle_t {
    let (image, from) =
        (get!(zeImageCreate(rig.context, rig.device, desc)), pixels.as_ptr().cast());
    rig.run(|list| {
        check!(zeCommandListAppendImageCopyFromMemory(
            list,
            image,
            from,
            null(),
            null_mut(),
            0,
            null_mut()
        ))
    });
    image
}

fn bytes_of(rig: &Rig, image: ze_image_handle_t, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    let to = bytes.as_mut_ptr().cast();
    rig.run(|list| {
        check!(zeCommandListAppendImageCopyToMemory(
            list,
            to,
            image,
            null(),
            null_mut(),
            0,
            null_mut()
        ))
    });
    bytes
}

/// The pixels that a coordinate draws on, each with its weight. `None` is the border.
fn taps(sampler: &ze_sampler_desc_t, s: f32, size: u32) -> Vec<(Option<u32>, f32)> {
    let s = match sampler.addressMode {
        ZE_SAMPLER_ADDRESS_MODE_REPEAT => s - s.floor(),
        ZE_SAMPLER_ADDRESS_MODE_MIRROR => (s - 2.0 * (0.5 * s).round_ties_even()).abs(),
        _ => s,
    };
    let (u, size) = (if sampler.isNormalized != 0 { s * size as f32 } else { s }, size as i32);
    let address = |i: i32| match sampler.addressMode {
        ZE_SAMPLER_ADDRESS_MODE_REPEAT => Some(i.rem_euclid(size) as u32),
        ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER if !(0..size).contains(&i) => None,
        _ => Some(i.clamp(0, size - 1) as u32),
    };
    if sampler.filterMode == ZE_SAMPLER_FILTER_MODE_NEAREST {
        return vec![(address(u.floor() as i32), 1.0)];
    }
    let first = (u - 0.5).floor();
    let fraction = u - 0.5 - first;
    vec![(address(first as i32), 1.0 - fraction), (address(first as i32 + 1), fraction)]
}

fn samplers() -> impl Iterator<Item = ze_sampler_desc_t> {
    let modes = [
        (ZE_SAMPLER_ADDRESS_MODE_CLAMP, 0),
        (ZE_SAMPLER_ADDRESS_MODE_CLAMP, 1),
        (ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER, 0),
        (ZE_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER, 1),
        (ZE_SAMPLER_ADDRESS_MODE_REPEAT, 1),
        (ZE_SAMPLER_ADDRESS_MODE_MIRROR, 1),
    ];
    modes.into_iter().flat_map(|(mode, normalized)| {
        [ZE_SAMPLER_FILTER_MODE_NEAREST, ZE_SAMPLER_FILTER_MODE_LINEAR].map(|filter| {
            typed!(ze_sampler_desc_t, ZE_STRUCTURE_TYPE_SAMPLER_DESC, addressMode: mode, filterMode: filter, isNormalized: normalized)
        })
    })
}

#[test]
fn every_shape_is_sampled_as_specified() {
    let (rig, mut rng) = (Rig::default(), SmallRng::seed_from_u64(1));
    let mut properties = typed!(ze_device_properties_t, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
    check!(zeDeviceGetProperties(rig.device, &mut properties));
    let has_texture_units = properties.vendorId == 0x10de;
    let shapes = [
        (ZE_IMAGE_TYPE_1D, "image1d_t", "x", [5, 1, 1], 1),
        (ZE_IMAGE_TYPE_1DARRAY, "image1d_array_t", "xy", [5, 3, 1], 1),
        (ZE_IMAGE_TYPE_2D, "image2d_t", "xy", [5, 3, 1], 2),
        (ZE_IMAGE_TYPE_2DARRAY, "image2d_array_t", "xyzw", [5, 3, 4], 2),
        (ZE_IMAGE_TYPE_3D, "image3d_t", "xyzw", [5, 3, 4], 3),
    ];
    for (kind, ty, lanes, size, filtered_axes) in shapes {
        let pixels: Vec<[u8; 4]> = (0..size.iter().product()).map(|_: u32| rng.random()).collect();
        let desc =
            describe_image(kind, ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8, ZE_IMAGE_FORMAT_TYPE_UNORM, size);
        let kernel = rig.kernel(&format!(
            "kernel void t(read_only {ty} image, sampler_t sampler, global float4* all) {{
                size_t i = get_global_id(0);
                all[i] = read_imagef(image, sampler, all[i].{lanes});
            }}"
        ));
        kernel.argument(0, image_of(&rig, &desc, &pixels));
        for sampler in samplers() {
            let coordinate = |rng: &mut SmallRng| rng.random_range(-48..96) as f32 / 16.0;
            let points: Vec<[f32; 4]> =
                (0..256).map(|_| [0; 4].map(|_| coordinate(&mut rng))).collect();
            let colours = rig.buffer(points.iter().copied());
            let handle = get!(zeSamplerCreate(rig.context, rig.device, &sampler));
            rig.launch(
                kernel.argument::<ze_sampler_handle_t>(1, handle).argument(2, colours.pointer()),
                256,
                32,
            );
            check!(zeSamplerDestroy(handle));
            for (point, colour) in points.iter().zip(colours.iter()) {
                // With normalized coordinates, which pixel an edge belongs to is not specified.
                let is_on_edge = |axis: usize| (point[axis] * size[axis] as f32).fract() == 0.0;
                if has_texture_units
                    && (sampler.filterMode, sampler.isNormalized)
                        == (ZE_SAMPLER_FILTER_MODE_NEAREST, 1)
                    && (0..filtered_axes).any(is_on_edge)
                {
                    continue;
                }
                let mut cell = vec![(Some(0), 1.0)];
                for axis in (0..3).rev() {
                    let layer = point[axis].round_ties_even().clamp(0.0, (size[axis] - 1) as f32);
                    let steps = match axis < filtered_axes {
                        true => taps(&sampler, point[axis], size[axis]),
                        false => vec![(Some(layer as u32), 1.0)],
                    };
                    let corners =
                        cell.iter().flat_map(|corner| steps.iter().map(move |step| (corner, step)));
                    cell = corners
                        .map(|(&(outer, a), &(at, b))| {
                            (outer.zip(at).map(|(outer, at)| outer * size[axis] + at), a * b)
                        })
                        .collect();
                }
                for (c, got) in colour.iter().enumerate() {
                    let value = |index: u32| f32::from(pixels[index as usize][c]) / 255.0;
                    let expected: f32 =
                        cell.iter().map(|&(index, weight)| index.map_or(0.0, value) * weight).sum();
                    let modes = (sampler.addressMode, sampler.filterMode, sampler.isNormalized);
                    // NVIDIA's texture units weigh pixels in steps of 1/256.
                    let is_coarse = has_texture_units && cell.len() > 1;
                    assert!(
                        (got - expected).abs() < if is_coarse { 0.01 } else { 1e-5 },
                        "{ty} {modes:?} at {point:?}: {got}, not {expected}"
                    );
                }
            }
        }
    }
}

/// Writes a colour to the last of three pixels, checks its bytes, and returns it as read back.
fn round_trip<T: Copy>(
    rig: &Rig,
    kernels: [Kernel; 2],
    desc: ze_image_desc_t,
    colour: [T; 4],
    pixel: &[u8],
) -> [T; 4] {
    let mut expected = vec![0xaa; 3 * pixel.len()];
    let (image, colour) = (image_of(rig, &desc, &expected), rig.buffer([colour]));
    kernels.into_iter().for_each(|kernel| {
        rig.launch(kernel.argument(0, image).argument(1, colour.pointer()), 1, 1)
    });
    expected[2 * pixel.len()..].copy_from_slice(pixel);
    assert_eq!(bytes_of(rig, image, expected.len()), expected, "layout {}", desc.format.layout);
    check!(zeImageDestroy(image));
    colour[0]
}

fn write_then_read(rig: &Rig, ty: &str, suffix: &str) -> [Kernel; 2] {
    let module = rig.module(&compile::opencl_c(&format!(
        "kernel void put(write_only image1d_t image, global {ty}4* colour) {{
            write_image{suffix}(image, 2, *colour);
            write_image{suffix}(image, -1, *colour);
        }}
        kernel void get(read_write image1d_t image, global {ty}4* colour) {{
            *colour = read_image{suffix}(image, get_image_width(image) - 1);
        }}"
    )));
    ["put", "get"].map(|name| Kernel::new(module, name))
}

fn row(layout: ze_image_format_layout_t, ty: ze_image_format_type_t) -> ze_image_desc_t {
    describe_image(ZE_IMAGE_TYPE_1D, layout, ty, [3, 1, 1])
}

#[test]
fn floats_are_rounded_and_saturated_to_the_format() {
    let rig = Rig::default();
    let kernels = write_then_read(&rig, "float", "f");
    let trip =
        |desc, colour: [f32; 4], pixel: &[u8]| round_trip(&rig, kernels, desc, colour, pixel);
    let colour = [2.0, -3.0, f32::NAN, 1.0];
    let unorm = |layout| row(layout, ZE_IMAGE_FORMAT_TYPE_UNORM);
    assert_eq!(trip(unorm(ZE_IMAGE_FORMAT_LAYOUT_8), colour, &[255]), [1.0, 0.0, 0.0, 1.0]);
    assert_eq!(trip(unorm(ZE_IMAGE_FORMAT_LAYOUT_16), colour, &[255; 2]), [1.0, 0.0, 0.0, 1.0]);
    assert_eq!(
        trip(unorm(ZE_IMAGE_FORMAT_LAYOUT_5_6_5), [0.0, 1.0, 0.0, 0.0], &[0xe0, 7]),
        [0.0, 1.0, 0.0, 1.0]
    );
    let mut swapped = row(ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8, ZE_IMAGE_FORMAT_TYPE_SNORM);
    (swapped.format.x, swapped.format.z) = (RGBA[2], RGBA[0]);
    assert_eq!(trip(swapped, colour, &[0, 128, 127, 127]), [1.0, -1.0, 0.0, 1.0]);
    let (colour, float) = ([1.5, -2.0, 0.0, 4.0], |layout| row(layout, ZE_IMAGE_FORMAT_TYPE_FLOAT));
    let halves = [0, 0x3e, 0, 0xc0, 0, 0, 0, 0x44];
    assert_eq!(trip(float(ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16), colour, &halves), colour);
    assert_eq!(trip(float(ZE_IMAGE_FORMAT_LAYOUT_16), colour, &halves[..2]), [1.5, 0.0, 0.0, 1.0]);
    let singles = colour.map(f32::to_le_bytes);
    let mut depth = float(ZE_IMAGE_FORMAT_LAYOUT_32);
    (depth.format.x, depth.format.w) = (ZE_IMAGE_FORMAT_SWIZZLE_D, ZE_IMAGE_FORMAT_SWIZZLE_0);
    assert_eq!(trip(depth, colour, &singles[0]), [1.5, 0.0, 0.0, 0.0]);
    assert_eq!(
        trip(float(ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32), colour, singles.as_flattened()),
        colour
    );
}

#[test]
fn integers_are_saturated_to_the_format() {
    let rig = Rig::default();
    let (signed, unsigned) =
        (write_then_read(&rig, "int", "i"), write_then_read(&rig, "uint", "ui"));
    let desc = row(ZE_IMAGE_FORMAT_LAYOUT_8_8, ZE_IMAGE_FORMAT_TYPE_SINT);
    assert_eq!(round_trip(&rig, signed, desc, [300, -300, 5, 5], &[127, 128]), [127, -128, 0, 1]);
    let desc = row(ZE_IMAGE_FORMAT_LAYOUT_32, ZE_IMAGE_FORMAT_TYPE_SINT);
    assert_eq!(round_trip(&rig, signed, desc, [i32::MIN; 4], &[0, 0, 0, 128]), [i32::MIN, 0, 0, 1]);
    let desc = row(ZE_IMAGE_FORMAT_LAYOUT_16_16, ZE_IMAGE_FORMAT_TYPE_UINT);
    assert_eq!(
        round_trip(&rig, unsigned, desc, [u32::MAX, 7, 0, 0], &[255, 255, 7, 0]),
        [65535, 7, 0, 1]
    );
}

fn bytes_2d(size: [u32; 2]) -> ze_image_desc_t {
    describe_image(
        ZE_IMAGE_TYPE_2D,
        ZE_IMAGE_FORMAT_LAYOUT_8,
        ZE_IMAGE_FORMAT_TYPE_UINT,
        [size[0], size[1], 1],
    )
}

#[test]
fn constant_samplers_and_queries_work_from_both_front_ends() {
    let source = "constant sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
        uint4 at(read_only image2d_t image, sampler_t s, int x) { return read_imageui(image, s, (int2)(x, 1)); }
        kernel void t(read_only image2d_t image, global uint* out) {
            out[0] = at(image, border, 2).x;
            out[1] = at(image, border, 3).x;
            out[2] = get_image_dim(image).x * 10 + get_image_height(image);
            out[3] = get_image_channel_order(image) == CLK_R;
            out[4] = get_image_channel_data_type(image) == CLK_UNSIGNED_INT8;
        }";
    let rig = Rig::default();
    let image = image_of(&rig, &bytes_2d([3, 2]), &[1u8, 2, 3, 4, 5, 6]);
    for spirv in [compile::opencl_c(source), compile::clang_15(source, "spir64", "-O1")] {
        let (kernel, out) = (Kernel::new(rig.module(&spirv), "t"), rig.buffer([9u32; 5]));
        rig.launch(kernel.argument(0, image).argument(1, out.pointer()), 1, 1);
        assert_eq!(*out, [6, 0, 32, 1, 1]);
    }
}

#[test]
fn sub_groups_copy_blocks_of_rows() {
    let rig = Rig::default();
    let kernel = rig.kernel(
        "__attribute__((intel_reqd_sub_group_size(16)))
        kernel void t(read_only image2d_t from, write_only image2d_t to) {
            intel_sub_group_block_write2(to, (int2)(0, 0), intel_sub_group_block_read2(from, (int2)(4, 1)));
        }",
    );
    let pixels: Vec<u8> = (0..204).collect();
    let (from, to) = (
        image_of(&rig, &bytes_2d([68, 3]), &pixels),
        image_of(&rig, &bytes_2d([64, 2]), &[0u8; 128]),
    );
    rig.launch(kernel.argument(0, from).argument(1, to), 16, 16);
    assert_eq!(bytes_of(&rig, to, 128), [&pixels[72..136], &pixels[140..]].concat());
}

#[test]
fn regions_are_copied_and_checked() {
    let rig = Rig::default();
    let from = image_of(&rig, &bytes_2d([3, 3]), &[1u8, 2, 3, 4, 5, 6, 7, 8, 9]);
    let to = image_of(&rig, &bytes_2d([4, 2]), &[0u8; 8]);
    let square = |x, y| ze_image_region_t {
        originX: x,
        originY: y,
        width: 2,
        height: 2,
        depth: 1,
        ..Default::default()
    };
    rig.run(|list| {
        let copy = |to, target, source| {
            ze!(zeCommandListAppendImageCopyRegion(
                list,
                to,
                from,
                &target,
                &source,
                null_mut(),
                0,
                null_mut()
            ))
        };
        assert_eq!(copy(to, square(2, 0), square(1, 1)), ZE_RESULT_SUCCESS);
        assert_eq!(copy(to, square(3, 0), square(1, 1)), ZE_RESULT_ERROR_INVALID_ARGUMENT);
        assert_eq!(copy(from, square(0, 0), square(1, 1)), ZE_RESULT_ERROR_OVERLAPPING_REGIONS);
    });
    assert_eq!(bytes_of(&rig, to, 8), [0, 0, 5, 6, 0, 0, 8, 9]);
}

#[test]
fn bad_descriptions_and_handles_are_refused() {
    let rig = Rig::default();
    let create = |desc| ze!(zeImageCreate(rig.context, rig.device, &desc, &mut null_mut()));
    assert_eq!(create(bytes_2d([0, 1])), ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
    assert_eq!(create(bytes_2d([1, 1 << 20])), ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
    for (layout, ty) in
        [(ZE_IMAGE_FORMAT_LAYOUT_8, ZE_IMAGE_FORMAT_TYPE_FLOAT), (ZE_IMAGE_FORMAT_LAYOUT_NV12, 0)]
    {
        assert_eq!(create(row(layout, ty)), ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT);
    }
    let image: ze_image_handle_t = get!(zeImageCreate(rig.context, rig.device, &bytes_2d([1, 1])));
    check!(zeImageDestroy(image));
    let (kernel, stale) = (
        rig.kernel("kernel void t(read_only image2d_t image) {}"),
        (&raw const image).cast::<c_void>(),
    );
    check!(zeKernelSetArgumentValue(kernel.0, 0, 8, stale) => ZE_RESULT_ERROR_INVALID_NULL_HANDLE);
}

#[test]
fn images_are_resident_and_have_ids_of_their_own() {
    let rig = Rig::default();
    let [first, second] = [(); 2].map(|()| {
        let image = image_of(&rig, &bytes_2d([1, 1]), &[0u8]);
        check!(zeContextMakeImageResident(rig.context, rig.device, image));
        let properties: ze_image_allocation_ext_properties_t =
            get!(zeImageGetAllocPropertiesExt(rig.context, image));
        properties.id
    });
    assert_ne!(first, second);
}

#[test]
fn a_launch_with_an_unset_or_destroyed_image_is_refused() {
    let rig = Rig::default();
    let list = rig.immediate_list(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS);
    let kernel = rig
        .kernel("kernel void t(write_only image2d_t to) { write_imageui(to, (int2)0, (uint4)1); }");
    let one = groups([1; 3]);
    let launch =
        || ze!(zeCommandListAppendLaunchKernel(list, kernel.0, &one, null_mut(), 0, null_mut()));
    assert_eq!(launch(), ZE_RESULT_ERROR_INVALID_ARGUMENT);
    let image = image_of(&rig, &bytes_2d([1, 1]), &[0u8]);
    kernel.argument(0, image);
    assert_eq!(launch(), ZE_RESULT_SUCCESS);
    check!(zeImageDestroy(image));
    assert_eq!(launch(), ZE_RESULT_ERROR_INVALID_ARGUMENT);
}

/// Copies to the pixels' addresses also go to the image's second copy, which is in another place.
#[test]
fn the_memory_under_an_image_is_not_reused_before_its_textures_are_gone() {
    stand_in::isolated(&[], || {
        let rig = Rig::default();
        let pointer = rig.allocate(ZE_MEMORY_TYPE_DEVICE, 1 << 16);
        let mut usage = ze_zeolite_image_usage_desc_t { exclusive: 1, ..Default::default() };
        let mut memory = ze_zeolite_image_memory_desc_t {
            pNext: chain(&mut usage),
            pointer,
            rowPitch: 256,
            slicePitch: 1 << 16,
            ..Default::default()
        };
        let desc = ze_image_desc_t { pNext: chain(&mut memory), flags: 0, ..bytes_2d([16, 16]) };
        let image = get!(zeImageCreate(rig.context, rig.device, &desc));
        check!(zeMemFree(rig.context, pointer));
        assert_ne!(rig.allocate(ZE_MEMORY_TYPE_DEVICE, 1 << 16), pointer);
        check!(zeImageDestroy(image));
        assert_eq!(rig.allocate(ZE_MEMORY_TYPE_DEVICE, 1 << 16), pointer);
    });
}
