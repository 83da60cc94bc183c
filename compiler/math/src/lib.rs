//! The kernel library: every built-in function that is more than an instruction, written once for
//! all devices as a generator of IR.
//!
//! | Name | Meaning |
//! |---|---|
//! | `std.NAME.TYPE[.relaxed]` | A scalar function of OpenCL.std. Pointer outputs are further results |
//! | `std.NAME.TYPE.WIDTH[.relaxed]` | A geometric function, with vectors as their components |
//! | `std.sin.TYPE.paired`, `std.cos.TYPE.paired` | For a caller that wants both of one angle |
//! | `std.pow.TYPE.halves.N`, `std.pown.TYPE.halves.N` | For a caller whose exponent is N/2 |
//! | `convert.FROM.TO[.sat][.rte\|.rtz\|.rtp\|.rtn]` | Between `s8` to `u64`, `f16` to `f64` and `bf16` |
//! | `image.read.SHAPE.COLOUR.COORDINATE` | (image, sampler, coordinates) to four components |
//! | `image.sample.SHAPE.COLOUR.COORDINATE` | The same, of an image that the kernel cannot write |
//! | `image.write.SHAPE.COLOUR` | (image, coordinates, four components) |
//! | `image.block_read.TYPE`, `image.block_write.TYPE` | Raw bits at (image, byte column, row) |
//!
//! The code is inlined and then widened across work-items, so ordinary arguments take no branch
//! and read no table from memory. It relies on each operation being rounded as written.
#![forbid(unsafe_code)]

mod calls;
mod coefficients;
mod control;
mod convert;
mod cpu_coefficients;
mod expr;
mod float;
mod geometric;
mod image;
mod integer;
mod numbers;
mod wide;

pub use calls::specialize_calls;

use expr::{Generator, Val};
use zeolite_abi::{ImageClass, Target};
use zeolite_ir::{Function, Linkage, Module, Type};

/// Defines each imported function whose name and type the library knows, and leaves the others.
/// Definitions may hold instructions that nothing uses.
pub fn provide(module: &mut Module, target: Target) {
    provide_for(module, target, ImageClass::default());
}

/// As [`provide`], for kernels whose read-only images are of this class.
pub fn provide_for(module: &mut Module, target: Target, images: ImageClass) {
    for data in module.functions.values_mut().filter(|data| data.linkage == Linkage::Import) {
        let blank = Function::new(&data.body.param_types(data.body.entry()), &data.body.results);
        let known_globals = module.globals.len();
        let generator = Generator::new(blank, std::mem::take(&mut module.globals), target, images);
        let defined = define(&generator, &data.name, &data.body.results);
        let (body, globals) = generator.finish();
        module.globals = globals;
        if defined {
            (data.body, data.linkage) = (body, Linkage::Internal);
        } else if module.globals.len() > known_globals {
            module.globals = module.globals.values().take(known_globals).cloned().collect();
        }
    }
}

fn define(generator: &Generator, name: &str, result_types: &[Type]) -> bool {
    let params = generator.build(|b| b.f.params().to_vec());
    let args: Vec<_> = params.into_iter().map(|param| generator.wrap(param)).collect();
    let Some(results) = generate(name, &args) else { return false };
    let values: Vec<_> = results.iter().map(|result| result.value).collect();
    generator.build(|b| b.ret(&values));
    results.iter().map(|result| result.ty()).eq(result_types.iter().copied())
}

fn generate<'a>(name: &str, args: &[Val<'a>]) -> Option<Vec<Val<'a>>> {
    let strict = name.strip_suffix(".relaxed");
    let parts: Vec<&str> = strict.unwrap_or(name).split('.').collect();
    let first = *args.first()?;
    match (&parts[..], args) {
        (["image", name @ ..], _) => image::generate(name, args),
        (["convert", formats @ ..], &[x]) => Some(vec![convert::generate(formats, x)?]),
        (["std", "nan", ty], &[code]) if code.ty().is_int() => {
            (parse_type(ty)? == Type::float(code.ty().bits())?).then(|| vec![float::nan(code)])
        }
        (["std", _, ty, ..], _) if parse_type(ty)? != first.ty() => None,
        (["std", name, _], _) if first.ty().is_int() => Some(vec![integer::generate(name, args)?]),
        (["std", name, _], _) => float::generate(name, args, strict.is_some()),
        (["std", name, _, float::PAIRED], &[x]) if x.ty().is_float() => {
            Some(vec![float::of_pair(name, x)?])
        }
        (["std", "pow" | "pown", _, "halves", halves], &[x, _]) if x.ty().is_float() => {
            Some(vec![float::by_multiplying(x, halves.parse().ok()?)?])
        }
        (["std", name, _, width], _) if first.ty().is_float() => {
            geometric::generate(name, width.parse().ok()?, args)
        }
        _ => None,
    }
}

fn parse_type(name: &str) -> Option<Type> {
    match name.split_at_checked(1)? {
        ("i", bits) => Type::int(bits.parse().ok()?),
        ("f", bits) => Type::float(bits.parse().ok()?),
        _ => None,
    }
}
