//! The selector, between a compiler and a device that only keep records.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use zeolite_abi::*;
use zeolite_hal::*;
use zeolite_selector::{KernelSource, LaunchRequest, Selector};
use zeolite_settings::Specialize;

const SPECIALIZED: SpecializedArgument =
    SpecializedArgument { offset: 0, bytes: 4, only_if_small: false };
const HOT: Duration = Duration::from_millis(4);

/// Its code keeps sub-groups of 8 in rows unless it knows the group size, and huge code prints.
#[derive(Default)]
struct Compiler {
    signature: Signature,
    asked: Mutex<Vec<Variant>>,
    /// Background jobs wait here, if it is set.
    held: Mutex<Option<Vec<Completion>>>,
}

type Completion = Box<dyn FnOnce() + Send>;

fn code(variant: Variant) -> KernelCode {
    KernelCode {
        sub_group_size: 8,
        max_group_size: 1024,
        local_bytes: 0,
        private_bytes: 0,
        prints: variant.huge,
        assumptions: Assumptions {
            sub_groups_in_rows: variant.group_size.is_none().then_some(8),
            ..Assumptions::granted(&Signature::default(), variant)
        },
        specializable: std::array::from_fn(|index| (index == 0).then_some(SPECIALIZED)),
        machine: MachineCode::Cpu(CpuCode::default()),
    }
}

impl KernelSource for Compiler {
    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn compile(&self, variant: Variant) -> Result<KernelCode> {
        self.asked.lock().unwrap().push(variant);
        Ok(code(variant))
    }

    fn compile_later(&self, variant: Variant, done: Box<dyn FnOnce(Result<KernelCode>) + Send>) {
        let compiled = self.compile(variant);
        match &mut *self.held.lock().unwrap() {
            Some(held) => held.push(Box::new(move || done(compiled))),
            None => done(compiled),
        }
    }
}

struct Recorder(DeviceInfo, RunTime);

struct Loaded(Assumptions, RunTime);

impl Kernel for Loaded {
    fn can_run(&self, [x, ..]: [u32; 3]) -> bool {
        x <= 512 || self.0.group_size.is_some()
    }

    fn plan(&self, _: &mut Launch) -> Result<RunTime> {
        Ok(self.1)
    }

    fn max_cooperative_groups(&self, _: [u32; 3], _: u32) -> u32 {
        if self.0.id_limit.is_some() { 9 } else { 7 }
    }
}

impl Device for Recorder {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }

    unsafe fn copy_now(&self, _: u64, _: u64, _: u64) -> Result<()> {
        unimplemented!()
    }

    fn free_memory(&self) -> Result<u64> {
        unimplemented!()
    }

    fn now(&self) -> Result<u64> {
        unimplemented!()
    }

    fn load(&self, code: &KernelCode, _: &Signature) -> Result<Arc<dyn Kernel>> {
        Ok(Arc::new(Loaded(code.assumptions, self.1)))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        unimplemented!()
    }
}

fn open(mode: Specialize, run_time: RunTime) -> (Arc<Selector>, Arc<Compiler>) {
    let info = DeviceInfo {
        name: String::new(),
        kind: DeviceKind::Gpu,
        target: Target::Gen9,
        vendor_id: 0,
        device_id: 0,
        uuid: [0; 16],
        pci_address: None,
        clock_mhz: 0,
        compute_units: 0,
        threads_per_unit: 0,
        cores_per_unit: 0,
        simd_width: 0,
        max_local_bytes: 0,
        memory: MemoryInfo::default(),
    };
    let (device, compiler) = (Arc::new(Recorder(info, run_time)), Arc::new(Compiler::default()));
    (Selector::new(device, compiler.clone(), &code(Variant::default()), mode).unwrap(), compiler)
}

fn request(group_size: [u32; 3], value: u8, noalias: u64) -> LaunchRequest {
    let mut arguments = ArgumentBlock::zeroed(4);
    arguments.bytes_mut()[0] = value;
    LaunchRequest {
        header: LaunchHeader { global_size: [3072, 2, 1], group_size, ..Default::default() },
        arguments: arguments.into(),
        dynamic_local_bytes: 0,
        cooperative: false,
        memory: MemoryFacts { largest_extent: 0, noalias, ..MemoryFacts::UNKNOWN },
    }
}

/// What the code that the launch gets assumes.
fn run(selector: &Arc<Selector>, request: LaunchRequest) -> Assumptions {
    let launch = selector.start(selector.prepare(request.clone()).unwrap());
    let assumptions = launch.kernel_as::<Loaded>().unwrap().0;
    assert!(assumptions.hold_for(&request.header, request.arguments.bytes(), request.memory));
    assumptions
}

#[test]
fn launches_get_the_variants_that_they_need_and_each_is_compiled_once() {
    let (selector, compiler) = open(Specialize::Off, RunTime::Estimated(HOT));
    let large_array = LaunchRequest { memory: MemoryFacts::UNKNOWN, ..request([8, 2, 1], 0, 0) };
    let mut large_ids = request([8, 2, 1], 0, 0);
    large_ids.header.global_offset[1] = 1 << 31;
    for _ in 0..2 {
        for group in [[8, 2, 1], [3, 2, 1], [1024, 1, 1]] {
            assert!(!selector.prepare(request(group, 0, 0)).unwrap().prints());
            run(&selector, request(group, 0, 0));
        }
        for request in [&large_array, &large_ids] {
            assert!(selector.prepare(request.clone()).unwrap().prints());
            assert_eq!(run(&selector, request.clone()).extent_limit, None);
        }
    }
    let sized = |size| Variant { group_size: Some(size), ..Variant::default() };
    let huge = Variant { huge: true, ..Variant::default() };
    assert_eq!(*compiler.asked.lock().unwrap(), [sized([3, 2, 1]), sized([1024, 1, 1]), huge]);
    assert_eq!(selector.max_cooperative_groups([8, 1, 1], 0), 7);
}

#[test]
fn a_launch_that_no_code_can_serve_is_refused() {
    let (selector, _) = open(Specialize::Off, RunTime::Brief);
    let request = LaunchRequest { dynamic_local_bytes: 1, ..request([8, 1, 1], 0, 0) };
    assert!(matches!(selector.prepare(request), Err(Error::Unsupported(_))));
}

#[test]
fn a_variant_assumes_only_what_all_launches_have_in_common() {
    let (selector, compiler) = open(Specialize::WhenHot, RunTime::Estimated(HOT));
    // Value, noalias arguments, and whether there is tuned code by then.
    let launches = [(5, 3, 0), (5, 3, 0), (5, 3, 1), (5, 1, 0), (5, 3, 1), (6, 1, 0), (7, 1, 1)];
    for (value, noalias, tuned) in launches {
        let assumed = run(&selector, request([8, 1, 1], value, noalias));
        assert_eq!(assumed.group_size.is_some(), tuned == 1, "{value} {noalias}");
    }
    assert_eq!(run(&selector, request([16, 1, 1], 5, 3)).group_size, None);
    let assumed = |v: &Variant| (v.arguments.value_at(0, 4), v.arguments.noalias);
    let asked: Vec<_> = compiler.asked.lock().unwrap().iter().map(assumed).collect();
    assert_eq!(asked, [(Some(5), 3), (Some(5), 1), (None, 1)]);
}

#[test]
fn group_sizes_that_were_tried_during_a_compilation_do_not_delay_the_one_that_stays() {
    let (selector, compiler) = open(Specialize::WhenHot, RunTime::Estimated(100 * HOT));
    *compiler.held.lock().unwrap() = Some(Vec::new());
    for x in [8, 16, 32, 64, 128, 32] {
        assert_eq!(run(&selector, request([x, 1, 1], 0, 0)).group_size, None);
    }
    let held = compiler.held.lock().unwrap().take().unwrap();
    held.into_iter().for_each(|finish| finish());
    run(&selector, request([32, 1, 1], 0, 0));
    assert_eq!(run(&selector, request([32, 1, 1], 0, 0)).group_size, Some([32, 1, 1]));
    let asked: Vec<_> = compiler.asked.lock().unwrap().iter().map(|v| v.group_size).collect();
    assert_eq!(asked, [Some([8, 1, 1]), Some([32, 1, 1])]);
}

#[test]
fn a_measured_launch_gets_tuned_code_while_it_runs() {
    let (selector, _) = open(Specialize::WhenHot, RunTime::Measured);
    let launch = selector.start(selector.prepare(request([8, 1, 1], 0, 0)).unwrap());
    let report =
        |time| launch.tuner.as_ref().unwrap().report(&launch, Report { time, ended: false });
    assert!(report(HOT).is_none());
    assert!(report(10 * HOT).is_some());
}

#[test]
fn the_mode_and_the_device_decide_whether_there_is_tuned_code() {
    for (mode, run_time, is_tuned) in [
        (Specialize::Off, RunTime::Estimated(100 * HOT), [false, false]),
        (Specialize::WhenHot, RunTime::Estimated(100 * HOT), [false, true]),
        (Specialize::WhenHot, RunTime::Brief, [false, false]),
        (Specialize::Eager, RunTime::Brief, [true, true]),
        (Specialize::Eager, RunTime::Untuned, [false, false]),
    ] {
        let (selector, _) = open(mode, run_time);
        let launch = |()| run(&selector, request([8, 1, 1], 1, 1)).arguments.noalias == 1;
        assert_eq!([(); 2].map(launch), is_tuned, "{mode:?} {run_time:?}");
    }
}
