//! Clang's extension for function pointers, and Intel's for getting them from the host.

use crate::rig::*;
use std::ffi::{CStr, c_char};
use zeolite_tests::compile::{filter, opencl_c};

const ENABLE: &str = "#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable";

#[test]
fn neighbours_call_different_functions() {
    let source = format!(
        "{ENABLE}
        typedef struct {{ int n[20]; }} Big;
        Big shift(Big b, private int *calls) {{ b.n[0] += 100; ++*calls; return b; }}
        Big flip(Big b, private int *calls) {{ b.n[0] = -b.n[0]; *calls += 2; return b; }}
        typedef Big (*Function)(Big, private int *);
        constant Function table[] = {{shift, flip}};
        kernel void t(global int *out) {{
            int i = get_global_id(0), calls = 0;
            Big given = {{{{i}}}};
            Function f = i == 3 ? shift : table[i % 2];
            out[i] = 10 * f(given, &calls).n[0] + calls + 10000 * given.n[0] + 5 * (f == flip);
        }}"
    );
    let rig = Rig::new();
    let out = rig.buffer(&[0; 4]);
    rig.launch(rig.kernel(&source).argument(0, out), &[4], &[4]);
    assert_eq!(rig.read::<i32>(out), [1001, 9997, 21021, 31031]);
    let text = filter("spirv-dis", &["-"], &opencl_c(&source));
    assert!(String::from_utf8_lossy(&text).contains("OpCapability FunctionPointersINTEL"));
}

#[test]
fn the_host_gets_the_address_that_a_kernel_sees() {
    type Get = unsafe extern "C" fn(cl_device_id, cl_program, *const c_char, *mut u64) -> cl_int;
    let rig = Rig::new();
    let program = rig.source(&format!(
        "{ENABLE}
        long twice(long x) {{ return 2 * x; }}
        kernel void t(global long *out, ulong f) {{ out[0] = (long)twice; out[1] = ((long (*)(long))f)(21); }}"
    ));
    let name = c"clGetDeviceFunctionPointerINTEL";
    let get = cl!(clGetExtensionFunctionAddressForPlatform(platform(), name.as_ptr()));
    let address = |name: &CStr| {
        let mut address = 0;
        // SAFETY: the function has this type, and the arguments are valid.
        let code = unsafe {
            let get = std::mem::transmute::<*mut c_void, Option<Get>>(get).unwrap();
            get(rig.device, program, name.as_ptr(), &mut address)
        };
        if code == CL_SUCCESS { Ok(address) } else { Err(code) }
    };
    assert_eq!(address(c"twice"), Err(CL_INVALID_PROGRAM_EXECUTABLE));
    let kernel = rig.build(program, "");
    let twice = address(c"twice").unwrap();
    assert_eq!(rig.results::<u64>(kernel.argument(1, twice), 2), [twice, 42]);
    assert_eq!(address(c"absent"), Err(CL_INVALID_ARG_VALUE));
}
