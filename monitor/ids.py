"""Ids as a column: the UTF-8 of each, padded with zeros to whole words. An empty one is no id."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from monitor.arrays import Array, Bools, Ints

Ids = Array

_WORD = 8  # bytes
_CACHED_WORDS = 1 << 15


def ids_of(texts: Sequence[str | None]) -> Ids:
    """
    >>> ids_of(["r-17", None])
    array([b'r-17', b''], dtype='|S8')
    """
    return padded(np.array([(text or "").encode() for text in texts], "S"))


# numpy keeps the interpreter's lock while it copies texts, so these two copy numbers.


def padded(texts: Array, size: int = 0) -> Ids:
    """To whole words, and to `size` bytes at least."""
    size = max(-(-texts.itemsize // _WORD) * _WORD, size)
    if size == texts.itemsize:
        return texts
    ids, letters = np.zeros((len(texts), size), np.uint8), np.ascontiguousarray(texts)
    ids[:, : texts.itemsize] = letters.view(np.uint8).reshape(-1, texts.itemsize)
    return ids.view(f"S{size}")[:, 0]


def concatenated(parts: Sequence[Ids]) -> Ids:
    size = max(part.itemsize for part in parts)
    return np.concatenate([_words(padded(part, size)) for part in parts]).view(f"S{size}")[:, 0]


def is_given(ids: Ids) -> Bools:
    return np.asarray(_words(ids)[:, 0] != 0)


def hashed(rows: Array) -> Array:
    """64 bits for each id, or other row of whole words, alike in every process and release.

    sum(factor[i] * mix(word[i])) mod 2^64, with fixed random odd factors (Lemire and Kaser, 2014,
    "Strongly universal string hashing is fast"). The high bits are the good ones. Padding adds 0.
    """
    words, hashes = _words(rows), np.empty(len(rows), np.uint64)
    step, factors = max(_CACHED_WORDS // words.shape[1], 1), _factors(words.shape[1])
    for start in range(0, len(words), step):
        mixed = words[start : start + step] >> 29
        mixed ^= words[start : start + step]
        np.matmul(mixed, factors, out=hashes[start : start + step])
    return hashes


def quickly_hashed(rows: Array) -> Array:
    """Without the mixing, which is half of the work. Rows that differ only in the last bytes of
    their words then collide more often, so this is for where a collision costs only time."""
    words = _words(rows)
    return np.asarray(words @ _factors(words.shape[1]))


def numbered(ids: Ids, hashes: Array | None = None) -> Ints:
    """For each row, the first row that has its id. Hashes only bring the candidates together.

    >>> numbered(ids_of(["b", "a", "b"])).tolist()
    [0, 1, 0]
    """
    firsts, bits = np.arange(len(ids)), len(ids).bit_length()
    keys = (quickly_hashed(ids) if hashes is None else hashes) >> bits << bits
    keys |= firsts.view(np.uint64)
    keys.sort()
    rows = (keys & np.uint64((1 << bits) - 1)).view(np.int64)
    keys >>= bits
    later = np.flatnonzero(keys[1:] == keys[:-1]) + 1
    earliest = later - 1
    if (follows := later[:-1] == earliest[1:]).any():
        earliest[1:][follows] = 0
        earliest = np.maximum.accumulate(earliest)
    firsts[rows.take(later)] = rows.take(earliest)
    later, words = np.flatnonzero(firsts != np.arange(len(ids))), _words(ids)  # now in order
    earliest = firsts.take(later)
    step, differ = max(_CACHED_WORDS // words.shape[1], 1), np.zeros(len(later), dtype=bool)
    for part in (slice(start, start + step) for start in range(0, len(later), step)):
        if (unlike := words.take(later[part], axis=0) != words.take(earliest[part], axis=0)).any():
            differ[part] = unlike.any(axis=1)
    if len(others := later[differ]):
        _, first, inverse = np.unique(ids[others], return_index=True, return_inverse=True)
        firsts[others] = others[first][inverse]
    return firsts


def _words(rows: Array) -> Array:
    words = np.ascontiguousarray(rows).view("<u8").reshape(len(rows), rows.itemsize // _WORD)
    return np.asarray(words)


@cache
def _factors(count: int) -> Array:
    from hashlib import shake_128  # which loads OpenSSL

    return np.asarray(np.frombuffer(shake_128(b"words").digest(_WORD * count), "<u8") | 1)
