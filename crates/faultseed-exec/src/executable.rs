//! Finds the runtime and the writable statics in a test executable.

use camino::{Utf8Path, Utf8PathBuf};
use faultseed_model::launch::Invocation;
use faultseed_runtime::shared_memory::{MAX_STATIC_BYTES, MAX_STATIC_COUNT};
use faultseed_runtime::{CRATE_NAME, MARKER_PARTS};
use memmap2::Mmap;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSegment, ObjectSymbol, SectionKind, SymbolKind};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::ops::Range;
use std::rc::Rc;
use std::time::SystemTime;

/// The dependencies of std. libtest and its own dependencies have no writable statics.
const STD_DEPENDENCIES: [&str; 15] = [
    "addr2line",
    "adler2",
    "alloc",
    "compiler_builtins",
    "core",
    "gimli",
    "hashbrown",
    "libc",
    "memchr",
    "miniz_oxide",
    "object",
    "panic_unwind",
    "rustc_demangle",
    "std_detect",
    "unwind",
];

/// Returns whether the runtime is linked into `executable`, which may have any format and may be stripped.
pub fn contains_runtime(executable: &Utf8Path) -> io::Result<bool> {
    Ok(memchr::memmem::find(&map_file(executable)?, MARKER_PARTS.join(" ").as_bytes()).is_some())
}

#[allow(unsafe_code)]
fn map_file(path: &Utf8Path) -> io::Result<Mmap> {
    // SAFETY: a linker replaces an executable with a new file, so the mapped one does not change.
    unsafe { Mmap::map(fs_err::File::open(path)?.file()) }
}

/// The locations of an executable's process-wide state. All addresses are those in the ELF file.
#[derive(Debug)]
pub struct StateLayout {
    pub entry_offset: u64,
    pub image_range: Range<u64>,
    /// The length of each static, by offset.
    pub statics: BTreeMap<u32, u32>,
    /// The offset of the `Box<dyn Fn>` in std's panic hook static.
    pub panic_hook_offset: Option<u64>,
    /// The offsets of `test::test_main` and its closures, one of which libtest installs as the panic hook.
    pub libtest_functions: HashSet<u64>,
}

#[derive(Default)]
pub struct StateLayoutCache {
    entries: HashMap<Utf8PathBuf, (SystemTime, Option<Rc<StateLayout>>)>,
}

impl StateLayoutCache {
    /// Returns `None` if the state of `invocation.program` cannot be observed.
    pub fn load_layout(&mut self, invocation: &Invocation) -> Option<Rc<StateLayout>> {
        // A program that is found through `PATH` is a runner, not a test executable.
        let path = invocation.program.contains('/').then(|| invocation.directory.join(&invocation.program))?;
        let modified_time = path.metadata().ok()?.modified().ok()?;
        if let Some((_, layout)) = self.entries.get(&path).filter(|(time, _)| *time == modified_time) {
            return layout.clone();
        }
        let layout = parse_layout(&map_file(&path).ok()?).map(Rc::new);
        self.entries.insert(path, (modified_time, layout.clone()));
        layout
    }
}

struct DataSymbol<'a> {
    name: &'a str,
    root: Option<CrateRoot<'a>>,
    section_index: usize,
    offset: u64,
    length: u64,
}

/// Returns `None` unless `bytes` is a 64-bit ELF file that has the runtime's symbols and is within the size limits.
fn parse_layout(bytes: &[u8]) -> Option<StateLayout> {
    let file = ElfFile64::<Endianness>::parse(bytes).ok()?;
    let writable_sections: Vec<_> = file
        .sections()
        .filter(|section| matches!(section.kind(), SectionKind::Data | SectionKind::UninitializedData))
        .filter(|section| section.name().is_ok_and(|name| !name.contains(".rel.ro")))
        .map(|section| section.index())
        .collect();
    let (mut symbols, mut libtest_functions) = (Vec::new(), HashSet::new());
    for symbol in file.symbols().filter(|symbol| symbol.size() > 0) {
        let (Ok(name), Some(section)) = (symbol.name(), symbol.section_index()) else { continue };
        let (root, offset) = (parse_crate_root(name), symbol.address());
        if symbol.kind() == SymbolKind::Data && writable_sections.contains(&section) {
            symbols.push(DataSymbol { name, root, section_index: section.0, offset, length: symbol.size() });
        } else if root.is_some_and(|root| root.name == "test") && name.contains("test_main") {
            libtest_functions.insert(offset);
        }
    }
    symbols.iter().find(|symbol| symbol.root.is_some_and(|root| root.name == CRATE_NAME))?;
    symbols.sort_by_key(|symbol| symbol.offset);

    let panic_hook = symbols.iter().find(|symbol| symbol.name.contains("3std9panicking4HOOK"));
    let statics = select_statics(&symbols, panic_hook.and_then(|symbol| symbol.root))?;
    let segment_ranges = || file.segments().map(|segment| segment.address()..segment.address() + segment.size());
    Some(StateLayout {
        entry_offset: file.entry(),
        image_range: segment_ranges().map(|range| range.start).min()?..segment_ranges().map(|range| range.end).max()?,
        statics,
        // The static is an `RwLock`, whose last field is the hook.
        panic_hook_offset: panic_hook.filter(|hook| hook.length > 16).map(|hook| hook.offset + hook.length - 16),
        libtest_functions,
    })
}

/// Omits the statics of the standard library, the C runtime and this tool's runtime. `symbols` is sorted by offset.
fn select_statics(symbols: &[DataSymbol<'_>], std_root: Option<CrateRoot<'_>>) -> Option<BTreeMap<u32, u32>> {
    let (mut statics, mut std_section) = (BTreeMap::new(), None);
    for symbol in symbols {
        let is_omitted = match symbol.root {
            Some(root) if Some(root) == std_root => {
                std_section = Some(symbol.section_index);
                true
            }
            // A user's crate may have the name of a dependency of std, but it precedes std in link order.
            Some(root) => {
                root.name == CRATE_NAME
                    || std_section == Some(symbol.section_index) && STD_DEPENDENCIES.contains(&root.name)
            }
            None => is_c_runtime_symbol(symbol.name),
        };
        if !is_omitted {
            statics.insert(symbol.offset.try_into().ok()?, symbol.length.try_into().ok()?);
        }
    }
    let total_length: u64 = statics.values().copied().map(|length: u32| u64::from(length)).sum();
    (statics.len() <= MAX_STATIC_COUNT && total_length <= MAX_STATIC_BYTES).then_some(statics)
}

/// The C runtime sets `completed` at exit, and `environ` is in the executable if it has a copy relocation.
fn is_c_runtime_symbol(name: &str) -> bool {
    name.starts_with("completed.") || name.trim_start_matches('_').split('@').next() == Some("environ")
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
struct CrateRoot<'a> {
    name: &'a str,
    /// Distinguishes crates of the same name. It is empty in the legacy mangling scheme.
    disambiguator: &'a str,
}

/// Returns the crate that defines the item with the mangled name `symbol`.
fn parse_crate_root(symbol: &str) -> Option<CrateRoot<'_>> {
    if let Some(path) = symbol.strip_prefix("_ZN") {
        let (length, rest) = split_length(path)?;
        let first_segment = rest.get(..length)?;
        // An item in a trait impl starts with `<Type as Trait>`, and belongs to std only if the trait does too.
        let is_std_impl = first_segment.starts_with("_$LT$std..")
            && ["as$u20$std..", "as$u20$core..", "as$u20$alloc.."].iter().any(|path| first_segment.contains(path));
        return Some(CrateRoot { name: if is_std_impl { "std" } else { first_segment }, disambiguator: "" });
    }
    let mut path = symbol.strip_prefix("_R")?;
    loop {
        let (tag, rest) = path.split_at_checked(1)?;
        path = match tag {
            // A nested path has a namespace character, and an impl has a disambiguator, before the parent path.
            "N" => rest.get(1..)?,
            "M" | "X" => split_disambiguator(rest).1,
            "I" => rest,
            "C" => {
                let (disambiguator, rest) = split_disambiguator(rest);
                let (length, rest) = split_length(rest)?;
                return Some(CrateRoot { name: rest.strip_prefix('_').unwrap_or(rest).get(..length)?, disambiguator });
            }
            _ => return None,
        };
    }
}

fn split_disambiguator(text: &str) -> (&str, &str) {
    text.strip_prefix('s').and_then(|rest| rest.split_once('_')).unwrap_or(("", text))
}

fn split_length(text: &str) -> Option<(usize, &str)> {
    let (digits, rest) = text.split_at(text.find(|character: char| !character.is_ascii_digit())?);
    Some((digits.parse().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::parse_crate_root;

    #[test]
    fn crate_name_is_parsed_in_both_mangling_schemes() {
        for (symbol, expected) in [
            ("_RNvNtCs6dJFaLZZr4u_3std9panicking4HOOK", Some("std")),
            ("_RNvNvMs0_NtCs1a_3app5cacheNtB5_5Cache4load5TABLE.0", Some("app")),
            ("_RNvNtCs1a_11___faultseed6attach6STATES", Some("__faultseed")),
            ("_ZN11__faultseed6attach6STATES17h0123456789abcdefE", Some("__faultseed")),
            ("_ZN44_$LT$std..A$u20$as$u20$core..fmt..Write$GT$x1X17h0123456789abcdefE", Some("std")),
            ("_ZN3std9panicking4HOOK17h0123456789abcdefE", Some("std")),
            ("sqlite3Config", None),
            ("_RNvCs1a_9short", None),
        ] {
            assert_eq!(parse_crate_root(symbol).map(|root| root.name), expected, "{symbol}");
        }
    }
}
