//! The state of one module's translation, and its list of functions still to translate.

use crate::binary::Id;
use crate::body::Body;
use crate::constants::Constant;
use crate::error::{Result, error, refuse};
use crate::index::Index;
use crate::positions::DebugInfo;
use crate::tasks::TaskPlan;
use crate::types::Ty;
use crate::{Options, limits};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::FunctionControl;
use std::collections::BTreeSet;
use std::rc::Rc;
use zeolite_ir::{
    Builder, FloatFlags, Func, FuncData, Function, Global, Inlining, Linkage, Module, Space, Type,
};

pub struct Reader<'m> {
    pub index: &'m Index<'m>,
    pub bytes: &'m [u8],
    pub unit_hash: Option<blake3::Hash>,
    pub unit_index: u32,
    pub specializations: FxHashMap<u32, u64>,
    pub module: Module,
    pub types: FxHashMap<Id, Ty>,
    pub constants: FxHashMap<Id, Rc<Constant>>,
    pub tables: FxHashMap<Id, Global>,
    pub texts: FxHashMap<&'static str, Global>,
    pub uninitialized: Vec<(Global, Id)>,
    pub pipes: FxHashMap<Id, Global>,
    pub tasks: Rc<TaskPlan>,
    /// The number of each task that translated code creates, with each function that does.
    pub created_tasks: BTreeSet<(u32, Func)>,
    pub calls_indirectly: bool,
    pub debug_info: Option<DebugInfo>,
    pub options: Options,
    /// The functions that [`Self::helper`] has defined.
    pub helpers: FxHashSet<Func>,
    functions: FxHashMap<Id, Func>,
    library: FxHashMap<String, Func>,
    untranslated: Vec<(Func, Id)>,
    nesting: u32,
    scalars: usize,
}

impl<'m> Reader<'m> {
    pub fn new(
        index: &'m Index<'m>,
        bytes: &'m [u8],
        unit_index: u32,
        specializations: &[(u32, u64)],
        options: Options,
    ) -> Self {
        Self {
            index,
            bytes,
            unit_hash: None,
            unit_index,
            specializations: specializations.iter().copied().collect(),
            module: Module::default(),
            types: FxHashMap::default(),
            constants: FxHashMap::default(),
            tables: FxHashMap::default(),
            texts: FxHashMap::default(),
            uninitialized: Vec::new(),
            pipes: FxHashMap::default(),
            tasks: Rc::default(),
            created_tasks: BTreeSet::new(),
            helpers: FxHashSet::default(),
            calls_indirectly: false,
            debug_info: None,
            options,
            functions: FxHashMap::default(),
            library: FxHashMap::default(),
            untranslated: Vec::new(),
            nesting: 0,
            scalars: 0,
        }
    }

    pub fn read(mut self) -> Result<Module> {
        let index = self.index;
        if index.has_tasks {
            self.tasks = Rc::new(TaskPlan::new(&mut self)?);
        }
        // These go first, so that a function which they share with other kernels does not fuse.
        for entry in &index.entry_points {
            if self.forbids_contraction(entry.function) {
                self.function(entry.function)?;
            }
        }
        self.translate_functions(self.options.float_flags(true))?;
        // A pointer may lead them to any other function.
        let flags = self.options.float_flags(self.calls_indirectly);

        let mut names = FxHashSet::default();
        for entry in &index.entry_points {
            if !names.insert(&entry.name) {
                refuse!(Invalid, "two kernels are named `{}`", entry.name);
            }
            let kernel = self.kernel(entry);
            let kernel = kernel.map_err(|e| e.within(format_args!("kernel `{}`", entry.name)))?;
            self.module.kernels.push(kernel);
        }
        self.translate_functions(flags)?;

        for &id in &index.symbols {
            self.keep_if_visible(id)?;
        }
        let all_are_read =
            self.options.alone && !index.entry_points.is_empty() && !self.calls_indirectly;
        // Functions use variables, whose initial values may point to further functions.
        while !self.untranslated.is_empty() || !self.uninitialized.is_empty() {
            if all_are_read {
                self.untranslated.clear();
            }
            self.translate_functions(flags)?;
            self.initialize_variables()?;
        }
        self.drop_blanket_noinline()?;
        crate::offload_entries::add_host_names(&mut self.module);
        // Nothing above checks that a definition dominates its uses.
        self.module.verify().map_err(|fault| error!(Invalid, "{fault}"))?;
        if !self.created_tasks.is_empty() {
            self.schedule_tasks()?;
        }
        Ok(self.module)
    }

    /// Without optimisation, compilers mark every function `noinline`, and so the kernels too. Older
    /// ones give no other sign that the author did not ask for it.
    fn drop_blanket_noinline(&mut self) -> Result<()> {
        for entry in &self.index.entry_points {
            if self.index.function(entry.function)?.control.contains(FunctionControl::DONT_INLINE) {
                for data in self.module.functions.values_mut() {
                    data.body.inlining.take_if(|hint| *hint == Inlining::NoInline);
                }
                break;
            }
        }
        Ok(())
    }

    /// Reads a symbol that the host or another module may use, though this one may not.
    fn keep_if_visible(&mut self, id: Id) -> Result<()> {
        let decorations = self.index.decorations(id);
        let exported = decorations.linkage.is_some() && self.index.symbol(id)?.1 != Linkage::Import;
        if let Some(function) = self.index.functions.get(&id) {
            if decorations.referenced_indirectly {
                self.take_address(id)?;
            } else if exported && !function.body.is_empty() {
                self.function(id)?;
            }
        } else if (exported || decorations.host_name.is_some()) && decorations.builtin.is_none() {
            // Producers export what LLVM keeps for itself, such as annotations and `llvm.used`.
            if !self.index.symbol(id)?.0.starts_with("llvm.") {
                self.constant(id)?;
            }
        }
        Ok(())
    }

    fn translate_functions(&mut self, flags: FloatFlags) -> Result<()> {
        while let Some((func, id)) = self.untranslated.pop() {
            let mut function = self.module.functions[func].body.clone();
            let translated = Body::new(self, &mut function).translate(id, flags);
            translated.map_err(|e| e.within(format!("function {}", self.index.describe(id))))?;
            self.module.functions[func].body = function;
        }
        Ok(())
    }

    /// Declares a function of the module. A result that is in memory goes to an address that the
    /// caller passes after the arguments.
    pub fn function(&mut self, id: Id) -> Result<Func> {
        if let Some(&func) = self.functions.get(&id) {
            return Ok(func);
        }
        let source = self.index.function(id)?;
        let mut params = Vec::new();
        for parameter in &source.parameters {
            let ty = self.ty(parameter.ty)?;
            self.spend(ty.lanes.len())?;
            params.extend(ty.types());
        }
        let result = self.ty(source.result_type)?;
        let mut results = Vec::new();
        match result.in_memory {
            true => params.push(Type::Ptr(Space::Private)),
            false => results.extend(result.types()),
        }
        let (name, linkage) = self.index.symbol(id)?;
        let linkage = match (linkage, source.body.is_empty()) {
            (_, true) if name.is_empty() => refuse!(Invalid, "function %{id} has no body or name"),
            (_, true) => Linkage::Import,
            (Linkage::Import, false) => Linkage::Internal,
            (linkage, false) => linkage,
        };
        let mut body = Function::new(&params, &results);
        // Without optimisation, compilers forbid the inlining of every function.
        let unoptimised = source.control.contains(FunctionControl::OPT_NONE_EXT);
        if source.control.contains(FunctionControl::DONT_INLINE) && !unoptimised {
            body.inlining = Some(Inlining::NoInline);
        } else if source.control.contains(FunctionControl::INLINE) {
            body.inlining = Some(Inlining::AlwaysInline);
        }
        // Another unit or the host may point to it. If no pointer can, direct calls still work.
        let address = (linkage != Linkage::Internal).then(|| self.describe_address(id).ok());
        let data = FuncData { name, linkage, body, address: address.flatten() };
        let func = self.module.functions.push(data);
        self.functions.insert(id, func);
        if linkage != Linkage::Import {
            self.untranslated.push((func, id));
        }
        Ok(func)
    }

    /// Declares a function of the kernel library, or a dispatcher.
    pub fn library(&mut self, name: &str, params: &[Type], results: &[Type]) -> Result<Func> {
        if let Some(&func) = self.library.get(name) {
            let body = &self.module.functions[func].body;
            if body.results != results || body.param_types(body.entry()) != params {
                refuse!(Invalid, "`{name}` is used with different types");
            }
            return Ok(func);
        }
        let body = Function::new(params, results);
        let data = FuncData::new(name.into(), Linkage::Import, body);
        let func = self.module.functions.push(data);
        self.library.insert(name.into(), func);
        Ok(func)
    }

    /// A function of the reader's own, which `define` writes on first need.
    pub fn helper(
        &mut self,
        name: &str,
        [params, results]: [&[Type]; 2],
        define: impl FnOnce(&mut Builder, &mut Module),
    ) -> Func {
        *self.library.entry(name.into()).or_insert_with(|| {
            let mut body = Function::new(params, results);
            define(&mut Builder::at_entry(&mut body), &mut self.module);
            let func =
                self.module.functions.push(FuncData::new(name.into(), Linkage::Internal, body));
            self.helpers.insert(func);
            func
        })
    }

    /// Reads a declaration that another needs, bounding the depth of the recursion.
    pub fn nested<T>(&mut self, id: Id, read: fn(&mut Self, Id) -> Result<T>) -> Result<T> {
        if self.nesting > limits::NESTING {
            refuse!(Limit, "%{id} contains itself or is nested more than {} deep", limits::NESTING);
        }
        self.nesting += 1;
        let result = read(self, id);
        self.nesting -= 1;
        result
    }

    pub fn spend(&mut self, scalars: usize) -> Result<()> {
        self.scalars += scalars;
        if self.scalars > limits::SCALARS {
            refuse!(Limit, "it has more than {} scalar instructions and operands", limits::SCALARS);
        }
        Ok(())
    }
}
