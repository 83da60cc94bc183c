//! Image functions that the back end leaves as imports or translates incompletely.

use super::body::{Body, Value};
use super::builtin::mangle;
use super::{Builtin, Remedy};

/// OpenCL C's `CLK_SNORM_INT8`, which SPIR-V numbers zero.
const FIRST_CHANNEL_TYPE: u32 = 0x10d0;

pub(super) fn remedy(builtin: &Builtin) -> Option<Remedy> {
    Some(Remedy::Define(match (builtin.name, builtin.result) {
        ("read_imageh", _) => read_as_half,
        ("get_image_channel_data_type", _) => |body| {
            let number = call_as(body, body.builtin.name, "i32");
            let constant = body.value("i32", format!("add {number}, {FIRST_CHANNEL_TYPE}"));
            body.ret(constant);
        },
        // The back end leaves the fourth component undefined.
        ("get_image_dim", "<4 x i32>") => |body| {
            let ty = body.builtin.result;
            let size = call_as(body, body.builtin.name, ty);
            let padded = body.value(ty, format!("insertelement {size}, i32 0, i32 3"));
            body.ret(padded);
        },
        _ => return None,
    }))
}

/// Passes all the arguments on to the overload of `name` that takes them.
fn call_as(body: &mut Body, name: &str, result: &str) -> Value {
    let count = body.builtin.parameters.len();
    let arguments: Vec<_> = (0..count).map(|index| body.argument(index)).collect();
    body.call(result, &mangle(name, body.builtin.mangled), &arguments)
}

fn read_as_half(body: &mut Body) {
    let colour = call_as(body, "read_imagef", "<4 x float>");
    let colour = body.cast("fptrunc", colour, body.builtin.result);
    body.ret(colour);
}
