//! One kernel's metadata, as the signature and the inputs that a launch of our own code has.

use crate::Error;
use crate::info::Attributes;
use crate::segments::{CONSTANTS, GLOBALS, Section, Segments};
use std::collections::BTreeMap;
use zeolite_abi::*;

/// The attributes of the execution environment that ask for what a launch does not provide.
const UNSUPPORTED: [(&str, &str); 5] = [
    ("has_stack_calls", "a call stack"),
    ("has_indirect_calls", "indirect calls"),
    ("has_device_enqueue", "a queue on the device"),
    ("has_rtcalls", "ray tracing"),
    ("require_iab", "a buffer of implicit arguments"),
];
/// The inputs are a whole number of these.
const INPUT_UNIT: u16 = 32;
const MAX_ARGUMENTS: u32 = 4096;
const MAX_SURFACES: usize = 240;
const MIN_SCRATCH_BYTES: u32 = 1024;
/// What the pitch of a scratch surface can hold.
const MAX_SPILL_BYTES: u32 = 256 << 10;
const MAX_SCRATCH_BYTES: u32 = 1 << 20;

#[derive(Clone, Copy)]
pub struct Kernel<'a> {
    pub attributes: Attributes<'a>,
    /// What Intel's compiler adds for `clGetKernelArgInfo`.
    pub details: Option<Attributes<'a>>,
    pub target: Target,
}

fn unsupported<T>(what: impl Into<String>) -> Result<T, Error> {
    Err(Error::Unsupported(what.into()))
}

fn malformed<T>(why: &str) -> Result<T, Error> {
    Err(Error::Metadata(why.into()))
}

impl<'a> Kernel<'a> {
    fn environment(self) -> Attributes<'a> {
        self.attributes.child("execution_env")
    }

    fn loads_inputs(self) -> bool {
        matches!(self.target, Target::XeHpg | Target::Xe2)
    }

    pub fn describe(self, code: &Section, segments: &Segments) -> Result<KernelImage, Error> {
        let environment = self.environment();
        if let Some((_, what)) = UNSUPPORTED.iter().find(|(key, _)| environment.flag(key)) {
            return unsupported(*what);
        }
        let (lanes, barriers): (u32, u8) =
            (environment.required("simd_size")?, environment.number("barrier_count")?);
        let registers: u32 = environment.required("grf_count")?;
        let has_large_file = registers > 128;
        if barriers > if self.target == Target::Xe2 { 32 } else { 1 } {
            return malformed("`barrier_count` is more than the GPU has");
        }
        if lanes != 1 && !self.target.sub_group_sizes().contains(&lanes) {
            return malformed("`simd_size` is not one of the GPU's");
        }
        if registers > if self.loads_inputs() { 256 } else { 128 } {
            return malformed("`grf_count` is more than the GPU has");
        }
        let local_bytes: u32 = environment.number("slm_size")?;
        if local_bytes > GEN_LOCAL_BYTES {
            return unsupported(format!("more than {GEN_LOCAL_BYTES} bytes of local memory"));
        }

        let signature = self.signature(lanes)?;
        let mut payload = Payload::new(self, &signature)?;
        self.attributes.list("payload_arguments").try_for_each(|entry| payload.add(entry))?;
        let indirect_input_bytes = payload.finish();
        let (instructions, patches) = segments.link(code, indirect_input_bytes)?;
        let (spill_bytes, private_bytes) = self.thread_memory(lanes)?;
        let size = instructions.len() as u64 / 16;
        let entry_with_local_ids: u32 =
            environment.number("offset_to_skip_per_thread_data_load")?;
        if entry_with_local_ids as usize > instructions.len() {
            return malformed("the entry lies outside the code");
        }
        let machine = GenCode {
            instructions,
            thread_inputs: self.thread_inputs(lanes)?,
            inputs: payload.inputs,
            surfaces: payload.surfaces,
            spill_bytes,
            scratch_bytes: spill_bytes + private_bytes,
            has_barrier: barriers > 0,
            has_dpas: environment.flag("has_dpas"),
            native: Some(GenNative {
                indirect_input_bytes,
                barriers,
                has_large_file,
                needs_unfused_threads: environment.flag("require_disable_eufusion"),
                walk_order: self.walk_order()?,
                entry_with_local_ids,
                patches,
            }),
        };
        let threads = match self.target {
            Target::Gen9 => 56,
            Target::Xe2 if has_large_file => 32,
            _ => 64,
        };
        let code = KernelCode {
            sub_group_size: lanes,
            max_group_size: self.target.max_group_size().min(threads * lanes),
            local_bytes: local_bytes.next_multiple_of(LOCAL_ALIGN),
            private_bytes: private_bytes / lanes,
            prints: false,
            assumptions: Assumptions::default(),
            specializable: Default::default(),
            machine: MachineCode::Gen(machine),
        };
        Ok(KernelImage { signature, size, code: Some(code) })
    }

    fn signature(self, lanes: u32) -> Result<Signature, Error> {
        let mut arguments = BTreeMap::<u32, Argument>::new();
        let blank = || Argument {
            name: String::new(),
            kind: ArgumentKind::Value,
            offset: 0,
            size: 0,
            restrict: false,
            handle: None,
        };
        for entry in self.attributes.list("payload_arguments") {
            let Some(index) = entry.optional("arg_index")? else { continue };
            let argument = arguments.entry(index).or_insert_with(blank);
            match entry.text("arg_type") {
                "arg_byvalue" => {
                    let (start, size): (u16, u16) =
                        (entry.number("source_offset")?, entry.required("size")?);
                    argument.size = argument.size.max(u32::from(start) + u32::from(size));
                }
                "arg_bypointer" => argument.kind = pointer_kind(entry.text("addrspace"))?,
                _ => {}
            }
        }
        // These also list the arguments that the code does not read.
        for details in self.details.into_iter().flat_map(|details| details.list("args_info")) {
            let argument = arguments.entry(details.required("index")?).or_insert_with(blank);
            argument.name = details.text("name").into();
            let (name, size) = details.text("type_name").rsplit_once(';').unwrap_or_default();
            if name.ends_with('*') && argument.size == 0 && argument.kind == ArgumentKind::Value {
                argument.kind =
                    pointer_kind(details.text("address_qualifier").trim_start_matches('_'))?;
            }
            argument.size = argument.size.max(size.parse::<u16>().unwrap_or(0).into());
        }
        let count = arguments.last_key_value().map_or(0, |(last, _)| last.saturating_add(1));
        if count > MAX_ARGUMENTS {
            return malformed("`arg_index` is out of range");
        }
        let mut end = 0u32;
        let place = |index| {
            let mut argument = arguments.remove(&index).unwrap_or_else(blank);
            if argument.kind != ArgumentKind::Value || argument.size == 0 {
                argument.size = 8;
            }
            argument.offset = end.next_multiple_of(8);
            end = argument.offset + argument.size;
            argument
        };
        let (environment, declared) =
            (self.environment(), self.attributes.child("user_attributes"));
        let has_required_lanes = environment.number::<u32>("required_sub_group_size")? > 0
            || declared.number::<u32>("intel_reqd_sub_group_size")? > 0;
        Ok(Signature {
            name: self.attributes.text("name").into(),
            arguments: (0..count).map(place).collect(),
            required_group_size: (environment.triple("required_work_group_size")?)
                .or(declared.triple("reqd_work_group_size")?),
            required_sub_group_size: has_required_lanes.then_some(lanes),
            group_size_hint: declared.triple("work_group_size_hint")?,
            vector_type_hint: Some(declared.text("vec_type_hint").into())
                .filter(|hint: &String| !hint.is_empty()),
        })
    }

    fn thread_inputs(self, lanes: u32) -> Result<Vec<GenThreadInput>, Error> {
        let register_bytes = if self.target == Target::Xe2 { 64 } else { 32 };
        let Some(entry) = self.attributes.list("per_thread_payload_arguments").next() else {
            // Where the hardware loads the inputs, they still follow one register of the thread's own.
            return Ok(Vec::from_iter((!self.loads_inputs()).then_some(GenThreadInput::SubGroup)));
        };
        let axes = entry.required::<u32>("size")? / (2 * lanes).next_multiple_of(register_bytes);
        match entry.text("arg_type") {
            "local_id" if (1..=3).contains(&axes) => {
                Ok((0..axes as u8).map(GenThreadInput::LocalId).collect())
            }
            "packed_local_ids" => Ok(vec![GenThreadInput::PackedLocalIds]),
            _ => malformed("a thread's own inputs are not its local ids"),
        }
    }

    /// The hardware's scratch space and the private memory of one thread.
    fn thread_memory(self, lanes: u32) -> Result<(u32, u32), Error> {
        let (mut scratch, mut private) = (0, 0);
        for buffer in self.attributes.list("per_thread_memory_buffers") {
            let copies = if buffer.flag("is_simt_thread") { lanes } else { 1 };
            let bytes = u64::from(buffer.required::<u32>("size")?) * u64::from(copies);
            match (buffer.text("type"), buffer.number::<u32>("slot")?) {
                ("scratch", 0) => scratch = bytes.max(MIN_SCRATCH_BYTES.into()).next_power_of_two(),
                ("global", _) => private = bytes,
                _ => return unsupported("a second scratch space"),
            }
        }
        match scratch <= MAX_SPILL_BYTES.into() && scratch + private <= MAX_SCRATCH_BYTES.into() {
            true => Ok((scratch as u32, private as u32)),
            false => {
                unsupported(format!("{} bytes of private memory in a thread", scratch + private))
            }
        }
    }

    /// An order that leaves out an axis, as `[0, 1, 0]` does, has it last.
    fn walk_order(self) -> Result<[u8; 3], Error> {
        let given =
            self.environment().triple("work_group_walk_order_dimensions")?.unwrap_or_default();
        let mut order = [0, 1, 2];
        order
            .sort_by_key(|&axis| given.iter().position(|&one| one == u32::from(axis)).unwrap_or(3));
        Ok(order)
    }
}

fn pointer_kind(space: &str) -> Result<ArgumentKind, Error> {
    match space {
        "global" | "" => Ok(ArgumentKind::Global),
        "constant" => Ok(ArgumentKind::Constant),
        "local" => Ok(ArgumentKind::Local),
        other => unsupported(format!("an argument of the kind `{other}`")),
    }
}

/// The inputs that all threads share, and the binding table.
struct Payload<'a> {
    kernel: Kernel<'a>,
    signature: &'a Signature,
    /// Our walkers always have inline data. Code that expects none loads its own inputs over that.
    skipped: u16,
    end: u16,
    inputs: Vec<PlacedGenInput>,
    surfaces: Vec<GenSurface>,
}

impl<'a> Payload<'a> {
    const UNUSED: GenSurface = GenSurface::Fixed { address: 0, bytes: 0 };

    fn new(kernel: Kernel<'a>, signature: &'a Signature) -> Result<Self, Error> {
        let skipped = match kernel.environment().number::<usize>("inline_data_payload_size")? {
            0 if kernel.loads_inputs() => GEN_INLINE_BYTES as u16,
            0 | GEN_INLINE_BYTES => 0,
            other => return unsupported(format!("{other} bytes of inline data")),
        };
        let mut this =
            Self { kernel, signature, skipped, end: 0, inputs: Vec::new(), surfaces: Vec::new() };
        for entry in kernel.attributes.list("binding_table_indices") {
            this.bind(entry.required("bti_value")?, GenSurface::From(this.argument(entry)?))?;
        }
        // The entries that are added later must not take the places of these.
        for entry in kernel.attributes.list("payload_arguments") {
            if let (Some(index), Some(segment)) = (entry.optional("bti_value")?, segment(entry)) {
                this.bind(index, GenSurface::Variable(segment))?;
            }
        }
        Ok(this)
    }

    /// Where the argument that an entry names lies in the argument block.
    fn argument(&self, entry: Attributes) -> Result<u32, Error> {
        let argument = self.signature.arguments.get(entry.required::<usize>("arg_index")?);
        argument.map_or_else(
            || malformed("`arg_index` is out of range"),
            |argument| Ok(argument.offset),
        )
    }

    fn bind(&mut self, index: usize, surface: GenSurface) -> Result<GenInput, Error> {
        if index >= MAX_SURFACES {
            return unsupported(format!("more than {MAX_SURFACES} surfaces"));
        }
        self.surfaces.resize(self.surfaces.len().max(index + 1), Self::UNUSED);
        self.surfaces[index] = surface;
        Ok(GenInput::SurfaceState(index as u8))
    }

    fn add(&mut self, entry: Attributes) -> Result<(), Error> {
        let (offset, size): (u16, u16) = (entry.number("offset")?, entry.number("size")?);
        if u32::from(offset) + u32::from(size) >= 1 << 15 {
            return malformed("an input lies beyond the registers");
        }
        self.end = self.end.max(offset + size);
        let (kind, mode) = (entry.text("arg_type"), entry.text("addrmode"));
        let adds_static = self.kernel.environment().number::<u32>("slm_alloc_mode")? == 1;
        let input = match (kind, mode, segment(entry)) {
            (_, "bindless", _) if !self.kernel.loads_inputs() => {
                return unsupported("bindless surfaces");
            }
            (_, "bindless", Some(segment)) => {
                self.bind(self.surfaces.len(), GenSurface::Variable(segment))?
            }
            (_, _, Some(segment)) => GenInput::Variable(segment),
            ("arg_bypointer", "bindless", _) => {
                self.bind(self.surfaces.len(), GenSurface::From(self.argument(entry)?))?
            }
            ("arg_bypointer", "slm", _) if adds_static => {
                GenInput::LocalArgument(self.argument(entry)?)
            }
            ("arg_bypointer" | "buffer_address", ..) => GenInput::Argument(self.argument(entry)?),
            ("buffer_offset", ..) => GenInput::Misalignment(self.argument(entry)?),
            ("private_base_stateless", ..) => GenInput::PrivateBase,
            ("work_dimensions", ..) => GenInput::Dimensions,
            ("arg_byvalue", ..) => {
                let start =
                    self.argument(entry)? + u32::from(entry.number::<u16>("source_offset")?);
                self.put(offset, size, 8, |piece| GenInput::Argument(start + 8 * u32::from(piece)));
                return Ok(());
            }
            _ => {
                let of_axis = match kind {
                    "global_id_offset" => GenInput::GlobalOffset,
                    "global_size" => GenInput::GlobalSize,
                    "local_size" => GenInput::GroupSize,
                    "enqueued_local_size" => GenInput::EnqueuedGroupSize,
                    "group_count" => GenInput::GroupCount,
                    _ => return unsupported(format!("the input `{kind}`")),
                };
                self.put(offset, size.min(12), 4, |axis| of_axis(axis as u8));
                return Ok(());
            }
        };
        self.put(offset, size.min(8), 8, |_| input);
        Ok(())
    }

    /// Fills `size` bytes with pieces of `step`.
    fn put(&mut self, offset: u16, size: u16, step: u16, input: impl Fn(u16) -> GenInput) {
        self.inputs.extend((0..size.div_ceil(step)).map(|piece| PlacedGenInput {
            input: input(piece),
            offset: self.skipped + offset + piece * step,
            bytes: step.min(size - piece * step) as u8,
        }));
    }

    /// Returns where the threads' own inputs start in the indirect data.
    fn finish(&self) -> u16 {
        (self.skipped + self.end.next_multiple_of(INPUT_UNIT))
            .saturating_sub(GEN_INLINE_BYTES as u16)
    }
}

fn segment(entry: Attributes) -> Option<u32> {
    match entry.text("arg_type") {
        "const_base" => Some(CONSTANTS),
        "global_base" => Some(GLOBALS),
        _ => None,
    }
}
