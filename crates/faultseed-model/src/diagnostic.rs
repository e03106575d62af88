//! The error type for all errors and warnings that are shown to the user.

use crate::Span;
use camino::Utf8PathBuf;
use std::{fmt, io};

/// The category of an error, which determines the exit code.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum DiagnosticKind {
    /// An invalid flag, value or configuration file.
    Usage,
    /// The workspace or the machine does not support the operation.
    CannotRun,
    Interrupted,
    /// A bug in faultseed.
    Internal,
}

/// The location in a user's file that a diagnostic refers to.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Excerpt {
    pub path: Utf8PathBuf,
    /// The content of the whole file.
    pub text: String,
    pub span: Span,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Diagnostic {
    pub kind: DiagnosticKind,
    pub message: String,
    pub excerpt: Option<Box<Excerpt>>,
    /// Another program's output, or a lower-level error.
    pub cause: Option<String>,
    /// A suggested fix.
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn new(kind: DiagnosticKind, message: impl Into<String>) -> Diagnostic {
        Diagnostic { kind, message: message.into(), excerpt: None, cause: None, help: None }
    }

    pub fn usage(message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(DiagnosticKind::Usage, message)
    }

    pub fn cannot_run(message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(DiagnosticKind::CannotRun, message)
    }

    pub fn internal(message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(DiagnosticKind::Internal, message)
    }

    pub fn interrupted() -> Diagnostic {
        Diagnostic::new(DiagnosticKind::Interrupted, "interrupted")
    }

    pub fn with_location(mut self, path: impl Into<Utf8PathBuf>, text: impl Into<String>, span: Span) -> Diagnostic {
        self.excerpt = Some(Box::new(Excerpt { path: path.into(), text: text.into(), span }));
        self
    }

    pub fn cause(mut self, cause: impl fmt::Display) -> Diagnostic {
        self.cause = Some(cause.to_string());
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Diagnostic {
        self.help = Some(help.into());
        self
    }
}

impl From<io::Error> for Diagnostic {
    fn from(error: io::Error) -> Diagnostic {
        let diagnostic = Diagnostic::cannot_run(error.to_string());
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => diagnostic
                .help("free some disk space and run again; `cargo faultseed clean` removes faultseed's own files"),
            _ => diagnostic,
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}
