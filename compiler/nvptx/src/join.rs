//! Makes one module of the PTX of several kernels, each of which was compiled alone.

use std::collections::{HashMap, HashSet};

/// In the order that PTX demands.
const HEADER: [&str; 3] = [".version", ".target", ".address_size"];
const DECLARATIONS: [&str; 5] = [".entry", ".func", ".shared", ".global", ".const"];

/// Where modules declare the same name, the later one gets a suffix.
pub fn join(modules: &[String]) -> String {
    let lines = || modules.iter().flat_map(|module| module.lines());
    // Versions have two digits, so they compare as text.
    let newest = |directive| lines().filter(|line| line.starts_with(directive)).max();
    let mut text: String = HEADER.into_iter().filter_map(newest).flat_map(|l| [l, "\n"]).collect();
    let mut taken: HashSet<String> = lines().filter_map(declared_name).map(String::from).collect();
    let mut earlier = HashSet::new();
    for module in modules {
        let mut renamed = HashMap::new();
        let names: Vec<_> = module.lines().filter_map(declared_name).collect();
        for &name in names.iter().filter(|&name| earlier.contains(name)) {
            let mut candidates = (2..).map(|number| format!("{name}_{number}"));
            let unused = || candidates.find(|new| taken.insert(new.clone())).unwrap_or_default();
            renamed.entry(name).or_insert_with(unused);
        }
        earlier.extend(names);
        let is_header = |line: &str| HEADER.iter().any(|directive| line.starts_with(directive));
        let body = module.lines().skip_while(|line| !is_header(line));
        for line in body.filter(|line| !is_header(line)) {
            for piece in line.split_inclusive(|c| !is_in_word(c)) {
                let word = piece.trim_end_matches(|c| !is_in_word(c));
                text += renamed.get(word).map_or(word, String::as_str);
                text += &piece[word.len()..];
            }
            text.push('\n');
        }
    }
    text
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%' | '.')
}

/// LLVM indents everything but the declarations of the module itself.
fn declared_name(line: &str) -> Option<&str> {
    let head = line.split(['[', '=']).next()?;
    let head = if head.contains(".func") { line } else { head };
    let head = head.split("//").next().filter(|head| head.starts_with('.'))?;
    let mut words = head.split(|c| !is_in_word(c)).filter(|word| !word.is_empty());
    words.find(|word| DECLARATIONS.contains(word))?;
    words.next_back()
}
