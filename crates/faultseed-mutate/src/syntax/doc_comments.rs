//! Extracts doc comments from tokens, and code blocks from their Markdown.

use super::tokens::{get_span, is_punct};
use faultseed_model::Span;
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use std::ops::Range;

/// The documentation of one item.
pub struct DocComment {
    /// The text without its common indentation, as rustdoc reads it.
    pub markdown: String,
    /// For each line of `markdown`, its byte range there and the span of the attribute that contains it.
    pub lines: Vec<(Range<usize>, Span)>,
}

pub struct CodeBlock {
    /// The byte range in the Markdown text, including any fences.
    pub range: Range<usize>,
    /// The text after the opening fence, such as `should_panic`.
    pub info: String,
    /// The code, with rustdoc's hidden-line markers removed.
    pub code: String,
}

/// Returns the doc comments in `tokens`, including those in macro bodies.
pub fn collect_doc_comments(tokens: TokenStream) -> Vec<DocComment> {
    let (mut comments, mut lines) = (Vec::new(), Vec::new());
    let mut follows_conditional = false;
    for token in tokens {
        match &token {
            TokenTree::Group(attribute) if attribute.delimiter() == Delimiter::Bracket => {
                let Some((text, is_conditional)) = parse_doc_attribute(attribute) else {
                    comments.extend(collect_doc_comments(attribute.stream()));
                    continue;
                };
                // Consecutive `cfg_attr` docs are usually alternative opening fences, so only the first is used.
                if !(is_conditional && follows_conditional) {
                    lines.extend(split_doc_lines(&text).map(|line| (line.to_owned(), get_span(attribute))));
                }
                follows_conditional = is_conditional;
            }
            _ if is_punct(&token, '#') || is_punct(&token, '!') => {}
            _ => {
                comments.extend(join_doc_lines(std::mem::take(&mut lines)));
                follows_conditional = false;
                if let TokenTree::Group(group) = &token {
                    comments.extend(collect_doc_comments(group.stream()));
                }
            }
        }
    }
    comments.extend(join_doc_lines(lines));
    comments
}

/// Returns the text of `[doc = ".."]` or `[cfg_attr(.., doc = "..")]`, and whether it is the latter.
fn parse_doc_attribute(attribute: &Group) -> Option<(String, bool)> {
    match &attribute.stream().into_iter().collect::<Vec<_>>()[..] {
        [TokenTree::Ident(name), TokenTree::Group(arguments)] if name == "cfg_attr" => {
            Some((parse_doc_attribute(arguments)?.0, true))
        }
        [.., TokenTree::Ident(name), _, TokenTree::Literal(literal)] if name == "doc" => {
            let syn::Lit::Str(text) = syn::Lit::new(literal.clone()) else { return None };
            Some((text.value(), false))
        }
        _ => None,
    }
}

/// Splits `text` into lines, and removes the leading `*` of a block comment in which every line has one.
fn split_doc_lines(text: &str) -> impl Iterator<Item = &str> {
    let has_stars = text.lines().skip(1).map(str::trim).all(|line| line.is_empty() || line.starts_with('*'));
    text.split('\n').enumerate().map(move |(index, line)| {
        line.trim_start().strip_prefix('*').filter(|_| has_stars && index > 0).unwrap_or(line)
    })
}

/// Returns `None` if all of `lines` are blank.
fn join_doc_lines(lines: Vec<(String, Span)>) -> Option<DocComment> {
    let get_indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let indent = lines.iter().filter(|(line, _)| !line.trim().is_empty()).map(|(line, _)| get_indent(line)).min()?;
    let mut comment = DocComment { markdown: String::new(), lines: Vec::new() };
    for (line, span) in lines {
        let start = comment.markdown.len();
        comment.markdown.extend([line.get(indent..).unwrap_or_default(), "\n"]);
        comment.lines.push((start..comment.markdown.len(), span));
    }
    Some(comment)
}

/// Returns the fenced and indented code blocks of `markdown`.
pub fn extract_code_blocks(markdown: &str) -> Vec<CodeBlock> {
    let (mut blocks, mut info, mut text) = (Vec::new(), String::new(), String::new());
    for (event, range) in Parser::new_ext(markdown, Options::ENABLE_FOOTNOTES).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                text.clear();
                if let CodeBlockKind::Fenced(fence_info) = kind {
                    info = fence_info.into_string();
                }
            }
            Event::Text(fragment) => text += &fragment,
            Event::End(TagEnd::CodeBlock) => {
                let lines = text.lines().map(str::trim_start).map(|line| line.strip_prefix("# ").unwrap_or(line));
                let code = lines.collect::<Vec<_>>().join("\n");
                blocks.push(CodeBlock { range, info: std::mem::take(&mut info), code });
            }
            _ => {}
        }
    }
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_blocks_follow_commonmark_rules_within_each_item() {
        let cases: [(&str, &[&str]); 9] = [
            ("/// ```\n/// # a();\n/// b();\n/// ```\nfn f() {}", &["a();\nb();"]),
            ("/// ````\n/// ```\n/// ````\nfn f() {}", &["```"]),
            ("/// > ```\n/// > a();\n/// > ```\nfn f() {}", &["a();"]),
            ("/// Text\n///\n///     a();\nfn f() {}", &["a();"]),
            ("/// - Text\n///     continued\nfn f() {}", &[]),
            ("/// ```\n/// a();\nfn f() {}\n/// Text\nfn g() {}", &["a();"]),
            ("/**\n     * ```\n     * a();\n     * ```\n     */\nfn f() {}", &["a();"]),
            ("m! { /**\n      ```\n      a();\n      ```\n*/ }", &["a();"]),
            ("#[cfg_attr(a, doc = \"```ignore\")] #[cfg_attr(not(a), doc = \"```\")]\n/// a();\n/// ```\n", &["a();"]),
        ];
        for (source, expected) in cases {
            let comments = collect_doc_comments(source.parse().unwrap());
            let blocks = comments.iter().flat_map(|comment| extract_code_blocks(&comment.markdown));
            assert_eq!(blocks.map(|block| block.code).collect::<Vec<_>>(), expected, "{source}");
        }
    }
}
