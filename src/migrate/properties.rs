//! A Java properties file, whose keys are taken one by one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::property_syntax;
use crate::host::read_small_file;

/// Why a configuration file cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message explains its fields")]
pub enum ConfigError {
    /// The file cannot be read, or is not in the syntax that it should be.
    #[error("cannot read {path:?}: {cause}")]
    Unreadable { path: PathBuf, cause: String },
    /// A key has a value that cannot be used.
    #[error("{path:?}: `{key}` is {value:?}, but must be {expected}")]
    BadValue { path: PathBuf, key: String, value: String, expected: String },
    /// A key is needed, and is not there.
    #[error("{path:?}: `{key}` is missing; {reason}")]
    Missing { path: PathBuf, key: String, reason: &'static str },
    /// A key asks for something that zoolet lacks, and that would be unsafe to go without.
    #[error("{path:?}: `{key}` asks for {feature}, which zoolet does not have")]
    Unsupported { path: PathBuf, key: String, feature: String },
}

pub(super) type Result<T> = std::result::Result<T, ConfigError>;

pub(super) fn unreadable(path: &Path, cause: impl ToString) -> ConfigError {
    ConfigError::Unreadable { path: path.into(), cause: cause.to_string() }
}

/// The text of a small file that a person has typed.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let bytes = read_small_file(path, 1).map_err(|error| unreadable(path, error))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into())
}

fn truth(value: &str) -> Option<bool> {
    match &*value.to_lowercase() {
        "true" | "yes" => Some(true),
        "false" | "no" => Some(false),
        _ => None,
    }
}

pub(super) struct Properties {
    pub(super) path: PathBuf,
    values: BTreeMap<String, String>,
    /// Every key that has been asked for, to suggest in place of an unknown one.
    known: Vec<String>,
}

impl Properties {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let entries = property_syntax::parse(&read_text(path)?);
        let mut values = BTreeMap::new();
        for (key, value) in entries.map_err(|error| unreadable(path, error))? {
            // JVM flags are spelled with these prefixes, and people copy them as they are.
            let key = key.trim().trim_start_matches("-D");
            let key = key.strip_prefix("zookeeper.").unwrap_or(key);
            values.insert(key.into(), value.trim().into());
        }
        Ok(Self { path: path.into(), values, known: Vec::new() })
    }

    pub(super) fn bad(&self, key: &str, value: &str, expected: impl ToString) -> ConfigError {
        let (path, expected) = (self.path.clone(), expected.to_string());
        ConfigError::BadValue { path, key: key.into(), value: value.into(), expected }
    }

    pub(super) fn missing(&self, key: &str, reason: &'static str) -> ConfigError {
        let is_miscased = self.values.keys().any(|other| other.eq_ignore_ascii_case(key));
        let reason = if is_miscased { "the file has it in another letter case" } else { reason };
        ConfigError::Missing { path: self.path.clone(), key: key.into(), reason }
    }

    pub(super) fn text(&mut self, key: &str) -> Result<Option<String>> {
        self.known.push(key.into());
        match self.values.remove(key) {
            Some(value) if value.contains(char::REPLACEMENT_CHARACTER) => {
                Err(self.bad(key, "<not shown>", "saved as UTF-8, or written with \\uXXXX escapes"))
            }
            value => Ok(value),
        }
    }

    /// The value as `convert` reads it. `expected` completes the words "must be".
    pub(super) fn value<T>(
        &mut self,
        key: &str,
        expected: &str,
        convert: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.text(key)? else { return Ok(None) };
        convert(&value).map(Some).ok_or_else(|| self.bad(key, &value, expected))
    }

    pub(super) fn number<T: FromStr + PartialOrd + std::fmt::Display>(
        &mut self,
        key: &str,
        range: std::ops::RangeInclusive<T>,
    ) -> Result<Option<T>> {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        self.value(key, &expected, |value| {
            value.parse().ok().filter(|number| range.contains(number))
        })
    }

    pub(super) fn flag(&mut self, key: &str) -> Result<Option<bool>> {
        self.value(key, "true or false", truth)
    }

    /// Whether `key` is `word`, which gives up a safeguard. ZooKeeper takes any other text to keep
    /// it, so text that seems to mean the same is refused rather than guessed at.
    pub(super) fn waiver(&mut self, key: &str, word: &str) -> Result<bool> {
        let convert = |value: &str| match truth(value)? {
            _ if value == word => Some(true),
            meaning => (Some(meaning) != truth(word)).then_some(false),
        };
        Ok(self.value(key, "yes or no, in lower case", convert)? == Some(true))
    }

    /// `#` starts a comment only at the start of a line, so one after a path would be part of it.
    pub(super) fn file(&mut self, key: &str) -> Result<Option<PathBuf>> {
        let expected =
            "a path, with `/` or `\\\\` between its parts, no quotes and no comment after it";
        self.value(key, expected, |value| {
            let is_odd =
                value.is_empty() || value.contains(char::is_control) || value.contains(" #");
            (!is_odd && !value.starts_with(['"', '\''])).then(|| value.into())
        })
    }

    /// The items between commas.
    pub(super) fn list(&mut self, key: &str) -> Result<Option<Vec<String>>> {
        let split = |value: String| {
            value.split(',').map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect()
        };
        Ok(self.text(key)?.map(split))
    }

    /// The keys not yet taken that start with `prefix`.
    pub(super) fn keys_under(&self, prefix: &str) -> Vec<String> {
        self.values.keys().filter(|key| key.starts_with(prefix)).cloned().collect()
    }

    /// Takes keys that mean nothing here.
    pub(super) fn ignore(&mut self, keys: impl IntoIterator<Item = impl Into<String>>) {
        for key in keys.into_iter().map(Into::into) {
            self.values.remove(&key);
            self.known.push(key);
        }
    }

    pub(super) fn unsupported(&self, key: &str, feature: impl ToString) -> ConfigError {
        let (path, feature) = (self.path.clone(), feature.to_string());
        ConfigError::Unsupported { path, key: key.into(), feature }
    }

    /// Stops the start if `key` has a value.
    pub(super) fn refuse(&mut self, key: &str, feature: &str) -> Result<()> {
        let is_set = self.text(key)?.is_some_and(|value| !value.is_empty());
        if is_set { Err(self.unsupported(key, feature)) } else { Ok(()) }
    }

    /// Stops the start if `key` is true.
    pub(super) fn refuse_flag(&mut self, key: &str, feature: &str) -> Result<()> {
        if self.flag(key)? == Some(true) { Err(self.unsupported(key, feature)) } else { Ok(()) }
    }

    /// Logs each key that nothing has taken.
    pub(super) fn finish(self) {
        for key in self.values.keys() {
            let distance = |known: &&String| {
                strsim::damerau_levenshtein(&key.to_lowercase(), &known.to_lowercase())
            };
            let nearest = self.known.iter().min_by_key(distance);
            tracing::warn!(
                path = &*self.path.to_string_lossy(),
                key,
                nearest,
                "ignoring an unknown key"
            );
        }
    }
}
