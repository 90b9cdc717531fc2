//! A list of names in one allocation, however many there are.

use std::fmt;

/// The names or paths in a listing.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Names {
    count: usize,
    /// Each name behind its length, as a client is sent them, so that takes one copy.
    bytes: Vec<u8>,
}

impl Names {
    /// How many names there are.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The names, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        let mut rest = self.bytes.as_slice();
        (0..self.count).map(move |_| {
            let (&length, after) = rest.split_first_chunk().expect("each name has a length");
            let name;
            (name, rest) = after.split_at(u32::from_be_bytes(length) as usize);
            str::from_utf8(name).expect("only text is pushed")
        })
    }

    /// The first `count` of `names`.
    pub(crate) fn new<'a>(count: usize, names: impl Iterator<Item = &'a str>) -> Self {
        const TYPICAL_BYTES: usize = 24;
        let mut list = Self { count: 0, bytes: Vec::with_capacity(count * TYPICAL_BYTES) };
        names.take(count).for_each(|name| list.push(name));
        list
    }

    #[inline]
    fn push(&mut self, name: &str) {
        self.bytes.extend_from_slice(&(name.len() as u32).to_be_bytes());
        self.bytes.extend_from_slice(name.as_bytes());
        self.count += 1;
    }

    /// Each name behind its length, which takes four big-endian bytes.
    pub(crate) fn with_lengths(&self) -> &[u8] {
        &self.bytes
    }
}

impl<'a> FromIterator<&'a str> for Names {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        let mut list = Self::default();
        names.into_iter().for_each(|name| list.push(name));
        list
    }
}

impl fmt::Debug for Names {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}
