//! Content hashes that are the same on every machine.

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;

/// The first 64 bits of a SHA-256, written as 16 hex digits.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(into = "String", try_from = "String")]
pub struct Digest(pub u64);

impl Digest {
    /// Hashes `parts` with length prefixes, so that `["ab", "c"]` and `["a", "bc"]` differ.
    pub fn from_parts<Part: AsRef<[u8]>>(parts: impl IntoIterator<Item = Part>) -> Digest {
        let mut builder = DigestBuilder::default();
        for part in parts {
            builder.add(part);
        }
        builder.finish()
    }

    pub fn to_bytes(self) -> [u8; 8] {
        self.0.to_le_bytes()
    }
}

/// Builds a [`Digest`] part by part.
#[derive(Clone, Default)]
pub struct DigestBuilder(Sha256);

impl DigestBuilder {
    pub fn add(&mut self, part: impl AsRef<[u8]>) -> &mut DigestBuilder {
        let part = part.as_ref();
        self.0.update((part.len() as u64).to_le_bytes());
        self.0.update(part);
        self
    }

    pub fn finish(&self) -> Digest {
        let hash = self.0.clone().finalize();
        Digest(hash.iter().take(8).fold(0, |bits, byte| bits << 8 | u64::from(*byte)))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

impl FromStr for Digest {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Digest, ParseIntError> {
        u64::from_str_radix(text, 16).map(Digest)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> String {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = ParseIntError;

    fn try_from(text: String) -> Result<Digest, ParseIntError> {
        text.parse()
    }
}
