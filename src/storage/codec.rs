//! The stored form of transactions, nodes and sessions. Numbers are little-endian.

use std::sync::Arc;
use std::time::Duration;

use byteorder::{LE, ReadBytesExt};

use crate::model::{
    Acl, Acls, AuthId, Change, Data, Lifetime, Password, Permission, SessionId, SessionTerms, Txn,
};

const NULL: u32 = u32::MAX;

/// Bytes that passed their checksum are not what they should be.
#[derive(Debug, thiserror::Error)]
#[error("a record cannot be decoded")]
pub(crate) struct Undecodable;

impl From<std::io::Error> for Undecodable {
    fn from(_: std::io::Error) -> Self {
        Self
    }
}

pub(super) type Decoded<T> = Result<T, Undecodable>;

pub(crate) struct Encoder<'a>(pub(crate) &'a mut Vec<u8>);

impl Encoder<'_> {
    pub(super) fn u8(&mut self, value: u8) -> &mut Self {
        self.0.push(value);
        self
    }

    pub(super) fn u32(&mut self, value: u32) -> &mut Self {
        self.0.extend_from_slice(&value.to_le_bytes());
        self
    }

    pub(super) fn u64(&mut self, value: u64) -> &mut Self {
        self.0.extend_from_slice(&value.to_le_bytes());
        self
    }

    pub(super) fn i64(&mut self, value: i64) -> &mut Self {
        self.u64(value as u64)
    }

    pub(super) fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.u32(bytes.as_ref().len() as u32).0.extend_from_slice(bytes.as_ref());
        self
    }

    /// Like `bytes` of the two together.
    pub(super) fn joined(&mut self, [start, end]: [&str; 2]) -> &mut Self {
        self.u32((start.len() + end.len()) as u32).0.extend_from_slice(start.as_bytes());
        self.0.extend_from_slice(end.as_bytes());
        self
    }

    pub(super) fn data(&mut self, data: &Data) -> &mut Self {
        if data.is_null() { self.u32(NULL) } else { self.bytes(data) }
    }

    pub(super) fn acls(&mut self, acls: &Acls) -> &mut Self {
        if acls.is_open() {
            return self.u32(NULL);
        }
        self.u32(acls.len() as u32);
        for acl in acls.iter() {
            let who = acl.auth_id();
            self.u32(acl.permission().bits() as u32).bytes(who.scheme()).bytes(who.id());
        }
        self
    }

    pub(super) fn lifetime(&mut self, lifetime: Lifetime) -> &mut Self {
        match lifetime {
            Lifetime::Persistent => self.u8(0),
            Lifetime::Ephemeral(owner) => self.u8(1).i64(owner.0),
            Lifetime::Container => self.u8(2),
            Lifetime::Ttl(millis) => self.u8(3).i64(millis),
        }
    }

    pub(super) fn terms(&mut self, terms: &SessionTerms) -> &mut Self {
        self.u64(terms.timeout.as_millis() as u64).bytes(terms.password.0).i64(terms.generation);
        self.u8(terms.home.is_some().into()).u64(terms.home.unwrap_or(0))
    }

    pub(crate) fn txn(&mut self, txn: &Txn) -> &mut Self {
        self.i64(txn.zxid).i64(txn.time).i64(txn.session.0).change(&txn.change)
    }

    fn change(&mut self, change: &Change) -> &mut Self {
        match change {
            Change::Nothing => self.u8(0),
            Change::Create { path, data, acls, lifetime } => {
                self.u8(1).bytes(&**path).data(data).acls(acls).lifetime(*lifetime)
            }
            Change::Delete { path } => self.u8(2).bytes(&**path),
            Change::SetData { path, data } => self.u8(3).bytes(&**path).data(data),
            Change::SetAcl { path, acls } => self.u8(4).bytes(&**path).acls(acls),
            Change::Multi(parts) => {
                parts.iter().fold(self.u8(5).u32(parts.len() as u32), Self::change)
            }
            Change::AttachSession(terms) => self.u8(6).terms(terms),
            Change::CloseSession { expired } => self.u8(7).u8((*expired).into()),
            Change::Configure { data } => self.u8(8).data(data),
        }
    }
}

pub(crate) struct Decoder<'a>(pub(crate) &'a [u8]);

impl<'a> Decoder<'a> {
    pub(super) fn u8(&mut self) -> Decoded<u8> {
        Ok(self.0.read_u8()?)
    }

    pub(super) fn u32(&mut self) -> Decoded<u32> {
        Ok(self.0.read_u32::<LE>()?)
    }

    pub(super) fn u64(&mut self) -> Decoded<u64> {
        Ok(self.0.read_u64::<LE>()?)
    }

    pub(super) fn i64(&mut self) -> Decoded<i64> {
        Ok(self.0.read_i64::<LE>()?)
    }

    fn take(&mut self, length: u32) -> Decoded<&'a [u8]> {
        self.0.split_off(..length as usize).ok_or(Undecodable)
    }

    pub(super) fn bytes(&mut self) -> Decoded<&'a [u8]> {
        self.u32().and_then(|length| self.take(length))
    }

    pub(super) fn text(&mut self) -> Decoded<&'a str> {
        str::from_utf8(self.bytes()?).map_err(|_| Undecodable)
    }

    fn path(&mut self) -> Decoded<Arc<str>> {
        self.text().map(Arc::from)
    }

    pub(super) fn data(&mut self) -> Decoded<Data> {
        match self.u32()? {
            NULL => Ok(Data::NULL),
            0 => Ok(Data::default()),
            length => self.take(length).map(Data::from),
        }
    }

    pub(super) fn acls(&mut self) -> Decoded<Acls> {
        let count = self.u32()?;
        if count == NULL {
            return Ok(Acls::anyone_all());
        }
        let entry = |_| {
            let permission = Permission::from_bits_retain(self.u32()? as i32);
            Ok(Acl::new(permission, AuthId::new(self.text()?, self.text()?)))
        };
        (0..count).map(entry).collect::<Decoded<Vec<_>>>().map(Acls::new)
    }

    pub(super) fn lifetime(&mut self) -> Decoded<Lifetime> {
        Ok(match self.u8()? {
            0 => Lifetime::Persistent,
            1 => Lifetime::Ephemeral(SessionId(self.i64()?)),
            2 => Lifetime::Container,
            3 => Lifetime::Ttl(self.i64()?),
            _ => return Err(Undecodable),
        })
    }

    pub(super) fn terms(&mut self) -> Decoded<SessionTerms> {
        Ok(SessionTerms {
            timeout: Duration::from_millis(self.u64()?),
            password: Password(self.bytes()?.try_into().map_err(|_| Undecodable)?),
            generation: self.i64()?,
            home: (self.u8()? != 0).then_some(self.u64()?),
        })
    }

    /// The transactions in the rest of the bytes, up to the first error.
    pub(crate) fn txns(mut self) -> impl Iterator<Item = Decoded<Txn>> {
        std::iter::from_fn(move || {
            (!self.0.is_empty()).then(|| self.txn().inspect_err(|_| self.0 = &[]))
        })
    }

    fn txn(&mut self) -> Decoded<Txn> {
        let (zxid, time, session) = (self.i64()?, self.i64()?, SessionId(self.i64()?));
        Ok(Txn { zxid, time, session, change: self.change(false)? })
    }

    fn change(&mut self, in_multi: bool) -> Decoded<Change> {
        Ok(match self.u8()? {
            0 => Change::Nothing,
            1 => Change::Create {
                path: self.path()?,
                data: self.data()?,
                acls: self.acls()?,
                lifetime: self.lifetime()?,
            },
            2 => Change::Delete { path: self.path()? },
            3 => Change::SetData { path: self.path()?, data: self.data()? },
            4 => Change::SetAcl { path: self.path()?, acls: self.acls()? },
            5 if !in_multi => {
                Change::Multi((0..self.u32()?).map(|_| self.change(true)).collect::<Decoded<_>>()?)
            }
            6 => Change::AttachSession(self.terms()?),
            7 => Change::CloseSession { expired: self.u8()? != 0 },
            8 => Change::Configure { data: self.data()? },
            _ => return Err(Undecodable),
        })
    }
}
