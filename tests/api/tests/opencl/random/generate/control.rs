//! Branches, loops and jumps.

use super::Generator;
use super::places::{Place, Reach};
use super::types::{INT, Shape, Type, UINT};

const BREAK: &str = "break;";
const CONTINUE: &str = "continue;";

impl Generator {
    pub(super) fn control(&mut self) -> Option<()> {
        let (was_uniform, known) = (self.body.is_uniform, self.body.scope.len());
        let exits = self.body.exits.clone();
        let roll = self.dice.below(if was_uniform { 120 } else { 100 });
        self.body.is_uniform = roll >= 100;
        let done = match roll {
            0..30 => self.branch(),
            30..55 => self.counted_loop(),
            55..65 => self.pointer_loop(),
            65..82 => self.switch(),
            82..100 => self.labels(),
            _ => self.uniform_control(),
        };
        (self.body.is_uniform, self.body.exits) = (was_uniform, exits);
        self.body.scope.truncate(known);
        done
    }

    pub(super) fn exit(&mut self) -> Option<()> {
        let exits: Vec<_> = self.body.exits.iter().collect();
        let exit = self.dice.pick_where(&exits, |_| true)?.clone();
        let condition = self.condition(1);
        self.line(format!("if ({condition}) {exit}"));
        Some(())
    }

    /// Statements in braces. The hash records the path, as well as the values.
    fn block(&mut self, head: impl AsRef<str>, tail: &str) {
        let known = self.body.scope.len();
        self.open(head);
        let mark = self.names;
        self.names += 1;
        self.mix(&mark.to_string());
        for _ in 0..self.dice.between(1, 3) {
            if self.budget > 0 {
                self.statement();
            }
        }
        self.body.scope.truncate(known);
        self.close(tail);
    }

    fn branch(&mut self) -> Option<()> {
        let condition = self.condition(1);
        self.block(format!("if ({condition})"), "");
        if self.dice.percent(40) {
            self.block("else", "");
        }
        Some(())
    }

    fn counted_loop(&mut self) -> Option<()> {
        let (ty, name) = (self.scalar_type(), self.name("i"));
        let count = match self.dice.percent(50) {
            true => self.dice.between(1, 4).to_string(),
            false => format!("({ty})({} % 4)", self.number(UINT, 1)),
        };
        self.declare(Place::value(&name, &Type::number(ty)));
        self.body.exits.extend([BREAK, CONTINUE].map(String::from));
        self.line(format!("{ty} {name} = 0, {name}_end = {count};"));
        if self.dice.percent(20) {
            let hint = self.dice.pick(&["unroll", "unroll 2", "nounroll"]);
            self.line(format!("#pragma {hint}"));
        }
        match self.dice.below(4) {
            0 => self.block("do", &format!(" while (++{name} < {name}_end);")),
            1 => self.block(format!("while ({name}++ < {name}_end)"), ""),
            _ => self.block(format!("for (; {name} < {name}_end; {name}++)"), ""),
        }
        Some(())
    }

    fn pointer_loop(&mut self) -> Option<()> {
        let array = self.place(1, |place| place.ty.is_array() && place.reach != Reach::Nowhere)?;
        let Shape::Array(element, count) = &array.ty.shape else { return None };
        let (name, space) = (self.name("p"), array.space);
        self.line(format!(
            "{space} {element} *{name} = {}, *{name}_end = {name} + {count};",
            array.text
        ));
        self.declare(Place {
            text: format!("(*{name})"),
            is_static: false,
            ..array.part("", element)
        });
        self.declare(Place::value(&format!("(int)({name}_end - {name})"), &Type::number(INT)));
        self.body.exits.extend([BREAK, CONTINUE].map(String::from));
        let comparison = self.dice.pick(&["<", "!="]);
        self.block(format!("for (; {name} {comparison} {name}_end; {name}++)"), "");
        Some(())
    }

    fn switch(&mut self) -> Option<()> {
        let (ty, count) = (self.scalar_type(), self.dice.between(2, 4));
        let step = self.dice.pick(&[1i64, 1, -1, 1000, 0x1_0000_0001]);
        let selector = self.number(ty, 1);
        self.open(format!("switch (({selector} & 3) * {step})"));
        self.body.exits.push(BREAK.into());
        let default = self.dice.below(count + 2);
        for arm in 0..count {
            let label =
                if arm == default { "default:".into() } else { format!("case {arm} * {step}:") };
            let tail = self.sometimes(65, " break;");
            self.block(label, &tail);
        }
        self.close("");
        Some(())
    }

    /// Blocks that jump to each other, which makes loops with several entries.
    fn labels(&mut self) -> Option<()> {
        let labels: Vec<_> = (0..self.dice.between(2, 3)).map(|_| self.name("l")).collect();
        let jump = |label| format!("if (fuel) {{ fuel--; goto {label}; }}");
        self.body.exits.extend(labels.iter().map(jump));
        for label in &labels {
            self.exit();
            self.block(format!("{label}:"), "");
        }
        self.exit()
    }

    /// A branch or a loop that the whole group takes, and that nothing leaves early.
    fn uniform_control(&mut self) -> Option<()> {
        let (name, first) = (self.name("i"), self.dice.pick(&["0", "get_group_id(0)"]));
        let head = match self.dice.percent(30) {
            true => "if (get_group_id(0))".into(),
            false => format!("for (uint {name} = {first}; {name} < 3; {name}++)"),
        };
        let known = self.body.scope.len();
        self.open(head);
        self.statement();
        self.exchange();
        self.statement();
        self.body.scope.truncate(known);
        self.close("");
        Some(())
    }
}
