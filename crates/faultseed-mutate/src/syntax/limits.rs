//! Rejects files that would exhaust memory or the stack, before they reach the parser.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};

const MAX_MEBIBYTES: usize = 8;
/// Maximum height of the syntax tree. Chains of operators or calls add levels, as brackets do.
const MAX_HEIGHT: usize = 8000;
const BRACKET_HEIGHT: usize = 16;
/// The stack size that parsing a tree of `MAX_HEIGHT` needs. Untouched stack pages use no memory.
pub const STACK_BYTES: usize = 256 << 20;

pub fn check_size(text: &str) -> Result<(), String> {
    if text.len() > MAX_MEBIBYTES << 20 { Err(format!("file size exceeds {MAX_MEBIBYTES} MiB")) } else { Ok(()) }
}

pub fn check_nesting(tokens: TokenStream) -> Result<(), String> {
    estimate_height(tokens, MAX_HEIGHT).map(drop).ok_or_else(|| {
        let brackets = MAX_HEIGHT / BRACKET_HEIGHT;
        format!("nesting exceeds {brackets} brackets, or one expression chains more than {MAX_HEIGHT} tokens")
    })
}

/// The tokens since the last separator, any of which may add a level to the tree.
#[derive(Default)]
struct TokenRun {
    length: usize,
    max_group_height: usize,
    /// A comma in generic arguments or a closure's parameters does not end the run.
    angle_depth: usize,
    in_closure_parameters: bool,
}

/// Returns an upper bound on the height of the syntax tree of `tokens`, or `None` if it exceeds `max_height`.
fn estimate_height(tokens: TokenStream, max_height: usize) -> Option<usize> {
    let (mut max_seen, mut run) = (0, TokenRun::default());
    let (mut after_block, mut in_attribute, mut joined_punct) = (false, false, None);
    for token in tokens {
        let starts_new_run = match &token {
            TokenTree::Ident(ident) => after_block && ident != "else" && ident != "as",
            TokenTree::Punct(punct) => match punct.as_char() {
                ';' => true,
                ',' => run.angle_depth == 0 && !run.in_closure_parameters,
                '>' => joined_punct == Some('='),
                '#' => after_block,
                _ => false,
            },
            _ => false,
        };
        if starts_new_run {
            run = TokenRun::default();
        }
        let was_in_attribute = std::mem::take(&mut in_attribute);
        match &token {
            TokenTree::Group(group) => {
                let inner = estimate_height(group.stream(), max_height.checked_sub(BRACKET_HEIGHT)?)?;
                run.max_group_height = run.max_group_height.max(inner + BRACKET_HEIGHT);
            }
            TokenTree::Punct(punct) => match punct.as_char() {
                '#' => in_attribute = true,
                '!' => in_attribute = was_in_attribute,
                '<' if joined_punct != Some('<') => run.angle_depth += 1,
                '<' | '>' => run.angle_depth = run.angle_depth.saturating_sub(1),
                '|' => run.in_closure_parameters = !run.in_closure_parameters,
                _ => {}
            },
            _ => {}
        }
        run.length += usize::from(!in_attribute && !was_in_attribute);
        max_seen = max_seen.max(run.length + run.max_group_height);
        if max_seen > max_height {
            return None;
        }
        after_block = matches!(&token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
        joined_punct = match &token {
            TokenTree::Punct(punct) if punct.spacing() == Spacing::Joint => Some(punct.as_char()),
            _ => None,
        };
    }
    Some(max_seen)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn height_estimate_counts_tokens_that_can_nest() {
        for (code, expected) in [
            ("a + b", 3),
            ("a + b; c", 3),
            ("a + b, c + d", 4),
            ("a < b, c > d, e", 7),
            ("a << b, c + d", 4),
            ("a < b > c, d", 5),
            ("|a, b| c, d", 6),
            ("a + b => c + d + e", 6),
            ("a + b -> c", 6),
            ("(a + b) + c", 22),
            ("[[a]]", 35),
            ("{} a + b + c", 17),
            ("{} + b", 19),
            ("{} else {} as b", 21),
            ("() a", 18),
            ("{} #[a] b", 18),
            ("a #[b] #![c] d", 19),
            ("a ! b", 3),
        ] {
            let height = |max_height| estimate_height(code.parse().unwrap(), max_height);
            assert_eq!((height(expected), height(expected - 1)), (Some(expected), None), "{code}");
        }
    }

    #[test]
    fn size_limit_is_eight_mebibytes() {
        assert_eq!(check_size(&" ".repeat(8 << 20)), Ok(()));
        assert_eq!(check_size(&" ".repeat((8 << 20) + 1)).unwrap_err(), "file size exceeds 8 MiB");
    }
}
