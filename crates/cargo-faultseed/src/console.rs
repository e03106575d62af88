//! Results go to stdout. Progress and diagnostics go to stderr.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anstyle::{AnsiColor, Style};
use faultseed_model::{Diagnostic, Redactor};
use faultseed_report::text::{escape_log_commands, to_single_line};
use indicatif::ProgressBar;
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

const VERB_STYLE: Style = AnsiColor::Green.on_default().bold();

/// The bar on stderr, which is hidden while a line is printed.
fn lock_progress_bar() -> MutexGuard<'static, Option<ProgressBar>> {
    static PROGRESS_BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);
    PROGRESS_BAR.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn get_progress_bar(create: impl FnOnce() -> ProgressBar) -> ProgressBar {
    lock_progress_bar().get_or_insert_with(create).clone()
}

pub fn clear_progress_bar() {
    lock_progress_bar().take().inspect(|bar| bar.finish_and_clear());
}

pub fn set_color_choice(choice: clap::ColorChoice) {
    match choice {
        clap::ColorChoice::Auto => {}
        clap::ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
        clap::ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
    }
}

/// Prints text for people. ANSI styles are removed unless stdout is a color terminal.
pub fn print_styled(text: &str) -> Result<(), Diagnostic> {
    write_text(anstream::stdout().lock(), text)
}

/// Prints text for programs, byte for byte.
pub fn print_raw(text: &str) -> Result<(), Diagnostic> {
    write_text(io::stdout().lock(), text)
}

fn write_text(mut out: impl Write, text: &str) -> Result<(), Diagnostic> {
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        // The reader closed the pipe early, as `head` does.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    }
}

/// Prints one line to stderr.
pub fn print_status(line: &str) {
    // If stderr is closed, there is nowhere to report the error.
    let print = || _ = writeln!(anstream::stderr().lock(), "{}", escape_log_commands(line));
    match &*lock_progress_bar() {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

/// Prints one line in cargo's style, such as `Building demo`.
pub fn print_step(verb: &str, message: &str) {
    print_status(&format!("{VERB_STYLE}{verb:>12}{VERB_STYLE:#} {}", escape_log_commands(&to_single_line(message))));
}

pub fn print_warning(diagnostic: &Diagnostic) {
    print_diagnostic(Level::WARNING, diagnostic);
}

pub fn print_error(diagnostic: &Diagnostic) {
    print_diagnostic(Level::ERROR, diagnostic);
}

fn print_diagnostic(level: Level<'_>, diagnostic: &Diagnostic) {
    let mut group = Group::with_title(level.primary_title(&diagnostic.message));
    if let Some(excerpt) = &diagnostic.excerpt {
        let annotation = AnnotationKind::Primary.span(excerpt.span.range());
        group = group.element(Snippet::source(&excerpt.text).path(excerpt.path.as_str()).annotation(annotation));
    }
    if let Some(cause) = &diagnostic.cause {
        // The cause is often the output of cargo or of a test.
        group = group
            .element(Level::NOTE.with_name("cause").message(Redactor::from_environment().redact(cause.trim_end())));
    }
    if let Some(help) = &diagnostic.help {
        group = group.element(Level::HELP.message(help));
    }
    print_status(&Renderer::styled().render(&[group]));
}
