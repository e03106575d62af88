//! The switch sites and probes that wrap spans of the source, and their text.

use faultseed_model::seeding::InsertionKey;
use faultseed_model::{Fault, Span};

pub(crate) const RUNTIME: &str = faultseed_runtime::CRATE_NAME;

/// The slot of a wrapper whose hit count also serves as a coverage counter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SharedCounter {
    pub slot: u32,
    pub key: InsertionKey,
    /// The wrapper's index, if it is inserted only when one of its faults is selected.
    pub switch: Option<usize>,
}

/// Text that is inserted around a span of the source. Any two wrappers are nested or disjoint.
#[derive(Clone, Debug)]
pub(crate) struct Wrapper {
    pub span: Span,
    pub key: InsertionKey,
    /// The wrapper's first slot, relative to the function's first slot.
    pub slot: u32,
    pub kind: WrapperKind,
    /// The wrapper is inserted even if no selected fault needs it.
    pub is_unconditional: bool,
    /// Empty unless the form is `SwitchForm::Shared`.
    pub shared_operands: Vec<SharedOperand>,
    /// The source up to the end of the last shared operand, on one line and with a variable for each operand.
    pub head: String,
}

/// An operand that is evaluated before its switch site, and bound to a variable for all arms.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SharedOperand {
    /// The text before the operand, which moves into the arms.
    pub gap: Span,
    pub span: Span,
}

/// For wrappers with the same span, an earlier variant encloses a later one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(crate) enum WrapperKind {
    /// Wraps a body that is not a block, and counts its evaluations.
    ExpressionEntry {
        form: EntryForm,
        imports_runtime: bool,
    },
    Switch(SwitchForm),
    /// Follows a loop's opening brace, and counts iterations for coverage.
    Iteration,
    Truth,
    Operand,
    /// Wraps a `?` expression, and counts its successes.
    Success,
    /// Replaces the comparison operator at `operator`. `accepted` is the set of outcomes for which it is true.
    Compare {
        operator: Span,
        accepted: u8,
    },
    /// Wraps a long chain of binary operators. It forms one insertion with the `SwitchForm::Link` of each operator.
    Chain(ChainForm),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(crate) enum ChainForm {
    /// Operands of one type, which the runtime's `Chain` combines.
    Values,
    /// Like `Values`, for operands that may also be references to a primitive type.
    Primitives,
    /// Operands of `&&`, or of `||`. Each is a statement, which drops its temporaries as the operator does.
    Logical,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(crate) enum EntryForm {
    /// A block that fails to compile in a const context.
    RunTimeBlock,
    Block,
    /// A tuple, which keeps the expression's temporaries alive until the end of the enclosing statement.
    Tuple,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(crate) enum SwitchForm {
    /// Wraps a statement, including its semicolon.
    Statement,
    /// Wraps a macro statement, and fails to compile if the macro declares a name, which the arm would hide.
    MacroStatement,
    /// Wraps a block in a position where the grammar requires a block.
    Block,
    /// Wraps an expression that is a whole statement, block tail or match arm body.
    Whole,
    /// Wraps a subexpression.
    Operand,
    /// Follows the function's opening brace. Its arms return, and its slot counts calls.
    Entry { imports_runtime: bool },
    /// Follows the pattern of a match arm.
    Pattern,
    /// Wraps an expression, and evaluates the wrapper's `shared_operands` before it selects an arm.
    Shared,
    /// Wraps an operator token, whose first byte is `operator`, in the chain with the wrapper index `chain`.
    Link { chain: usize, form: ChainForm, operator: u8, is_last: bool },
}

impl Wrapper {
    /// Returns the wrapper index of the chain, if this is one of its links.
    pub(super) fn find_chain(&self) -> Option<usize> {
        if let WrapperKind::Switch(SwitchForm::Link { chain, .. }) = self.kind { Some(chain) } else { None }
    }
}

impl WrapperKind {
    pub(super) fn slot_count(self) -> u32 {
        match self {
            WrapperKind::Switch(_) | WrapperKind::Iteration | WrapperKind::Success => 1,
            WrapperKind::ExpressionEntry { .. } => 1,
            WrapperKind::Chain(_) => 0,
            WrapperKind::Truth => 2,
            WrapperKind::Operand => 3,
            WrapperKind::Compare { .. } => 6,
        }
    }
}

/// The switch arm that activates a fault, and the check for its infection.
#[derive(Clone, Debug)]
pub(crate) struct FaultArm {
    /// The index of the switch site in the function's wrappers.
    pub switch: usize,
    pub arm: u32,
    /// The arm's expression, on a single line.
    pub text: String,
    pub infection_check: InfectionCheck,
}

/// A switch site around one use of a constant. It hits the constant's slot, and has an arm for each of its faults.
#[derive(Clone, Debug)]
pub(crate) struct UseSite {
    pub wrapper: Wrapper,
    /// The constant's slot, relative to the first slot of the function that contains the use.
    pub slot_offset: i64,
    pub arms: Vec<(Fault, InsertionKey, FaultArm)>,
}

#[derive(Clone, Debug)]
pub(crate) enum InfectionCheck {
    Always,
    Unknown,
    /// `same` and `different` are bit sets over the slots of the wrapper with index `probe`.
    Probed {
        probe: usize,
        same: u8,
        different: u8,
        missing_input: String,
    },
}

/// The parentheses around an operand make a type error point at the probe, and not at a nested switch site.
pub(super) fn render_prefix(kind: WrapperKind, slot: u32) -> String {
    match kind {
        WrapperKind::Switch(SwitchForm::Statement) => format!(" match {RUNTIME}::site({slot}){{0=>{{"),
        WrapperKind::Switch(SwitchForm::MacroStatement) => format!(" match {RUNTIME}::site({slot}){{0=>{{let _="),
        WrapperKind::Switch(SwitchForm::Block) => format!("{{match {RUNTIME}::site({slot}){{0=>("),
        WrapperKind::Switch(SwitchForm::Whole) => format!(" match {RUNTIME}::site({slot}){{0=>("),
        WrapperKind::Switch(SwitchForm::Operand) => format!("(match {RUNTIME}::site({slot}){{0=>("),
        WrapperKind::Switch(SwitchForm::Entry { .. } | SwitchForm::Pattern) | WrapperKind::Iteration => String::new(),
        WrapperKind::ExpressionEntry { form, imports_runtime } => {
            let import = if imports_runtime { format!("extern crate {RUNTIME};") } else { String::new() };
            match form {
                // A closure cannot be called in a const context, so rustc rejects the probe where it would not count.
                EntryForm::RunTimeBlock => format!("{{{import}(||{RUNTIME}::site({slot}))();"),
                EntryForm::Block => format!("{{{import}{RUNTIME}::site({slot});"),
                EntryForm::Tuple => format!("({{{import}{RUNTIME}::site({slot})}},"),
            }
        }
        WrapperKind::Switch(SwitchForm::Shared) => "(match((".to_owned(),
        // With these operands, `||` is true and `&&` is false. `||` ends a conjunction, and starts the next.
        WrapperKind::Switch(SwitchForm::Link { form: ChainForm::Logical, .. }) => {
            format!(");if!__done&&match {RUNTIME}::site({slot}){{0=>(true")
        }
        WrapperKind::Switch(SwitchForm::Link { operator, .. }) => {
            format!(")),{operator},{RUNTIME}::site({slot}),|__arm,__left,__right|match __arm{{0=>(__left")
        }
        WrapperKind::Chain(ChainForm::Logical) => "({let mut __done=false;let mut __value:bool=(".to_owned(),
        WrapperKind::Chain(form) => format!(" {RUNTIME}::Chain::EMPTY{}", render_operand_call(form, "push")),
        WrapperKind::Success => "(match(".to_owned(),
        WrapperKind::Truth => format!(" {RUNTIME}::truth({slot},("),
        WrapperKind::Operand => format!(" {RUNTIME}::Scalar::operand(("),
        WrapperKind::Compare { .. } => format!(" {RUNTIME}::Scalar::compare(("),
    }
}

pub(super) fn render_suffix(kind: WrapperKind, slot: u32) -> String {
    match kind {
        WrapperKind::Switch(_) | WrapperKind::Iteration => format!("{RUNTIME}::site({slot});"),
        WrapperKind::Success => format!("){{__value=>{{{RUNTIME}::site({slot});__value}}}})"),
        WrapperKind::ExpressionEntry { form: EntryForm::Tuple, .. } => ").1".to_owned(),
        WrapperKind::ExpressionEntry { .. } => "}".to_owned(),
        WrapperKind::Chain(ChainForm::Logical) => ");__done||__value})".to_owned(),
        WrapperKind::Chain(_) => ")))".to_owned(),
        WrapperKind::Truth => "))".to_owned(),
        WrapperKind::Operand => format!("),{slot})"),
        WrapperKind::Compare { accepted, .. } => format!("),{slot},{accepted})"),
    }
}

/// Returns the start of the call of `method` that passes the next operand to the runtime's `Chain`.
fn render_operand_call(form: ChainForm, method: &str) -> String {
    match form {
        ChainForm::Primitives => format!(".{method}({RUNTIME}::Primitive::into_value(("),
        _ => format!(".{method}((("),
    }
}

/// Returns the expression of a link's arm that applies `operator`.
pub(super) fn render_link_value(form: ChainForm, operator: &str) -> String {
    if form == ChainForm::Logical { format!("true{operator}false") } else { format!("__left{operator}__right") }
}

/// Returns the text of a link between its operator and its fault arms, and the text after them.
pub(super) fn render_link_suffixes(form: ChainForm, is_last: bool) -> (&'static str, String) {
    match form {
        ChainForm::Logical => ("false),", "}{__done=__value;__value=true}__value=!__done&&__value&&(".to_owned()),
        _ => ("__right),", format!("}}){}", render_operand_call(form, if is_last { "finish" } else { "push" }))),
    }
}

pub(super) fn get_operand_name(index: usize) -> String {
    format!("__operand{index}")
}

/// Returns the text between the last shared operand of `wrapper` and the rest of the original arm.
pub(super) fn render_operand_bindings(wrapper: &Wrapper, slot: u32) -> String {
    // A gap before the first operand also becomes a separator, which adds `()` to the tuple.
    let unit = if wrapper.shared_operands[0].gap.size() > 0 { "_," } else { "" };
    let names: String =
        (0..wrapper.shared_operands.len()).map(|index| format!("mut {},", get_operand_name(index))).collect();
    format!("),){{({unit}{names})=>match {RUNTIME}::site({slot}){{0=>({}", wrapper.head)
}
