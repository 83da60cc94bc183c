//! Kernels' printf formats. The input is a format, a zero byte, and the words of the arguments.
#![no_main]

// The driver is a C library, and so cannot be a dependency.
#[path = "../../../ze-driver/src/core/printf.rs"]
mod printf;

use zeolite_abi::print::ArgumentTag;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (format, rest) =
        input.split_at(input.iter().position(|&byte| byte == 0).unwrap_or(input.len()));
    let words: Vec<_> = rest.as_rchunks().1.iter().map(|word| u64::from_le_bytes(*word)).collect();
    let mut words = &words[..];
    let arguments = std::iter::from_fn(|| {
        let tag = ArgumentTag::from_word(*words.split_off_first()?);
        Some(printf::PrintfArgument { tag, lanes: words.split_off(..usize::from(tag.lanes % 17))? })
    });
    let mut text = Vec::new();
    printf::format(&mut text, format, arguments, &|address| {
        format.get(usize::from(address as u8)..)
    });
    assert!(format.contains(&b'%') || text == format);
});
