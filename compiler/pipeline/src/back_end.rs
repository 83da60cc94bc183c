//! Hands an optimised kernel to its target's code generator.

use crate::{Error, KernelError, Linked, row_sub_groups, timed};
use std::cell::OnceCell;
use zeolite_abi::{KernelCode, Signature, Target, Variant};
use zeolite_ir::Module;
use zeolite_llvm::Llvm;
use zeolite_nvptx as nvptx;
use zeolite_passes::OptimizedKernel;

#[derive(Default)]
pub(crate) struct BackEnds {
    /// Loaded on first need.
    llvm: Option<Llvm>,
    ptx_assembler: OnceCell<Option<nvptx::Assembler>>,
}

impl BackEnds {
    pub fn compile(
        &mut self,
        linked: &mut Linked,
        index: usize,
        variant: Variant,
    ) -> Result<KernelCode, Error> {
        let target = linked.target;
        generate(linked, index, variant, |module, signature, optimized| {
            let rows = row_sub_groups::assumption(signature, variant, optimized.body());
            let mut code = self.machine_code(target, variant, module, signature, optimized)?;
            code.assumptions.sub_groups_in_rows = code.assumptions.sub_groups_in_rows.max(rows);
            Ok(code)
        })
    }

    fn machine_code(
        &mut self,
        target: Target,
        variant: Variant,
        module: &Module,
        signature: &Signature,
        optimized: OptimizedKernel,
    ) -> Result<KernelCode, KernelError> {
        match target {
            Target::Cpu(cpu) => Ok(zeolite_cpu_codegen::compile(
                self.llvm()?,
                module,
                signature,
                optimized,
                cpu,
                variant,
            )?),
            Target::Nvidia { sm, driver } => {
                let input = nvidia_input(module, signature, (sm, driver), variant);
                let mut code = nvptx::compile(self.llvm()?, input, optimized)?;
                let load = || {
                    nvptx::Assembler::load(zeolite_settings::get().ptx_assembler_path().as_os_str())
                };
                if let Some(assembler) = self.ptx_assembler.get_or_init(load) {
                    timed("assembling", &signature.name, || assembler.assemble(&mut code, sm))?;
                }
                Ok(code)
            }
            Target::Gen9 | Target::XeLp | Target::XeHpg | Target::Xe2 => {
                Ok(zeolite_intel_codegen::compile(module, signature, optimized, target, variant)?)
            }
        }
    }

    pub fn assembly(&mut self, linked: &mut Linked, index: usize) -> Result<String, Error> {
        let (target, variant) = (linked.target, Variant::default());
        generate(linked, index, variant, |module, signature, optimized| match target {
            Target::Cpu(cpu) => Ok(zeolite_cpu_codegen::assembly(
                self.llvm()?,
                module,
                signature,
                optimized,
                cpu,
                variant,
            )?),
            Target::Nvidia { sm, driver } => {
                let input = nvidia_input(module, signature, (sm, driver), variant);
                Ok(nvptx::assembly(self.llvm()?, input, optimized)?)
            }
            Target::Gen9 | Target::XeLp | Target::XeHpg | Target::Xe2 => {
                Ok(zeolite_intel_codegen::assembly(module, signature, optimized, target, variant)?)
            }
        })
    }

    fn llvm(&mut self) -> Result<&Llvm, zeolite_llvm::Error> {
        let load = || Llvm::load(zeolite_settings::get().llvm_path().as_os_str());
        let llvm = self.llvm.take().map_or_else(|| timed("loading", "LLVM", load), Ok)?;
        Ok(self.llvm.insert(llvm))
    }
}

fn nvidia_input<'a>(
    module: &'a Module,
    signature: &'a Signature,
    (sm, driver): (u32, Option<zeolite_abi::CudaVersion>),
    variant: Variant,
) -> nvptx::KernelInput<'a> {
    let allows_misaligned = zeolite_settings::get().as_intel;
    nvptx::KernelInput { module, signature, sm, driver, variant, allows_misaligned }
}

fn generate<T>(
    linked: &mut Linked,
    index: usize,
    variant: Variant,
    back_end: impl FnOnce(&Module, &Signature, OptimizedKernel) -> Result<T, KernelError>,
) -> Result<T, Error> {
    let optimized = linked.optimize(index, variant)?;
    let kernel = &linked.module.kernels[index];
    let signature = row_sub_groups::signature_for(&kernel.signature, variant);
    let run = || back_end(&linked.module, &signature, optimized);
    timed("generating", &kernel.signature.name, run).map_err(|why| Error::in_kernel(kernel, why))
}
