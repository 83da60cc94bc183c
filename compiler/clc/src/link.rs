//! Links the fixes that a module needs into it, and leaves out what nothing uses: the back end
//! takes most of a large build's time.

use crate::Product;
use crate::fixes::{Builtin, Fix};
use crate::ir::{
    Kind, Module, Symbol, integer_operand, leading_name, list_items, repair_alignment,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// The IR for the back end.
pub(crate) fn link_fixes(module: &Module, product: Product) -> String {
    let inline_groups = module.tail.iter().filter(|line| line.contains(" inlinehint "));
    let mut linker = Linker {
        product,
        inline_groups: inline_groups.filter_map(|line| line.split(' ').nth(1)).collect(),
        by_name: module.symbols.iter().enumerate().map(|(i, symbol)| (symbol.name, i)).collect(),
        fixes: module
            .symbols
            .iter()
            .map(|symbol| Builtin::parse(symbol).and_then(Fix::of))
            .collect(),
        used: vec![false; module.symbols.len()],
        pending: Vec::new(),
        added: BTreeMap::new(),
    };
    for (index, symbol) in module.symbols.iter().enumerate() {
        if linker.is_root(symbol) {
            linker.mark(index);
        }
    }
    let mut texts = vec![String::new(); module.symbols.len()];
    while let Some(index) = linker.pending.pop() {
        texts[index] = linker.rewrite(&module.symbols[index]);
    }
    let added = linker.added.into_iter().filter(|(name, _)| {
        linker.by_name.get(name.as_str()).is_none_or(|&index| !linker.used[index])
    });
    let mut output = module.head.concat();
    output.extend(texts);
    output.extend(added.map(|(_, text)| text));
    output.extend(module.tail.iter().copied());
    output
}

struct Linker<'a> {
    product: Product,
    /// The attribute groups, such as `#3`, of functions that are declared `inline`.
    inline_groups: FxHashSet<&'a str>,
    by_name: FxHashMap<&'a str, usize>,
    fixes: Vec<Option<Fix<'a>>>,
    used: Vec<bool>,
    pending: Vec<usize>,
    /// The fixes' definitions and what they call.
    added: BTreeMap<String, String>,
}

impl Linker<'_> {
    fn is_root(&self, symbol: &Symbol) -> bool {
        let hidden = ["internal", "private", "available_externally", "external"];
        let exported = !hidden.iter().any(|linkage| symbol.is_marked(linkage));
        match symbol.kind {
            Kind::Declaration => false,
            _ if symbol.is_kernel() => true,
            // Clang's own arrays, which only keep symbols alive or annotate them.
            _ if symbol.name.starts_with("llvm.") => false,
            Kind::Variable if symbol.is_marked("addrspace(1)") => exported,
            _ => exported && self.product == Product::Object,
        }
    }

    fn mark(&mut self, index: usize) {
        if !std::mem::replace(&mut self.used[index], true) {
            self.pending.push(index);
        }
    }

    fn rewrite(&mut self, symbol: &Symbol) -> String {
        let mut output = String::with_capacity(symbol.text.len());
        let mut rest = symbol.text;
        if let Some((linkage, after)) = self.new_linkage(symbol) {
            output = format!("define {linkage} ");
            rest = after;
        }
        while let Some(at) = rest.find('@') {
            let (before, after) = rest.split_at(at + 1);
            output += before;
            let name = leading_name(after);
            rest = after;
            let Some(&index) = self.by_name.get(name) else { continue };
            rest = &after[name.len()..];
            match &self.fixes[index] {
                Some(fix) if symbol.kind == Kind::Definition && rest.starts_with('(') => {
                    let constants = || list_items(rest).into_iter().map(integer_operand).collect();
                    output += &fix.callee(constants, &mut self.added);
                }
                _ => {
                    output += name;
                    self.mark(index);
                }
            }
        }
        output += rest;
        repair_alignment(output)
    }

    /// Clang is run with GNU `inline` rules, which export a function from each unit that sees
    /// it. Returns a better linkage, and the text that follows the old one.
    fn new_linkage<'t>(&self, symbol: &Symbol<'t>) -> Option<(&'static str, &'t str)> {
        let text = symbol.text.strip_prefix("define ")?;
        if let Some(text) = text.strip_prefix("available_externally ") {
            return Some(("internal", text));
        }
        if !text.starts_with("spir_func ") {
            return None;
        }
        let inline = symbol.header().split(' ').any(|word| self.inline_groups.contains(word));
        match self.product {
            Product::Executable => Some(("internal", text)),
            Product::Object => inline.then_some(("linkonce_odr", text)),
        }
    }
}
