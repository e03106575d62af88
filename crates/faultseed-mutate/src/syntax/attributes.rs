//! Parses the attributes that affect planning: `cfg` conditions, test markers, skips and module paths.

use crate::cfg::Cfg;
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;

/// The attributes that apply to everything inside an item or expression.
#[derive(Clone, Default, PartialEq, Eq, Hash, Debug)]
pub struct Attributes {
    pub conditions: Vec<Cfg>,
    pub is_test: bool,
    /// Excluded by `#[mutants::skip]`.
    pub skipped: bool,
    pub no_prelude: bool,
    pub no_std: bool,
    /// A naked function, whose body must contain only assembly.
    pub naked: bool,
}

impl Attributes {
    pub fn from_syn(attributes: &[syn::Attribute]) -> Attributes {
        let mut result = Attributes::default();
        visit_attributes(attributes, &mut |cfg_conditions, path, arguments| match path {
            "cfg" => {
                result.conditions.extend(parse_predicates(arguments).into_iter().map(
                    |condition| match cfg_conditions {
                        [] => condition,
                        _ => Cfg::Any(vec![Cfg::Not(Box::new(Cfg::all(cfg_conditions))), condition]),
                    },
                ))
            }
            "mutants::skip" | "::mutants::skip" => result.skipped = true,
            "no_implicit_prelude" => result.no_prelude = true,
            "no_std" => result.no_std = true,
            "naked" => result.naked = true,
            "unsafe" => result.naked |= arguments.to_string() == "naked",
            _ => result.is_test |= cfg_conditions.is_empty() && is_test_attribute(path),
        });
        result.is_test |= is_test_only(&result.conditions);
        result
    }

    pub fn from_condition(condition: Cfg) -> Attributes {
        let conditions = vec![condition];
        Attributes { is_test: is_test_only(&conditions), conditions, ..Attributes::default() }
    }

    /// Returns the union of `self` and `inner`, the attributes of a nested item.
    pub fn merge(&self, inner: &Attributes) -> Attributes {
        let added = inner.conditions.iter().filter(|condition| !self.conditions.contains(condition));
        Attributes {
            conditions: self.conditions.iter().chain(added).cloned().collect(),
            is_test: self.is_test || inner.is_test,
            skipped: self.skipped || inner.skipped,
            no_prelude: self.no_prelude || inner.no_prelude,
            no_std: self.no_std || inner.no_std,
            naked: self.naked || inner.naked,
        }
    }
}

fn is_test_attribute(path: &str) -> bool {
    let name = path.rsplit("::").next().unwrap_or(path);
    name.ends_with("_test")
        || matches!(name, "test" | "bench" | "rstest" | "test_case" | "test_matrix" | "quickcheck" | "proptest")
}

/// Whether one of `conditions` mentions `test` and is false when all test-related options are unset.
fn is_test_only(conditions: &[Cfg]) -> bool {
    let mentions_test = std::cell::Cell::new(false);
    let evaluate_outside_tests = |option: &str| {
        mentions_test.set(mentions_test.get() || matches!(option, "test" | "doctest"));
        let is_test_word = |word: &str| {
            matches!(word, "test" | "tests" | "testing" | "testutil" | "testutils" | "doctest" | "doc" | "docsrs")
                || matches!(word, "mock" | "mocks" | "fixture" | "fixtures" | "fuzzing" | "bench" | "kani" | "miri")
        };
        option.split(|character: char| !character.is_alphanumeric()).any(is_test_word).then_some(false)
    };
    conditions.iter().any(|condition| {
        mentions_test.set(false);
        condition.evaluate(&evaluate_outside_tests) == Some(false) && mentions_test.get()
    })
}

/// Returns the value of each `path` attribute, with the condition under which it applies.
pub fn parse_module_paths(attributes: &[syn::Attribute]) -> Vec<(Cfg, String)> {
    let mut paths = Vec::new();
    visit_attributes(attributes, &mut |cfg_conditions, name, value| {
        if let ("path", Ok(path)) = (name, syn::parse2::<syn::LitStr>(value)) {
            paths.push((Cfg::all(cfg_conditions), path.value()));
        }
    });
    paths
}

/// Whether `attribute` may be an attribute macro.
pub fn may_be_macro(attribute: &syn::Attribute) -> bool {
    let built_in = ["doc", "inline", "cold", "must_use", "cfg", "allow", "expect", "deprecated", "track_caller"];
    !built_in.iter().any(|name| attribute.path().is_ident(name))
}

/// Whether `attribute` is `macro_export`, also under `cfg_attr`.
pub fn is_macro_export(attribute: &syn::Attribute) -> bool {
    let mut is_found = false;
    visit_attributes(std::slice::from_ref(attribute), &mut |_, name, _| is_found |= name == "macro_export");
    is_found
}

/// Returns the traits that are derived unconditionally.
pub fn parse_derives(attributes: &[syn::Attribute]) -> Vec<String> {
    let mut traits = Vec::new();
    visit_attributes(attributes, &mut |cfg_conditions, name, arguments| {
        if name == "derive" && cfg_conditions.is_empty() {
            traits.extend(split_at_commas(arguments).iter().filter_map(|path| path.last()).map(ToString::to_string));
        }
    });
    traits
}

type AttributeVisitor<'a> = dyn FnMut(&[Cfg], &str, TokenStream) + 'a;

/// Calls `visitor` for each attribute with its enclosing `cfg_attr` conditions, its path, and its arguments or value.
fn visit_attributes(attributes: &[syn::Attribute], visitor: &mut AttributeVisitor<'_>) {
    for attribute in attributes.iter().filter(|attribute| !attribute.path().is_ident("doc")) {
        expand_cfg_attr(&attribute.meta.to_token_stream().into_iter().collect::<Vec<_>>(), &[], visitor);
    }
}

fn expand_cfg_attr(attribute: &[TokenTree], cfg_conditions: &[Cfg], visitor: &mut AttributeVisitor<'_>) {
    let (path, arguments) = split_path_and_arguments(attribute);
    if path != "cfg_attr" {
        return visitor(cfg_conditions, &path, arguments);
    }
    if let [condition, attributes @ ..] = &split_at_commas(arguments)[..] {
        let cfg_conditions = [cfg_conditions, &[parse_predicate(condition)]].concat();
        attributes.iter().for_each(|attribute| expand_cfg_attr(attribute, &cfg_conditions, visitor));
    }
}

fn split_path_and_arguments(tokens: &[TokenTree]) -> (String, TokenStream) {
    let mut path = String::new();
    for (index, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(group) => return (path, group.stream()),
            TokenTree::Punct(punct) if punct.as_char() == '=' => {
                return (path, tokens[index + 1..].iter().cloned().collect());
            }
            _ => path += token.to_string().trim_start_matches("r#"),
        }
    }
    (path, TokenStream::new())
}

pub fn parse_predicates(tokens: TokenStream) -> Vec<Cfg> {
    split_at_commas(tokens).iter().map(|tokens| parse_predicate(tokens)).collect()
}

/// Parses the predicate of `call`, the source text of a `cfg!` invocation.
pub fn parse_cfg_macro(call: &str) -> Option<Cfg> {
    parse_predicates(syn::parse_str::<syn::Macro>(call).ok()?.tokens).pop()
}

fn parse_predicate(tokens: &[TokenTree]) -> Cfg {
    let (name, arguments) = split_path_and_arguments(tokens);
    match name.as_str() {
        "all" | "true" => Cfg::All(parse_predicates(arguments)),
        "any" | "false" => Cfg::Any(parse_predicates(arguments)),
        "not" => Cfg::Not(Box::new(Cfg::all(&parse_predicates(arguments)))),
        _ => match syn::parse2::<syn::LitStr>(arguments) {
            Ok(value) => Cfg::Option(format!("{name}=\"{}\"", value.value())),
            Err(_) => Cfg::Option(name),
        },
    }
}

fn split_at_commas(tokens: TokenStream) -> Vec<Vec<TokenTree>> {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let parts = tokens.split(|token| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ','));
    parts.filter(|part| !part.is_empty()).map(<[TokenTree]>::to_vec).collect()
}
