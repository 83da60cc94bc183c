//! The kernels in `tests/cases`, with their launches and results.

use crate::compile;

/// The length of both buffers.
pub const INTS: usize = 4096;
const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../cases");

pub struct Case {
    pub name: String,
    pub source: String,
    pub global: u32,
    pub local: u32,
    pub expected: Vec<i32>,
}

impl Case {
    pub fn read(name: &str) -> Self {
        let read = |ending| std::fs::read_to_string(format!("{FOLDER}/{name}.{ending}")).unwrap();
        let source = read("cl");
        let number = |key| source.split(key).nth(1)?.split_whitespace().next()?.parse().ok();
        let (global, local) = (number("global=").unwrap(), number("local=").unwrap());
        let script = read("py") + "\nprint(*expected())";
        let printed =
            String::from_utf8(compile::filter("python3", &["-"], script.as_bytes())).unwrap();
        let values = printed.split_whitespace().map(|value| value.parse().unwrap());
        let expected = values.chain([0; INTS]).take(INTS).collect();
        Self { name: name.into(), source, global, local, expected }
    }

    pub fn all() -> Vec<Self> {
        let names = std::fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().file_name());
        names.filter_map(|name| Some(Self::read(name.to_str()?.strip_suffix(".cl")?))).collect()
    }
}
