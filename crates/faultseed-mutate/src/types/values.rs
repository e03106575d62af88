//! Generates simple values of a type, to replace computed values.

use super::{Signature, SymbolTable, Ty, TypeShape, stdlib};
use crate::syntax::strip_whitespace;

/// Maximum number of values per type. It bounds the Cartesian product for tuples.
const MAX_VALUES: usize = 9;

#[derive(Clone)]
pub struct ReplacementValue {
    pub text: String,
    /// The same value as cargo-mutants prints it.
    pub mutants_text: String,
    /// The expression is valid in a `const fn`.
    pub is_constant: bool,
}

impl ReplacementValue {
    fn from_const(text: &str) -> ReplacementValue {
        ReplacementValue { text: text.to_owned(), mutants_text: text.to_owned(), is_constant: true }
    }

    fn from_non_const(text: &str) -> ReplacementValue {
        ReplacementValue { is_constant: false, ..ReplacementValue::from_const(text) }
    }

    pub fn empty_iterator() -> ReplacementValue {
        ReplacementValue::from_non_const("core::iter::empty()").with_mutants_text("::std::iter::empty()")
    }

    /// Whether `source` is an expression for this value.
    pub fn matches_source(&self, source: &str) -> bool {
        let source = source.trim_start_matches("return ").trim_end_matches(';');
        let is_default = |text: &str| text.ends_with("::default()") || text.ends_with("::new()") || text == "vec![]";
        source.len() < 200
            && (strip_whitespace(source) == strip_whitespace(&self.text)
                || is_default(&self.text) && is_default(source) && !source.contains(' '))
    }

    fn with_mutants_text(self, mutants_text: &str) -> ReplacementValue {
        ReplacementValue { mutants_text: mutants_text.to_owned(), ..self }
    }

    /// Substitutes this value for the first `§` in `template`.
    fn insert_into(&self, template: &ReplacementValue) -> ReplacementValue {
        let fill = |template: &str, inner: &str| template.replacen('§', inner, 1);
        ReplacementValue {
            text: fill(&template.text, &self.text),
            mutants_text: fill(&template.mutants_text, &self.mutants_text),
            is_constant: self.is_constant && template.is_constant,
        }
    }
}

/// Generates values that are valid in the body of `function`.
pub struct ValueGenerator<'a> {
    pub table: &'a SymbolTable<'a>,
    pub file: usize,
    pub function: &'a Signature,
    pub no_std: bool,
    /// In an inline module, the file's imports may be out of scope.
    pub in_inline_module: bool,
}

impl ValueGenerator<'_> {
    /// Returns values of `ty`, simplest first. Their cargo-mutants names derive from `unresolved`, the type as
    /// declared.
    pub fn generate_values(&self, ty: &Ty, unresolved: &Ty) -> Vec<ReplacementValue> {
        if !ty.is_fully_known() {
            return Vec::new();
        }
        let mut values = self.generate_named_values(ty, unresolved);
        values.retain(|value| value.is_constant || !self.function.is_const);
        values
    }

    /// Returns an expression of the error type `ty`, if one can be constructed generically.
    pub fn generate_error(&self, ty: &Ty) -> Option<String> {
        let text = match ty {
            Ty::Std("io::Error", _) if !self.no_std => "std::io::ErrorKind::Other.into()",
            Ty::Std("Box", parts) if parts.first() == Some(&Ty::DynTrait("Error".to_owned())) => "\"xyzzy\".into()",
            _ => return self.generate_values(ty, &Ty::Unknown).pop().map(|value| value.text),
        };
        (!self.function.is_const).then(|| text.to_owned())
    }

    fn generate_named_values(&self, ty: &Ty, unresolved: &Ty) -> Vec<ReplacementValue> {
        let Ty::Named(path, arguments) = unresolved else { return self.generate_for_type(ty, unresolved) };
        // cargo-mutants resolves no aliases, and uses `Default::default()` for a type that it does not know.
        let mutants_text = match path.last().is_some_and(|name| name == ty.std_name()) {
            true if arguments.is_empty() && ty.std_name() == "Result" => "Ok(Default::default())",
            true => return self.generate_for_type(ty, unresolved),
            false if arguments.is_empty() => "Default::default()",
            false => return self.generate_for_type(ty, &Ty::Unknown),
        };
        self.generate_for_type(ty, &Ty::Unknown)
            .into_iter()
            .map(|value| value.with_mutants_text(mutants_text))
            .collect()
    }

    fn generate_for_type(&self, ty: &Ty, unresolved: &Ty) -> Vec<ReplacementValue> {
        let constants = |texts: &[&str]| texts.iter().map(|text| ReplacementValue::from_const(text)).collect();
        let wrap_values = |template: ReplacementValue| {
            self.generate_named_values(&ty.get_part(0), &unresolved.get_part(0))
                .iter()
                .map(|inner| inner.insert_into(&template))
                .collect::<Vec<_>>()
        };
        let mut values = match ty {
            Ty::Std("bool", _) => constants(&["false", "true"]),
            _ if ty.is_unsigned() => constants(&["0", "1"]),
            _ if ty.is_signed() => constants(&["0", "1", "-1"]),
            _ if ty.is_float() => constants(&["0.0", "1.0", "-1.0"]),
            Ty::Std("char", _) => vec![ReplacementValue::from_const("'\\0'").with_mutants_text("Default::default()")],
            Ty::Std("String", _) => vec![
                self.generate_empty("String", "String::new()"),
                ReplacementValue::from_non_const("\"xyzzy\".into()"),
            ],
            Ty::Std("Option", _) => {
                [constants(&["None"]), wrap_values(ReplacementValue::from_const("Some(§)"))].concat()
            }
            Ty::Std("Result", _) => wrap_values(ReplacementValue::from_const("Ok(§)")),
            // An array in a collection is not coerced to a slice.
            Ty::Std("Vec", parts) if self.no_std && parts.iter().any(contains_slice) => {
                vec![self.generate_empty("Vec", "vec![]")]
            }
            Ty::Std("Vec", _) => {
                let singleton = ReplacementValue::from_non_const(if self.no_std { "[§].into()" } else { "vec![§]" })
                    .with_mutants_text("vec![§]");
                [vec![self.generate_empty("Vec", "vec![]")], wrap_values(singleton)].concat()
            }
            Ty::Std("Cow", parts) if parts.first() == Some(&Ty::from_name("str")) => ["\"\"", "\"xyzzy\""]
                .map(|text| {
                    ReplacementValue::from_non_const(&format!("{text}.into()"))
                        .with_mutants_text(&format!("Cow::Borrowed({text})"))
                })
                .to_vec(),
            Ty::Std("Box", _) if !self.no_std => wrap_values(ReplacementValue::from_non_const("Box::new(§)")),
            Ty::Std(name @ ("Rc" | "Arc" | "Cell" | "RefCell" | "Mutex"), _) if self.is_nameable(name, ty) => {
                wrap_values(ReplacementValue::from_non_const(&format!("{name}::new(§)")))
            }
            Ty::Std("NonZero", _) => {
                vec![ReplacementValue::from_non_const("core::convert::TryInto::try_into(1).unwrap()")]
            }
            Ty::Pointer => {
                vec![ReplacementValue::from_const("core::ptr::null_mut()").with_mutants_text("Default::default()")]
            }
            Ty::Std("Ordering", _) => vec![ReplacementValue::from_const("core::cmp::Ordering::Equal")],
            Ty::Std(name, _) if stdlib::is_collection(name) && self.table.has_default(ty) => {
                self.generate_collections(name, ty)
            }
            Ty::Reference(mutable, inner) => self.generate_references(*mutable, inner, &unresolved.get_part(0)),
            Ty::Array(_, length) if !length.is_empty() && self.table.is_copy(ty) => {
                wrap_values(ReplacementValue::from_const(&format!("[§; {length}]")))
            }
            Ty::Tuple(parts) => self.generate_tuples(parts, unresolved),
            _ if self.table.has_default(ty) && self.table.is_called_by_default(ty, &self.function.name) => Vec::new(),
            _ if self.table.has_default(ty) => vec![ReplacementValue::from_non_const("Default::default()")],
            Ty::Parameter(name) if self.function.has_default_bound(name) => {
                vec![ReplacementValue::from_non_const("Default::default()")]
            }
            Ty::Defined(id, _) => self.generate_first_variant(ty, *id).into_iter().collect(),
            _ => Vec::new(),
        };
        values.truncate(MAX_VALUES);
        values
    }

    fn is_nameable(&self, name: &str, ty: &Ty) -> bool {
        !self.in_inline_module && self.table.is_nameable(self.file, name, ty)
    }

    fn generate_empty(&self, name: &str, mutants_text: &str) -> ReplacementValue {
        if self.no_std {
            ReplacementValue::from_non_const("Default::default()")
        } else {
            ReplacementValue::from_const(&format!("{name}::new()"))
        }
        .with_mutants_text(mutants_text)
    }

    fn generate_collections(&self, name: &str, ty: &Ty) -> Vec<ReplacementValue> {
        let singleton = ReplacementValue::from_non_const("core::iter::once(§).collect()")
            .with_mutants_text(&format!("{name}::from_iter([§])"));
        let elements = if contains_slice(ty) {
            Vec::new()
        } else {
            self.generate_named_values(&stdlib::infer_item_type(ty), &Ty::Unknown)
        };
        let empty = ReplacementValue::from_non_const("Default::default()").with_mutants_text(&format!("{name}::new()"));
        std::iter::once(empty).chain(elements.iter().map(|element| element.insert_into(&singleton))).collect()
    }

    fn generate_references(&self, mutable: bool, inner: &Ty, unresolved: &Ty) -> Vec<ReplacementValue> {
        let leaked = |value: &ReplacementValue, constant: &str, computed: &str| {
            // Only a constant without calls is promoted to a static.
            let is_promoted = !mutable && value.is_constant && !value.text.contains("::new");
            let template = if is_promoted {
                ReplacementValue::from_const(constant)
            } else {
                ReplacementValue::from_non_const(computed)
            };
            (is_promoted || !self.no_std).then(|| value.insert_into(&template.with_mutants_text(computed)))
        };
        match inner {
            Ty::Std("str", _) if !mutable => {
                vec![ReplacementValue::from_const("\"\""), ReplacementValue::from_const("\"xyzzy\"")]
            }
            Ty::Slice(element) => {
                let empty = ReplacementValue::from_const(if mutable { "&mut []" } else { "&[]" })
                    .with_mutants_text("Vec::leak(Vec::new())");
                let elements = self.generate_named_values(element, &unresolved.get_part(0));
                let others = elements.iter().filter_map(|element| leaked(element, "&[§]", "Vec::leak(vec![§])"));
                std::iter::once(empty).chain(others).collect()
            }
            _ => self
                .generate_named_values(inner, unresolved)
                .iter()
                .filter_map(|value| leaked(value, "&§", "Box::leak(Box::new(§))"))
                .collect(),
        }
    }

    fn generate_tuples(&self, parts: &[Ty], unresolved: &Ty) -> Vec<ReplacementValue> {
        let placeholders = vec!["§"; parts.len()].join(", ") + if parts.len() == 1 { "," } else { "" };
        parts.iter().enumerate().fold(
            vec![ReplacementValue::from_const(&format!("({placeholders})"))],
            |tuples, (index, part)| {
                let values = self.generate_named_values(part, &unresolved.get_part(index));
                tuples
                    .iter()
                    .flat_map(|tuple| values.iter().map(|value| value.insert_into(tuple)))
                    .take(MAX_VALUES)
                    .collect()
            },
        )
    }

    fn generate_first_variant(&self, ty: &Ty, id: usize) -> Option<ReplacementValue> {
        let definition = self.table.get_definition(id);
        let TypeShape::Enum(variants) = &definition.shape else { return None };
        let (variant, _) = variants.iter().find(|(name, fields)| fields.is_none() && !name.starts_with('_'))?;
        self.is_nameable(&definition.name, ty)
            .then(|| ReplacementValue::from_const(&format!("{}::{variant}", definition.name)))
    }
}

fn contains_slice(ty: &Ty) -> bool {
    ty.contains(&|part| matches!(part, Ty::Slice(_)))
}
