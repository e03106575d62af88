//! Generates random programs that log all side effects and drops of temporaries.

use fastrand::Rng;

/// Returns a source file that defines `pub fn run(a: i32, b: i32) -> Option<i32>`.
pub fn generate_program(seed: u64) -> String {
    let mut generator = Generator(Rng::with_seed(seed));
    let statements: String = (0..2).map(|_| generator.expand_template(STATEMENTS, 2) + "\n").collect();
    let result = generator.expand_template(NUMBERS, 2);
    format!("pub fn run(a: i32, b: i32) -> Option<i32> {{\nlet mut c = a;\n{statements}Some({result} ^ c)\n}}")
}

/// The placeholders are `N` for a number, `B` for a condition and `S` for a statement. The first three templates of
/// each list contain none.
const NUMBERS: &[&str] = &[
    "a",
    "b",
    "3",
    "N + N",
    "N - N * N",
    "(N & N)",
    "(N >> 1)",
    "-(N)",
    "crate::log_value(N)",
    "crate::DropLogger(N).get()",
    "i32::from(B)",
    "(if B { N } else { N })",
    "(match N { 0 => N, n if n > b => N, _ => N })",
    "((a ^ N) as u8 as i32)",
    "c.min(N)",
    "[a, b].iter().map(|n| n + N).rev().fold(a, |x, y| x * 2 - y)",
];
const CONDITIONS: &[&str] = &[
    "a < b",
    "b == 0",
    "c >= a",
    "(N) <= N",
    "N != N",
    "B && B",
    "B || // why\n B",
    "!(B)",
    "crate::DropLogger(N).get() > N",
    "matches!(N, 1..=3 if B)",
];
const STATEMENTS: &[&str] = &[
    "c += b;",
    "crate::log_value(c);",
    "c.checked_sub(b)?;",
    "c = N;",
    "u8::try_from(N).ok()?;",
    "c += i32::from(u8::try_from(N).ok()?) + crate::DropLogger(N).get();",
    "c -= crate::log_value(N) + crate::DropLogger(N).get();",
    "if B { S } else if B { S }",
    "if B { return Some(N); }",
    "for i in 0..3 { if B { continue; } c += i; S }",
    "if let Some(d) = crate::DropLogger(N).get().checked_add(a) { crate::log_value(d); }",
    "{ let _guard = crate::DropLogger(N); S }",
];

struct Generator(Rng);

impl Generator {
    fn expand_template(&mut self, templates: &[&str], depth: u32) -> String {
        let template = templates[if depth == 0 { self.0.usize(..3) } else { self.0.usize(1..templates.len()) }];
        let mut text = String::new();
        for (index, character) in template.char_indices() {
            let is_placeholder = !template[index + 1..].starts_with(char::is_alphabetic);
            match character {
                'N' if is_placeholder => text += &self.expand_template(NUMBERS, depth - 1),
                'B' if is_placeholder => text += &self.expand_template(CONDITIONS, depth - 1),
                'S' if is_placeholder => text += &self.expand_template(STATEMENTS, depth - 1),
                _ => text.push(character),
            }
        }
        text
    }
}
