//! Entry points, and what clang's metadata says of them.

use crate::mangling::{TYPE_NAMES, source_name};
use crate::module::Id;
use crate::types::{Type, Value, is_usual_width};
use crate::writer::{Signature, Writer};
use crate::{Result, refuse};
use spirv::{Capability, ExecutionMode, FunctionControl, Op};
use zeolite_abi::source::{AccessQualifier, AddressSpace, ArgumentInfo, KernelInfo};
use zeolite_llvm::bitcode::{self as llvm, TypeKind};

impl<'m> Writer<'m> {
    /// Writes an entry point that calls a kernel's body.
    pub fn entry_point(&mut self, kernel: llvm::Value<'m>, body: &Signature) -> Result<()> {
        let (name, arguments) = (source_name(kernel.name()).to_owned(), self.arguments(kernel));
        let mut parameters = Vec::new();
        let values = kernel.parameters().zip(self.parameters(kernel, body));
        for ((source, value), ArgumentInfo { name, type_name, .. }) in values.zip(&arguments) {
            let is_odd = matches!(source.ty().kind(), TypeKind::Int(bits) if !is_usual_width(bits));
            let (Value::One(parameter), false) = (value, is_odd) else {
                refuse!("the kernel argument '{name}' cannot have the type '{type_name}'");
            };
            self.module.name(parameter.id, name);
            parameters.push(parameter);
        }
        let [id, label, call] = [(); 3].map(|()| self.module.new_id());
        let mut code = self.function_header(id, Type::Void, FunctionControl::NONE, &parameters);
        let args: Vec<Id> = parameters.iter().map(|parameter| parameter.id).collect();
        code.put(Op::Label, &[&[label]]);
        code.put(Op::FunctionCall, &[&[self.module.type_id(Type::Void), call, body.id], &args]);
        code.put(Op::Return, &[]);
        code.put(Op::FunctionEnd, &[]);
        self.module.functions.0.extend(code.0);

        // Clang has already fused what the source allows it to.
        self.mode(id, ExecutionMode::ContractionOff, &[]);
        let attributes = self.attributes(kernel, id)?.join(" ");
        self.module.entry_points.push((id, name.clone()));
        self.kernels.push(KernelInfo { name, arguments, attributes });
        Ok(())
    }

    fn mode(&mut self, id: Id, mode: ExecutionMode, operands: &[u32]) {
        self.module.modes.put(Op::ExecutionMode, &[&[id, mode as u32], operands]);
    }

    fn items(&self, kernel: llvm::Value<'m>, key: &str) -> Vec<llvm::Value<'m>> {
        self.source.attached(kernel, key).into_iter().flat_map(llvm::Value::items).collect()
    }

    fn arguments(&self, kernel: llvm::Value<'m>) -> Vec<ArgumentInfo> {
        let [names, types, base_types, accesses, qualifiers, spaces] =
            ["name", "type", "base_type", "access_qual", "type_qual", "addr_space"]
                .map(|key| self.items(kernel, &format!("kernel_arg_{key}")));
        let describe = |(index, space): (usize, llvm::Value)| {
            let text = |list: &[llvm::Value]| {
                String::from_utf8_lossy(list.get(index).map_or(&[], |item| item.text()))
                    .into_owned()
            };
            let qualifiers = text(&qualifiers);
            ArgumentInfo {
                name: text(&names),
                type_name: text(&types),
                base_type_name: text(&base_types),
                address_space: match space.bits() {
                    Some(1 | 5 | 6) => AddressSpace::Global,
                    Some(2) => AddressSpace::Constant,
                    Some(3) => AddressSpace::Local,
                    _ => AddressSpace::Private,
                },
                access: match text(&accesses).as_str() {
                    "read_only" => AccessQualifier::ReadOnly,
                    "write_only" => AccessQualifier::WriteOnly,
                    "read_write" => AccessQualifier::ReadWrite,
                    _ => AccessQualifier::None,
                },
                is_const: qualifiers.contains("const"),
                is_restrict: qualifiers.contains("restrict"),
                is_volatile: qualifiers.contains("volatile"),
            }
        };
        spaces.into_iter().enumerate().map(describe).collect()
    }

    /// Writes the kernel's attributes as execution modes, and returns them as source text.
    fn attributes(&mut self, kernel: llvm::Value<'m>, id: Id) -> Result<Vec<String>> {
        let mut texts = Vec::new();
        if let [sample, signed] = self.items(kernel, "vec_type_hint")[..]
            && let Value::One(hint) = self.module.shape(sample.ty())?
            && let Type::Number(scalar, lanes) = hint.ty
            && let Some(code) = TYPE_NAMES.iter().position(|&(_, named)| named == scalar)
        {
            let sign = if hint.ty.is_float() || signed.bits() == Some(1) { "" } else { "u" };
            let width = if lanes > 1 { lanes.to_string() } else { String::new() };
            texts.push(format!("vec_type_hint({sign}{}{width})", TYPE_NAMES[code].0));
            self.mode(id, ExecutionMode::VecTypeHint, &[u32::from(lanes) << 16 | code as u32]);
        }
        for (key, mode) in [
            ("work_group_size_hint", ExecutionMode::LocalSizeHint),
            ("reqd_work_group_size", ExecutionMode::LocalSize),
            ("intel_reqd_sub_group_size", ExecutionMode::SubgroupSize),
        ] {
            let sizes = self.items(kernel, key).into_iter().filter_map(llvm::Value::bits);
            let sizes: Vec<u32> = sizes.map(|size| size as u32).collect();
            if sizes.is_empty() {
                continue;
            }
            if mode == ExecutionMode::SubgroupSize {
                self.module.require(Capability::SubgroupDispatch);
            }
            self.mode(id, mode, &sizes);
            let sizes: Vec<String> = sizes.iter().map(u32::to_string).collect();
            texts.push(format!("{key}({})", sizes.join(",")));
        }
        Ok(texts)
    }
}
