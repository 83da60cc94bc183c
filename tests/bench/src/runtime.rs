//! Starts processes that see one runtime alone, and collects what they report.

use crate::digest::FOLDER_VARIABLE;
use crate::measure::Task;
use crate::record::{Column, Figure, Record};
use crate::scaling::Shape;
use crate::table::rounded;
use crate::workloads::Size;
use anyhow::{Context, Result};
use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::str::FromStr;
use tempfile::TempDir;

/// Where each runtime, and hashcat, is told to keep compiled code.
const CACHE_VARIABLES: [&str; 4] =
    ["ZEOLITE_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH", "XDG_CACHE_HOME"];

#[derive(Clone)]
pub struct Runtime {
    pub name: String,
    library: String,
}

impl FromStr for Runtime {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, library) = text.split_once('=').context("expected NAME=LIBRARY")?;
        Ok(Self { name: name.into(), library: library.into() })
    }
}

impl Runtime {
    /// Stands for the hand-written versions, which use no runtime.
    pub fn hand_written() -> Self {
        Self { name: "By hand".into(), library: String::new() }
    }

    /// `outputs` is a folder that all the runtimes share.
    pub fn start(&self, outputs: &Path) -> Result<Run> {
        let vendors = TempDir::new()?;
        std::fs::write(vendors.path().join("only.icd"), format!("{}\n", self.library))?;
        let column = Column { runtime: self.name.clone(), ..Column::default() };
        Ok(Run { column, vendors, cache: TempDir::new()?, outputs: outputs.into() })
    }
}

pub struct Run {
    pub column: Column,
    vendors: TempDir,
    cache: TempDir,
    outputs: PathBuf,
}

impl Run {
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env("OCL_ICD_VENDORS", self.vendors.path()).env_remove("OCL_ICD_FILENAMES");
        command.env("OPENCL_DYLIB_PATH", "libOpenCL.so.1").stdin(Stdio::null());
        command.envs(CACHE_VARIABLES.map(|variable| (variable, self.cache.path())));
        command.env(FOLDER_VARIABLE, &self.outputs);
        command
    }

    pub fn add(&mut self, figure: Figure) {
        let Figure { name, value, unit, .. } = &figure;
        eprintln!("{:>10}  {name:<34} {:>9} {unit}", self.column.runtime, rounded(*value));
        self.column.figures.push(figure);
    }

    pub fn fail(&mut self, what: &str) {
        eprintln!("{:>10}  {what:<34}    failed", self.column.runtime);
        self.column.failures.push(what.into());
    }

    /// Whether the process ended well.
    fn perform(&mut self, task: &Task) -> Result<bool> {
        let mut command = self.command(std::env::current_exe()?);
        command.arg("--task").arg(serde_json::to_string(task)?).stdout(Stdio::piped());
        let mut child = command.spawn()?;
        for line in BufReader::new(child.stdout.take().context("no pipe")?).split(b'\n') {
            match Record::parse(&String::from_utf8_lossy(&line?)) {
                Some(Record::Device(device)) => self.column.device = device,
                Some(Record::Figure(figure)) => self.add(figure),
                None => {}
            }
        }
        Ok(child.wait()?.success())
    }

    fn require(&mut self, what: &str, task: &Task) -> Result<()> {
        if !self.perform(task)? {
            self.fail(what);
        }
        Ok(())
    }

    /// A kernel that ends its process takes no other with it.
    pub fn kernels(
        &mut self,
        mut names: &[String],
        task: impl Fn(Vec<String>) -> Task,
    ) -> Result<()> {
        while !names.is_empty() {
            let before = self.column.figures.len();
            self.perform(&task(names.to_vec()))?;
            names = &names[self.column.figures.len() - before..];
            if let Some(name) = names.split_off_first() {
                self.fail(name);
            }
        }
        Ok(())
    }

    pub fn launches(&mut self, size: Size) -> Result<()> {
        self.require("launches", &Task::Launches(size))?;
        self.require("a context of all devices", &Task::AllDevices(size))
    }

    pub fn sgemm(&mut self) -> Result<()> {
        self.require(crate::sgemm::FIGURE, &Task::Sgemm)
    }

    pub fn empty_caches(&mut self) -> Result<()> {
        self.cache = TempDir::new()?;
        Ok(())
    }

    pub fn scaling(&mut self) -> Result<()> {
        Shape::ALL.into_iter().try_for_each(|shape| {
            self.empty_caches()?;
            self.require(&format!("many {}", shape.name()), &Task::Scaling(shape))
        })
    }

    pub fn builds(&mut self) -> Result<()> {
        self.empty_caches()?;
        self.require("cold build", &Task::FirstResults { cached: false })?;
        self.require("warm build", &Task::FirstResults { cached: true })?;
        self.require("large build", &Task::Growth)
    }
}
