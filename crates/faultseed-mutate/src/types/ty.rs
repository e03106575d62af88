//! The representation of a type.

#[derive(Clone, Default, PartialEq, Eq, Hash, Debug)]
pub enum Ty {
    #[default]
    Unknown,
    /// An unresolved path with its type arguments. `SymbolTable` resolves it to one of the next four variants.
    Named(Vec<String>, Vec<Ty>),
    /// A primitive or standard library type. Every standard iterator is represented as `Iterator<Item>`.
    Std(&'static str, Vec<Ty>),
    /// A workspace type, by its index in the `SymbolTable`.
    Defined(usize, Vec<Ty>),
    Parameter(String),
    /// A type that is defined outside the workspace, or that could not be resolved.
    Foreign(String),
    /// The flag is set for a mutable reference.
    Reference(bool, Box<Ty>),
    Slice(Box<Ty>),
    /// The element type and the source text of the length.
    Array(Box<Ty>, String),
    Tuple(Vec<Ty>),
    /// A thin raw pointer, which can be null.
    Pointer,
    Never,
    /// `impl Trait`.
    ImplTrait,
    /// `dyn Trait`.
    DynTrait(String),
}

pub(super) const UNSIGNED: [&str; 6] = ["u8", "u16", "u32", "u64", "u128", "usize"];
pub(super) const SIGNED: [&str; 6] = ["i8", "i16", "i32", "i64", "i128", "isize"];

impl Ty {
    pub const UNIT: Ty = Ty::Tuple(Vec::new());
    pub const BOOL: Ty = Ty::from_name("bool");
    pub const USIZE: Ty = Ty::from_name("usize");
    /// The type of an integer literal without a suffix.
    pub const INTEGER: Ty = Ty::from_name("{integer}");
    pub const FLOAT: Ty = Ty::from_name("{float}");

    pub const fn from_name(name: &'static str) -> Ty {
        Ty::Std(name, Vec::new())
    }

    pub fn wrap_in(self, name: &'static str) -> Ty {
        Ty::Std(name, vec![self])
    }

    pub fn into_reference(self, mutable: bool) -> Ty {
        Ty::Reference(mutable, Box::new(self))
    }

    /// Returns the name of a standard type, or an empty string for any other type.
    pub fn std_name(&self) -> &'static str {
        if let Ty::Std(name, _) = self { name } else { "" }
    }

    pub fn parts(&self) -> &[Ty] {
        match self {
            Ty::Named(_, parts) | Ty::Std(_, parts) | Ty::Defined(_, parts) | Ty::Tuple(parts) => parts,
            Ty::Reference(_, inner) | Ty::Slice(inner) | Ty::Array(inner, _) => std::slice::from_ref(inner),
            _ => &[],
        }
    }

    pub fn get_part(&self, index: usize) -> Ty {
        self.parts().get(index).cloned().unwrap_or_default()
    }

    pub fn map_parts(&self, mut transform: impl FnMut(&Ty) -> Ty) -> Ty {
        let mut changed = self.clone();
        let parts = match &mut changed {
            Ty::Named(_, parts) | Ty::Std(_, parts) | Ty::Defined(_, parts) | Ty::Tuple(parts) => &mut parts[..],
            Ty::Reference(_, inner) | Ty::Slice(inner) | Ty::Array(inner, _) => std::slice::from_mut(&mut **inner),
            _ => &mut [],
        };
        parts.iter_mut().for_each(|part| *part = transform(part));
        changed
    }

    /// Whether `self` or any type nested in it satisfies `predicate`.
    pub fn contains(&self, predicate: &impl Fn(&Ty) -> bool) -> bool {
        predicate(self) || self.parts().iter().any(|part| part.contains(predicate))
    }

    pub fn strip_references(&self) -> &Ty {
        if let Ty::Reference(_, inner) = self { inner.strip_references() } else { self }
    }

    /// Whether the type contains no unknown, opaque or unsuffixed literal type.
    pub fn is_fully_known(&self) -> bool {
        !self
            .contains(&|part| matches!(part, Ty::Unknown | Ty::ImplTrait) || *part == Ty::INTEGER || *part == Ty::FLOAT)
    }

    pub fn is_unsigned(&self) -> bool {
        UNSIGNED.contains(&self.std_name())
    }

    pub fn is_signed(&self) -> bool {
        SIGNED.contains(&self.std_name())
    }

    pub fn is_integer(&self) -> bool {
        self.is_unsigned() || self.is_signed() || *self == Ty::INTEGER
    }

    /// Returns the width of an integer type. `usize` and `isize` are assumed to have 64 bits.
    pub fn bit_width(&self) -> Option<u32> {
        self.std_name().strip_prefix(['u', 'i'])?.replace("size", "64").parse().ok()
    }

    pub fn is_float(&self) -> bool {
        matches!(self.std_name(), "f32" | "f64" | "{float}")
    }

    pub fn is_number(&self) -> bool {
        self.is_integer() || self.is_float()
    }

    /// Whether the runtime's `Scalar` probes accept values of this type.
    pub fn is_scalar(&self) -> bool {
        self.is_number() || matches!(self.std_name(), "char" | "Duration")
    }

    /// Fills the unknown parts of `self` from `other`.
    pub fn unify(self, other: &Ty) -> Ty {
        match (&self, other) {
            (_, Ty::Unknown) if self != Ty::Never => self,
            (Ty::Unknown, Ty::Never) => self,
            (Ty::Unknown | Ty::Never, _) => other.clone(),
            _ if self == Ty::INTEGER && other.is_integer() || self == Ty::FLOAT && other.is_float() => other.clone(),
            _ if std::mem::discriminant(&self) == std::mem::discriminant(other)
                && self.std_name() == other.std_name() =>
            {
                let mut others = other.parts().iter();
                self.map_parts(|part| part.clone().unify(others.next().unwrap_or(&Ty::Unknown)))
            }
            _ => self,
        }
    }
}
