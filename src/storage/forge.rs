//! Puts right the checksums of made-up files, so that fuzzing gets past them.

use super::frame::{PREAMBLE_BYTES, mend_checksums};
use super::segment::{Header, salt};

/// Any bytes after a segment's header become its records.
pub(crate) fn segment(store: u64, segment: u64, records: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    Header { store, segment, previous_end: 0 }.encode(&mut bytes);
    bytes.extend_from_slice(records);
    mend_checksums(&mut bytes[Header::BYTES..], |_| salt(store, segment));
    bytes
}

/// The part of a real segment that [`segment`] takes.
pub(crate) fn records_of(segment: &[u8]) -> &[u8] {
    &segment[Header::BYTES..segment.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 64)]
}

pub(crate) fn snapshot(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    mend_checksums(bytes.get_mut(PREAMBLE_BYTES..).unwrap_or_default(), |number| number);
    bytes
}
