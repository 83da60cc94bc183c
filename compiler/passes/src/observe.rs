//! Shows and checks the IR between steps, as the settings ask.

use zeolite_ir::{Function, Module};

pub fn observe(pass: &str, f: &Function, module: &Module) {
    show_and_check(pass, f, Some(module));
}

/// For the steps of a back end, whose calls are not to the module's functions.
pub fn observe_lowered(pass: &str, f: &Function) {
    show_and_check(pass, f, None);
}

fn show_and_check(pass: &str, f: &Function, module: Option<&Module>) {
    let settings = zeolite_settings::get();
    if settings.dumps_ir_after(pass) {
        eprintln!("; after {pass}\n{f}");
    }
    if settings.verify_ir
        && let Err(error) = f.verify(module)
    {
        panic!("the IR is broken after {pass}: {error}");
    }
}
