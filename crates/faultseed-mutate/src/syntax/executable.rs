//! Distinguishes the executable code in a macro from its names, types, patterns and data.

use super::body::MacroFamily;
use super::macro_names::classify_macro;
use super::tokens::{get_last_segment, is_punct};
use proc_macro2::{Delimiter, TokenTree};
use syn::visit::{self, Visit};
use syn::{BinOp, Expr};

/// Whether `value` calls a function, applies an operator or has control flow.
pub fn is_executable(value: &Expr) -> bool {
    let mut search = CodeSearch { is_found: false };
    search.visit_expr(value);
    search.is_found
}

/// Whether `call` is an expression in any expansion, or has an operand that is executable.
pub fn is_executable_call(call: &syn::Macro) -> bool {
    match classify_macro(&get_last_segment(&call.path)) {
        MacroFamily::Data => false,
        // Closures and blocks are also common in macros that generate items.
        MacroFamily::Unknown => {
            let arguments = call.parse_body_with(syn::punctuated::Punctuated::<Expr, syn::Token![,]>::parse_terminated);
            let is_operand = |argument: &&Expr| !matches!(argument, Expr::Closure(_) | Expr::Block(_));
            arguments.is_ok_and(|arguments| arguments.iter().filter(is_operand).any(is_executable))
        }
        _ => true,
    }
}

struct CodeSearch {
    is_found: bool,
}

impl Visit<'_> for CodeSearch {
    fn visit_expr(&mut self, value: &Expr) {
        self.is_found |= match value {
            // `A + B` is a list of trait bounds, and `'a' | 'b'` is a pattern.
            Expr::Binary(binary) => match binary.op {
                BinOp::Add(_) => !(is_type_name(&binary.left) && is_type_name(&binary.right)),
                BinOp::BitOr(_) => {
                    matches!(&*binary.left, Expr::Path(_) | Expr::Field(_))
                        || !matches!(&*binary.right, Expr::Lit(_) | Expr::Range(_))
                }
                _ => true,
            },
            Expr::Call(call) => !is_type_name(&call.func),
            Expr::Unary(unary) => matches!(unary.op, syn::UnOp::Not(_)),
            Expr::Macro(call) => is_executable_call(&call.mac),
            Expr::Block(block) => block.block.stmts.iter().any(|statement| matches!(statement, syn::Stmt::Local(_))),
            Expr::Array(_) | Expr::Cast(_) | Expr::Field(_) | Expr::Infer(_) | Expr::Lit(_) | Expr::Paren(_) => false,
            Expr::Path(_) | Expr::Range(_) | Expr::Reference(_) | Expr::Repeat(_) | Expr::Struct(_) => false,
            Expr::Index(_) | Expr::Tuple(_) | Expr::Verbatim(_) => false,
            _ => true,
        };
        if !self.is_found {
            visit::visit_expr(self, value);
        }
    }

    fn visit_stmt_macro(&mut self, call: &syn::StmtMacro) {
        self.is_found |= is_executable_call(&call.mac);
    }

    fn visit_item(&mut self, _: &syn::Item) {}
}

/// Whether `value` names a type, a trait or an enum variant, by the naming convention.
fn is_type_name(value: &Expr) -> bool {
    let Expr::Path(path) = value else { return false };
    let name = get_last_segment(&path.path);
    name.starts_with(char::is_uppercase) && (name.len() == 1 || name.contains(char::is_lowercase))
}

/// Whether `tokens` have a method call, a jump, or an arithmetic operator next to a number.
pub fn has_code_tokens(tokens: &[TokenTree]) -> bool {
    let is_operator = |token: &TokenTree| "+-*/%^".chars().any(|operator| is_punct(token, operator));
    (0..tokens.len()).any(|index| match &tokens[index..] {
        [dot, TokenTree::Ident(_), TokenTree::Group(arguments), ..] if is_punct(dot, '.') => {
            arguments.delimiter() == Delimiter::Parenthesis
        }
        [TokenTree::Ident(keyword), ..] if keyword == "return" || keyword == "break" || keyword == "continue" => true,
        [TokenTree::Ident(_), operator, TokenTree::Literal(_), ..] => is_operator(operator),
        [TokenTree::Literal(_), operator, _, ..] => is_operator(operator),
        _ => false,
    })
}
