//! Intel's container format, as we write it and as Intel's compiler does.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};
use zeolite_tests::*;

const STORE: &str = "kernel void t(global int *p, short v) { p[get_global_id(0)] = v; }";

fn load(rig: &Rig, binary: &[u8]) -> Result<ze_module_handle_t, BuildError> {
    rig.try_build(&module_desc(ZE_MODULE_FORMAT_NATIVE, binary))
}

/// oneMKL gives every integer in 8 bytes.
fn check_stores(rig: &Rig, module: ze_module_handle_t) {
    let data = rig.buffer([0; 4]);
    rig.launch(Kernel::new(module, "t").argument(0, data.pointer()).argument(1, -7i64), 4, 4);
    assert_eq!(data[..], [-7; 4]);
}

#[test]
fn a_native_binary_is_an_elf_file_that_names_an_architecture() {
    let (rig, spirv, mut size) = (Rig::default(), compile::opencl_c(STORE), 0);
    let module = rig.module(&spirv);
    check!(zeModuleGetNativeBinary(module, &mut size, null_mut()));
    let mut binary = vec![0; size];
    check!(zeModuleGetNativeBinary(module, &mut size, binary.as_mut_ptr()));
    let file = ElfFile64::<LittleEndian>::parse(&*binary).unwrap();
    let section = |name| file.section_by_name(name).unwrap().data().unwrap();
    assert_eq!(section(".spv"), spirv);
    assert_eq!(
        section(".note.intelgt.compat"),
        b"\x08\0\0\0\x04\0\0\0\x02\0\0\0IntelGT\0\x12\0\0\0"
    );
    assert!(!section(".ze_info").is_empty() && !section(".zeolite.code").is_empty());
    check_stores(&rig, load(&rig, &binary).unwrap());

    // Its SPIR-V section is intact, but is not to be trusted.
    binary[64] ^= 1;
    assert!(load(&rig, &binary).unwrap_err().log.contains("damaged"));
}

#[test]
fn intels_binaries_are_built_from_their_spirv() {
    skip_unless!(compile::has_ocloc(), "ocloc is not installed");
    let rig = Rig::default();
    for (devices, format) in [("tgllp", "zebin"), ("skl", "patchtokens"), ("skl,tgllp", "zebin")] {
        let binary = compile::ocloc(STORE, devices, &["--format", format]);
        check_stores(&rig, load(&rig, &binary).unwrap());
        let error = load(&rig, &binary[..300]).unwrap_err();
        assert!(error.log.contains("damaged"), "{}", error.log);
    }
}

#[test]
fn a_binary_without_spirv_is_refused_with_the_reason() {
    skip_unless!(compile::has_ocloc(), "ocloc is not installed");
    let rig = Rig::default();
    let program = std::fs::read("/bin/true").unwrap();
    for (binary, words) in [
        (compile::ocloc(STORE, "tgllp", &["--format", "zebin", "-exclude_ir"]), "no SPIR-V"),
        (compile::ocloc(STORE, "skl,tgllp", &["-exclude_ir"]), "no SPIR-V"),
        (program, "not a GPU program"),
    ] {
        let error = load(&rig, &binary).unwrap_err();
        assert_eq!(error.code, ZE_RESULT_ERROR_INVALID_NATIVE_BINARY);
        assert!(error.log.contains(words), "{}", error.log);
    }
}
