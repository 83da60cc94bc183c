//! Code that writes to the buffer that [`zeolite_abi::print`] describes.

use crate::*;
use zeolite_abi::print::{self, RecordKind};

impl Module {
    /// Adds a format string.
    pub fn add_text(&mut self, text: &str) -> Global {
        self.globals.push(GlobalData {
            name: String::new(),
            linkage: Linkage::Internal,
            space: Space::Constant,
            size: text.len() as u64 + 1,
            align: 1,
            initial: text.into(),
            relocations: Vec::new(),
            immutable: true,
            origin: None,
        })
    }
}

impl Builder<'_> {
    /// `words` are the format's address and the arguments. Returns whether the record found room.
    pub fn print_record(&mut self, kind: RecordKind, mut words: Vec<Value>) -> Value {
        let size = (words.len() as u64 + 1) * 8;
        words.insert(0, self.i64(size | (kind as u64) << 32));

        let b = self;
        let (buffer, size) = (b.builtin(Builtin::PrintBuffer), b.i64(size));
        let [reserved, capacity, records] =
            [print::RESERVED_OFFSET, print::CAPACITY_OFFSET, print::RECORDS_OFFSET]
                .map(|offset| b.ptr_add_imm(buffer, offset));
        let reserve = Op::Atomic(AtomicOp::Update(BinOp::Add), Ordering::Relaxed, Scope::Device);
        let start = b.inst(reserve, Type::I64, &[reserved, size]);
        let (end, capacity) = (b.add(start, size), b.load(Type::I64, capacity));
        let fits = b.compare(Cond::ULe, end, capacity);
        b.when(fits, &[], |b| {
            let record = b.ptr_add(records, start);
            for (position, &word) in (0..).zip(&words) {
                let address = b.ptr_add_imm(record, position * 8);
                b.store(address, word);
            }
            Values::new()
        });
        if kind == RecordKind::Assert {
            let (is_lost, flag) = (b.not(fits), b.i64(print::LOST_ASSERTION));
            b.when(is_lost, &[], |b| {
                let set = Op::Atomic(AtomicOp::Update(BinOp::Or), Ordering::Relaxed, Scope::Device);
                b.inst(set, Type::I64, &[reserved, flag]);
                Values::new()
            });
        }
        fits
    }

    /// Fails the launch with a message from [`Module::add_text`], and ends the work-item.
    pub fn fail_launch(&mut self, message: Global) {
        self.f.blocks[self.block].hint = Hint::Cold;
        let address = self.f.leaf(Op::Global(message), Type::Ptr(Space::Constant));
        let address = self.cast(CastOp::Bits, Type::I64, address);
        self.print_record(RecordKind::Assert, vec![address]);
        self.terminate(Terminator::Stop);
    }
}
