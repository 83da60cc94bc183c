//! Inverse sine, cosine and tangent.

use crate::coefficients::{ASIN, ATAN, HALF_PI};
use crate::expr::Val;
use crate::numbers::{INFINITY, two_to};

/// `quarters * π/2 + angle`, for at most two quarters.
fn turned<'a>(quarters: Val<'a>, angle: Val<'a>) -> Val<'a> {
    let half_pi = angle.wide_constant(&HALF_PI);
    quarters.fma(half_pi.hi, quarters.fma(half_pi.lo, angle))
}

/// Whether `a` is near 1, and there `acos a`, elsewhere `asin a`.
fn smaller_arc(a: Val) -> (Val, Val) {
    let near_one = a.gt(0.5625);
    let square = near_one.select(a.fma(-0.5, 0.5), a * a);
    let arc = near_one.select(square.moderate_sqrt(), a).odd_series(square, &ASIN);
    (near_one, arc.except(near_one, arc + arc))
}

pub fn asin(x: Val) -> Val {
    let (near_one, arc) = smaller_arc(x.abs());
    arc.except(near_one, turned(x.lit(1.0), -arc)).copysign(x)
}

pub fn acos(x: Val) -> Val {
    let (near_one, arc) = smaller_arc(x.abs());
    let arc = arc.copysign(x);
    let quarters = near_one.select(x.lt(0.0).select(x.lit(2.0), 0.0), 1.0);
    turned(quarters, near_one.select(arc, -arc))
}

pub fn atan(x: Val) -> Val {
    let a = x.abs();
    let steep = a.gt(1.0);
    let slope = a.except(steep, a.lit(1.0).over(a.at_most(two_to(100))));
    let arc = slope.odd_series(slope * slope, &ATAN);
    arc.except(steep, turned(x.lit(1.0), -arc)).copysign(x)
}

pub fn atan2<'a>(y: Val<'a>, x: Val<'a>) -> Val<'a> {
    let (rise, run) = (y.abs(), x.abs());
    let steep = rise.gt(run);
    let slope = steep.select(run, rise) / steep.select(rise, run);
    // Two zeros lie on the axis, and two infinities on the diagonal.
    let [slope] = slope.is_nan().rarely([slope], || {
        [slope.except(rise.eq(run), rise.eq(INFINITY).select(x.lit(1.0), 0.0))]
    });
    let arc = slope.odd_series(slope * slope, &ATAN);
    let behind = x.sign_is_set();
    let quarters = steep.select(x.lit(1.0), behind.select(x.lit(2.0), 0.0));
    turned(quarters, arc.except(steep ^ behind, -arc)).copysign(y)
}
