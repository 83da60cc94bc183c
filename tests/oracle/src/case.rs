//! A kernel with its launch and buffers, and the comparison of a run with the interpreter's.

use crate::interpret::initial_bytes;
use crate::{Fault, Interpreter, Launch};
use std::fmt;
use zeolite_abi::{ARGUMENT_BLOCK_ALIGN, LaunchHeader};
use zeolite_ir::{Module, SecondaryMap, Space};

/// The alignment of each buffer, and the least distance between two.
const GAP: usize = 256;
const GAP_BYTE: u8 = 0xc3;
/// For the module's variables and their table.
const VARIABLE_BYTES: usize = 32 << 10;

pub(crate) struct Buffer {
    pub name: String,
    pub space: Space,
    /// Where its address goes in the argument block.
    pub argument_offset: usize,
    pub bytes: Vec<u8>,
}

/// One race-free launch of `module.kernels[0]`. It suits every sub-group size.
pub struct Case {
    pub seed: u64,
    pub module: Module,
    /// Without addresses; [`Run::header`] has them.
    pub header: LaunchHeader,
    pub dynamic_local_bytes: u32,
    pub(crate) arguments: Vec<u8>,
    pub(crate) buffers: Vec<Buffer>,
}

/// A case laid out at an address.
pub struct Run {
    pub header: LaunchHeader,
    pub arguments: Vec<u8>,
    /// The buffers with gaps between them, then the module's variables and their table.
    pub memory: Vec<u8>,
}

/// What went wrong, how to see it again, and where the IR has been written.
pub struct Failure(String);

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Failure {}

impl Case {
    /// The size of [`Run::memory`].
    pub fn memory_bytes(&self) -> usize {
        self.first_contents().0.len() + VARIABLE_BYTES
    }

    /// Lays the case out at `base`, a multiple of 256. `compiled` is the module as the back end
    /// got it, since passes may change its variables.
    pub fn place(&self, compiled: &Module, base: u64) -> Run {
        let (mut memory, offsets) = self.first_contents();
        let arguments = self.arguments_with(offsets.iter().map(|&offset| base + offset as u64));
        let mut addresses = SecondaryMap::new();
        let mut end = base + memory.len() as u64;
        for global in compiled.variables() {
            addresses[global] = end;
            end += compiled.globals[global].size.next_multiple_of(GAP as u64);
        }
        for global in compiled.variables() {
            memory.extend(initial_bytes(compiled, global, &addresses));
            memory.resize(memory.len().next_multiple_of(GAP), 0);
        }
        memory.extend(compiled.variables().flat_map(|global| addresses[global].to_le_bytes()));
        assert!(memory.len() <= self.memory_bytes(), "the module's variables fit their space");
        memory.resize(self.memory_bytes(), 0);
        Run { header: LaunchHeader { variables: end, ..self.header }, arguments, memory }
    }

    /// Lays the case out in this process, gives `launch` the header and the address of an aligned
    /// argument block, and checks the memory afterwards.
    pub fn check_on_host(
        &self,
        compiled: &Module,
        sub_group_size: u32,
        launch: impl FnOnce(&LaunchHeader, *const u8),
    ) -> Result<(), Failure> {
        let size = self.memory_bytes();
        let mut storage = vec![0u8; GAP + size + self.arguments.len()];
        let start = storage.as_ptr().align_offset(GAP.max(ARGUMENT_BLOCK_ALIGN));
        let run = self.place(compiled, (storage.as_ptr().addr() + start) as u64);
        let contents = [run.memory, run.arguments].concat();
        storage[start..][..contents.len()].copy_from_slice(&contents);
        let base = storage[start..].as_mut_ptr();
        base.expose_provenance();
        launch(&run.header, base.wrapping_add(size));
        self.check(&storage[start..], sub_group_size)
    }

    /// Compares [`Run::memory`] after a launch with what the interpreter leaves.
    pub fn check(&self, memory: &[u8], sub_group_size: u32) -> Result<(), Failure> {
        let expected = self.interpret(Interpreter::new(&self.module), sub_group_size);
        let expected =
            expected.map_err(|fault| self.fail(format!("the case is faulty: {fault}")))?;
        let mut differences = (0..expected.len()).filter(|&at| memory[at] != expected[at]);
        let Some(first) = differences.next() else { return Ok(()) };

        let (_, offsets) = self.first_contents();
        let index = offsets.partition_point(|&start| start <= first + GAP / 2).saturating_sub(1);
        let word = |bytes: &[u8]| u64::from_le_bytes(bytes.as_chunks().0[first / 8]);
        Err(self.fail(format!(
            "{} bytes differ, the first at offset {} of {:?}, in a word that is {:#x} and should be \
             {:#x}; sub-group size {sub_group_size}",
            differences.count() + 1,
            first as i64 - offsets[index] as i64,
            self.buffers[index].name,
            word(memory),
            word(&expected),
        )))
    }

    /// Verifies and interprets a transformed module, in another order than the original.
    pub fn check_module(&self, changed: &Module, sub_group_size: u32) -> Result<(), Failure> {
        changed.verify().map_err(|error| self.fail(error))?;
        let interpreter = Interpreter::contrary(changed);
        let memory = self.interpret(interpreter, sub_group_size).map_err(|fault| self.fail(fault));
        memory.and_then(|memory| self.check(&memory, sub_group_size)).map_err(|failure| {
            Failure(format!("{failure}\nchanged: {}", self.save("changed", changed)))
        })
    }

    /// Whether the case is valid, ends soon, and gives the same in either order.
    pub(crate) fn is_sound(&self) -> bool {
        let run = |mut interpreter: Interpreter| {
            interpreter.block_limit = 100_000;
            self.interpret(interpreter, 8)
        };
        self.module.verify().is_ok()
            && run(Interpreter::new(&self.module))
                .is_ok_and(|one| Ok(one) == run(Interpreter::contrary(&self.module)))
    }

    /// Reports any trouble with this case, and writes its IR to a temporary file.
    pub fn fail(&self, why: impl fmt::Display) -> Failure {
        let LaunchHeader { global_size, group_size, global_offset, .. } = self.header;
        Failure(format!(
            "ORACLE_SEEDS={}: {why}\ngrid {global_size:?} from {global_offset:?} in groups of \
             {group_size:?}\noriginal: {}",
            self.seed,
            self.save("original", &self.module),
        ))
    }

    fn save(&self, stage: &str, module: &Module) -> String {
        let name = format!("zeolite-case-{}-{}-{stage}.ir", std::process::id(), self.seed);
        let path = std::env::temp_dir().join(name);
        match std::fs::write(&path, module.to_string()) {
            Ok(()) => path.display().to_string(),
            Err(error) => format!("cannot write {}: {error}", path.display()),
        }
    }

    /// The buffers after the launch, laid out as in [`Run::memory`].
    fn interpret(&self, mut machine: Interpreter, sub_group_size: u32) -> Result<Vec<u8>, Fault> {
        let allocate =
            |buffer: &Buffer| machine.memory.allocate(buffer.space, buffer.bytes.clone());
        let addresses: Vec<u64> = self.buffers.iter().map(allocate).collect();
        machine.launch(&Launch {
            kernel: 0,
            header: self.header,
            arguments: &self.arguments_with(addresses.iter().copied()),
            dynamic_local_bytes: self.dynamic_local_bytes,
            sub_group_size,
        })?;
        Ok(Self::lay_out(addresses.iter().map(|&address| machine.memory.bytes(address))).0)
    }

    fn arguments_with(&self, addresses: impl Iterator<Item = u64>) -> Vec<u8> {
        let mut block = self.arguments.clone();
        for (buffer, address) in self.buffers.iter().zip(addresses) {
            block[buffer.argument_offset..][..8].copy_from_slice(&address.to_le_bytes());
        }
        block
    }

    fn first_contents(&self) -> (Vec<u8>, Vec<usize>) {
        Self::lay_out(self.buffers.iter().map(|buffer| &buffer.bytes[..]))
    }

    /// Joins the buffers' contents, and gives the offset of each.
    fn lay_out<'a>(contents: impl Iterator<Item = &'a [u8]>) -> (Vec<u8>, Vec<usize>) {
        let mut memory = vec![GAP_BYTE; GAP];
        let append = |bytes| {
            let offset = memory.len();
            memory.extend_from_slice(bytes);
            memory.resize(memory.len().next_multiple_of(GAP) + GAP, GAP_BYTE);
            offset
        };
        let offsets = contents.map(append).collect();
        (memory, offsets)
    }
}
