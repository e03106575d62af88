//! Collects the identifiers that may refer to other crates.

use super::attributes::parse_predicates;
use super::tokens::{get_name, is_punct};
use crate::cfg::Cfg;
use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use std::collections::HashSet;

/// The first segment of a path, which may be a crate name.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Mention {
    pub name: String,
    /// The `cfg` condition within the file. It may omit some conditions that apply.
    pub condition: Cfg,
    pub in_doctest: bool,
}

pub struct MentionCollector<'found> {
    pub found: &'found mut HashSet<Mention>,
    pub in_doctest: bool,
}

impl MentionCollector<'_> {
    pub fn collect_mentions(&mut self, tokens: TokenStream) {
        self.scan_tokens(tokens, Vec::new(), false);
    }

    fn scan_tokens(&mut self, tokens: TokenStream, mut conditions: Vec<Cfg>, in_attribute: bool) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        // Conditions past `inherited_count` apply only to the current item.
        let mut inherited_count = conditions.len();
        for (index, token) in tokens.iter().enumerate() {
            let (before, after) = (&tokens[..index], &tokens[index + 1..]);
            match (before, token) {
                ([.., hash], TokenTree::Group(attribute)) if is_punct(hash, '#') => {
                    self.scan_attribute(attribute.stream(), &mut conditions);
                }
                ([.., hash, bang], TokenTree::Group(attribute)) if is_punct(hash, '#') && is_punct(bang, '!') => {
                    self.scan_attribute(attribute.stream(), &mut conditions);
                    inherited_count = conditions.len();
                }
                (_, TokenTree::Group(group)) => {
                    self.scan_tokens(group.stream(), conditions.clone(), in_attribute);
                    if group.delimiter() == Delimiter::Brace {
                        conditions.truncate(inherited_count);
                    }
                }
                (_, TokenTree::Ident(name)) if is_path_start(before, after) => {
                    self.add_mention(get_name(name), &conditions)
                }
                // Derive macros accept paths in string literals.
                ([.., TokenTree::Ident(key), _], TokenTree::Literal(text)) if in_attribute && key != "feature" => {
                    let text = text.to_string();
                    let mut words = text.split(['"', ':']).filter(|word| !word.is_empty());
                    words.next().into_iter().for_each(|word| self.add_mention(word.into(), &conditions));
                }
                _ if is_punct(token, ';') || is_punct(token, ',') => conditions.truncate(inherited_count),
                _ => {}
            }
        }
    }

    fn scan_attribute(&mut self, tokens: TokenStream, conditions: &mut Vec<Cfg>) {
        match &tokens.clone().into_iter().collect::<Vec<_>>()[..] {
            [TokenTree::Ident(name), ..] if name == "doc" => {}
            [TokenTree::Ident(name), TokenTree::Group(arguments)] if name == "cfg" => {
                conditions.extend(parse_predicates(arguments.stream()));
            }
            [TokenTree::Ident(name), TokenTree::Group(arguments)] if name == "cfg_attr" => {
                let predicate = parse_predicates(arguments.stream()).into_iter().take(1);
                self.scan_tokens(arguments.stream(), conditions.iter().cloned().chain(predicate).collect(), true);
            }
            _ => self.scan_tokens(tokens, conditions.clone(), true),
        }
    }

    fn add_mention(&mut self, name: String, conditions: &[Cfg]) {
        self.found.insert(Mention { name, condition: Cfg::all(conditions), in_doctest: self.in_doctest });
    }
}

fn is_path_start(before: &[TokenTree], after: &[TokenTree]) -> bool {
    let is_one_of = |word: &syn::Ident, words: &[&str]| words.iter().any(|candidate| word == candidate);
    match (before, after) {
        ([.., TokenTree::Ident(root), _, colon], _)
            if is_punct(colon, ':') && is_one_of(root, &["std", "core", "alloc", "crate", "self", "super"]) =>
        {
            false
        }
        ([.., TokenTree::Ident(keyword)], _) if is_one_of(keyword, &["use", "crate"]) => true,
        (_, [TokenTree::Punct(first), second, ..]) => {
            first.as_char() == ':' && first.spacing() == Spacing::Joint && is_punct(second, ':')
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cfg_condition_applies_only_to_its_item() {
        let code = r#"
            #[cfg(feature = "a")] #[macro_use] extern crate first;
            use second as other;
            #[cfg(b)] mod inner { #![cfg(c)] fn one() {} fn two() { third::call(std::time::now(), fourth) } }
            #[cfg_attr(feature = "d", derive(fifth::Trait))]
            struct Record { #[cfg(e)] #[codec(with = "sixth::bytes")] data: u8, more: ::seventh::Type }
        "#;
        let mut found = HashSet::new();
        MentionCollector { found: &mut found, in_doctest: false }.collect_mentions(code.parse().unwrap());
        let mut found: Vec<String> =
            found.iter().map(|mention| format!("{} {}", mention.name, mention.condition)).collect();
        found.sort();
        let expected = [
            r#"fifth feature="d""#,
            r#"first feature="a""#,
            "second all()",
            "seventh all()",
            "sixth e",
            "std all(b,c)",
            "third all(b,c)",
        ];
        assert_eq!(found, expected);
    }
}
