"""Content hashes of settings and arrays."""

from hashlib import sha256
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray


def compute_digest(*values: object) -> str:
    """Return the first 20 hexadecimal digits of the SHA-256 of `repr(values)`.

    Digests are saved in project files, so the `repr` of each value must be stable between runs and releases.
    """
    return sha256(repr(values).encode()).hexdigest()[:20]


def compute_array_checksum(array: NDArray[Any]) -> int:
    """Return the CRC-32 of the bytes of `array` in C order."""
    return crc32(np.ascontiguousarray(array).data)
