//! Parses a source file, or reports why it cannot be parsed.

use super::api_usage::ApiUsage;
use super::items::FileItems;
use super::scan::TokenScan;
use super::{limits, old_editions};
use faultseed_model::UnseededKind;
use proc_macro2::TokenStream;

#[derive(Default)]
pub struct ParsedFile {
    pub text: String,
    pub items: FileItems,
    pub scan: TokenScan,
    /// The reason why the whole file is excluded from mutation.
    pub rejection: Option<FileRejection>,
}

pub struct FileRejection {
    pub kind: UnseededKind,
    pub line: u32,
    pub reason: String,
}

impl FileRejection {
    fn from_limit_error(reason: String) -> FileRejection {
        FileRejection { kind: UnseededKind::TooLarge, line: 1, reason }
    }

    fn from_parse_error(line: usize, reason: impl ToString) -> FileRejection {
        FileRejection { kind: UnseededKind::Unparsed, line: line.max(1) as u32, reason: reason.to_string() }
    }
}

/// If `is_test` is set, the whole file is test code and its functions are not lowered.
pub fn parse_file(bytes: Vec<u8>, is_test: bool) -> ParsedFile {
    let mut file = ParsedFile::default();
    // `parse_text` replaces the scan if the file can be tokenized.
    file.scan.api_usage = ApiUsage::UNKNOWN;
    match String::from_utf8(bytes) {
        Ok(text) => {
            file.text = text;
            file.rejection = parse_text(&mut file, is_test).err();
        }
        Err(error) => {
            file.text = String::from_utf8_lossy(error.as_bytes()).into_owned();
            let line = file.text[..error.utf8_error().valid_up_to()].matches('\n').count() + 1;
            file.rejection = Some(FileRejection::from_parse_error(line, "file is not valid UTF-8"));
        }
    }
    proc_macro2::extra::invalidate_current_thread_spans();
    file
}

fn parse_text(file: &mut ParsedFile, is_test: bool) -> Result<(), FileRejection> {
    let tokens = tokenize_file(&file.text)?;
    file.scan = TokenScan::from_tokens(tokens.clone());
    file.items = FileItems::from_syn(&parse_tokens(tokens)?, is_test);
    Ok(())
}

pub(super) fn tokenize_file(text: &str) -> Result<TokenStream, FileRejection> {
    limits::check_size(text).map_err(FileRejection::from_limit_error)?;
    let tokens: TokenStream = blank_preamble(text)
        .parse()
        .map_err(|error: proc_macro2::LexError| FileRejection::from_parse_error(error.span().start().line, error))?;
    limits::check_nesting(tokens.clone()).map_err(FileRejection::from_limit_error)?;
    Ok(tokens)
}

pub(super) fn parse_tokens(tokens: TokenStream) -> Result<syn::File, FileRejection> {
    syn::parse2(tokens.clone())
        .or_else(|error| syn::parse2(old_editions::modernize_tokens(tokens)).map_err(|_| error))
        .map_err(|error| FileRejection::from_parse_error(error.span().start().line, error))
}

/// Replaces a byte-order mark and a shebang line with spaces, which preserves byte offsets.
fn blank_preamble(text: &str) -> String {
    let mut code = text.strip_prefix('\u{feff}').unwrap_or(text);
    if code.strip_prefix("#!").is_some_and(|rest| !rest.trim_start().starts_with('[')) {
        code = &code[code.find('\n').unwrap_or(code.len())..];
    }
    " ".repeat(text.len() - code.len()) + code
}
