//! A list of names in two allocations, however many there are.

use std::fmt;

/// The names or paths in a listing.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Names {
    text: String,
    ends: Vec<usize>,
}

impl Names {
    /// How many names there are.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The names, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        let mut start = 0;
        self.ends.iter().map(move |&end| &self.text[std::mem::replace(&mut start, end)..end])
    }

    /// The first `count` of `names`.
    pub(crate) fn new<'a>(count: usize, names: impl Iterator<Item = &'a str>) -> Self {
        const TYPICAL_NAME_BYTES: usize = 16;
        let text = String::with_capacity(count * TYPICAL_NAME_BYTES);
        let mut list = Self { text, ends: Vec::with_capacity(count) };
        names.take(count).for_each(|name| list.push(name));
        list
    }

    fn push(&mut self, name: &str) {
        self.text.push_str(name);
        self.ends.push(self.text.len());
    }

    pub(crate) fn weight(&self) -> usize {
        self.text.len() + size_of_val(self.ends.as_slice())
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
