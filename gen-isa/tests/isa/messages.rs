//! The descriptors of the load-store cache. The expected bits are those of Intel's compiler.

use gen_isa::*;

fn access(op: LscOp, surface: Surface, lanes: u8, elements: Elements, offset: i32) -> Message {
    let (data, cache) = (DataSize::D32, Cache::DEFAULT);
    Message::Lsc(Lsc { op, surface, lanes, data, elements, offset, cache })
}

#[test]
fn messages_have_intels_descriptors() {
    use {Elements::*, LscOp::*, Surface::*};
    let add = Atomic { op: AtomicOp::Add, returns: false };
    let fence = LscFence { unit: Unit::Global, scope: Scope::Tile, flush: Flush::NoneWide };
    for (platform, message, extended, bits) in [
        (&XE_HPG, access(add, Flat, 1, Vector(1), 0), 0, 0x0400_058C),
        (&XE_HPG, Message::LscFence(fence), 0, 0x0210_641F),
        (&XE_HPG, Message::EndOfThread, 0, 0x0200_0010),
        (&XE2, access(Load, Local, 1, Transposed(1), 0), 0, 0x0210_8500),
        (&XE2, access(Load, Flat, 16, Vector(1), 16), 0x1_0000, 0x0410_0580),
        (&XE2, access(Store, Flat, 16, Vector(1), 28), 0x1_C000, 0x0400_0584),
        (&XE2, access(Store, Local, 16, Vector(1), 0), 0, 0x0200_0504),
    ] {
        let send = platform.send(message, None, 10, Some(20)).unwrap();
        assert_eq!((send.extended, send.descriptor), (Extended::Immediate(extended), Some(bits)));
    }
}

#[test]
fn a_message_that_the_units_lack_has_no_descriptor() {
    use {Elements::*, LscOp::*, Surface::*};
    let scratch = Message::Scratch { access: Access::Read, offset: 0, registers: 1 };
    for (platform, message) in [
        (&XE_LP, access(Load, Flat, 16, Vector(1), 0)),
        (&XE_HPG, access(Load, Flat, 16, Vector(1), 4)),
        (&XE_HPG, access(Load, Flat, 32, Vector(1), 0)),
        (&XE2, access(Load, Table(0), 16, Vector(1), 2048)),
        (&XE2, access(Load, State(0), 16, Vector(1), 1 << 16)),
        (&XE2, access(Load, Flat, 16, Transposed(4), 0)),
        (&XE2, scratch),
    ] {
        assert_eq!(platform.send(message, Some(30), 10, None), None, "{message:?}");
    }
}
