//! `printf` and failed assertions, as records in the buffer that [`zeolite_abi::print`] describes.

use super::{Body, Expression};
use crate::error::{Result, refuse};
use smallvec::smallvec;
use zeolite_abi::print::{ArgumentTag, RecordKind};
use zeolite_ir::{Hint, Terminator, Type, Value, Values};

/// The words of Intel's runtimes, which SYCL's tests look for.
const ASSERTION: &str =
    "%s:%d: %s: global id: [%lu,%lu,%lu], local id: [%lu,%lu,%lu] Assertion `%s` failed.\n";

impl Body<'_, '_> {
    pub(super) fn printf(&mut self, e: &Expression) -> Result<Values> {
        let format = self.pointer(e.arg(0)?)?;
        let args = e.args.skip(1).0.iter().map(|&id| Ok(self.vector(id)?.0));
        let args = args.collect::<Result<Vec<_>>>()?;
        let written = self.record(RecordKind::Print, format, &args)?;
        let lost = self.b.not(written);
        Ok(smallvec![self.b.resize(e.ty.int()?, lost, true)])
    }

    /// Takes the expression, file, line, function, three global ids and three local ids.
    pub(super) fn assertion(&mut self, e: &Expression) -> Result<Values> {
        let mut ids = e.args.first::<10>()?;
        ids.rotate_left(1);
        let args = ids.iter().map(|&id| Ok(self.vector(id)?.0)).collect::<Result<Vec<_>>>()?;
        self.fail(ASSERTION, &args)?;
        Ok(Values::new())
    }

    /// Reports a failure and ends the work-item. What follows is unreachable.
    pub(super) fn fail(&mut self, format: &'static str, args: &[Values]) -> Result<()> {
        self.b.f.blocks[self.b.block].hint = Hint::Cold;
        let format = self.reader.text(format);
        let format = self.address_of(format);
        self.record(RecordKind::Assert, format, args)?;
        self.b.terminate(Terminator::Stop);
        self.b.block = self.b.f.add_block(&[]);
        Ok(())
    }

    /// Fails unless the condition holds.
    pub(super) fn require(
        &mut self,
        condition: Value,
        format: &'static str,
        args: &[Values],
    ) -> Result<()> {
        let [holds, fails] = [(); 2].map(|()| self.b.f.add_block(&[]));
        self.b.branch(condition, holds, fails);
        self.b.block = fails;
        self.fail(format, args)?;
        self.b.block = holds;
        Ok(())
    }

    /// Returns whether the record found room.
    fn record(&mut self, kind: RecordKind, format: Value, args: &[Values]) -> Result<Value> {
        let mut words = vec![self.coerce(format, Type::I64)?];
        for lanes in args {
            if lanes.len() > 16 {
                refuse!(Invalid, "no format prints a vector of {} components", lanes.len());
            }
            let ty = self.b.ty(lanes[0]);
            let (lane_bytes, float) = (ty.bytes() as u8, ty.is_float());
            let tag = ArgumentTag { lanes: lanes.len() as u8, lane_bytes, float };
            words.push(self.b.i64(tag.to_word()));
            for &lane in lanes {
                let bits = self.coerce(lane, ty.to_int())?;
                words.push(self.b.resize(Type::I64, bits, false));
            }
        }
        Ok(self.b.print_record(kind, words))
    }
}
