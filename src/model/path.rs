//! ZooKeeper's rules for paths.

use super::{Error, Result};

pub(crate) const ROOT: &str = "/";
pub(crate) const SYSTEM: &str = "/zookeeper";
pub(crate) const QUOTA: &str = "/zookeeper/quota";
pub(crate) const CONFIG: &str = "/zookeeper/config";
/// Parents first.
pub(crate) const BUILT_IN: [&str; 4] = [ROOT, SYSTEM, QUOTA, CONFIG];

pub(crate) fn validate(path: &str) -> Result<()> {
    match flaw(path) {
        Some(reason) => Err(Error::bad_arguments(path, reason)),
        None => Ok(()),
    }
}

fn flaw(path: &str) -> Option<&'static str> {
    let Some(segments) = path.strip_prefix('/') else {
        return Some("a path must start with '/'");
    };
    // No early exit, so that this pass over the common case vectorises.
    let plain = path.bytes().fold(true, |plain, byte| plain & (0x20..0x7f).contains(&byte));
    if !plain && path.chars().any(is_forbidden) {
        return Some("a path may hold no control, private-use or supplementary character");
    }
    let odd = |segment: &[u8]| matches!(segment, b"" | b"." | b"..");
    (!segments.is_empty() && segments.as_bytes().split(|&byte| byte == b'/').any(odd))
        .then_some("a path may have no empty, '.' or '..' segment, and no '/' at its end")
}

fn is_forbidden(character: char) -> bool {
    character.is_control() || matches!(character, '\u{e000}'..='\u{f8ff}' | '\u{fff0}'..)
}

/// The parent of a path that is not yet known to be valid.
pub(crate) fn checked_parent(path: &str) -> Result<&str> {
    if !path.contains('/') || path.contains('\0') {
        validate(path)?;
    }
    Ok(parent(path))
}

/// The text before the last slash, or the root if there is none.
pub(crate) fn parent(path: &str) -> &str {
    match name_start(path) {
        0 | 1 => ROOT,
        start => &path[..start - 1],
    }
}

/// The place after the last slash, or 0 if there is none.
#[inline]
pub(crate) fn name_start(path: &str) -> usize {
    memchr::memrchr(b'/', path.as_bytes()).map_or(0, |slash| slash + 1)
}

pub(crate) fn join(parent: &str, name: &str) -> String {
    format!("{}/{name}", if parent == ROOT { "" } else { parent })
}

/// Whether `path` is `ancestor` or lies below it.
pub(crate) fn is_within(path: &str, ancestor: &str) -> bool {
    ancestor == ROOT
        || path.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub(crate) fn is_built_in(path: &str) -> bool {
    BUILT_IN.contains(&path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn validity_follows_zookeeper() {
        for path in ["/", "/a", "/a/b.c", "/...", "/é/中", "/a b"] {
            assert_eq!(flaw(path), None, "{path:?}");
        }
        for path in ["", "a", "/a/", "//", "/a//b", "/.", "/a/../b", "/\0", "/\u{85}", "/😀"] {
            assert!(flaw(path).is_some(), "{path:?}");
        }
    }

    #[test]
    fn within_respects_segment_boundaries() {
        assert!(is_within("/a", "/a") && is_within("/a/b", "/a") && is_within("/a", "/"));
        assert!(!is_within("/ab", "/a"));
    }
}
