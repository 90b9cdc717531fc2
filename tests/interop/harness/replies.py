"""Decoding of replies and events. Whatever the protocol leaves unordered comes out sorted."""

from itertools import groupby
from typing import NamedTuple

from harness.jute import Reader
from harness.protocol import Acl, Change, Op, Stat, Status

CREATES = (Op.CREATE, Op.CREATE2, Op.CREATE_CONTAINER, Op.CREATE_TTL)


class Reply(NamedTuple):
    op: Op
    zxid: int
    status: Status
    fields: tuple[object, ...]


class Event(NamedTuple):
    change: Change
    state: int
    path: str | None


class MultiResult(NamedTuple):
    # None for a part that failed or was rolled back.
    op: Op | None
    status: Status
    fields: tuple[object, ...]


def decode_event(reader: Reader) -> Event:
    return Event(Change(reader.int32()), reader.int32(), reader.string())


def decode_reply(op: Op, zxid: int, status: Status, reader: Reader) -> Reply:
    fields = _fields(op, reader) if status is Status.OK else ()
    if spare := reader.rest():
        raise ValueError(f"{spare!r} follows the reply to {op.name}: {status!r} {fields}")
    return Reply(op, zxid, status, fields)


def _fields(op: Op, reader: Reader) -> tuple[object, ...]:
    match op:
        case Op.CREATE | Op.SYNC:
            return (reader.string(),)
        case Op.CREATE2 | Op.CREATE_CONTAINER | Op.CREATE_TTL:
            return (reader.string(), _stat(reader))
        case Op.EXISTS | Op.SET_DATA | Op.SET_ACL:
            return (_stat(reader),)
        case Op.GET_DATA:
            return (reader.buffer(), _stat(reader))
        case Op.GET_ACL:
            return (_acl(reader), _stat(reader))
        case Op.GET_CHILDREN | Op.GET_EPHEMERALS:
            return (_sorted_names(reader),)
        case Op.GET_CHILDREN2:
            return (_sorted_names(reader), _stat(reader))
        case Op.GET_ALL_CHILDREN_NUMBER | Op.ADD_WATCH:
            return (reader.int32(),)
        case Op.WHO_AM_I:
            identities = reader.vector(lambda: (reader.string(), reader.string()))
            return (identities and sorted(identities, key=str),)
        case Op.MULTI | Op.MULTI_READ:
            return tuple(iter(lambda: _multi_result(reader), None))
        case _:
            return ()


def _stat(reader: Reader) -> Stat:
    czxid, mzxid, _ctime, _mtime = (reader.int64() for _ in range(4))
    version, cversion, aversion = (reader.int32() for _ in range(3))
    owner, length, children, pzxid = reader.int64(), reader.int32(), reader.int32(), reader.int64()
    return Stat(czxid, mzxid, version, cversion, aversion, owner, length, children, pzxid)


def _sorted_names(reader: Reader) -> list[str | None] | None:
    names = reader.vector(reader.string)
    return names and sorted(names, key=str)


def _acl(reader: Reader) -> list[Acl] | None:
    entries = reader.vector(lambda: Acl(reader.int32(), reader.string(), reader.string()))
    if entries is None:
        return None
    # An `auth` entry expands, in any order, to neighbours that differ only in their id.
    runs = groupby(entries, lambda entry: (entry.perms, entry.scheme))
    return [entry for _, run in runs for entry in sorted(run, key=str)]


def _multi_result(reader: Reader) -> MultiResult | None:
    opcode, done, status = reader.int32(), reader.boolean(), reader.int32()
    if done:
        return None
    if opcode == -1:
        return MultiResult(None, Status(status), (Status(reader.int32()),))
    return MultiResult(Op(opcode), Status(status), _fields(Op(opcode), reader))
