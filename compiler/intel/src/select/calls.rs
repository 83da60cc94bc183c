//! Calls and returns.
//!
//! The link and the arguments, and later the results, are passed in the last registers. What does not
//! fit there is passed at the start of scratch space. The receiver copies everything out at once, so
//! these places hold nothing between calls, not even for channels that are off.

use super::InstSelector;
use super::operands::raw_type;
use crate::allocate::LAST_MESSAGE_REGISTER;
use crate::machine::{Kind, Operand, View};
use gen_isa::{Channels, Type};
use zeolite_ir::{Func, Op, Value};

/// With the link's. A function cannot use these for anything else.
const MAX_PASSING_REGISTERS: usize = 25;

/// How many registers the values passed so far have taken.
#[derive(Default)]
struct Passed(usize);

impl InstSelector<'_> {
    /// The next value's place, for the current channels.
    fn next_place(&mut self, passed: &mut Passed, ty: Type) -> View {
        let place = self.temporary(ty);
        let (program, first) = (&mut self.program, passed.0);
        passed.0 +=
            usize::from(program.regs[place.reg].bytes).div_ceil(self.platform.register_bytes);
        if passed.0 <= MAX_PASSING_REGISTERS {
            program.regs[place.reg].fixed = Some(LAST_MESSAGE_REGISTER - passed.0 as u8);
            program.passing_registers = program.passing_registers.max(passed.0 as u8);
        } else {
            program.passed_in_scratch.push((place.reg, first));
        }
        place
    }

    fn link_place(&mut self, passed: &mut Passed) -> View {
        self.as_scalar(|this| this.next_place(passed, Type::UQ))
    }

    fn pass(&mut self, passed: &mut Passed, value: Value, uniform: bool) {
        self.in_each_part(uniform, |this| {
            let source = this.raw(value);
            let place = this.next_place(passed, source.ty());
            this.mov(place, source);
        });
    }

    /// Makes a copy of what was passed the value's location.
    fn receive(&mut self, value: Value, place: View) {
        let copy = self.temporary(place.ty);
        self.mov(copy, place).serves = Some(copy.reg);
        self.set_location(value, copy);
    }

    pub(super) fn call(&mut self, call: Value, callee: Func) {
        let (lowered, divergence) = (&self.kernel.functions[callee], &self.divergence[callee]);
        let mut passed = Passed::default();
        let link = self.link_place(&mut passed);
        for (&arg, &param) in self.f.args(call).iter().zip(&lowered.params) {
            self.pass(&mut passed, arg, divergence.uniformity.is_uniform(param));
        }
        self.channels = Channels::masked(self.lanes);
        self.push(Kind::Call(callee), link, &[]);
        self.in_flag = [None; 2];

        let (results, mut passed) =
            (std::mem::take(&mut self.call_results[call]), Passed::default());
        for (index, &ty) in (0..).zip(&lowered.f.results) {
            self.in_each_part(false, |this| {
                let place = this.next_place(&mut passed, raw_type(ty));
                // Otherwise it would count as live from the function's start.
                if this.program.regs[place.reg].fixed.is_some() {
                    this.push(Kind::Define, place, &[]);
                }
                for &result in &results {
                    if this.f.op(result) == Op::Result(index) {
                        this.receive(result, place);
                    }
                }
            });
        }
    }

    /// Returns the link.
    pub(super) fn enter_callee(&mut self) -> View {
        let mut passed = Passed::default();
        let place = self.link_place(&mut passed);
        let link = self.as_scalar(|this| this.copy(place.into()));
        for &param in &self.lowered.params {
            self.in_each_part(self.is_uniform(param), |this| {
                let place = this.next_place(&mut passed, raw_type(this.f.ty(param)));
                this.receive(param, place);
            });
        }
        link
    }

    /// A callee has one `Return`, which all channels reach together, so no call comes after this.
    pub(super) fn pass_results(&mut self, results: &[Value]) {
        let mut passed = Passed::default();
        results.iter().for_each(|&result| self.pass(&mut passed, result, false));
    }

    pub(super) fn leave_callee(&mut self, link: View) {
        self.channels = Channels::masked(self.lanes);
        self.push(Kind::Return, Operand::NONE, &[link.into()]);
    }
}
