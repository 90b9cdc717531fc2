"""Jute, ZooKeeper's encoding. `None` stands for its null, which differs from empty."""

import struct
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def int32(value: int) -> bytes:
    return struct.pack(">i", value)


def int64(value: int) -> bytes:
    return struct.pack(">q", value)


def boolean(value: bool) -> bytes:
    return bytes([value])


def buffer(value: bytes | None) -> bytes:
    return int32(-1) if value is None else int32(len(value)) + value


def string(value: str | None) -> bytes:
    """Surrogate escapes become raw bytes, so that a test can send malformed UTF-8."""
    return buffer(None if value is None else value.encode(errors="surrogateescape"))


def vector(items: Sequence[T] | None, encode: Callable[[T], bytes]) -> bytes:
    return int32(-1) if items is None else int32(len(items)) + b"".join(map(encode, items))


class Reader:
    def __init__(self, encoded: bytes) -> None:
        self._encoded = encoded
        self._offset = 0

    def take(self, count: int) -> bytes:
        start, self._offset = self._offset, self._offset + count
        if count < 0 or self._offset > len(self._encoded):
            raise ValueError(f"no {count} bytes at offset {start} of {self._encoded!r}")
        return self._encoded[start : self._offset]

    def rest(self) -> bytes:
        return self.take(len(self._encoded) - self._offset)

    def int32(self) -> int:
        return int.from_bytes(self.take(4), signed=True)

    def int64(self) -> int:
        return int.from_bytes(self.take(8), signed=True)

    def boolean(self) -> bool:
        return self.take(1) != b"\0"

    def buffer(self) -> bytes | None:
        length = self.int32()
        return None if length == -1 else self.take(length)

    def string(self) -> str | None:
        encoded = self.buffer()
        return None if encoded is None else encoded.decode(errors="surrogateescape")

    def vector(self, decode: Callable[[], T]) -> list[T] | None:
        count = self.int32()
        return None if count == -1 else [decode() for _ in range(count)]
