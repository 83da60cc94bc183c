//! Runs the same OpenCL programs on several runtimes, each in processes of its own, checks that
//! the results agree, and writes a table and a chart.

mod builds;
mod chains;
mod chart;
mod clients;
mod digest;
mod families;
mod hand_written;
mod hashcat_builds;
mod images;
mod launches;
mod measure;
mod placement;
mod process;
mod rates;
mod record;
mod replay;
mod runtime;
mod scaling;
mod session;
mod sgemm;
mod table;
mod workloads;

use anyhow::{Result, bail};
use clap::{Parser, ValueEnum};
use families::{FAMILIES, Family};
use measure::{Clock, Task};
use runtime::Runtime;
use std::path::PathBuf;
use workloads::{Size, WORKLOADS};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    /// The kernels in tests/bench/kernels.
    Kernels,
    /// The kernels in tests/bench/families, beside their hand-written versions. Only for a CPU.
    Families,
    /// Launch latency, idle processor use and the copy rate.
    Launch,
    /// Build times and memory.
    Build,
    /// clpeak, CLBlast, hashcat and dpnp, where installed.
    Clients,
    /// Build time and memory at ten times the call sites, cases and statements. Only on request.
    Scaling,
    /// The build time of four of hashcat's modes. Only on request.
    HashcatBuilds,
}

#[derive(Parser)]
#[command(about)]
struct Options {
    /// NAME=LIBRARY, an OpenCL driver. The first is compared with the best of the others.
    #[arg(long = "runtime", value_name = "NAME=LIBRARY")]
    runtimes: Vec<Runtime>,
    /// Use only the runtimes of these names.
    #[arg(long, value_delimiter = ',', value_name = "NAME,...")]
    only: Vec<String>,
    /// Run only these kernels, and unless --parts is given, nothing else.
    #[arg(long, value_delimiter = ',', value_name = "NAME,...")]
    kernels: Vec<String>,
    /// Run only these families, and unless --parts is given, nothing else.
    #[arg(long, value_delimiter = ',', value_name = "NAME,...")]
    families: Vec<String>,
    /// The processor that the hand-written versions are for; x86-64-v3 holds them to AVX2.
    #[arg(long, default_value = "native")]
    march: String,
    /// What to measure [default: kernels,families,launch,build,clients].
    #[arg(long, value_delimiter = ',')]
    parts: Vec<Part>,
    #[arg(long, default_value = "cpu")]
    size: Size,
    /// Small problems, short measurements and no clients.
    #[arg(long)]
    quick: bool,
    /// What kernels are timed by.
    #[arg(long, default_value = "wall")]
    clock: Clock,
    /// Where to write results.md and results.svg.
    #[arg(long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// A Python that has dpnp, for the clients
    #[arg(long, value_name = "PROGRAM")]
    python: Option<PathBuf>,

    /// What a child process is to measure.
    #[arg(long, hide = true)]
    task: Option<String>,
}

impl Options {
    fn wants(&self, part: Part) -> bool {
        match part {
            _ if !self.parts.is_empty() => self.parts.contains(&part),
            Part::Kernels => self.families.is_empty() || !self.kernels.is_empty(),
            Part::Families if !self.families.is_empty() => true,
            // They would add half a minute to a quick run.
            Part::Families if self.quick || self.size != Size::Cpu => false,
            Part::Scaling | Part::HashcatBuilds => false,
            Part::Clients if self.quick => false,
            _ => self.kernels.is_empty() && self.families.is_empty(),
        }
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        let known: Vec<String> = WORKLOADS.iter().map(|workload| workload.name.into()).collect();
        if let Some(name) = self.kernels.iter().find(|name| !known.contains(name)) {
            bail!("there is no kernel {name:?}; there are {}", known.join(", "));
        }
        Ok(if self.kernels.is_empty() { known } else { self.kernels.clone() })
    }

    fn chosen_families(&self) -> Result<Vec<&Family>> {
        let known: Vec<&str> = FAMILIES.iter().map(|family| family.name).collect();
        if let Some(name) = self.families.iter().find(|name| !known.contains(&name.as_str())) {
            bail!("there is no family {name:?}; there are {}", known.join(", "));
        }
        let is_chosen = |family: &&Family| {
            self.families.is_empty() || self.families.iter().any(|name| name == family.name)
        };
        Ok(FAMILIES.iter().filter(is_chosen).filter(|_| self.wants(Part::Families)).collect())
    }

    fn chosen_runtimes(&self) -> Result<Vec<&Runtime>> {
        let is_known = |name: &&String| self.runtimes.iter().any(|runtime| runtime.name == **name);
        if let Some(name) = self.only.iter().find(|name| !is_known(name)) {
            bail!("no --runtime is named {name:?}");
        }
        if self.runtimes.is_empty() {
            bail!("name at least one --runtime; `make bench` does so for you");
        }
        let chosen = |runtime: &&Runtime| self.only.is_empty() || self.only.contains(&runtime.name);
        Ok(self.runtimes.iter().filter(chosen).collect())
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(task) = &options.task {
        return serde_json::from_str::<Task>(task)?.perform();
    }
    let size = if options.quick { Size::Small } else { options.size };
    let kernels = options.kernel_names()?;
    let (families, clock) = (options.chosen_families()?, options.clock);
    let styles: Vec<String> = families.iter().flat_map(|family| family.rows()).collect();
    let (outputs, mut columns) = (tempfile::tempdir()?, vec![]);
    for runtime in options.chosen_runtimes()? {
        let mut run = runtime.start(outputs.path())?;
        if options.wants(Part::Kernels) {
            run.kernels(&kernels, |names| Task::Kernels(names, size, clock))?;
        }
        run.kernels(&styles, |names| Task::Styles(names, size, clock))?;
        if options.wants(Part::Launch) {
            run.launches(size)?;
        }
        if options.wants(Part::Build) {
            run.builds()?;
        }
        if options.wants(Part::Clients) {
            clients::run_all(&mut run, options.python.as_deref())?;
        }
        if options.wants(Part::Scaling) {
            run.scaling()?;
        }
        if options.wants(Part::HashcatBuilds) {
            hashcat_builds::run_all(&mut run)?;
        }
        columns.push(run.column);
    }

    let mut by_hand = Runtime::hand_written().start(outputs.path())?;
    let names: Vec<String> = families.iter().map(|family| family.name.into()).collect();
    by_hand
        .kernels(&names, |names| Task::HandWritten(names, size, clock, options.march.clone()))?;

    let table = table::Table::new(&columns).with_shares_of(&by_hand.column);
    print!("\n{table}");
    if let Some(folder) = &options.output {
        std::fs::create_dir_all(folder)?;
        std::fs::write(folder.join("results.md"), table.to_string())?;
        std::fs::write(folder.join("results.svg"), chart::draw(&table))?;
        println!("\nWrote results.md and results.svg in {}", folder.display());
    }
    if table.subject_is_wrong {
        bail!("{} failed or gave a wrong result", columns[0].runtime);
    }
    Ok(())
}
