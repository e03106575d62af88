//! Parses the branches of `cfg_if!` and `cfg_select!`.

use super::attributes::parse_predicates;
use super::tokens::is_punct;
use crate::cfg::Cfg;
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

/// Returns each branch with the condition that selects it. A branch without braces has no delimiter.
pub fn parse_cfg_branches(tokens: TokenStream) -> Vec<(Cfg, Group)> {
    let (mut branches, mut negated_previous, mut head) = (Vec::new(), Vec::new(), Vec::new());
    let mut tokens = tokens.into_iter();
    while let Some(token) = tokens.next() {
        let branch = match (&head[..], token) {
            (_, TokenTree::Group(group)) if group.delimiter() == Delimiter::Brace => group,
            ([.., equals, angle], first) if is_punct(equals, '=') && is_punct(angle, '>') => {
                let rest = tokens.by_ref().take_while(|token| !is_punct(token, ','));
                Group::new(Delimiter::None, std::iter::once(first).chain(rest).collect())
            }
            ([], comma) if is_punct(&comma, ',') => continue,
            (_, other) => {
                head.push(other);
                continue;
            }
        };
        let conditions = parse_branch_conditions(&std::mem::take(&mut head));
        branches.push((Cfg::all(&[&negated_previous[..], &conditions].concat()), branch));
        negated_previous.push(Cfg::Not(Box::new(Cfg::all(&conditions))));
    }
    branches
}

fn parse_branch_conditions(head: &[TokenTree]) -> Vec<Cfg> {
    match head {
        [.., TokenTree::Group(attribute)] => match attribute.stream().into_iter().last() {
            Some(TokenTree::Group(arguments)) => parse_predicates(arguments.stream()),
            _ => Vec::new(),
        },
        [.., TokenTree::Ident(fallback), _, _] if fallback == "_" => Vec::new(),
        [predicate @ .., TokenTree::Punct(_), TokenTree::Punct(_)] => {
            parse_predicates(predicate.iter().cloned().collect())
        }
        _ => Vec::new(),
    }
}
