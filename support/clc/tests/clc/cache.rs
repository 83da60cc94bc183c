use crate::Compiler;

const NAMED_BY_HEADER: &str = "#include \"name.h\"\nkernel void NAME(void) {}";

fn entries(compiler: &Compiler) -> u64 {
    compiler.queue.cache().unwrap().usage().unwrap().entries
}

#[test]
fn a_hit_needs_no_worker() {
    let mut compiler = Compiler::new();
    let first = compiler.build("kernel void k(void) {}", "").unwrap();
    let settings = zeolite_settings::Settings {
        cache_dir: Some(compiler.folder.path().join("cache")),
        compile_memory: zeolite_settings::Bytes(1),
        ..zeolite_settings::get().clone()
    };
    compiler.queue = zeolite_jobs::Queue::new(&settings);
    assert_eq!(compiler.build("kernel void k(void) {}", ""), Ok(first));
    assert!(compiler.build("kernel void k(void) {}", "-DOTHER").is_err());
}

#[test]
fn changed_and_hidden_headers_are_noticed() {
    let compiler = Compiler::new();
    let root = compiler.folder.path().display();
    let options = format!("-I \"{root}/dir with spaces\" -I {root}/my-g-folder");
    let name = || compiler.build(NAMED_BY_HEADER, &options).unwrap().kernels.remove(0).name;
    compiler.write("my-g-folder/name.h", "#define NAME one");
    assert_eq!(name(), "one");
    assert_eq!(entries(&compiler), 1);
    compiler.write("my-g-folder/name.h", "#define NAME two");
    assert_eq!(name(), "two");
    compiler.write("dir with spaces/name.h", "#define NAME three");
    assert_eq!(name(), "three");
}

#[test]
fn sources_that_read_the_clock_are_not_kept() {
    let compiler = Compiler::new();
    compiler.build("kernel void k(global char *c) { *c = __TIME__[7]; }", "").unwrap();
    assert_eq!(entries(&compiler), 0);
}
