//! Measures an implementation of OpenCL's math functions against MPFR. The kernel library's tests
//! run it through the interpreter, and the driver's tests on each device.

mod functions;
mod inputs;
mod real;

pub use functions::{fast_functions, functions};

use real::Real;
use zeolite_ir::Type;
use zeolite_ir::eval::float_value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Float,
    Int,
}

impl Kind {
    pub fn ty(self, float: Type) -> Type {
        if self == Self::Float { float } else { Type::I32 }
    }
}

/// The exact results for these arguments.
type Reference = Box<dyn Fn(Type, &[f64]) -> Vec<Real>>;

pub struct Function {
    /// In OpenCL C and in OpenCL.std alike.
    pub name: &'static str,
    pub params: &'static [Kind],
    /// The second is returned through a pointer.
    pub results: &'static [Kind],
    /// To be built with `-cl-fast-relaxed-math`.
    pub relaxed: bool,
    /// The error that the library promises, in ulp: within the specification's limit.
    bound: f64,
    /// Errors in smaller results count in ulp of this.
    least_magnitude: f64,
    /// The arguments that the promise covers.
    covers: fn(&[f64]) -> bool,
    reference: Reference,
}

/// The largest error in a sample.
#[derive(Debug, Default)]
pub struct Worst {
    pub ulps: f64,
    /// The arguments and both results.
    pub case: String,
}

impl Function {
    /// Half precision goes through single, so its results are all but correctly rounded.
    pub fn bound(&self, ty: Type) -> f64 {
        if ty == Type::F16 { self.bound.min(0.51) } else { self.bound }
    }

    /// Tries the special values and `samples` seeded ones. `run` takes a row of argument bits for
    /// each case, and gives a row of result bits.
    pub fn measure(
        &self,
        ty: Type,
        samples: usize,
        run: impl FnOnce(&[Vec<u64>]) -> Vec<Vec<u64>>,
    ) -> Worst {
        let values = |kinds: &[Kind], row: &[u64]| -> Vec<f64> {
            let value = |(kind, &bits): (&Kind, &u64)| match kind {
                Kind::Float => float_value(ty, bits),
                Kind::Int => f64::from(bits as i32),
            };
            kinds.iter().zip(row).map(value).collect()
        };
        let mut rows = inputs::rows(self.params, ty, samples);
        rows.retain(|row| (self.covers)(&values(self.params, row)));
        let outputs = run(&rows);
        assert!(!rows.is_empty() && outputs.len() == rows.len(), "a result for each case");
        let mut worst = Worst::default();
        for (row, output) in rows.iter().zip(outputs) {
            let (args, results) = (values(self.params, row), values(self.results, &output));
            for (index, exact) in (self.reference)(ty, &args).iter().enumerate() {
                let got = results[index];
                let ulps = match self.results[index] {
                    Kind::Int if got == exact.to_f64() || exact.to_f64().is_nan() => 0.0,
                    Kind::Int => f64::INFINITY,
                    Kind::Float => self.error(ty, &args, got, exact),
                };
                if ulps > worst.ulps {
                    let (name, exact) = (self.name, exact.to_f64());
                    worst =
                        Worst { ulps, case: format!("{name}{args:?} = {got:?}, not {exact:?}") };
                }
            }
        }
        worst
    }

    fn error(&self, ty: Type, args: &[f64], got: f64, exact: &Real) -> f64 {
        let rounded = exact.to_f64();
        let is_special = |x: &f64| !x.is_finite() || [0.0, 1.0].contains(&x.abs());
        let is_fast = self.relaxed || self.name.starts_with("native_");
        // Zeros, infinities and the likes of `cos(0)` are prescribed to the bit.
        let prescribed =
            exact.log2().is_none() || (args.iter().all(is_special) && is_special(&rounded));
        if got.is_nan() || rounded.is_nan() || (prescribed && !is_fast) {
            let same = got.to_bits() == rounded.to_bits() || (got.is_nan() && rounded.is_nan());
            return if same { 0.0 } else { f64::INFINITY };
        }
        let (fraction_bits, highest) = inputs::format(ty);
        let overflow = Real::new(got.signum()).with_integer("mul_2si", highest + 1);
        if got.is_infinite() && exact.log2() > Some(highest) && got.signum() == rounded.signum() {
            return 0.0;
        }
        let got = if got.is_infinite() { overflow } else { Real::new(got) };
        let exponent = exact.log2().max(Real::new(self.least_magnitude).log2());
        let exponent = exponent.unwrap_or(i64::MIN).clamp(1 - highest, highest);
        got.binary("sub", exact).with_integer("mul_2si", fraction_bits - exponent).to_f64().abs()
    }
}
