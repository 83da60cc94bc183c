//! Shows and checks the IR between steps, as the settings ask.

use zeolite_ir::{Function, Module};

pub fn observe(pass: &str, f: &Function, module: &Module) {
    let settings = zeolite_settings::get();
    if settings.dumps_ir_after(pass) {
        eprintln!("; after {pass}\n{f}");
    }
    if settings.verify_ir
        && let Err(error) = f.verify(Some(module))
    {
        panic!("the IR is broken after {pass}: {error}");
    }
}
