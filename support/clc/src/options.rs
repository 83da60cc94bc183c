//! The option strings of `clBuildProgram`, `clCompileProgram` and `clLinkProgram`.

use serde::Serialize;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

/// An OpenCL C version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Standard {
    V1_0,
    V1_1,
    #[default]
    V1_2,
    V2_0,
    V3_0,
}

impl Standard {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::V1_0 => "CL1.0",
            Self::V1_1 => "CL1.1",
            Self::V1_2 => "CL1.2",
            Self::V2_0 => "CL2.0",
            Self::V3_0 => "CL3.0",
        }
    }

    fn from_name(name: &str) -> Option<Self> {
        let all = [Self::V1_0, Self::V1_1, Self::V1_2, Self::V2_0, Self::V3_0];
        all.into_iter().find(|standard| standard.name().eq_ignore_ascii_case(name))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OptionError {
    #[error("unknown build option '{0}'")]
    Unknown(String),
    #[error("the option '{0}' needs a value")]
    MissingValue(String),
    #[error("a quotation mark in the build options is not closed")]
    OpenQuote,
    #[error("the option '-enable-link-options' needs '-create-library'")]
    LinkOptionsWithoutLibrary,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Options {
    pub standard: Standard,
    /// `-cl-uniform-work-group-size` was given.
    pub uniform_groups: bool,
    /// `-cl-kernel-arg-info` was given.
    pub argument_info: bool,
    pub create_library: bool,
    pub include_folders: Vec<OsString>,
    /// What clang gets as it stands.
    pub(crate) clang_flags: Vec<OsString>,
    driver_flags: Vec<String>,
}

/// Options that change both the language and the generated code.
const MATH_FLAGS: &[&str] = &[
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-unsafe-math-optimizations",
];

/// Options that allow something, or ask for what we always or never do.
const IGNORED_FLAGS: &[&str] = &[
    "-cl-no-subgroup-ifp",
    "-cl-strict-aliasing",
    "-enable-link-options",
    "-g",
    "-O0",
    "-O1",
    "-O2",
    "-O3",
];

/// Tuning flags for other vendors' compilers, which programs pass without asking who we are.
const VENDOR_PREFIXES: &[&str] = &["-cl-intel-", "-cl-nv-", "-cl-amd-", "-cl-arm-", "-cl-qcom-"];

impl Options {
    /// Parses the options of a build or of a separate compilation.
    pub fn for_compiling(text: &[u8]) -> Result<Self, OptionError> {
        let mut options = Self::default();
        let mut words = split(text)?.into_iter();
        while let Some(word) = words.next() {
            let [b'-', letter @ (b'D' | b'U' | b'I'), joined @ ..] = &word[..] else {
                options.add_flag(&String::from_utf8_lossy(&word))?;
                continue;
            };
            let flag = format!("-{}", char::from(*letter));
            let value = if joined.is_empty() { words.next() } else { Some(joined.to_vec()) };
            let value = value.ok_or_else(|| OptionError::MissingValue(flag.clone()))?;
            if value.is_empty() {
                continue;
            }
            let value = OsString::from_vec(value);
            if *letter == b'I' {
                options.include_folders.push(value);
            } else {
                // Joined, so that no value can pass for an option or a response file.
                options.clang_flags.push(OsString::from_iter([flag.into(), value]));
            }
        }
        Ok(options)
    }

    /// Parses the options of a link.
    pub fn for_linking(text: &[u8]) -> Result<Self, OptionError> {
        let mut options = Self::default();
        let words = split(text)?;
        for word in &words {
            match &*String::from_utf8_lossy(word) {
                "-create-library" => options.create_library = true,
                flag => options.add_flag(flag)?,
            }
        }
        if !options.create_library && words.iter().any(|word| word == b"-enable-link-options") {
            return Err(OptionError::LinkOptionsWithoutLibrary);
        }
        Ok(options)
    }

    /// The flags for `zeModuleCreate`.
    pub fn driver_flags(&self) -> String {
        self.driver_flags.join(" ")
    }

    fn add_flag(&mut self, flag: &str) -> Result<(), OptionError> {
        if let Some(standard) = flag.strip_prefix("-cl-std=").and_then(Standard::from_name) {
            self.standard = standard;
            return Ok(());
        }
        match flag {
            "-cl-uniform-work-group-size" => self.uniform_groups = true,
            "-cl-kernel-arg-info" => self.argument_info = true,
            "-cl-opt-disable" => self.driver_flags.push("-ze-opt-disable".into()),
            "-cl-denorms-are-zero" => self.driver_flags.push(flag.into()),
            // The specification spelled it this way among the link options.
            "-cl-no-signed-zeroes" => self.add_flag("-cl-no-signed-zeros")?,
            "-w" | "-cl-single-precision-constant" => self.clang_flags.push(flag.into()),
            _ if MATH_FLAGS.contains(&flag) => {
                self.clang_flags.push(flag.into());
                self.driver_flags.push(flag.into());
            }
            _ if is_warning_flag(flag) => self.clang_flags.push(flag.into()),
            _ if flag.starts_with("-ze-") => self.driver_flags.push(flag.into()),
            _ if IGNORED_FLAGS.contains(&flag) => {}
            _ if VENDOR_PREFIXES.iter().any(|prefix| flag.starts_with(prefix)) => {}
            _ => return Err(OptionError::Unknown(flag.into())),
        }
        Ok(())
    }
}

/// `-Werror` and the like, but not `-Wl,...`.
fn is_warning_flag(flag: &str) -> bool {
    flag.starts_with("-W") && !flag.contains(',')
}

/// Splits at white space outside quotation marks. A backslash protects a quotation mark or a
/// space. Single quotes count only where a path starts, so that `-DC='a'` stays a character.
fn split(text: &[u8]) -> Result<Vec<Vec<u8>>, OptionError> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    let mut bytes = text.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        if quote.is_none() && byte.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        let opens = byte == b'"' || byte == b'\'' && matches!(&word[..], b"" | b"-I");
        match byte {
            b'\\' => word.push(bytes.next_if(|next| b"\" ".contains(next)).unwrap_or(byte)),
            _ if quote == Some(byte) => quote = None,
            _ if quote.is_none() && opens => quote = Some(byte),
            _ => word.push(byte),
        }
    }
    words.extend(word);
    if quote.is_some() { Err(OptionError::OpenQuote) } else { Ok(words) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Options, OptionError> {
        Options::for_compiling(text.as_bytes())
    }

    #[test]
    fn folders_keep_their_spaces_and_dashes() {
        let options = parse(r#"-I "dir with spaces" -I/a-g/b -I'x y' -I e\ f"#).unwrap();
        let expected = ["dir with spaces", "/a-g/b", "x y", "e f"];
        assert_eq!(options.include_folders, expected);
    }

    #[test]
    fn macros_stay_text() {
        let options = parse(r#"-D M(x)=f(x) -DS=\"a\" -DC='c' -D N="1 + $(2)" -D @f -U X"#);
        let expected = ["-DM(x)=f(x)", "-DS=\"a\"", "-DC='c'", "-DN=1 + $(2)", "-D@f", "-UX"];
        assert_eq!(options.unwrap().clang_flags, expected);
    }

    #[test]
    fn faults_are_named() {
        assert_eq!(parse("-cmc"), Err(OptionError::Unknown("-cmc".into())));
        assert_eq!(parse("-cl-std=CL9"), Err(OptionError::Unknown("-cl-std=CL9".into())));
        assert_eq!(parse("-w -I"), Err(OptionError::MissingValue("-I".into())));
        assert_eq!(parse("-I \"a"), Err(OptionError::OpenQuote));
        assert!(parse("-create-library").is_err());
        assert!(Options::for_linking(b"-DX").is_err());
        assert!(Options::for_linking(b"-enable-link-options").is_err());
    }

    #[test]
    fn code_generation_flags_reach_the_driver() {
        let options = parse("-cl-mad-enable -w -cl-opt-disable -cl-nv-verbose").unwrap();
        assert_eq!(options.driver_flags(), "-cl-mad-enable -ze-opt-disable");
    }

    /// Every string of up to five of the bytes that mean something to the parser.
    #[test]
    fn no_short_string_panics() {
        let alphabet = b"-DI \"'\\\xff";
        for length in 0..=5 {
            for number in 0..8usize.pow(length) {
                let text: Vec<u8> = (0..length).map(|i| alphabet[number >> (3 * i) & 7]).collect();
                if let Ok(options) = Options::for_compiling(&text) {
                    assert!(options.clang_flags.iter().all(|flag| flag.len() > 2));
                }
            }
        }
    }
}
