//! Initial setup, migration from other tools, and accepted misses.

mod guide;
mod misses;
mod settings;
mod switching;
