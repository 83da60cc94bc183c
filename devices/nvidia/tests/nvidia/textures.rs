//! Textures, on the stand-in. It gives the address of a texture's pixels as the handle.

use crate::harness::*;
use crate::stand_in::open;
use zeolite_abi::ImageKind;
use zeolite_hal::*;

fn source(kind: ImageKind, size: [u32; 3], pixels: Pitched) -> TextureSource {
    let number = ChannelType::UnsignedNormalized;
    TextureSource {
        kind,
        size,
        pixels,
        channels: 4,
        channel_bits: 8,
        number,
        is_exclusive: true,
        is_read_only: false,
    }
}

#[test]
fn only_aligned_rows_are_read_in_place() {
    let device = &open()[0];
    let memory = device.allocate(4096, 512).unwrap();
    let with = |kind, offset, row_pitch, is_exclusive| {
        let pixels = Pitched { address: memory.address() + offset, row_pitch, slice_pitch: 1024 };
        let made = device
            .create_textures(&TextureSource { is_exclusive, ..source(kind, [5, 3, 1], pixels) })?;
        assert_eq!(made.handles() == [pixels.address; 16], made.surface().is_none());
        Some(made.surface().is_none())
    };
    assert_eq!(with(ImageKind::Dim2, 0, 32, false), Some(true));
    assert_eq!(with(ImageKind::Dim2, 0, 20, true), Some(false));
    assert_eq!(with(ImageKind::Dim2, 128, 32, true), Some(false));
    assert_eq!(with(ImageKind::Dim2, 0, 20, false), None);
    assert_eq!(with(ImageKind::Dim1Array, 0, 32, true), Some(false));
}

#[test]
fn a_read_only_image_gets_a_mirror_while_there_is_room() {
    let device = &open()[0];
    let memory = device.allocate(256 << 20, 512).unwrap();
    let is_mirrored = |rows| {
        let pixels = Pitched { address: memory.address(), row_pitch: 1 << 16, slice_pitch: 0 };
        let image = TextureSource {
            is_read_only: true,
            ..source(ImageKind::Dim2, [1 << 14, rows, 1], pixels)
        };
        device.create_textures(&image).unwrap().surface().is_some()
    };
    assert_eq!([2, 4096].map(is_mirrored), [true, false]);
}

#[test]
fn a_mirror_follows_every_copy_and_fill() {
    let device = &open()[0];
    let layouts = [
        (ImageKind::Dim3, [5, 3, 4], [20, 60]),
        (ImageKind::Dim3, [5, 3, 4], [28, 100]),
        (ImageKind::Dim2Array, [5, 3, 4], [24, 96]),
        (ImageKind::Dim1Array, [5, 12, 1], [28, 0]),
        (ImageKind::Dim2, [5, 12, 1], [24, 0]),
    ];
    for (kind, size, [row_pitch, slice_pitch]) in layouts {
        let memory = device.allocate(2048, 512).unwrap();
        let (start, noise) =
            (memory.address(), (0..2048).map(|n| (n % 251) as u8).collect::<Vec<_>>());
        write(device, start, &noise);
        let pixels = Pitched { address: start + 64, row_pitch, slice_pitch };
        let textures = device.create_textures(&source(kind, size, pixels)).unwrap();
        let all =
            Transfer { to: pixels, from: pixels, extent: [20, size[1].into(), size[2].into()] };
        for step in 0..150u64 {
            let rows = (0..all.row_count()).flat_map(|row| read(device, all.row(row).0, 20));
            assert_eq!(
                read(device, textures.handles()[0], 240),
                rows.collect::<Vec<_>>(),
                "{kind:?}, step {step}"
            );
            let (to, from) = (start + step * 37 % 480, noise.as_ptr() as u64 + step);
            let boxed = |row_pitch, slice_pitch| Transfer {
                to: Pitched { address: to, row_pitch, slice_pitch },
                from: Pitched { address: from, row_pitch: 16, slice_pitch: 32 },
                extent: [1 + step % 11, 2, size[2].min(2).into()],
            };
            let operation = match step % 4 {
                0 => {
                    Operation::Fill { to, size: 1 + step * 13 % 300, pattern: [step as u8].into() }
                }
                1 => Operation::Copy(Transfer::linear(to, from, 1 + step * 29 % 400)),
                2 => Operation::Copy(boxed(row_pitch, slice_pitch)),
                _ => Operation::Copy(boxed(17, 51)),
            };
            run(device, operation).unwrap();
        }
    }
}
