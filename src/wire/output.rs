//! Writes jute, into bytes that wait to be sent.

use std::collections::VecDeque;
use std::io::IoSlice;

use crate::model::{Acls, Data};

/// Node data from this size is not copied, so a reader that is slow or stuck costs little.
const SHARED_FROM: usize = 2048;

#[derive(Default)]
pub(crate) struct Output {
    bytes: Vec<u8>,
    /// Node data, each with the place in `bytes` where it belongs.
    shared: VecDeque<(usize, Data)>,
    /// How much of `bytes`, and of the first of `shared`, has been sent.
    sent: (usize, usize),
    shared_bytes: usize,
}

impl Output {
    /// The bytes still to be sent.
    pub(crate) fn len(&self) -> usize {
        self.bytes.len() - self.sent.0 + self.shared_bytes
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The memory that it has to itself, and the node data that it keeps alive.
    pub(crate) fn memory(&self) -> (usize, usize) {
        (
            self.bytes.capacity() + self.shared.capacity() * size_of::<(usize, Data)>(),
            self.shared_bytes,
        )
    }

    /// Fills `slices` with at most `limit` bytes that are next to be sent.
    pub(crate) fn peek<'a>(&'a self, mut limit: usize, slices: &mut [IoSlice<'a>]) -> usize {
        let (mut start, mut skipped) = self.sent;
        let last = [(self.bytes.len(), &[][..])];
        let parts = self.shared.iter().map(|(place, data)| (*place, &**data)).chain(last).flat_map(
            |(place, data)| {
                [
                    &self.bytes[std::mem::replace(&mut start, place)..place],
                    &data[std::mem::take(&mut skipped)..],
                ]
            },
        );
        let parts = parts.filter(|part| !part.is_empty()).map_while(|part| {
            let part = &part[..part.len().min(limit)];
            limit -= part.len();
            (!part.is_empty()).then_some(part)
        });
        slices.iter_mut().zip(parts).map(|(slice, part)| *slice = IoSlice::new(part)).count()
    }

    /// Drops `count` bytes that have been sent.
    pub(crate) fn consume(&mut self, mut count: usize) {
        while let Some((place, data)) = self.shared.front()
            && count > place - self.sent.0
        {
            count -= place - std::mem::replace(&mut self.sent.0, *place);
            let part = count.min(data.len() - self.sent.1);
            (count, self.shared_bytes) = (count - part, self.shared_bytes - part);
            self.sent.1 += part;
            if self.sent.1 == data.len() {
                self.shared.pop_front();
                self.sent.1 = 0;
            }
        }
        self.sent.0 += count;
        if self.sent.0 >= self.bytes.len() / 2 {
            let gone = std::mem::take(&mut self.sent.0);
            self.bytes.drain(..gone);
            self.shared.iter_mut().for_each(|(place, _)| *place -= gone);
        }
    }

    /// Takes all that is still to be sent.
    #[cfg(any(feature = "migrate", feature = "testing"))]
    pub(crate) fn take_bytes(&mut self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.len());
        while !self.is_empty() {
            let mut slice = [IoSlice::new(&[])];
            self.peek(usize::MAX, &mut slice);
            let count = slice[0].len();
            bytes.extend_from_slice(&slice[0]);
            self.consume(count);
        }
        bytes
    }

    /// Appends what `fill` writes, behind its length.
    pub(crate) fn frame(&mut self, fill: impl FnOnce(&mut Self)) {
        let start = self.bytes.len();
        let before = self.int(0).len();
        fill(self);
        let length = (self.len() - before) as u32;
        self.bytes[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }

    #[inline]
    pub(crate) fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    #[inline]
    pub(crate) fn int(&mut self, value: i32) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    #[inline]
    pub(crate) fn long(&mut self, value: i64) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    pub(crate) fn bool(&mut self, value: bool) -> &mut Self {
        self.raw(&[value.into()])
    }

    #[inline]
    pub(crate) fn buffer(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.int(bytes.as_ref().len() as i32).raw(bytes.as_ref())
    }

    pub(crate) fn data(&mut self, data: &Data) -> &mut Self {
        if data.is_null() {
            return self.int(-1);
        }
        if data.len() < SHARED_FROM {
            return self.buffer(data);
        }
        self.int(data.len() as i32);
        self.shared.push_back((self.bytes.len(), data.clone()));
        self.shared_bytes += data.len();
        self
    }

    pub(crate) fn acls(&mut self, acls: &Acls) -> &mut Self {
        acls.iter().fold(self.int(acls.len() as i32), |out, acl| {
            out.int(acl.permission().bits())
                .buffer(acl.auth_id().scheme())
                .buffer(acl.auth_id().id())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sends_exactly_what_was_written_however_it_is_cut() {
        let mut random = fastrand::Rng::with_seed(2);
        let (mut output, mut expected, mut sent) =
            (Output::default(), Vec::new(), Vec::<u8>::new());
        for step in 0..3000 {
            if step < 2000 && random.bool() {
                let bytes =
                    Vec::from_iter((0..random.usize(..2 * SHARED_FROM)).map(|_| random.u8(..)));
                output.data(&bytes[..].into());
                expected.extend((bytes.len() as i32).to_be_bytes().into_iter().chain(bytes));
            }
            let mut slices = [IoSlice::new(&[]); 4];
            let count = output.peek(random.usize(..3 * SHARED_FROM), &mut slices);
            let offered = Vec::from_iter(slices[..count].iter().flat_map(|slice| slice.to_vec()));
            let taken = random.usize(..=offered.len());
            sent.extend(&offered[..taken]);
            output.consume(taken);
            assert_eq!(output.len(), expected.len() - sent.len());
        }
        assert!(output.is_empty() && sent == expected);
    }
}
