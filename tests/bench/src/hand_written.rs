//! Compiles a family's hand-written version with the system's C compiler, and times it on all cores.

use crate::digest::{Check, Output};
use crate::families::FAMILIES;
use crate::measure::Clock;
use crate::record::{Better, Figure};
use crate::workloads::{Argument, Size};
use anyhow::{Context, Result, bail, ensure};
use libloading::Library;
use std::process::Command;

/// The buffers' addresses, the problem's size, and which of how many parts to do.
type Entry = unsafe extern "C" fn(*const usize, usize, usize, usize);

const ALIGNMENT: usize = 64;

struct Buffer {
    storage: Vec<u8>,
    start: usize,
    len: usize,
}

impl Buffer {
    /// There is room after the contents for a vector that reaches past them.
    fn new(contents: &[u8]) -> Self {
        let storage = vec![0; contents.len() + 2 * ALIGNMENT];
        let start = storage.as_ptr().align_offset(ALIGNMENT);
        let mut buffer = Self { storage, start, len: contents.len() };
        buffer.bytes().copy_from_slice(contents);
        buffer
    }

    fn bytes(&mut self) -> &mut [u8] {
        &mut self.storage[self.start..][..self.len]
    }
}

fn compile(source: &str, march: &str) -> Result<Library> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("hand.h"), include_str!("../families/hand.h"))?;
    std::fs::write(folder.path().join("family.c"), source)?;
    let mut cc = Command::new("cc");
    cc.current_dir(folder.path()).arg(format!("-march={march}"));
    cc.args(["-O3", "-shared", "-fPIC", "family.c", "-o", "family.so", "-lmvec"]);
    ensure!(cc.status().context("cannot run cc")?.success(), "cc failed");
    // SAFETY: the library has no initialisers.
    Ok(unsafe { Library::new(folder.path().join("family.so")) }?)
}

pub fn measure(name: &str, size: Size, clock: Clock, march: &str) -> Result<()> {
    let family = FAMILIES.iter().find(|family| family.name == name).context("no such family")?;
    let library = compile(family.hand_written, march)?;
    // SAFETY: `hand.h` declares it with this type.
    let entry = *unsafe { library.get::<Entry>(b"run") }?;
    let (mut buffers, mut check, mut n) = (Vec::new(), Check::Exact, 0);
    for argument in (family.problem)(size).arguments {
        match argument {
            Argument::Output(bytes, how) => {
                check = how;
                buffers.push(Buffer::new(&vec![0; bytes]));
            }
            Argument::Input(contents) => buffers.push(Buffer::new(&contents)),
            Argument::Int(value) => n = value,
            _ => bail!("a family takes only buffers and its size"),
        }
    }
    let parts = std::thread::available_parallelism()?.get();
    let run = |buffers: &mut [Buffer], count: u32| {
        let address = |buffer: &mut Buffer| buffer.bytes().as_mut_ptr().expose_provenance();
        let addresses: &Vec<usize> = &buffers.iter_mut().map(address).collect();
        std::thread::scope(|scope| {
            for part in 0..parts {
                // SAFETY: these are the family's own buffers, and the parts write different bytes.
                let once = move |_| unsafe { entry(addresses.as_ptr(), n, part, parts) };
                scope.spawn(move || (0..count).for_each(once));
            }
        });
        Ok(())
    };
    run(&mut buffers, 1)?;
    let output = Output { bytes: buffers[0].bytes().to_vec(), check };
    let seconds = clock.fastest(size, |count| run(&mut buffers, count))?;
    let digest = Some(output.digest(&family.output_name())?);
    Figure { digest, ..Figure::new(name, seconds * 1e3, "ms", Better::Lower) }.send();
    Ok(())
}
