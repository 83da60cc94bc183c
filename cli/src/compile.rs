//! `zeolite compile`

use anyhow::{Context, Result, anyhow, bail, ensure};
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use zeolite_abi::*;
use zeolite_clc::Options;
use zeolite_jobs::{Queue, binary};
use zeolite_settings::Settings;

#[derive(clap::Args)]
pub struct CompileArguments {
    /// SPIR-V, OpenCL C, or a binary of Zeolite's or Intel's to build again
    file: PathBuf,
    /// host, avx2, avx512, sm_NN (such as sm_90), gen9, xe-lp, xe-hpg or xe2
    #[arg(short, long, default_value = "host")]
    target: String,
    #[arg(short, long, value_enum, default_value_t = Emit::Binary)]
    emit: Emit,
    /// Where to write; `-` is standard output. Without it text is printed, and a binary only checked
    #[arg(short, long)]
    output: Option<PathBuf>,
    /// Build options, as for clBuildProgram or zeModuleCreate
    #[arg(long, default_value = "", allow_hyphen_values = true, hide_default_value = true)]
    options: String,
    /// Do not report on each kernel
    #[arg(short, long)]
    quiet: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Emit {
    /// A native binary, for zeModuleCreate or clCreateProgramWithBinary
    Binary,
    /// The target's assembly language
    Asm,
    /// Zeolite's IR, after optimisation
    Ir,
    /// The SPIR-V that the compiler starts from
    Spirv,
}

/// A failed build, whose log is printed as it is.
#[derive(Debug)]
struct BuildFailure(String);

impl std::fmt::Display for BuildFailure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0.trim_end())
    }
}

impl std::error::Error for BuildFailure {}

pub fn compile(
    arguments: &CompileArguments,
    settings: &Settings,
    out: &mut dyn Write,
) -> Result<()> {
    let CompileArguments { file, output, .. } = arguments;
    let identity = |path: &Path| path.metadata().ok().map(|status| (status.dev(), status.ino()));
    let overwrites_input =
        output.as_deref().and_then(identity).is_some_and(|o| Some(o) == identity(file));
    ensure!(!overwrites_input, "the output would overwrite {}", file.display());
    let target = parse_target(&arguments.target, settings)?;
    let product = produce(arguments, target, out).map_err(|error| {
        match error.downcast::<BuildFailure>() {
            Ok(log) => anyhow!("{} did not compile\n{log}", file.display()),
            Err(other) => other,
        }
    })?;
    match output.as_deref() {
        None if !matches!(arguments.emit, Emit::Asm | Emit::Ir) => {}
        Some(path) if path != "-" => {
            std::fs::write(path, product)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        _ => out.write_all(&product)?,
    }
    Ok(())
}

fn parse_target(name: &str, settings: &Settings) -> Result<Target> {
    let host = || settings.cpu_target().context("this processor lacks AVX2; name another --target");
    let cpu =
        |isa| Target::Cpu(CpuTarget { isa, vendor: host().map_or(CpuVendor::Other, |h| h.vendor) });
    Ok(match (name, name.strip_prefix("sm_").map(str::parse)) {
        ("host" | "cpu", _) => Target::Cpu(host()?),
        ("avx2", _) => cpu(CpuIsa::Avx2),
        ("avx512", _) => cpu(CpuIsa::Avx512),
        ("gen9", _) => Target::Gen9,
        ("xe-lp", _) => Target::XeLp,
        ("xe-hpg", _) => Target::XeHpg,
        ("xe2", _) => Target::Xe2,
        (_, Some(Ok(sm))) => Target::nvidia(sm),
        _ => bail!(
            "unknown target `{name}`; expected host, avx2, avx512, sm_NN, gen9, xe-lp, xe-hpg or xe2"
        ),
    })
}

fn produce(arguments: &CompileArguments, target: Target, out: &mut dyn Write) -> Result<Vec<u8>> {
    let bytes = read(&arguments.file)?;
    let is_source = is_source(&arguments.file, &bytes);
    let program = Program { target, units: units(arguments, bytes, is_source)? };
    if arguments.emit == Emit::Spirv {
        let [unit] = &program.units[..] else { bail!("the binary holds several modules") };
        return Ok(unit.spirv.clone());
    }
    let image = build(&program)?;
    if !image.imports.is_empty() {
        let undefined = format!("undefined: {}", image.imports.join(", "));
        if is_source || arguments.emit == Emit::Asm {
            bail!(BuildFailure(format!("error: {undefined}")));
        }
        eprintln!("warning: the module has no code until it is linked; {undefined}");
    }
    if !arguments.quiet {
        // The report makes way for a product on standard output.
        let (is_text, stderr) = (arguments.emit != Emit::Binary, &mut std::io::stderr());
        let is_printed = arguments.output.as_ref().map_or(is_text, |path| path == "-");
        report(&program, &image, if is_printed { stderr } else { out })?;
    }
    match arguments.emit {
        Emit::Ir => list(program, Form::Ir),
        Emit::Asm => list(program, Form::Assembly),
        _ => Ok(Queue::shared().pack(&program, &image)),
    }
}

fn read(file: &Path) -> Result<Vec<u8>> {
    /// Far above the compiler's own limit; this only keeps an endless file from filling memory.
    const MAX_BYTES: u64 = 1 << 30;
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(file).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes));
    let length = read.with_context(|| format!("cannot read {}", file.display()))?;
    ensure!((length as u64) < MAX_BYTES, "{} is larger than 1 GiB", file.display());
    Ok(bytes)
}

/// Where the name does not tell, the contents do: SPIR-V and binaries always hold a zero byte.
fn is_source(file: &Path, bytes: &[u8]) -> bool {
    let ends = |ending| file.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending));
    ends("cl") || !ends("spv") && !bytes.is_empty() && !bytes.contains(&0)
}

fn units(arguments: &CompileArguments, bytes: Vec<u8>, is_source: bool) -> Result<Vec<Unit>> {
    let CompileArguments { file, options, .. } = arguments;
    if binary::is_native(&bytes) {
        return Ok(Queue::shared().open(&bytes).with_context(|| file.display().to_string())?.units);
    }
    if !is_source {
        return Ok(vec![Unit { spirv: bytes, options: options.clone(), constants: Vec::new() }]);
    }
    let mut parsed = Options::for_compiling(options.as_bytes())?;
    parsed.include_folders.insert(0, std::path::absolute(file)?.with_file_name("").into());
    let name =
        file.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let compiled = zeolite_clc::compile(&zeolite_clc::Request {
        source: &[format!("#line 1 \"{name}\"\n").as_bytes(), text].concat(),
        options: &parsed,
        dialect: &zeolite_clc::Dialect::new(zeolite_clc::Capabilities::ALL),
        headers: &[],
        product: zeolite_clc::Product::Executable,
    });
    let compiled = compiled.map_err(BuildFailure)?;
    eprint!("{}", compiled.log);
    Ok(vec![Unit { spirv: compiled.spirv, options: parsed.driver_flags(), constants: Vec::new() }])
}

/// Builds every kernel, also those that the driver would leave until they are created.
fn build(program: &Program) -> Result<ModuleImage> {
    let mut image = Queue::shared().build(program).map_err(BuildFailure)?;
    Queue::shared().complete(program, &mut image).map_err(BuildFailure)?;
    Ok(image)
}

fn list(program: Program, form: Form) -> Result<Vec<u8>> {
    let Output::Listing(text) = run(&Job::Listing { program, form })? else { bail!(UNEXPECTED) };
    Ok(text.into())
}

const UNEXPECTED: &str = "the compile worker gave an answer to another question";

fn run(job: &Job) -> Result<Output, BuildFailure> {
    Queue::shared().run(job).map_err(BuildFailure)
}

/// Says which lines the gathers and scatters of a kernel are on, if the module has lines.
fn report_gathers(program: &Program, kernel: u32, out: &mut dyn Write) -> Result<()> {
    let debugging = zeolite_abi::Debugging { lines: true, ..Default::default() };
    let job =
        Job::Debug { program: program.clone(), kernel, variant: Default::default(), debugging };
    if let Output::Debug(code, _) = run(&job)?
        && let MachineCode::Cpu(mut cpu) = code.machine
    {
        cpu.lines.lines.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        for line in cpu.lines.lines.iter().filter(|line| line.gathers > 0) {
            writeln!(out, "  {}:{}: {} gathers and scatters", line.file, line.line, line.gathers)?;
        }
    }
    Ok(())
}

fn report(program: &Program, image: &ModuleImage, out: &mut dyn Write) -> Result<()> {
    for (index, KernelImage { signature, code, .. }) in (0..).zip(&image.kernels) {
        let Some(code) = code else { continue };
        let KernelCode { sub_group_size, local_bytes, private_bytes, .. } = code;
        let (width, detail) = match &code.machine {
            MachineCode::Nvidia(gpu) => (32, format!(", {} bytes of PTX", gpu.ptx.len())),
            MachineCode::Cpu(cpu) => (
                cpu.lanes,
                format!(
                    ", {} gathers and scatters, {} bytes of code",
                    cpu.gathers,
                    cpu.image.len()
                ),
            ),
            MachineCode::Gen(gen9) => {
                let (code, spilled) = (gen9.instructions.len(), gen9.spill_bytes);
                (*sub_group_size, format!(", {code} bytes of code, {spilled} bytes spilled"))
            }
        };
        writeln!(
            out,
            "{}: SIMD width {width}, sub-groups of {sub_group_size}, {local_bytes} bytes of local memory, \
             {private_bytes} private bytes per work-item{detail}",
            signature.name
        )?;
        if matches!(&code.machine, MachineCode::Cpu(cpu) if cpu.gathers > 0) {
            report_gathers(program, index, out)?;
        }
    }
    Ok(())
}
