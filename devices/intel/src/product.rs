//! How Intel's tools name a GPU in the binaries that they make for it.

use zeolite_abi::Target;
use zeolite_abi::zebin::Product;

/// `device_id` is of a supported [`Family`](crate::generation::Family). The revision is that of the
/// chips that were sold.
pub fn of(target: Target, device_id: u32) -> Product {
    let (product_family, [architecture, release, revision]) = match (device_id >> 8, device_id) {
        (0x19, _) => (18, [9, 0, 9]),
        (0x59, _) | (_, 0x87C0) => (19, [9, 1, 9]),
        (0x3E | 0x87, _) => (20, [9, 2, 9]),
        (0x9B, _) => (20, [9, 7, 0]),
        (0x9A, _) => (29, [12, 0, 0]),
        (0x4C, _) => (30, [12, 1, 0]),
        (_, 0x4680..=0x4693 | 0xA780..=0xA78B) => (31, [12, 2, 0]),
        (_, 0x46D0..=0x46D4) => (33, [12, 4, 0]),
        (0x46 | 0xA7, _) => (32, [12, 3, 0]),
        (_, 0x5690..=0x5692 | 0x56A0..=0x56A2 | 0x56BE | 0x56BF) => (1270, [12, 55, 8]),
        (_, 0x5696 | 0x5697 | 0x56A3 | 0x56A4 | 0x56B2 | 0x56B3) => (1270, [12, 57, 0]),
        (0x56, _) => (1270, [12, 56, 5]),
        (_, 0xE220..) => (1274, [20, 2, 0]),
        _ => (1274, [20, 1, 0]),
    };
    let core_family = match target {
        Target::Gen9 => 12,
        Target::XeLp => 18,
        Target::XeHpg => 0xC07,
        _ => 0xC09,
    };
    let ip_version = architecture << 22 | release << 14 | revision;
    Product { target, core_family, product_family, ip_version }
}
