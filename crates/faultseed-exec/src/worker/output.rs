//! The anonymous file that receives a command's standard output and standard error.

use crate::platform;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::process::Stdio;

/// Longer output is truncated to its first and last `EXCERPT_BYTES`.
const MAX_OUTPUT_BYTES: u64 = 64 << 20;
const EXCERPT_BYTES: u64 = 1 << 20;

pub struct OutputFile(File);

impl OutputFile {
    /// `fallback_directory` is used if the platform needs a directory, and the system's temp directory is unusable.
    pub fn new(fallback_directory: &Path) -> io::Result<OutputFile> {
        platform::create_output_file(fallback_directory).map(OutputFile)
    }

    pub fn to_stdio(&self) -> io::Result<Stdio> {
        self.0.try_clone().map(Stdio::from)
    }

    pub fn clear(&self) -> io::Result<()> {
        self.0.set_len(0)?;
        (&self.0).rewind()
    }

    pub fn len(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    pub fn read_range(&self, offset: u64, length: u64) -> io::Result<String> {
        let mut bytes = Vec::with_capacity(length as usize);
        (&self.0).seek(SeekFrom::Start(offset))?;
        (&self.0).take(length).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn read_text(&self) -> io::Result<String> {
        let length = self.len()?;
        if length <= MAX_OUTPUT_BYTES {
            return self.read_range(0, length);
        }
        Ok(self.read_range(0, EXCERPT_BYTES)? + "\n" + &self.read_range(length - EXCERPT_BYTES, EXCERPT_BYTES)?)
    }
}
