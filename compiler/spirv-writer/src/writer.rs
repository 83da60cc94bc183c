//! The state of one module's translation, and its symbols.

use crate::body::Body;
use crate::mangling::{KERNEL_BODY, source_name};
use crate::module::{Id, Module, Section};
use crate::types::{Operand, Type, Value};
use crate::{Result, built_ins, refuse};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{BuiltIn, Decoration, FunctionControl, FunctionParameterAttribute as Passing};
use spirv::{LinkageType, Op, StorageClass};
use std::collections::VecDeque;
use std::rc::Rc;
use zeolite_abi::source::{KernelInfo, Product, Translation};
use zeolite_llvm::bitcode::{self as llvm, Attribute, Linkage, TypeKind, ValueKind};

/// What one instruction has room for.
pub const MAX_OPERANDS: usize = 65_000;

pub struct Writer<'m> {
    pub source: &'m llvm::Module,
    pub bitcode: &'m [u8],
    pub unit_hash: Option<blake3::Hash>,
    pub product: Product,
    pub module: Module,
    pub variables: FxHashMap<llvm::Value<'m>, Operand>,
    /// The variables whose initial values are being written.
    pub unfinished: FxHashSet<llvm::Value<'m>>,
    /// For a variable that its own initial value leads back to: an import, and that one's name.
    pub forward_references: FxHashMap<llvm::Value<'m>, (Operand, String)>,
    pub constant_data: FxHashMap<(Vec<u8>, u32), Operand>,
    pub inputs: FxHashMap<BuiltIn, Operand>,
    pub files: FxHashMap<&'m [u8], Id>,
    pub assertion_handler: Option<Id>,
    pub kernels: Vec<KernelInfo>,
    /// Of the function or instruction that is being translated.
    pub position: Option<(&'m [u8], u32)>,
    functions: FxHashMap<llvm::Value<'m>, Rc<Signature<'m>>>,
    untranslated: VecDeque<llvm::Value<'m>>,
    overloads_built_in: bool,
}

/// A function's id, and its types. A parameter that is in parts becomes several.
pub struct Signature<'m> {
    pub id: Id,
    pub parameters: Vec<Value>,
    pub source_result: llvm::Type<'m>,
    pub result: Value,
    /// A structure if the result is in parts.
    pub result_type: Type,
}

/// The symbol behind an alias.
pub fn aliased(mut symbol: llvm::Value) -> llvm::Value {
    while symbol.kind() == ValueKind::Alias {
        symbol = symbol.operand(0);
    }
    symbol
}

fn is_kernel_body(symbol: llvm::Value) -> bool {
    symbol.name().starts_with(KERNEL_BODY)
}

impl<'m> Writer<'m> {
    pub fn new(source: &'m llvm::Module, bitcode: &'m [u8], product: Product) -> Self {
        Self {
            source,
            bitcode,
            unit_hash: None,
            product,
            module: Module::default(),
            variables: FxHashMap::default(),
            unfinished: FxHashSet::default(),
            forward_references: FxHashMap::default(),
            constant_data: FxHashMap::default(),
            inputs: FxHashMap::default(),
            files: FxHashMap::default(),
            assertion_handler: None,
            kernels: Vec::new(),
            position: None,
            functions: FxHashMap::default(),
            untranslated: VecDeque::new(),
            overloads_built_in: false,
        }
    }

    pub fn translate(mut self) -> Translation {
        let spirv = match (self.write_symbols(), self.position) {
            (Ok(()), _) => Ok(self.module.finish().into()),
            (Err(why), None) => Err(format!("error: {why}\n")),
            (Err(why), Some((file, line))) => {
                Err(format!("{}:{line}: error: {why}\n", String::from_utf8_lossy(file)))
            }
        };
        Translation { spirv, kernels: self.kernels, overloads_built_in: self.overloads_built_in }
    }

    fn write_symbols(&mut self) -> Result<()> {
        for symbol in self.source.symbols() {
            self.position = None;
            if !self.is_root(symbol) {
                continue;
            }
            if aliased(symbol).kind() != ValueKind::Function {
                self.variable(aliased(symbol))?;
                continue;
            }
            self.enter(aliased(symbol));
            let signature = self.function(symbol)?;
            if is_kernel_body(symbol) {
                self.entry_point(symbol, &signature)?;
            }
        }
        while let Some(symbol) = self.untranslated.pop_front() {
            self.write_function(symbol)?;
        }
        Ok(())
    }

    /// Moves to a function's position in the source, and returns its first block.
    fn enter(&mut self, function: llvm::Value<'m>) -> Option<llvm::Block<'m>> {
        let entry = self.source.body(function);
        self.position = function.position().or(self.position);
        entry
    }

    fn is_root(&self, symbol: llvm::Value) -> bool {
        // Clang's own arrays only keep symbols alive or annotate them.
        // Its entry points only call the kernels' bodies, and it may leave them out.
        if symbol.is_declaration() || symbol.name().starts_with("llvm.") || symbol.is_kernel() {
            return false;
        }
        let exported = matches!(symbol.linkage(), Linkage::External | Linkage::Weak);
        let for_the_host =
            symbol.kind() == ValueKind::Variable && symbol.ty().kind() == TypeKind::Pointer(1);
        is_kernel_body(symbol) || exported && (self.product == Product::Object || for_the_host)
    }

    /// How other units see a symbol, if they do.
    pub fn linkage(&self, symbol: llvm::Value) -> Option<LinkageType> {
        let is_function = aliased(symbol).kind() == ValueKind::Function;
        match symbol.linkage() {
            Linkage::Internal | Linkage::AvailableExternally => None,
            _ if symbol.is_declaration() => Some(LinkageType::Import),
            _ if is_function && self.product == Product::Executable => None,
            Linkage::Weak => Some(LinkageType::LinkOnceODR),
            // Each unit that sees an `inline` function may export it.
            _ if is_function && aliased(symbol).attribute(None, "inlinehint").is_some() => {
                Some(LinkageType::LinkOnceODR)
            }
            _ => Some(LinkageType::Export),
        }
    }

    /// Declares a function, or an alias of one, and sees that it will be written.
    pub fn function(&mut self, symbol: llvm::Value<'m>) -> Result<Rc<Signature<'m>>> {
        if let Some(known) = self.functions.get(&symbol) {
            return Ok(known.clone());
        }
        let (function, name) = (aliased(symbol), source_name(symbol.name()));
        self.overloads_built_in |= !is_kernel_body(symbol) && built_ins::is_named(name);
        if symbol.is_declaration() && self.product == Product::Executable {
            refuse!("the function '{name}' is called, but not defined");
        }
        let TypeKind::Function { result, variadic: false } = function.symbol_type().kind() else {
            refuse!("'{name}' takes a variable number of arguments, which is not supported");
        };
        let mut parameters = Vec::new();
        for (index, parameter) in (0..).zip(function.parameters()) {
            parameters.push(match self.copied(function, index) {
                Some((size, align)) => {
                    let contents = self.module.blob(size, align);
                    let copy = self.module.structure(&[contents], false);
                    Operand { id: 0, ty: self.module.pointer_to(StorageClass::Function, copy) }
                        .into()
                }
                None => self.module.shape(parameter.ty())?,
            });
        }
        let (source_result, result) = (result, self.module.shape(result)?);
        let count: usize = parameters.iter().map(|parameter| parameter.leaves().len()).sum();
        if count.max(result.leaves().len()) > MAX_OPERANDS {
            refuse!("the arguments or the result of '{name}' have over {MAX_OPERANDS} components");
        }
        let result_type = self.module.result_type(&result);
        let signature =
            Signature { id: self.module.new_id(), parameters, source_result, result, result_type };
        self.untranslated.push_back(symbol);
        Ok(self.functions.entry(symbol).or_insert(Rc::new(signature)).clone())
    }

    /// A constant that points to a function.
    pub fn function_pointer(&mut self, function: llvm::Value<'m>) -> Result<Operand> {
        if function.is_declaration() && self.product == Product::Executable {
            refuse!(
                "the address of '{}' is taken, but it is not defined",
                source_name(function.name())
            );
        }
        let signature = self.function(function)?;
        let parameters: Vec<Operand> =
            signature.parameters.iter().flat_map(Value::leaves).collect();
        let ty = self.module.function_pointer_type(signature.result_type, &parameters);
        Ok(self.module.constant(Op::ConstantFunctionPointerINTEL, ty, &[signature.id]))
    }

    /// The size and alignment of a parameter that is the address of a private copy.
    fn copied(&self, function: llvm::Value<'m>, index: u32) -> Option<(u64, u32)> {
        let Attribute::Type(ty) = function.attribute(Some(index), "byval")? else { return None };
        let align = match function.attribute(Some(index), "align") {
            Some(Attribute::Number(align)) => align as u32,
            _ => self.source.align_of(ty),
        };
        Some((self.source.size_of(ty), align))
    }

    fn write_function(&mut self, symbol: llvm::Value<'m>) -> Result<()> {
        let (function, signature) = (aliased(symbol), self.functions[&symbol].clone());
        let entry = self.enter(function);
        let parameters = self.parameters(function, &signature);
        self.module.name(signature.id, source_name(symbol.name()));
        if let Some(linkage) = self.linkage(symbol) {
            self.module.link(signature.id, symbol.name(), linkage);
        }
        let hints =
            [("alwaysinline", FunctionControl::INLINE), ("noinline", FunctionControl::DONT_INLINE)];
        let hint = hints.into_iter().find(|(name, _)| function.attribute(None, name).is_some());
        let control = hint.map_or(FunctionControl::NONE, |(_, control)| control);
        let leaves: Vec<Operand> = parameters.iter().flat_map(Value::leaves).collect();
        let mut code = self.function_header(signature.id, signature.result_type, control, &leaves);
        if let Some(entry) = entry {
            let body = Body::new(self);
            body.translate(function, entry, &signature, parameters, &mut code)?;
        }
        code.put(Op::FunctionEnd, &[]);
        let Module { functions, imports, .. } = &mut self.module;
        if entry.is_some() { functions } else { imports }.0.extend(code.0);
        Ok(())
    }

    pub fn function_header(
        &mut self,
        id: Id,
        result: Type,
        control: FunctionControl,
        parameters: &[Operand],
    ) -> Section {
        let ty = self.module.function_type(result, parameters);
        let [result, ty] = [result, ty].map(|ty| self.module.type_id(ty));
        let mut code = Section::default();
        code.put(Op::Function, &[&[result, id, control.bits(), ty]]);
        for parameter in parameters {
            code.put(Op::FunctionParameter, &[&[self.module.type_id(parameter.ty), parameter.id]]);
        }
        code
    }

    /// New ids for a function's parameters, with their decorations.
    pub fn parameters(&mut self, function: llvm::Value<'m>, signature: &Signature) -> Vec<Value> {
        let parameters: Vec<Value> = (signature.parameters.iter())
            .map(|shape| shape.map(&mut |leaf| Operand { id: self.module.new_id(), ..leaf }))
            .collect();
        for (index, parameter) in (0..).zip(&parameters) {
            let &Value::One(Operand { id, ty: Type::Pointer(..) }) = parameter else { continue };
            if let Some((_, align)) = self.copied(function, index) {
                self.module.decorate(id, Decoration::FuncParamAttr, &[Passing::ByVal as u32]);
                self.module.decorate(id, Decoration::Alignment, &[align]);
            } else if function.attribute(Some(index), "noalias").is_some() {
                self.module.decorate(id, Decoration::FuncParamAttr, &[Passing::NoAlias as u32]);
            }
        }
        parameters
    }
}
