//! Observes the progress of cargo in its build directory, as its output is available only after it has exited.

use crate::build_directory::list_units;
use crate::toolchain::Toolchain;
use camino::Utf8Path;
use faultseed_model::event::{Event, EventSink};
use std::collections::{BTreeSet, HashSet};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, SystemTime};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Calls `build`, which runs cargo in `build_directory`, and emits [`Event::BuildProgress`] until it returns.
pub fn report_build_progress<T>(
    build_directory: &Utf8Path,
    toolchain: &Toolchain,
    events: &dyn EventSink,
    build: impl FnOnce() -> T,
) -> T {
    let start_time = SystemTime::now();
    std::thread::scope(|scope| {
        let (_sender, receiver) = channel::<()>();
        // If the thread cannot start, the build only lacks its progress line.
        let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
            let mut outdated_units = HashSet::new();
            while receiver.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let mut pending = list_units(build_directory, toolchain.target.as_deref());
                pending.retain(|unit| unit.read_fingerprint(build_directory).is_none());
                outdated_units.extend(pending.iter().cloned());
                let running = pending.iter().filter(|unit| unit.has_started_since(build_directory, start_time));
                let packages = Vec::from_iter(BTreeSet::from_iter(running.map(|unit| unit.package.as_str())));
                let total = outdated_units.len();
                if total > 0 {
                    events.emit(Event::BuildProgress { done: total - pending.len(), total, packages: &packages });
                }
            }
        });
        build()
    })
}
