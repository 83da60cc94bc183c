//! The names by which OpenMP's runtime knows `declare target` variables.
//!
//! icx lists them in a table. The runtimes of 2025 read that, but later ones ask the driver for the
//! name, which in a C program is not the variable's own.

use zeolite_ir::{Global, Module};

const TABLE: &str = "__omp_offloading_entries_table";
/// An entry starts with the variable's address, and then has that of its name.
const NAME_OFFSET: u64 = 8;

pub fn add_host_names(module: &mut Module) {
    let Some(table) = module.globals.values().find(|data| data.name == TABLE) else { return };
    let named = |pair: &[(u64, Global, i64)]| {
        let &[(at, variable, 0), (name_at, name, 0)] = pair else { return None };
        let text = module.globals[name].initial.split(|&byte| byte == 0).next()?;
        (name_at == at + NAME_OFFSET)
            .then(|| (String::from_utf8_lossy(text).into_owned(), variable))
    };
    let mut pointers = table.relocations.clone();
    pointers.sort_unstable_by_key(|&(at, ..)| at);
    let names: Vec<_> = pointers.windows(2).filter_map(named).collect();
    module.host_names.extend(names);
}
