//! What `clGetKernelArgInfo` and `CL_KERNEL_ATTRIBUTES` report. SPIR-V loses most of it, so it is
//! read from the IR's metadata.

use super::{Module, Number, Symbol, integer_operand, list_items};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelInfo {
    pub name: String,
    pub arguments: Vec<ArgumentInfo>,
    /// The kernel's attributes as its source spells them, with spaces between.
    pub attributes: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArgumentInfo {
    pub name: String,
    pub type_name: String,
    /// `type_name` with its typedefs resolved.
    pub base_type_name: String,
    pub address_space: AddressSpace,
    pub access: AccessQualifier,
    pub is_const: bool,
    pub is_restrict: bool,
    pub is_volatile: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AddressSpace {
    Private,
    Global,
    Constant,
    Local,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AccessQualifier {
    None,
    ReadOnly,
    WriteOnly,
    ReadWrite,
}

/// Metadata nodes by their `!N` names.
struct Nodes<'a>(FxHashMap<&'a str, &'a str>);

impl<'a> Nodes<'a> {
    /// The items of the node that is attached to the kernel as `!key`.
    fn attached(&self, kernel: &Symbol, key: &str) -> Vec<&'a str> {
        let mut words = kernel.header().split(' ');
        words.find(|word| word.strip_prefix('!') == Some(key));
        let node = words.next().and_then(|name| self.0.get(name));
        node.map_or_else(Vec::new, |node| list_items(node))
    }
}

impl Module<'_> {
    pub(crate) fn kernels(&self) -> Vec<KernelInfo> {
        let nodes = Nodes(self.tail.iter().filter_map(|line| line.split_once(" = !")).collect());
        let describe = |kernel| KernelInfo {
            arguments: arguments(&nodes, kernel),
            attributes: attributes(&nodes, kernel),
            name: unquote(kernel.name),
        };
        self.symbols.iter().filter(|symbol| symbol.is_kernel()).map(describe).collect()
    }
}

fn arguments(nodes: &Nodes, kernel: &Symbol) -> Vec<ArgumentInfo> {
    let [names, types, base_types, accesses, qualifiers, spaces] =
        ["name", "type", "base_type", "access_qual", "type_qual", "addr_space"]
            .map(|key| nodes.attached(kernel, &format!("kernel_arg_{key}")));
    let describe = |(index, space)| {
        let text = |list: &[&str]| list.get(index).map_or_else(String::new, |s: &&str| unquote(s));
        let qualifiers = text(&qualifiers);
        ArgumentInfo {
            name: text(&names),
            type_name: text(&types),
            base_type_name: text(&base_types),
            address_space: match integer_operand(space) {
                Some(1) => AddressSpace::Global,
                Some(2) => AddressSpace::Constant,
                Some(3) => AddressSpace::Local,
                _ => AddressSpace::Private,
            },
            access: match text(&accesses).as_str() {
                "read_only" => AccessQualifier::ReadOnly,
                "write_only" => AccessQualifier::WriteOnly,
                "read_write" => AccessQualifier::ReadWrite,
                _ => AccessQualifier::None,
            },
            is_const: qualifiers.contains("const"),
            is_restrict: qualifiers.contains("restrict"),
            is_volatile: qualifiers.contains("volatile"),
        }
    };
    spaces.into_iter().enumerate().map(describe).collect()
}

fn attributes(nodes: &Nodes, kernel: &Symbol) -> String {
    let mut attributes = Vec::new();
    if let [value, signed] = nodes.attached(kernel, "vec_type_hint")[..] {
        let ir_type = value.rsplit_once(' ').map_or(value, |(ir_type, _)| ir_type);
        let hint = Number::from_ir(ir_type, integer_operand(signed) == Some(1));
        attributes.extend(hint.map(|hint| format!("vec_type_hint({})", hint.source_name())));
    }
    for key in ["work_group_size_hint", "reqd_work_group_size", "intel_reqd_sub_group_size"] {
        let sizes = nodes.attached(kernel, key).into_iter().filter_map(integer_operand);
        let sizes: Vec<String> = sizes.map(|size| size.to_string()).collect();
        if !sizes.is_empty() {
            attributes.push(format!("{key}({})", sizes.join(",")));
        }
    }
    attributes.join(" ")
}

/// The text of a name or metadata string, in which `\XX` stands for a byte.
fn unquote(text: &str) -> String {
    let mut pieces = text.trim_start_matches('!').trim_matches('"').split('\\');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(2)) {
        bytes.extend(u8::from_str_radix(digits, 16));
        bytes.extend(rest.bytes());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
