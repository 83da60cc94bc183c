//! Launches that break what a kernel's other launches let its code assume.

use crate::images::{self, format, shape};
use crate::rig::*;
use zeolite_tests::skip_unless;

/// Runs `body` with general code alone and with eager variants. Both must print the same.
fn with_and_without_variants(body: impl Fn()) {
    let [general, tuned] =
        ["0", "eager"].map(|mode| isolated(&[("ZEOLITE_SPECIALIZE", mode)], &body));
    assert_eq!(general.stdout, tuned.stdout);
}

/// Zeros that take no memory until they are touched.
fn sparse<T>(count: usize) -> &'static mut [T] {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the mapping is new and is never removed, and the tests keep integers in it.
    unsafe {
        let start = libc::mmap(null_mut(), count * size_of::<T>(), access, flags, -1, 0);
        assert_ne!(start, libc::MAP_FAILED);
        std::slice::from_raw_parts_mut(start.cast(), count)
    }
}

fn import<T>(rig: &Rig, items: &mut [T]) -> cl_mem {
    let start = items.as_mut_ptr().cast();
    create!(clCreateBuffer(rig.context, CL_MEM_USE_HOST_PTR, size_of_val(items), start))
}

fn has_system_svm(rig: &Rig) -> bool {
    let svm = query!(clGetDeviceInfo(rig.device, CL_DEVICE_SVM_CAPABILITIES) as u64)[0];
    svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0
}

#[test]
fn a_pointer_on_the_way_to_an_address_may_be_anywhere() {
    with_and_without_variants(|| {
        let rig = Rig::new();
        let table = rig.buffer(&(1..=66).collect::<Vec<u8>>());
        for (first, read) in [
            (0xc0a8_0000u32, "table[(long)key - 0xc0a80000L]"),
            (0xc0a8_0000, "(table - first)[key]"),
            (0xc0a8_0000, "(table + key)[-first]"),
            (0xc0a8_0000, "table[key - (uint)first]"),
            (0xffff_ffc0, "table[(long)(key + 1) + (key == ~0u ? 1L << 32 : 0) - first - 1]"),
            (0x7fff_ffe0, "(table - first)[key] + (table - first)[key + 1] - table[i + 1]"),
            (0x7fff_ffe0, "(table - (long)(int)(key + 40) + i)[(int)(key + 40)]"),
        ] {
            let kernel = rig.kernel(&format!(
                "kernel void t(global int *out, global uint *keys, global uchar *table, long first) {{
                    size_t i = get_global_id(0);
                    uint key = keys[i];
                    out[i] = {read};
                }}"
            ));
            let out = rig.buffer(&[0; 64]);
            let keys = rig.buffer(&(first..=first + 63).collect::<Vec<_>>());
            kernel.argument(0, out).argument(1, keys).argument(2, table);
            rig.launch(kernel.argument(3, i64::from(first)), &[64], &[]);
            assert_eq!(rig.read::<i32>(out), (1..=64).collect::<Vec<_>>(), "{read}");
        }
    });
}

#[test]
fn a_stored_pointer_may_lead_to_a_large_array() {
    skip_unless!(has_system_svm(&Rig::new()), "the device reaches only its own allocations");
    with_and_without_variants(|| {
        let (rig, memory) = (Rig::new(), sparse::<u8>(9 << 30));
        // With memory on both sides, a wrong index gives a wrong result and no crash.
        let array = &mut memory[4 << 30..];
        for data in ["view.data", "*stored", "(global uchar *)address"] {
            let kernel = rig.kernel(&format!(
                "typedef struct {{ global uchar *data; }} View;
                kernel void t(global int *out, View view, global uchar *global *stored,
                              ulong address, uint start) {{
                    uint i = start + get_global_id(0);
                    out[get_global_id(0)] = ({data})[i] + 256 * ({data})[i + 1];
                }}"
            ));
            let (out, address) = (rig.buffer(&[0; 64]), array.as_ptr() as u64);
            kernel.argument(0, out).argument(1, address).argument(2, rig.buffer(&[address]));
            for start in [5u32 << 29, (1 << 31) - 20, u32::MAX - 20] {
                (0..65).for_each(|n| array[start.wrapping_add(n) as usize] = n as u8 + 1);
                rig.launch(kernel.argument(3, address).argument(4, start), &[64], &[32]);
                let expected: Vec<_> = (1..=64).map(|n| n + 256 * (n + 1)).collect();
                assert_eq!(rig.read::<i32>(out), expected, "{data} from {start:#x}");
            }
        }
    });
}

#[test]
fn an_array_may_span_several_imported_buffers() {
    skip_unless!(has_system_svm(&Rig::new()), "the device reaches only its own allocations");
    with_and_without_variants(|| {
        const N: usize = 1024;
        let (rig, array) = (Rig::new(), sparse::<i32>(2 * N));
        let _halves: Vec<_> = array.chunks_mut(N).map(|half| import(&rig, half)).collect();
        let kernel = rig.kernel(
            "kernel void t(global int *p, global int *q, global int *out, int n) {
                int i = get_global_id(0);
                q[i] = 1;
                p[n + i] = 2;
                out[i] = q[i];
            }",
        );
        check!(clSetKernelArgSVMPointer(kernel.0, 0, array.as_ptr().cast()));
        check!(clSetKernelArgSVMPointer(kernel.0, 1, array[N..].as_ptr().cast()));
        let out = rig.buffer(&[0; N]);
        rig.launch(kernel.argument(2, out).argument(3, N as i32), &[N], &[64]);
        assert_eq!(rig.read::<i32>(out), [2; N]);
    });
}

#[test]
fn every_variant_gives_the_same_bits() {
    const FORMULAS: [&str; 13] = [
        "x / get_local_size(0)",
        "x / n + y / n",
        "x * n + y",
        "x * (n - 6) * y + x",
        "sqrt((float)n) * x + native_sqrt((float)get_local_size(0))",
        "x / sqrt(y * y + n) + x / sqrt((float)get_local_size(0))",
        "native_sin((float)get_local_size(0)) + native_exp((float)n) + native_log((float)n)",
        "native_recip((float)n) + rsqrt((float)get_local_size(0)) + native_rsqrt(y + 2)",
        "pow((float)get_local_size(0), 0.3f) + exp(0.1f * get_local_size(0)) + cbrt((float)n)",
        "copysign(1.0f, fmin(0.0f * x, (7 - n) * 1.0f)) + copysign(2.0f, fmax(0.0f * x, 0.0f * y))",
        "({ float s = 0; for (int k = 0; k < n; k++) s += x * in[k] / (k + 3); s; })",
        "({ float p = x * y; if (n != 7) out[0] = p; p + x; })",
        "({ scratch[i] = x * y; out[i] = 0; scratch[i] + x; })",
    ];
    with_and_without_variants(|| {
        const N: usize = 41 * 8;
        let rig = Rig::new();
        let input = rig.buffer(&(0..=N).map(|i| (i as f32 * 0.73).sin() * 1.9).collect::<Vec<_>>());
        let [out, scratch] = [N * FORMULAS.len(), N].map(|count| rig.buffer(&vec![0f32; count]));
        let store = |(row, formula)| format!("float r{row} = {formula};\n");
        let keep = |row| format!("out[{row} * {N} + i] = r{row};\n");
        let source = format!(
            "kernel void t(global float *out, global float *in, global float *scratch, int n) {{
                int i = get_global_id(0);
                float x = in[i], y = in[i + 1];
                {}{}
            }}",
            FORMULAS.iter().enumerate().map(store).collect::<String>(),
            (0..FORMULAS.len()).map(keep).collect::<String>(),
        );
        for options in ["", "-cl-mad-enable", "-cl-fast-relaxed-math"] {
            let kernel = rig.build(rig.source(&source), options);
            kernel.argument(0, out).argument(1, input).argument(2, scratch).argument(3, 7);
            rig.launch(kernel, &[N], &[41]);
            for (formula, bits) in FORMULAS.iter().zip(rig.read::<u32>(out).chunks(N)) {
                println!("{options} {formula}: {bits:x?}");
            }
        }
    });
}

#[test]
fn division_on_the_cpu_is_exact() {
    let kind = query!(clGetDeviceInfo(Rig::new().device, CL_DEVICE_TYPE) as u64)[0];
    skip_unless!(kind & CL_DEVICE_TYPE_CPU != 0, "a GPU's division may be 2.5 ulp out");
    with_and_without_variants(|| {
        let rig = Rig::new();
        let kernel = rig.kernel(
            "kernel void t(global float2 *out) {
                float x = 41 * get_global_id(0);
                out[get_global_id(0)] = (float2)(x / get_local_size(0), x / 41.0f);
            }",
        );
        let out = rig.buffer(&[[0f32; 2]; 41 * 50]);
        rig.launch(kernel.argument(0, out), &[41 * 50], &[41]);
        let exact: Vec<_> = (0..41 * 50).map(|k| [k as f32; 2]).collect();
        assert!(rig.read::<[f32; 2]>(out) == exact);
    });
}

#[test]
fn roots_of_doubles_are_exact_in_a_branch_that_touches_no_memory() {
    let has_doubles = query!(clGetDeviceInfo(Rig::new().device, CL_DEVICE_DOUBLE_FP_CONFIG) as u64);
    skip_unless!(has_doubles[0] != 0, "the device has no doubles");
    with_and_without_variants(|| {
        let rig = Rig::new();
        let kernel = rig.kernel(
            "kernel void t(global double *data, global int *marks, int trips) {
                int i = get_global_id(0);
                double x = data[i];
                if (i % 2) marks[i] = 1;
                if (i % 3)
                    for (int n = 0; n < trips; n++) x = sqrt(x) + sqrt(2 * x) + sqrt(4 * x) + sqrt(8 * x);
                data[i] = x;
            }",
        );
        let mut numbers: Vec<f64> = (0..256).map(|i| f64::from(i % 2 * i)).collect();
        let data = rig.buffer(&numbers);
        kernel.argument(0, data).argument(1, rig.buffer(&[0; 256])).argument(2, 300);
        rig.launch(kernel, &[256], &[64]);
        for (_, x) in numbers.iter_mut().enumerate().filter(|(i, _)| i % 3 != 0) {
            (0..300)
                .for_each(|_| *x = [1.0, 2.0, 4.0, 8.0].map(|k| f64::sqrt(k * *x)).iter().sum());
        }
        assert_eq!(rig.read::<f64>(data), numbers);
    });
}

#[test]
fn an_image_may_change_its_format() {
    with_and_without_variants(|| {
        let rig = Rig::new();
        let noise: Vec<u32> =
            (1..4096u32).map(|n| n.wrapping_mul(0x9e37_79b9) & !0x4000_4000).collect();
        let image = |(order, data_type)| {
            let (format, shape) =
                (format(order, data_type), shape(CL_MEM_OBJECT_IMAGE2D, [61, 5, 1]));
            let (flags, pixels) = (CL_MEM_COPY_HOST_PTR, noise.as_ptr().cast_mut().cast());
            create!(clCreateImage(rig.context, flags, &format, &shape, pixels))
        };
        for (addressing, formats) in [
            ("CLAMP", [(CL_R, CL_UNORM_INT8), (CL_RGBA, CL_FLOAT)]),
            ("CLAMP_TO_EDGE", [(CL_BGRA, CL_SNORM_INT8), (CL_R, CL_UNORM_INT8)]),
            ("CLAMP_TO_EDGE", [(CL_RGB, CL_UNORM_SHORT_565), (CL_RG, CL_HALF_FLOAT)]),
        ] {
            let kernel = rig.kernel(&format!(
                "kernel void t(read_only image2d_t from, write_only image2d_t to) {{
                    const sampler_t nearest = CLK_ADDRESS_{addressing} | CLK_FILTER_NEAREST;
                    const sampler_t linear = CLK_ADDRESS_{addressing} | CLK_FILTER_LINEAR;
                    int2 at = (int2)(get_global_id(0), get_global_id(1));
                    float4 blend = read_imagef(from, linear, convert_float2(at) * 1.1f);
                    write_imagef(to, at, at.y & 1 ? blend : read_imagef(from, nearest, at - 1));
                }}"
            ));
            for [from, to] in [formats, [formats[1], formats[0]]].map(|pair| pair.map(image)) {
                rig.launch(kernel.argument(0, from).argument(1, to), &[64, 6], &[]);
                println!("{:?}", images::read(&rig, to, [61, 5, 1]));
            }
        }
    });
}
