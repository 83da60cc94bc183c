//! Chooses the machine code that is for one GPU, and describes it as our own would be.

use crate::info::{self, Attributes};
use crate::kernel::Kernel;
use crate::segments::Segments;
use crate::{EM_INTELGT, Error};
use object::elf::FileHeader64;
use object::read::archive::ArchiveFile;
use object::read::elf::{ElfFile64, FileHeader, NoteIterator};
use object::{FileKind, LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolKind};
use std::collections::HashMap;
use zeolite_abi::ModuleImage;
use zeolite_abi::zebin::{ARCHIVE_MAGIC, Native, OWN_CODE, Product};

pub type File<'a> = ElfFile64<'a, LittleEndian>;

/// The pseudo-kernel that holds the functions that are called by address.
const FUNCTIONS: &str = "Intel_Symbol_Table_Void_Program";
const NOTE_PRODUCT_FAMILY: u32 = 1;
const NOTE_CORE_FAMILY: u32 = 2;
const NOTE_IP_VERSION: u32 = 6;
const REVISION_BITS: u32 = 14;

/// `None` if the binary has no code for this GPU.
pub fn load(binary: &[u8], product: Product) -> Result<Option<Native>, Error> {
    let mut candidates = vec![binary];
    if binary.starts_with(ARCHIVE_MAGIC) {
        let members = ArchiveFile::parse(binary)?.members();
        candidates = members.map(|member| member?.data(binary)).collect::<Result<_, _>>()?;
    }
    for candidate in candidates {
        if FileKind::parse(candidate) == Ok(FileKind::Elf64) {
            let file = File::parse(candidate)?;
            if is_for(&file, product)? {
                return describe(&file, product).map(Some);
            }
        }
    }
    Ok(None)
}

/// As in Intel's driver, an IP version decides alone. Otherwise each family that is named must match.
fn is_for(file: &File, product: Product) -> Result<bool, Error> {
    let is_intels = file.elf_header().e_machine(LittleEndian).0 == EM_INTELGT
        && file.section_by_name(OWN_CODE.0).is_none();
    let Some(section) = file.section_by_name(".note.intelgt.compat").filter(|_| is_intels) else {
        return Ok(false);
    };
    let mut named = HashMap::new();
    // oneDNN gives the section a larger alignment than its notes have.
    for note in NoteIterator::<FileHeader64<LittleEndian>>::new(LittleEndian, 4, section.data()?)? {
        let note = note?;
        if let Ok(value @ 1..) = note.desc().try_into().map(u32::from_le_bytes) {
            named.insert(note.n_type(LittleEndian).0, value);
        }
    }
    if let Some(version) = named.get(&NOTE_IP_VERSION) {
        return Ok(version >> REVISION_BITS == product.ip_version >> REVISION_BITS);
    }
    let families =
        [(NOTE_CORE_FAMILY, product.core_family), (NOTE_PRODUCT_FAMILY, product.product_family)];
    let matches = families.map(|(kind, own)| named.get(&kind).map(|&family| family == own));
    Ok(matches.contains(&Some(true)) && !matches.contains(&Some(false)))
}

fn describe(file: &File, product: Product) -> Result<Native, Error> {
    if file.symbols().any(|symbol| {
        symbol.is_global() && symbol.kind() == SymbolKind::Text && !is_kernel(file, &symbol)
    }) {
        return Err(Error::Unsupported("linking".into()));
    }
    let text =
        file.section_by_name(".ze_info").ok_or_else(|| Error::Metadata("it is missing".into()))?;
    let document = info::parse(text.data()?)?;
    let (info, segments) = (Attributes(&document), Segments::new(file)?);
    if info.text("version").split_once('.').is_some_and(|(major, _)| major != "1") {
        return Err(Error::Unsupported(format!(
            "version {} of the metadata",
            info.text("version")
        )));
    }
    let sections: HashMap<_, _> = file
        .sections()
        .filter_map(|section| Some((section.name().ok()?.strip_prefix(".text.")?, section)))
        .collect();
    let details: HashMap<_, _> =
        info.list("kernels_misc_info").map(|details| (details.text("name"), details)).collect();
    let mut image = ModuleImage { variables: segments.variables()?, ..ModuleImage::default() };
    for attributes in info.list("kernels").filter(|kernel| kernel.text("name") != FUNCTIONS) {
        let name = attributes.text("name");
        let code =
            sections.get(name).ok_or_else(|| Error::Metadata(format!("`{name}` has no code")))?;
        let kernel =
            Kernel { attributes, details: details.get(name).copied(), target: product.target };
        image.kernels.push(kernel.describe(code, &segments)?);
    }
    let mut symbols = segments.symbols()?;
    for names in info.list("global_host_access_table") {
        let found = symbols.iter().find(|symbol| symbol.name == names.text("device_name")).cloned();
        symbols.extend(found.map(|symbol| zeolite_abi::zebin::Symbol {
            name: names.text("host_name").into(),
            ..symbol
        }));
    }
    Ok(Native { image, symbols })
}

fn is_kernel<'a>(file: &File<'a>, symbol: &impl ObjectSymbol<'a>) -> bool {
    let section = symbol.section_index().and_then(|index| file.section_by_index(index).ok());
    let name = section.and_then(|section| section.name().ok()?.strip_prefix(".text."));
    name.is_some_and(|name| name != FUNCTIONS)
}
