//! Traps, which SPIR-V lacks. They are reported as SYCL reports a failed assertion: through a
//! function that the driver knows by name. On a driver that does not, its body prints the report.

use super::Body;
use crate::module::Id;
use crate::types::{Operand, Operands, Type};
use spirv::{BuiltIn, FunctionControl, Op, OpenclStd100Op as Std, StorageClass};

const HANDLER: &str = "__devicelib_assert_fail";
const REPORT: &str =
    "%s:%d: %s: global id: [%lu,%lu,%lu], local id: [%lu,%lu,%lu] Assertion `%s` failed.\n";

impl Body<'_, '_> {
    pub(super) fn trap(&mut self) {
        let (file, line) = self.writer.position.unwrap_or_default();
        let mut args = Operands::new();
        args.extend([b"__builtin_trap() is not reached", file].map(|text| self.text(text)));
        args.extend([self.number(Type::I32, line.into()), self.text(self.name.as_bytes())]);
        for built_in in [BuiltIn::GlobalInvocationId, BuiltIn::LocalInvocationId] {
            let ids = self.input(built_in, Type::I64.with_lanes(3));
            args.extend([0, 1, 2].map(|axis| self.lane(ids, axis)));
        }
        let ids: Vec<Id> =
            [self.handler(&args)].into_iter().chain(args.iter().map(|x| x.id)).collect();
        self.emit(Op::FunctionCall, Type::Void, &ids);
        self.trapped = true;
    }

    fn text(&mut self, text: &[u8]) -> Operand {
        let string = self.writer.constant_bytes(&[text, b"\0"].concat(), 1);
        let ty = self.module().pointer_to(StorageClass::UniformConstant, Type::I8);
        self.reinterpret(string, ty)
    }

    fn handler(&mut self, args: &[Operand]) -> Id {
        if let Some(known) = self.writer.assertion_handler {
            return known;
        }
        let [id, entry] = self.new_labels();
        let mut parameters: Operands =
            args.iter().map(|&arg| Operand { id: self.module().new_id(), ..arg }).collect();
        let mut code =
            self.writer.function_header(id, Type::Void, FunctionControl::NONE, &parameters);
        let mut body = Body::new(self.writer);
        body.start_block(entry);
        parameters.rotate_left(1);
        parameters.insert(0, body.text(REPORT.as_bytes()));
        body.std_with(Std::printf, Type::I32, &parameters, &[]);
        body.statement(Op::Return, &[]);
        code.0.extend(body.code.0);
        code.put(Op::FunctionEnd, &[]);
        self.module().functions.0.extend(code.0);
        self.module().name(id, HANDLER);
        *self.writer.assertion_handler.insert(id)
    }
}
