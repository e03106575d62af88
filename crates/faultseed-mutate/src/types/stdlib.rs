//! A model of the standard library: type names, method signatures and side effects.

use super::ty::{SIGNED, Ty, UNSIGNED};

impl Ty {
    /// Strips references and smart pointers, as a method call or field access does.
    pub fn auto_deref(&self) -> &Ty {
        match self.strip_references() {
            Ty::Std(name, parts) if is_smart_pointer(name) && !parts.is_empty() => parts[0].auto_deref(),
            other => other,
        }
    }

    /// Whether `auto_deref` runs no user-defined code. `Cow` calls the `Borrow` impl of its owned type.
    pub fn has_std_auto_deref(&self) -> bool {
        match self.strip_references() {
            cow @ Ty::Std("Cow", _) => cow.has_only_std_values(),
            Ty::Std(name, parts) if is_smart_pointer(name) => parts.first().is_some_and(Ty::has_std_auto_deref),
            _ => true,
        }
    }

    /// Whether the type consists of primitives and standard containers, whose operators run no user-defined code.
    pub fn has_only_std_values(&self) -> bool {
        !self.contains(&|part| !part.is_std_value())
    }

    /// Like `has_only_std_values`, but ignores the type arguments.
    pub(super) fn is_std_value(&self) -> bool {
        match self {
            // The operators of `Rc`, `Arc` and the guards are pure, but moving such a value is observable.
            Ty::Std(name, _) => !is_one_of(name, "Iterator Future io::Error") && !has_significant_drop(name),
            Ty::Reference(..) | Ty::Slice(_) | Ty::Array(..) | Ty::Tuple(_) | Ty::Pointer | Ty::Never => true,
            _ => false,
        }
    }

    pub fn is_sequence(&self) -> bool {
        matches!(self, Ty::Slice(_) | Ty::Array(..) | Ty::Std("Vec" | "VecDeque" | "str" | "String", _))
    }
}

/// Whether `name` is in the space-separated list `words`.
pub fn is_one_of(name: &str, words: &str) -> bool {
    find_word(name, words).is_some()
}

fn find_word<'a>(name: &str, words: &'a str) -> Option<&'a str> {
    let (bytes, mut starts) = (words.as_bytes(), words.match_indices(name));
    let is_word_boundary =
        |index: Option<usize>| index.and_then(|index| bytes.get(index)).is_none_or(|byte| *byte == b' ');
    starts
        .find(|(index, _)| {
            !name.is_empty() && is_word_boundary(index.checked_sub(1)) && is_word_boundary(Some(index + name.len()))
        })
        .map(|(_, word)| word)
}

const COLLECTIONS: &str = "Vec VecDeque LinkedList BinaryHeap HashSet BTreeSet HashMap BTreeMap";
const GUARDS: &str = "MutexGuard RwLockReadGuard RwLockWriteGuard Ref RefMut";
const OTHER_TYPES: &str = "Option Result String Box Rc Arc Cow Cell RefCell Mutex RwLock Duration Instant SystemTime \
    Ordering PathBuf Path OsString OsStr CString Range NonNull NonZero File Formatter PhantomData Wrapping";
/// Iterator methods that return another iterator.
const ADAPTERS: &str = "map filter filter_map flat_map flatten rev skip take skip_while take_while map_while step_by \
    chain zip enumerate cloned copied peekable fuse inspect scan cycle by_ref into_iter";
/// Iterator methods whose result type does not contain the iterator's type.
const CONSUMERS: &str = "collect count sum product fold try_fold for_each try_for_each any all find find_map position \
    next nth last min max min_by max_by min_by_key max_by_key reduce unzip partition";
const PURE_FUNCTIONS: &str = "len is_empty is_some is_none is_ok is_err is_null is_nan is_finite is_infinite is_power_of_two \
    is_char_boundary is_sign_negative is_sign_positive is_ascii is_ascii_digit is_ascii_hexdigit is_ascii_alphabetic \
    is_ascii_alphanumeric is_ascii_whitespace is_ascii_lowercase is_ascii_uppercase is_ascii_punctuation \
    is_ascii_graphic is_ascii_control is_digit is_alphabetic is_alphanumeric is_numeric is_whitespace is_lowercase \
    is_uppercase is_control starts_with ends_with eq_ignore_ascii_case as_bytes as_str as_slice as_ptr first \
    len_utf8 capacity abs trim trim_start trim_end count_ones leading_zeros trailing_zeros wrapping_add wrapping_sub \
    saturating_add saturating_sub checked_add checked_sub checked_mul size_of";

pub fn find_primitive(name: &str) -> Option<&'static str> {
    UNSIGNED.into_iter().chain(SIGNED).chain(["f32", "f64", "bool", "char", "str"]).find(|known| *known == name)
}

/// Returns the standard type that the path `qualifiers::name` may refer to.
pub fn resolve_type_name(qualifiers: &[String], name: &str) -> Option<&'static str> {
    let module = qualifiers.last().map_or("", String::as_str);
    match (module, name) {
        ("fmt", "Result") => Some("fmt::Result"),
        ("fmt", "Error") => Some("fmt::Error"),
        ("io", "Result") => Some("io::Result"),
        ("io", "Error") => Some("io::Error"),
        ("atomic", _) => None,
        (_, "Result") => Some("Result"),
        // `use std::str` imports a module, and does not shadow the primitive type.
        _ if find_primitive(name).is_some() => find_primitive(name),
        ("", _) => find_word(name, "Option String Vec Box"),
        _ if !is_one_of(&qualifiers[0], "std core alloc") => None,
        _ if name.starts_with("NonZero") => Some("NonZero"),
        _ => [COLLECTIONS, GUARDS, OTHER_TYPES].into_iter().find_map(|words| find_word(name, words)),
    }
}

pub fn instantiate_type(name: &'static str, arguments: Vec<Ty>) -> Ty {
    let first = arguments.first().cloned();
    let foreign = || Ty::Foreign(String::new());
    match name {
        "fmt::Result" => Ty::Std("Result", vec![Ty::UNIT, Ty::from_name("fmt::Error")]),
        "io::Result" => Ty::Std("Result", vec![first.unwrap_or_default(), Ty::from_name("io::Error")]),
        "Result" if arguments.len() < 2 => Ty::Std("Result", vec![first.unwrap_or_else(foreign), foreign()]),
        _ => Ty::Std(name, arguments),
    }
}

pub fn is_collection(name: &str) -> bool {
    is_one_of(name, COLLECTIONS)
}

pub fn is_smart_pointer(name: &str) -> bool {
    matches!(name, "Box" | "Rc" | "Arc" | "Cow") || is_one_of(name, GUARDS)
}

pub fn has_significant_drop(name: &str) -> bool {
    matches!(name, "File" | "Rc" | "Arc") || is_one_of(name, GUARDS)
}

pub fn is_adapter(method: &str) -> bool {
    is_one_of(method, ADAPTERS)
}

pub fn is_consumer(method: &str) -> bool {
    is_one_of(method, CONSUMERS)
}

/// Whether the result of `method` is, or contains, the payload of its receiver.
pub fn is_unwrapping(method: &str) -> bool {
    is_one_of(
        method,
        "unwrap expect unwrap_or unwrap_or_else unwrap_or_default ok ok_or ok_or_else map_err and_then or_else",
    )
}

/// Whether `method` takes its receiver by value, so that no temporary remains.
pub fn consumes_receiver(method: &str) -> bool {
    method.starts_with("into")
        || is_adapter(method) && method != "by_ref"
        || is_unwrapping(method)
        || is_one_of(method, "collect count sum product fold for_each map_or map_or_else min max")
}

pub fn is_pure_function(function: &str) -> bool {
    is_one_of(function, PURE_FUNCTIONS)
}

/// Whether `method` is an inherent method of `receiver` that is pure if its arguments have only standard values.
pub fn is_pure_method(receiver: &Ty, method: &str) -> bool {
    let compares_elements = |methods| is_one_of(method, methods) && receiver.has_only_std_values();
    match receiver {
        Ty::Std("Option", _) => is_one_of(method, "is_some is_none"),
        Ty::Std("Result", _) => is_one_of(method, "is_ok is_err"),
        Ty::Std("Range", _) => compares_elements("contains is_empty"),
        Ty::Pointer => method == "is_null",
        Ty::Std("str" | "String", _) => is_one_of(
            method,
            "len is_empty contains starts_with ends_with get is_ascii is_char_boundary eq_ignore_ascii_case as_bytes \
            as_str as_ptr trim trim_start trim_end",
        ),
        Ty::Slice(_) | Ty::Array(..) | Ty::Std("Vec", _) => {
            is_one_of(method, "len is_empty first last get as_ptr")
                || compares_elements("contains starts_with ends_with")
        }
        Ty::Std(name, _) if is_collection(name) => {
            is_one_of(method, "len is_empty") || compares_elements("contains contains_key get")
        }
        _ => receiver.is_scalar() && is_pure_function(method) && !is_one_of(method, "len is_empty is_null"),
    }
}

/// Whether `function` can have a side effect through a shared reference, a closure or a user-defined trait impl.
pub fn has_side_effect(function: &str) -> bool {
    is_adapter(function)
        || is_consumer(function)
        || function.starts_with("fetch_")
        || is_one_of(
            function,
            "set store swap replace update send recv lock read write borrow_mut clone eq cmp hash \
            partial_cmp fmt contains contains_key get get_or_init flush peek pop insert remove default from into",
        )
}

pub fn is_diverging(function: &str) -> bool {
    is_one_of(function, "exit abort unreachable_unchecked resume_unwind handle_alloc_error panic_any")
}

/// Returns the item type of an iteration over `ty`.
pub fn infer_item_type(ty: &Ty) -> Ty {
    match ty {
        Ty::Reference(_, inner) if inner.std_name() == "Iterator" => inner.get_part(0),
        Ty::Reference(mutable, _) => match ty.auto_deref() {
            map @ Ty::Std("HashMap" | "BTreeMap", _) => {
                Ty::Tuple(vec![map.get_part(0).into_reference(false), map.get_part(1).into_reference(*mutable)])
            }
            Ty::Unknown | Ty::Defined(..) | Ty::Foreign(_) | Ty::Parameter(_) => Ty::Unknown,
            other => infer_item_type(other).into_reference(*mutable),
        },
        Ty::Std("HashMap" | "BTreeMap", _) => Ty::Tuple(vec![ty.get_part(0), ty.get_part(1)]),
        Ty::Slice(_) | Ty::Array(..) | Ty::Std("Iterator" | "Range" | "Option", _) => ty.get_part(0),
        Ty::Std(name, _) if is_collection(name) => ty.get_part(0),
        _ => Ty::Unknown,
    }
}

/// Returns the type of argument `index` of `method`. For a closure, returns the type of its first parameter.
pub fn infer_argument_type(receiver: &Ty, method: &str, index: usize) -> Ty {
    let target = receiver.auto_deref();
    match (target.std_name(), method, index) {
        ("Vec" | "VecDeque" | "BinaryHeap", "push" | "push_back" | "push_front", 0)
        | ("Option" | "Result", "unwrap_or" | "map" | "and_then" | "is_some_and", 0)
        | ("Option" | "Result", "map_or" | "map_or_else", 1)
        | ("Cell", "set" | "replace", 0) => target.get_part(0),
        ("HashMap" | "BTreeMap", "insert", 1) => target.get_part(1),
        ("Iterator" | "Range" | "Option", "filter" | "find" | "skip_while" | "take_while", 0) => {
            infer_item_type(target).into_reference(false)
        }
        ("Iterator" | "Range", "map" | "filter_map" | "flat_map" | "any" | "all" | "position" | "for_each", 0) => {
            infer_item_type(target)
        }
        _ if target.is_number() && (is_one_of(method, "min max clamp") || is_arithmetic(method)) => target.clone(),
        _ => Ty::Unknown,
    }
}

fn is_arithmetic(method: &str) -> bool {
    method.rsplit_once('_').is_some_and(|(_, operation)| is_one_of(operation, "add sub mul div rem"))
}

/// Returns the result type of `method` on a standard type. `last_argument` is the type of the last argument, or its
/// return type if that is a closure.
pub fn infer_method_result(receiver: &Ty, method: &str, last_argument: &Ty) -> Ty {
    let target = receiver.auto_deref();
    let specific = match target {
        Ty::Std("Option" | "Result", _) => infer_fallible_method(target, method, last_argument),
        Ty::Std("Iterator" | "Range", _) => infer_iterator_method(infer_item_type(target), method, last_argument),
        Ty::Std("str" | "String", _) => infer_string_method(method),
        _ if target.is_number() => infer_number_method(target, method),
        Ty::Slice(_) | Ty::Array(..) => infer_collection_method(receiver, method, last_argument),
        Ty::Std(name, _) if is_collection(name) => infer_collection_method(receiver, method, last_argument),
        Ty::Std("Cell", _) if is_one_of(method, "get replace take") => Some(target.get_part(0)),
        Ty::Std("RefCell", _) if method.starts_with("borrow") => Some(target.get_part(0).wrap_in("RefMut")),
        Ty::Std("Mutex" | "RwLock", _) if is_one_of(method, "lock read write") => {
            Some(Ty::Std("Result", vec![target.get_part(0).wrap_in("MutexGuard"), Ty::Unknown]))
        }
        Ty::Std("Formatter", _) if method.starts_with("write_") || method == "pad" => {
            Some(instantiate_type("fmt::Result", vec![]))
        }
        Ty::Pointer if is_one_of(method, "add sub offset cast wrapping_add wrapping_sub") => Some(Ty::Pointer),
        _ => None,
    };
    specific.unwrap_or_else(|| infer_by_method_name(receiver, method, last_argument))
}

/// Infers the result type from the name of `method` alone, where the naming convention is reliable.
fn infer_by_method_name(receiver: &Ty, method: &str, last_argument: &Ty) -> Ty {
    let text = || Ty::from_name("str").into_reference(false);
    match method {
        "clone" => receiver.strip_references().clone(),
        "len" | "count" | "capacity" | "len_utf8" => Ty::USIZE,
        "to_string" => Ty::from_name("String"),
        "as_str" => text(),
        "as_bytes" => Ty::Slice(Box::new(Ty::from_name("u8"))).into_reference(false),
        "as_ptr" | "as_mut_ptr" => Ty::Pointer,
        "cmp" | "then_with" => Ty::from_name("Ordering"),
        "partial_cmp" => Ty::from_name("Ordering").wrap_in("Option"),
        "chars" | "bytes" | "char_indices" if *receiver.auto_deref() == Ty::Unknown => {
            infer_string_method(method).unwrap_or_default()
        }
        "iter" | "iter_mut" | "into_iter" | "enumerate" | "rev" | "zip" => Ty::Unknown.wrap_in("Iterator"),
        "min" | "max" | "unwrap_or" | "saturating_sub" | "saturating_add" if last_argument.is_number() => {
            last_argument.clone()
        }
        "to_ascii_lowercase" | "to_ascii_uppercase" if receiver.auto_deref().is_scalar() => {
            receiver.auto_deref().clone()
        }
        "elapsed" | "duration_since" if receiver.auto_deref().std_name() == "Instant" => Ty::from_name("Duration"),
        _ if method.starts_with("is_") || method.starts_with("has_") => Ty::BOOL,
        _ if is_one_of(method, "contains contains_key starts_with ends_with any all eq ne eq_ignore_ascii_case") => {
            Ty::BOOL
        }
        _ => Ty::Unknown,
    }
}

fn infer_fallible_method(ty: &Ty, method: &str, last_argument: &Ty) -> Option<Ty> {
    let with_payload = |value: Ty| {
        let mut value = Some(value);
        ty.map_parts(|part| value.take().unwrap_or_else(|| part.clone()))
    };
    Some(match method {
        "unwrap" | "expect" | "unwrap_or_default" | "unwrap_unchecked" => ty.get_part(0),
        "unwrap_or" | "unwrap_or_else" => ty.get_part(0).unify(last_argument),
        "take" | "replace" | "or" | "or_else" | "filter" => ty.clone(),
        "as_ref" | "as_mut" => with_payload(ty.get_part(0).into_reference(method == "as_mut")),
        "copied" | "cloned" => with_payload(ty.get_part(0).strip_references().clone()),
        "map" => with_payload(last_argument.clone()),
        "and_then" => with_payload(last_argument.get_part(0)),
        "map_or" | "map_or_else" => last_argument.clone(),
        "ok" => ty.get_part(0).wrap_in("Option"),
        "ok_or" | "ok_or_else" | "map_err" => Ty::Std("Result", vec![ty.get_part(0), last_argument.clone()]),
        _ => return None,
    })
}

fn infer_iterator_method(element: Ty, method: &str, last_argument: &Ty) -> Option<Ty> {
    let iterator_over = |element: Ty| element.wrap_in("Iterator");
    Some(match method {
        "map" => iterator_over(last_argument.clone()),
        "filter_map" | "map_while" | "flat_map" | "scan" => iterator_over(infer_item_type(last_argument)),
        "flatten" => iterator_over(infer_item_type(&element)),
        "enumerate" => iterator_over(Ty::Tuple(vec![Ty::USIZE, element])),
        "zip" => iterator_over(Ty::Tuple(vec![element, infer_item_type(last_argument)])),
        "cloned" | "copied" => iterator_over(element.strip_references().clone()),
        "position" | "rposition" => Ty::USIZE.wrap_in("Option"),
        "sum" | "product" if element.strip_references().is_number() => element.strip_references().clone(),
        "peek" => element.into_reference(false).wrap_in("Option"),
        _ if is_adapter(method) => iterator_over(element),
        _ if is_one_of(method, "next next_back nth last find min max min_by max_by min_by_key max_by_key") => {
            element.wrap_in("Option")
        }
        _ => return None,
    })
}

fn infer_string_method(method: &str) -> Option<Ty> {
    let text = Ty::from_name("str").into_reference(false);
    Some(match method {
        "chars" => Ty::from_name("char").wrap_in("Iterator"),
        "bytes" => Ty::from_name("u8").wrap_in("Iterator"),
        "char_indices" => Ty::Tuple(vec![Ty::USIZE, Ty::from_name("char")]).wrap_in("Iterator"),
        "find" | "rfind" => Ty::USIZE.wrap_in("Option"),
        "strip_prefix" | "strip_suffix" | "get" => text.wrap_in("Option"),
        "split_at" => Ty::Tuple(vec![text.clone(), text]),
        "split_once" | "rsplit_once" => Ty::Tuple(vec![text.clone(), text]).wrap_in("Option"),
        "parse" => Ty::Std("Result", vec![Ty::Unknown, Ty::Unknown]),
        "pop" => Ty::from_name("char").wrap_in("Option"),
        _ if method.starts_with("trim") => text,
        _ if is_one_of(method, "lines split rsplit splitn rsplitn split_whitespace split_terminator") => {
            text.wrap_in("Iterator")
        }
        _ if is_one_of(
            method,
            "to_owned replace repeat to_lowercase to_uppercase to_ascii_lowercase to_ascii_uppercase",
        ) =>
        {
            Ty::from_name("String")
        }
        _ => return None,
    })
}

fn infer_number_method(ty: &Ty, method: &str) -> Option<Ty> {
    Some(match method.split_once('_').map_or(method, |(first, _)| first) {
        "checked" => ty.clone().wrap_in("Option"),
        "overflowing" => Ty::Tuple(vec![ty.clone(), Ty::BOOL]),
        "count" | "leading" | "trailing" => Ty::from_name("u32"),
        first
            if is_one_of(
                first,
                "wrapping saturating rotate div rem min max clamp pow powi powf abs sqrt floor ceil round",
            ) =>
        {
            ty.clone()
        }
        _ => return None,
    })
}

fn infer_collection_method(receiver: &Ty, method: &str, last_argument: &Ty) -> Option<Ty> {
    let target = receiver.auto_deref();
    let mutable = method.ends_with("_mut");
    let element = target.get_part(usize::from(target.std_name().ends_with("Map")));
    let slice = || Ty::Slice(Box::new(element.clone())).into_reference(mutable);
    Some(match method.trim_end_matches("_mut") {
        "iter" => infer_item_type(&target.clone().into_reference(mutable)).wrap_in("Iterator"),
        "into_iter" => infer_item_type(receiver).wrap_in("Iterator"),
        "drain" => infer_item_type(target).wrap_in("Iterator"),
        "values" => element.into_reference(mutable).wrap_in("Iterator"),
        "get" if last_argument.std_name() == "Range" => slice().wrap_in("Option"),
        "get" | "first" | "last" | "front" | "back" => element.into_reference(mutable).wrap_in("Option"),
        "get_unchecked" if last_argument.is_integer() => element.into_reference(mutable),
        "pop" | "pop_front" | "pop_back" => element.wrap_in("Option"),
        "as_slice" => slice(),
        "split_at" => Ty::Tuple(vec![slice(), slice()]),
        "windows" | "chunks" => slice().wrap_in("Iterator"),
        "to_vec" => element.wrap_in("Vec"),
        _ => return None,
    })
}

/// Returns the result type of `owner::function(..)`, given the type of its `first` argument.
pub fn infer_associated_function(owner: Ty, function: &str, first: &Ty) -> Ty {
    match (owner.std_name(), function) {
        (name @ ("Box" | "Rc" | "Arc" | "Cell" | "RefCell" | "Mutex" | "RwLock"), "new") => first.clone().wrap_in(name),
        ("NonZero" | "NonNull" | "CString" | "Path" | "File", _) => Ty::Unknown,
        (name, "new" | "with_capacity" | "default" | "from") if is_collection(name) => {
            Ty::Std(name, vec![Ty::Unknown; if name.ends_with("Map") { 2 } else { 1 }])
        }
        (_, "new" | "with_capacity" | "default" | "from" | "now") => owner,
        ("Duration", _) if function.starts_with("from_") => owner,
        _ => Ty::Unknown,
    }
}
