//! Products of cooperative matrices, which `dpas` computes where the shapes suit it.

use crate::harness::{A750, B580, Compiled, Gpu};
use crate::source::Source;
use zeolite_ir::*;

/// The bytes between the matrices in the input.
const SPACING: usize = 4096;
/// The argument `n`, which is how often the product is added.
const TRIPS: i32 = 37;

/// Returns the code of a loop that adds `A * B` to `C`, whose result it has checked.
fn check(
    gpu: &'static Gpu,
    lanes: u32,
    encodings: [Encoding; 2],
    element: Type,
    shape: [u8; 3],
) -> Compiled {
    let ([m, n, k], is_integer) = (shape.map(usize::from), encodings[0].is_integer());
    let sum = if is_integer { Type::I32 } else { Type::F32 };
    let value = |matrix: usize, at: usize| match ((at * (5 + 6 * matrix) + at / 7) % 251) as i32 {
        byte if encodings.get(matrix) == Some(&Encoding::Unsigned) => byte,
        byte if is_integer => byte - 125,
        byte => byte % 9 - 4,
    };
    let bytes = |ty: Type, value: i32| {
        let bits = match ty {
            Type::I16 => u64::from((value as f32).to_bits() >> 16),
            _ if ty.is_float() => eval::float_bits(ty, value.into()),
            _ => value as u64,
        };
        bits.to_le_bytes().into_iter().take(ty.bytes() as usize)
    };
    let mut input = Vec::new();
    for (matrix, ty) in [element, element, sum].into_iter().enumerate() {
        input
            .extend((0..SPACING / ty.bytes() as usize).flat_map(|at| bytes(ty, value(matrix, at))));
    }

    let mut source = Source::new(gpu, "", "", "", lanes.into(), &input);
    let f = &mut source.module.functions[source.module.kernels[0].function].body;
    *f = Function::new(&f.param_types(f.entry()), &[]);
    let &[out, operands, trips] = f.params() else { panic!("the kernel has three arguments") };
    let b = &mut Builder::at_entry(f);
    let by_rows = b.i32(MatrixOrder::RowMajor as u32);
    let roles = [
        (MatrixRole::A, element, 0, 2),
        (MatrixRole::B, element, 2, 1),
        (MatrixRole::Accumulator, sum, 0, 1),
    ];
    let [left, right, first] = [0, 1, 2].map(|matrix| {
        let (role, element, rows, columns) = roles[matrix];
        let ty = MatrixType::new(element, role, shape[rows], shape[columns]).unwrap();
        let address = b.ptr_add_imm(operands, (matrix * SPACING) as u64);
        let stride = b.i64(u64::from(shape[columns]) * u64::from(element.bytes()));
        b.inst(Op::Matrix(MatrixOp::Load), Type::Matrix(ty), &[address, by_rows, stride])
    });
    let summed = if is_integer { Encoding::Signed } else { Encoding::Float };
    let op = MatrixOp::MulAdd {
        encodings: [encodings[0], encodings[1], summed, summed],
        saturates: false,
    };
    let trips = b.load(Type::I32, trips);
    let last = b.repeat(&[first, trips], |b, state| {
        b.f.blocks[b.block].hint = Hint::NoUnroll;
        let next = b.inst(Op::Matrix(op), b.ty(first), &[left, right, state[0]]);
        let rest = b.binary_imm(BinOp::Sub, state[1], 1);
        (Values::from_slice(&[next, rest]), b.compare_imm(Cond::Ne, rest, 0))
    });
    let stride = b.i64(4 * n as u64);
    b.inst(Op::Matrix(MatrixOp::Store), Type::Void, &[last[0], out, by_rows, stride]);
    b.ret(&[]);

    let compiled = source.compile(Some(lanes));
    let wanted = (0..m * n).flat_map(|at| {
        let product: i32 =
            (0..k).map(|i| value(0, at / n * k + i) * value(1, i * n + at % n)).sum();
        bytes(sum, value(2, at) + TRIPS * product)
    });
    let is_right = source.simulate(&compiled).into_iter().take(4 * m * n).eq(wanted);
    assert!(is_right, "{shape:?} of {encodings:?} in {lanes} lanes is wrong");
    crate::assembler::check(&compiled, &format!("{shape:?}"));
    compiled
}

#[test]
fn products_use_the_systolic_array() {
    use Encoding::*;
    for (gpu, lanes, encodings, element, shape, count) in [
        (&A750, 8, [Float; 2], Type::F16, [8, 8, 16], 1),
        (&A750, 8, [Signed, Unsigned], Type::I8, [11, 16, 64], 8),
        (&A750, 16, [BFloat16; 2], Type::I16, [3, 16, 32], 4),
        (&A750, 16, [Float; 2], Type::F16, [8, 8, 16], 0),
        (&B580, 16, [BFloat16; 2], Type::I16, [16, 32, 32], 8),
        (&B580, 16, [Float; 2], Type::F16, [1, 16, 16], 1),
        (&B580, 32, [Unsigned, Signed], Type::I8, [7, 32, 32], 2),
        (&B580, 16, [Float; 2], Type::F32, [8, 16, 8], 0),
    ] {
        let compiled = check(gpu, lanes, encodings, element, shape);
        assert_eq!((compiled.count("dpas"), compiled.machine().has_dpas), (count, count > 0));
    }
}

#[test]
fn a_loop_adds_to_its_sums_in_place() {
    for (gpu, lanes) in [(&A750, 8), (&B580, 16)] {
        let listing =
            check(gpu, lanes, [Encoding::Float; 2], Type::F16, [8, lanes as u8, 16]).listing();
        let from_product = listing.lines().skip_while(|line| !line.contains("dpas"));
        let turn = from_product.take_while(|line| !line.contains("jmpi") && !line.contains("goto"));
        assert!(turn.filter(|line| line.contains("mov")).count() == 0, "{listing}");
    }
}
