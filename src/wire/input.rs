//! Reads jute, ZooKeeper's encoding. Nothing is allocated on the word of a length alone.

use std::borrow::Cow;

use byteorder::{BE, ReadBytesExt};

use crate::model::{Acl, Acls, AuthId, Data, Error, Permission, Result};

pub(crate) struct Input<'a>(pub(crate) &'a [u8]);

impl<'a> Input<'a> {
    pub(crate) fn int(&mut self) -> Result<i32> {
        self.0.read_i32::<BE>().map_err(|_| Error::MarshallingError)
    }

    pub(crate) fn long(&mut self) -> Result<i64> {
        self.0.read_i64::<BE>().map_err(|_| Error::MarshallingError)
    }

    pub(crate) fn bool(&mut self) -> Result<bool> {
        self.0.read_u8().map(|byte| byte != 0).map_err(|_| Error::MarshallingError)
    }

    /// `None` is null.
    pub(crate) fn buffer(&mut self) -> Result<Option<&'a [u8]>> {
        match self.int()? {
            -1 => Ok(None),
            length => {
                self.0.split_off(..length as u32 as usize).map(Some).ok_or(Error::MarshallingError)
            }
        }
    }

    pub(crate) fn data(&mut self) -> Result<Data> {
        Ok(match self.buffer()? {
            None => Data::NULL,
            Some([]) => Data::default(),
            Some(bytes) => bytes.into(),
        })
    }

    /// Bad UTF-8 becomes U+FFFD, as in Java, and no valid path has that.
    pub(crate) fn nullable_text(&mut self) -> Result<Option<Cow<'a, str>>> {
        // The strict check is several times faster.
        let text = |bytes| {
            str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from)
        };
        Ok(self.buffer()?.map(text))
    }

    /// Some clients send null for empty text.
    pub(crate) fn text(&mut self) -> Result<Cow<'a, str>> {
        self.nullable_text().map(Option::unwrap_or_default)
    }

    /// A null list is empty.
    pub(crate) fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        (0..self.int()?).map(|_| item(self)).collect()
    }

    pub(crate) fn acls(&mut self) -> Result<Acls> {
        const OPEN: &[u8] = b"\0\0\0\x01\0\0\0\x1f\0\0\0\x05world\0\0\0\x06anyone";
        if let Some(rest) = self.0.strip_prefix(OPEN) {
            self.0 = rest;
            return Ok(Acls::anyone_all());
        }
        let entry = |input: &mut Self| {
            let permission = Permission::from_bits_retain(input.int()?);
            Ok(Acl::new(permission, AuthId::new(input.text()?, input.text()?)))
        };
        self.list(entry).map(Acls::new)
    }
}
