//! Writes the body of one LLVM function. Blocks take parameters, which become phi nodes.

mod outline;
mod partition;

use crate::calls::return_text;
use crate::operand::{Elem, Operand, OperandKind, Ty, commas};
use std::fmt::{self, Arguments, Display, Formatter, Write};

/// What the name of a structure begins with.
const AGGREGATE: &str = "%s";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label(usize);

impl Display for Label {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "%b{}", self.0)
    }
}

#[derive(Default)]
struct BlockText {
    params: Vec<Operand>,
    incoming: Vec<(Label, Vec<Operand>)>,
    text: String,
}

impl BlockText {
    /// In instructions, with the copies that phi nodes become.
    fn size(&self) -> usize {
        self.text.lines().count() + self.params.len() * self.incoming.len().min(2)
    }
}

pub struct Writer {
    blocks: Vec<BlockText>,
    /// The blocks in the order that they were written.
    order: Vec<Label>,
    allocas: String,
    alloca_bytes: u64,
    /// Of each register.
    types: Vec<Ty>,
    /// The block whose parameters are the function's results, if it has any. It is written last.
    exit: Option<Label>,
}

impl Default for Writer {
    fn default() -> Self {
        let blocks = vec![BlockText::default()];
        Self {
            blocks,
            order: vec![Label(0)],
            allocas: String::new(),
            alloca_bytes: 0,
            types: Vec::new(),
            exit: None,
        }
    }
}

impl Writer {
    /// A new name, such as a parameter of the function needs.
    pub fn register(&mut self, ty: Ty) -> Operand {
        self.types.push(ty);
        Operand { ty, form: OperandKind::Register(self.types.len() as u32 - 1) }
    }

    pub fn current(&self) -> Label {
        *self.order.last().expect("there is an entry block")
    }

    /// Writes an instruction that has no result.
    pub fn effect(&mut self, text: Arguments) {
        let current = self.current().0;
        // Writing to a string cannot fail.
        let _ = writeln!(self.blocks[current].text, "  {text}");
    }

    /// Writes an instruction, from its opcode on.
    pub fn value(&mut self, ty: Ty, text: Arguments) -> Operand {
        let result = self.register(ty);
        self.effect(format_args!("{} = {text}", result.bare()));
        result
    }

    /// Writes an instruction whose result is a structure, and returns its name. Only the
    /// instructions that directly follow may use that.
    pub(crate) fn aggregate(&mut self, text: Arguments) -> String {
        let name = format!("{AGGREGATE}{}", self.types.len());
        self.register(Ty::PTR);
        self.effect(format_args!("{name} = {text}"));
        name
    }

    /// Adds metadata, such as `!llvm.loop !0`, to the instruction that was written last.
    pub fn attach(&mut self, metadata: &str) {
        let current = self.current().0;
        let text = &mut self.blocks[current].text;
        text.insert_str(text.len() - 1, &format!(", {metadata}"));
    }

    /// A stack slot in the entry block.
    pub fn alloca(&mut self, bytes: u64, align: u32) -> Operand {
        let slot = self.register(Ty::PTR);
        self.alloca_bytes += bytes + u64::from(align);
        self.allocas += &format!("  {} = alloca [{bytes} x i8], align {align}\n", slot.bare());
        slot
    }

    pub fn add_block(&mut self, params: &[Ty]) -> Label {
        let params = params.iter().map(|&ty| self.register(ty)).collect();
        self.blocks.push(BlockText { params, ..BlockText::default() });
        Label(self.blocks.len() - 1)
    }

    pub fn params(&self, label: Label) -> &[Operand] {
        &self.blocks[label.0].params
    }

    /// Starts a block, once, and returns its parameters.
    pub fn switch_to(&mut self, label: Label) -> Vec<Operand> {
        self.order.push(label);
        self.params(label).to_vec()
    }

    fn link(&mut self, (target, args): (Label, &[Operand])) {
        let from = self.current();
        self.blocks[target.0].incoming.push((from, args.to_vec()));
    }

    pub fn jump(&mut self, target: Label, args: &[Operand]) {
        self.link((target, args));
        self.effect(format_args!("br label {target}"));
    }

    pub fn branch(
        &mut self,
        condition: Operand,
        yes: (Label, &[Operand]),
        no: (Label, &[Operand]),
    ) {
        self.biased_branch(condition, yes, no, None);
    }

    /// `likely` is the value that the condition nearly always has.
    pub fn biased_branch(
        &mut self,
        condition: Operand,
        yes: (Label, &[Operand]),
        no: (Label, &[Operand]),
        likely: Option<bool>,
    ) {
        // A phi node has one value per predecessor.
        if yes.0 == no.0 {
            let detour = self.add_block(&[]);
            self.biased_branch(condition, yes, (detour, &[]), likely);
            self.switch_to(detour);
            return self.jump(no.0, no.1);
        }
        self.link(yes);
        self.link(no);
        let weights = match likely {
            Some(true) => r#", !prof !{!"branch_weights", i32 500, i32 1}"#,
            Some(false) => r#", !prof !{!"branch_weights", i32 1, i32 500}"#,
            None => "",
        };
        self.effect(format_args!("br {condition}, label {}, label {}{weights}", yes.0, no.0));
    }

    pub fn ret(&mut self, results: &[Operand]) {
        if results.is_empty() {
            return self.effect(format_args!("ret void"));
        }
        let types: Vec<_> = results.iter().map(|result| result.ty).collect();
        let exit = self.exit.unwrap_or_else(|| self.add_block(&types));
        self.exit = Some(exit);
        self.jump(exit, results);
    }

    /// All the blocks, to go between a `define`'s braces.
    pub fn finish(mut self) -> String {
        if let Some(exit) = self.exit {
            let results = self.switch_to(exit).into_iter().map(|at| (at.ty, at.bare().to_string()));
            self.blocks[exit.0].text = return_text(&results.collect::<Vec<_>>());
        }
        let mut text = String::new();
        for label in &self.order {
            let block = &self.blocks[label.0];
            let _ = writeln!(text, "b{}:", label.0);
            if label.0 == 0 {
                text += &self.allocas;
            }
            for (index, param) in block.params.iter().enumerate() {
                let incoming = block.incoming.iter().map(|(from, args)| {
                    fmt::from_fn(move |out| write!(out, "[{}, {from}]", args[index].bare()))
                });
                let _ =
                    writeln!(text, "  {} = phi {} {}", param.bare(), param.ty, commas(incoming));
            }
            text += &block.text;
        }
        text
    }

    /// Calls an intrinsic. LLVM declares it, and completes an overloaded name from the types.
    pub fn call(&mut self, ty: Ty, name: &str, args: &[Operand]) -> Operand {
        self.value(ty, format_args!("call {ty} @llvm.{name}({})", commas(args.iter())))
    }

    pub fn call_void(&mut self, name: &str, args: &[Operand]) {
        self.effect(format_args!("call void @llvm.{name}({})", commas(args.iter())));
    }

    pub fn binary(&mut self, opcode: &str, a: Operand, b: Operand) -> Operand {
        self.value(a.ty, format_args!("{opcode} {a}, {}", b.bare()))
    }

    pub fn binary_imm(&mut self, opcode: &str, a: Operand, bits: u64) -> Operand {
        self.binary(opcode, a, a.ty.constant(bits))
    }

    /// `test` is the opcode and predicate, as in `icmp slt`.
    pub fn compare(&mut self, test: &str, a: Operand, b: Operand) -> Operand {
        self.value(a.ty.with_elem(Elem::Int(1)), format_args!("{test} {a}, {}", b.bare()))
    }

    pub fn select(&mut self, condition: Operand, yes: Operand, no: Operand) -> Operand {
        self.value(yes.ty, format_args!("select {condition}, {yes}, {no}"))
    }

    /// A cast to the operand's own type is no instruction.
    pub fn cast(&mut self, opcode: &str, a: Operand, to: Ty) -> Operand {
        if a.ty == to { a } else { self.value(to, format_args!("{opcode} {a} to {to}")) }
    }

    /// Truncates or zero-extends each lane.
    pub fn resize(&mut self, a: Operand, bits: u32) -> Operand {
        let opcode = if bits < a.ty.elem_bits() { "trunc" } else { "zext" };
        self.cast(opcode, a, a.ty.with_elem(Elem::Int(bits)))
    }

    /// The same bits as another type, pointer or not.
    pub fn reinterpret(&mut self, a: Operand, to: Ty) -> Operand {
        match (a.ty.elem, to.elem) {
            _ if a.ty == to => a,
            (Elem::Ptr(_), _) => {
                let bits = self.cast("ptrtoint", a, a.ty.to_int());
                self.reinterpret(bits, to)
            }
            (_, Elem::Ptr(_)) => {
                let bits = self.cast("bitcast", a, to.to_int());
                self.cast("inttoptr", bits, to)
            }
            _ => self.cast("bitcast", a, to),
        }
    }

    /// `base + index * scale`; a narrow index is sign-extended.
    pub fn index(&mut self, base: Operand, index: Operand, scale: u32) -> Operand {
        if index.as_const() == Some(0) && index.ty.lanes == 1 {
            return base;
        }
        let ty = base.ty.with_lanes(base.ty.lanes.max(index.ty.lanes));
        self.value(ty, format_args!("getelementptr [{scale} x i8], {base}, {index}"))
    }

    pub fn load(&mut self, ty: Ty, address: Operand, align: u32) -> Operand {
        self.value(ty, format_args!("load {ty}, {address}, align {align}"))
    }

    pub fn store(&mut self, address: Operand, value: Operand, align: u32) {
        self.effect(format_args!("store {value}, {address}, align {align}"));
    }

    pub fn extract(&mut self, vector: Operand, lane: Operand) -> Operand {
        self.value(vector.ty.scalar(), format_args!("extractelement {vector}, {lane}"))
    }

    pub fn splat(&mut self, scalar: Operand, lanes: u32) -> Operand {
        let ty = scalar.ty.with_lanes(lanes);
        if lanes == 1 || !matches!(scalar.form, OperandKind::Register(_)) {
            return Operand { ty, ..scalar };
        }
        let first = self.value(ty, format_args!("insertelement {ty} poison, {scalar}, i32 0"));
        let zeros = Ty::I32.with_lanes(lanes);
        self.value(ty, format_args!("shufflevector {first}, {ty} poison, {zeros} zeroinitializer"))
    }

    /// Picks lanes from `a` followed by `b`.
    pub fn shuffle(
        &mut self,
        a: Operand,
        b: Operand,
        picks: impl Iterator<Item = u32> + Clone,
    ) -> Operand {
        let lanes = picks.clone().count() as u32;
        let picks = commas(picks.map(|pick| Ty::I32.constant(pick.into())));
        let text = format_args!("shufflevector {a}, {b}, <{lanes} x i32> <{picks}>");
        self.value(a.ty.with_lanes(lanes), text)
    }

    /// Picks lanes from one vector.
    pub fn permute(&mut self, a: Operand, picks: impl Iterator<Item = u32> + Clone) -> Operand {
        self.shuffle(a, a.ty.undef(), picks)
    }

    /// Joins vectors of one type, padded with undefined lanes to a power of two of them.
    pub fn concatenate(&mut self, parts: &[Operand]) -> Operand {
        let mut parts = parts.to_vec();
        while parts.len() > 1 {
            let join = |pair: &[Operand]| {
                let second = pair.get(1).copied().unwrap_or(pair[0].ty.undef());
                self.shuffle(pair[0], second, 0..2 * pair[0].ty.lanes)
            };
            parts = parts.chunks(2).map(join).collect();
        }
        parts[0]
    }
}
