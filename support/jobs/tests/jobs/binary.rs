use zeolite_abi::{ModuleImage, Program, Target, Unit};
use zeolite_jobs::Queue;
use zeolite_jobs::binary::{self, BinaryError};
use zeolite_settings::Settings;

fn program() -> Program {
    let first =
        Unit { spirv: vec![3, 2, 35, 7], options: "-g".into(), constants: vec![(5, 1 << 40)] };
    Program { target: Target::Gen9, units: vec![first, Unit::default()] }
}

fn image() -> ModuleImage {
    ModuleImage { exports: vec!["helper".into()], ..ModuleImage::default() }
}

/// Applications keep binaries for years: these bytes must stay readable.
#[test]
fn version_1_is_read() {
    let fields = [
        "7f5a454f4c495445 01000000",
        "fb4f638149c160d31a58b649ae45e392853c7892b13fa00efe14277df4af3b28",
        "6900000000000000 02000000",
        "0400000000000000 03022307  0200000000000000 2d67  01000000 05000000 0000000000010000",
        "0000000000000000  0000000000000000  00000000",
        "0101010101010101010101010101010101010101010101010101010101010101 0300000000000000 aabbcc",
    ];
    let digits = fields.concat().replace(' ', "");
    let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
    let stored: Vec<_> = (0..digits.len()).step_by(2).map(byte).collect();
    let queue = Queue::new(&Settings::default());
    assert_eq!(queue.unpack(&stored, Target::Gen9), Ok((program(), None)));
}

#[test]
fn the_image_is_used_only_by_its_own_compiler_and_target() {
    let queue = Queue::new(&Settings::default());
    let packed = queue.pack(&program(), &image());
    assert_eq!(queue.unpack(&packed, Target::Gen9), Ok((program(), Some(image()))));

    let target = Target::nvidia(90);
    assert_eq!(queue.unpack(&packed, target), Ok((Program { target, ..program() }, None)));
    let other = Queue::new(&Settings { llvm: Some("/bin/sh".into()), ..Settings::default() });
    assert_eq!(other.unpack(&packed, Target::Gen9), Ok((program(), None)));
}

#[test]
fn any_damage_is_noticed() {
    let packed = Queue::new(&Settings::default()).pack(&program(), &image());
    for at in 0..packed.len() {
        assert!(binary::read(&packed[..at]).is_err());
        let mut damaged = packed.clone();
        damaged[at] ^= 0x10;
        assert!(binary::read(&damaged).is_err());
    }
    assert_eq!(binary::read(&[b"\x7fELF", &[0; 200][..]].concat()), Err(BinaryError::Foreign));
    assert_eq!(binary::read(b"\x7fZEOLITE\x03\0\0\0"), Err(BinaryError::TooNew(3)));
    let nonsense = binary::seal([b"\x7fELF", &[0xff; 200][..]].concat());
    assert_eq!(binary::read(&nonsense), Err(BinaryError::Damaged));
}
