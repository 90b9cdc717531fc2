"""Builders for requests. They check nothing, so that tests can send what clients would refuse."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.jute import boolean, buffer, int32, int64, string, vector
from harness.protocol import OPEN_ACL, Acl, Flags, Op


@dataclass(frozen=True)
class Request:
    op: Op
    body: bytes = b""
    # What the body was built from, for people to read.
    arguments: tuple[object, ...] = ()

    def __repr__(self) -> str:
        return f"{self.op.name}({', '.join(map(repr, self.arguments))})"


def _acl(entries: Sequence[Acl] | None) -> bytes:
    return vector(entries, lambda acl: int32(acl.perms) + string(acl.scheme) + string(acl.id))


def create(
    path: str | None,
    data: bytes | None = b"",
    flags: int = Flags.PERSISTENT,
    acl: Sequence[Acl] | None = OPEN_ACL,
    op: Op = Op.CREATE,
    ttl_ms: int = 0,
) -> Request:
    body = string(path) + buffer(data) + _acl(acl) + int32(flags)
    shown = (path, data, flags) if acl == OPEN_ACL else (path, data, flags, acl)
    if op is Op.CREATE_TTL:
        return Request(op, body + int64(ttl_ms), (*shown, ttl_ms))
    return Request(op, body, shown)


def set_data(path: str | None, data: bytes | None, version: int = -1) -> Request:
    return Request(Op.SET_DATA, string(path) + buffer(data) + int32(version), (path, data, version))


def set_acl(path: str | None, acl: Sequence[Acl] | None, version: int = -1) -> Request:
    return Request(Op.SET_ACL, string(path) + _acl(acl) + int32(version), (path, acl, version))


def on_path(op: Op, path: str | None) -> Request:
    """getACL, sync, getEphemerals or getAllChildrenNumber."""
    return Request(op, string(path), (path,))


def read(op: Op, path: str | None, watch: bool = False) -> Request:
    """exists, getData or either getChildren."""
    return Request(op, string(path) + boolean(watch), (path, watch))


def with_number(op: Op, path: str | None, number: int) -> Request:
    """delete or check with a version, addWatch with a mode, or a watch removal with a type."""
    return Request(op, string(path) + int32(number), (path, number))


def multi(op: Op, parts: Sequence[Request]) -> Request:
    body = b"".join(int32(part.op) + boolean(False) + int32(-1) + part.body for part in parts)
    return Request(op, body + int32(-1) + boolean(True) + int32(-1), tuple(parts))


def auth(scheme: str, credentials: str | None) -> Request:
    return Request(Op.AUTH, int32(0) + string(scheme) + string(credentials), (scheme, credentials))


def set_watches(op: Op, since_zxid: int, lists: Sequence[Sequence[str]]) -> Request:
    body = int64(since_zxid) + b"".join(vector(paths, string) for paths in lists)
    return Request(op, body, (since_zxid, *lists))
