//! A node's bytes.

use std::fmt;
use std::ops::Deref;

// It has no weak count, which saves each node 8 bytes and each drop an atomic step.
use triomphe::Arc;

/// A node's bytes, shared with the tree, so a clone copies nothing.
///
/// It dereferences to `[u8]` and compares with slices, arrays, vectors and strings.
/// ZooKeeper clients can also write *null*, which reads as empty here and as null on the wire.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Data(Option<Arc<[u8]>>);

impl Data {
    /// Null data, as distinct from empty data.
    pub const NULL: Self = Self(None);

    /// Whether a client wrote null, as distinct from no bytes.
    pub fn is_null(&self) -> bool {
        self.0.is_none()
    }
}

impl Default for Data {
    fn default() -> Self {
        Self::from(&[][..])
    }
}

impl Deref for Data {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl AsRef<[u8]> for Data {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl From<&[u8]> for Data {
    fn from(bytes: &[u8]) -> Self {
        Self(Some(bytes.into()))
    }
}

impl From<Data> for Vec<u8> {
    fn from(data: Data) -> Self {
        data.to_vec()
    }
}

macro_rules! compare_as_bytes {
    ($([$($generics:tt)*] $other:ty),*) => {$(
        impl<$($generics)*> PartialEq<$other> for Data {
            fn eq(&self, other: &$other) -> bool {
                **self == *AsRef::<[u8]>::as_ref(other)
            }
        }
    )*};
}

compare_as_bytes!(
    [] [u8], [] &[u8], [] Vec<u8>, [] &str, [] String,
    [const N: usize] [u8; N], [const N: usize] &[u8; N]
);

impl fmt::Debug for Data {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            None => formatter.write_str("null"),
            Some(bytes) => write!(formatter, "b\"{}\"", bytes.escape_ascii()),
        }
    }
}

#[cfg(feature = "cluster")]
impl serde::Serialize for Data {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_bytes::serialize(&self.0.as_deref(), serializer)
    }
}

#[cfg(feature = "cluster")]
impl<'de> serde::Deserialize<'de> for Data {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes: Option<std::borrow::Cow<[u8]>> = serde_bytes::deserialize(deserializer)?;
        Ok(Self(bytes.as_deref().map(Arc::from)))
    }
}
