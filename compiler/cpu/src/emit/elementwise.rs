//! Arithmetic that treats all the fields of a record alike, as that on `float4` does. It works on the
//! records as they were loaded, which saves taking them apart and putting them together again.

use super::{Derived, Emitter};
use rustc_hash::FxHashMap;
use zeolite_ir::*;
use zeolite_llvm::Operand;

/// The most operations between the loads and a store. Each is computed a second time if its fields
/// have other uses.
const MAX_STEPS: usize = 32;

/// How a value for each field comes to be in the order of records.
enum Step {
    Loaded(Operand),
    /// Every record is the same.
    Uniform,
    /// Every field of a record is the same.
    Repeated,
    /// One operation on these operands.
    Operation(Vec<Vec<Value>>),
}

#[derive(Default)]
struct Plan {
    /// Operands come before their users.
    steps: Vec<(Vec<Value>, Step)>,
    visits: usize,
}

impl Emitter<'_> {
    /// `fields`, record after record, if that needs no interleaving.
    pub fn in_record_order(&mut self, fields: &[Value]) -> Option<Operand> {
        let mut plan = Plan::default();
        self.plan_records(fields, &mut plan)?;
        let count_of =
            |wanted: fn(&Step) -> bool| plan.steps.iter().filter(|s| wanted(&s.1)).count();
        let (loads, repeats) = (
            count_of(|step| matches!(step, Step::Loaded(_))),
            count_of(|step| matches!(step, Step::Repeated)),
        );
        if loads == 0 || repeats > loads + 1 {
            return None;
        }
        let (count, lanes) = (fields.len() as u32, self.lanes);
        let mut made = FxHashMap::default();
        for (values, step) in &plan.steps {
            let ty = self.scalar_type(values[0]).with_lanes(count * lanes);
            let records = match step {
                Step::Loaded(records) => *records,
                Step::Uniform => {
                    let mut record = ty.with_lanes(count).undef();
                    for (index, &value) in values.iter().enumerate() {
                        let field = self.scalar(value);
                        let text = format_args!("insertelement {record}, {field}, i32 {index}");
                        record = self.w.value(record.ty, text);
                    }
                    self.w.permute(record, (0..count * lanes).map(|n| n % count))
                }
                Step::Repeated => {
                    let column = self.vector(values[0]);
                    self.w.permute(column, (0..count * lanes).map(|n| n / count))
                }
                Step::Operation(operands) => {
                    let Inst { op, flags, .. } = self.f.values[values[0]];
                    let operands: Vec<Operand> =
                        operands.iter().map(|fields| made[fields]).collect();
                    self.w.pure(op, flags, ty, &operands)
                }
            };
            made.insert(values, records);
        }
        made.get(&fields.to_vec()).copied()
    }

    fn plan_records(&self, fields: &[Value], plan: &mut Plan) -> Option<()> {
        if plan.steps.iter().any(|(known, _)| known == fields) {
            return Some(());
        }
        plan.visits += 1;
        let (f, first) = (self.f, fields[0]);
        let is_loaded = self.loaded_records.contains(fields);
        let step = if is_loaded && let Some(&records) = self.derived.get(&Derived::Records(first)) {
            Step::Loaded(records)
        } else if plan.visits > MAX_STEPS || fields.iter().any(|&value| f.ty(value) != f.ty(first))
        {
            return None;
        } else if fields.iter().all(|&value| self.strides.is_uniform(value)) {
            Step::Uniform
        } else if f.ty(first) != Type::Bool && fields.iter().all(|&value| value == first) {
            Step::Repeated
        } else {
            let is_alike = |&value: &Value| {
                (f.op(value), f.values[value].flags) == (f.op(first), f.values[first].flags)
            };
            if !is_plain(f.op(first)) || !fields.iter().all(is_alike) {
                return None;
            }
            let operands = self.operands_by_field(fields);
            operands.iter().try_for_each(|operand| self.plan_records(operand, plan))?;
            Step::Operation(operands)
        };
        plan.steps.push((fields.to_vec(), step));
        Some(())
    }

    fn operands_by_field(&self, fields: &[Value]) -> Vec<Vec<Value>> {
        let operand = |index| fields.iter().map(|&field| self.f.args(field)[index]).collect();
        (0..self.f.args(fields[0]).len()).map(operand).collect()
    }
}

/// The operation has no form of its own in this back end.
fn is_plain(op: Op) -> bool {
    use BinOp::*;
    match op {
        Op::Binary(op) => !matches!(op, UDiv | SDiv | URem | SRem | UMulHigh | SMulHigh),
        Op::Unary(op) => !matches!(op, UnOp::ApproxRecip | UnOp::ApproxRsqrt),
        _ => matches!(op, Op::Fma | Op::Cast(_) | Op::Compare(_) | Op::Select),
    }
}
