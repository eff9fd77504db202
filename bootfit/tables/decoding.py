"""Bytes to UTF-8 text with plain line ends."""

import codecs
import io
from typing import IO, BinaryIO

import charset_normalizer

from bootfit.errors import TableError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_BLOCK = 2**16
_WAY_OUT = "Set the option 'encoding' to the file's encoding, or save the file as UTF-8."


def decode(source: BinaryIO, encoding: str | None, target: IO[bytes]) -> None:
    encoding = encoding or _encoding(source)
    source.seek(0)
    try:
        "".encode(encoding)  # Refuses the codecs that are not for text, such as zlib.
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
        while block := source.read(_BLOCK):
            text = decoder.decode(block)
            target.write((text if target.tell() else text.removeprefix("\ufeff")).encode())
        target.write(decoder.decode(b"", final=True).encode())
    except UnicodeDecodeError as error:
        target.seek(0)
        lines = 1 + sum(line.endswith(b"\n") for line in target) + error.object.count(b"\n", 0, error.start)
        raise TableError(f"Line {lines:,} is not valid {encoding} text.", hint=_WAY_OUT) from None
    except (LookupError, ValueError):
        raise TableError(f"The file cannot be read as {encoding!r:.40} text.", hint=_WAY_OUT) from None
    target.seek(0)


def _encoding(source: BinaryIO) -> str:
    matches = charset_normalizer.from_bytes(
        _telling_block(source), cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
    )
    possible = {name for match in matches for name in match.could_be_from_charset}
    if not possible:
        raise TableError(
            "The file is not in a known format, nor UTF-8, UTF-16 or cp1252 text.", hint=_WAY_OUT
        )
    return min(possible, key=_ENCODINGS.index)


def _telling_block(source: BinaryIO) -> bytes:
    """The first block that is more than ASCII, up to the end of a character."""
    while (block := source.read(_BLOCK)) and block.isascii():
        pass
    while block[-1:] >= b"\x80" and len(block) < 2 * _BLOCK and (more := source.read(2)):
        block += more
    return block
