//! Texture reads and surface writes.

use super::{Emitter, lower_type};
use zeolite_abi::ImageKind;
use zeolite_ir::Type;
use zeolite_llvm::Operand;

/// PTX's name, and its coordinates as operands that count from `first`. The layer goes in front, and
/// a vector of three has a fourth element that nothing reads.
fn geometry(kind: ImageKind, first: usize) -> (&'static str, String) {
    let (name, order): (_, &[usize]) = match kind {
        ImageKind::Buffer | ImageKind::Dim1 => ("1d", &[0]),
        ImageKind::Dim1Array => ("a1d", &[1, 0]),
        ImageKind::Dim2 => ("2d", &[0, 1]),
        ImageKind::Dim2Array => ("a2d", &[2, 0, 1, 1]),
        ImageKind::Dim3 => ("3d", &[0, 1, 2, 2]),
    };
    (name, list(order.iter().map(|axis| format!("${}", first + axis))))
}

fn list(items: impl Iterator<Item = impl ToString>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}

fn constraints(operands: &[Operand]) -> String {
    list(operands.iter().map(|operand| match operand.ty.elem_bits() {
        64 => 'l',
        16 => 'h',
        _ if operand.ty == lower_type(Type::F32) => 'f',
        _ => 'r',
    }))
}

impl Emitter<'_> {
    /// LLVM merges the reads of one pixel's channels, which it would not do for its own intrinsics.
    pub(super) fn texture(
        &mut self,
        kind: ImageKind,
        channel: u8,
        ty: Type,
        args: &[Operand],
    ) -> Operand {
        let (name, coordinates) = geometry(kind, 5);
        let (result, output) = if ty.is_float() { ("f32", "=f,") } else { ("s32", "=r,") };
        let coordinate = if args[1].ty == lower_type(Type::F32) { "f32" } else { "s32" };
        let code = format!(
            "tex.{name}.v4.{result}.{coordinate} {{$0,$1,$2,$3}}, [$4, {{{coordinates}}}];"
        );
        let callee = format!(r#"asm "{code}", "{}{}""#, output.repeat(4), constraints(args));
        self.w.call_pure(&callee, &[lower_type(ty); 4], args)[usize::from(channel)]
    }

    pub(super) fn surface_store(&mut self, kind: ImageKind, args: &[Operand]) {
        let (first, mut args) = (1 + kind.axes(), args.to_vec());
        let bits = args[first].ty.elem_bits();
        // PTX has no registers of 8 bits.
        args[first] = self.w.resize(args[first], bits.max(16));
        let vector = match args.len() - first {
            1 => String::new(),
            count => format!(".v{count}"),
        };
        let (name, coordinates) = geometry(kind, 1);
        let values = list((first..args.len()).map(|at| format!("${at}")));
        let code =
            format!("sust.b.{name}{vector}.b{bits}.zero [$0, {{{coordinates}}}], {{{values}}};");
        self.w.effect(format_args!(
            r#"call void asm sideeffect "{code}", "{}"({}) nounwind willreturn memory(inaccessiblemem: write)"#,
            constraints(&args),
            list(args.iter()),
        ));
    }
}
