"""Bytes to UTF-8 text with plain line ends."""

import codecs
import io
import re
from typing import IO, BinaryIO

import chardet

from bootfit.errors import TableError

WESTERN, UNICODE = "cp1252", ("utf-8", "utf-16")
_ENCODINGS = [
    *UNICODE,
    WESTERN,
    "cp1250",
    "cp1251",
    "cp1253",
    "cp1254",
    "cp1255",
    "cp1256",
    "cp932",
    "cp949",
    "gb18030",
]
_TELLING_WORD = re.compile(rb"(?=[A-Za-z]{0,40}[\x80-\xff])(?:[A-Za-z\x80-\xff]{3,}|[\x80-\xff]{2})")
_LONE_LETTER = re.compile(rb'(?m)(?<![^,;\t"\n])[\xc0-\xff](?![^,;\t"\r\n])')
_DOUBTFUL, _CLEAR = 2, 3
"""How many times likelier than cp1252 another encoding seems. A few Western words often pass for others."""
_BLOCK = 2**16
_WAY_OUT = "Set the option 'encoding' to the file's encoding, or save the file as UTF-8."


def decode(source: BinaryIO, encoding: str, target: IO[bytes]) -> None:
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


def encoding_of(source: BinaryIO, earlier: str | None) -> str:
    """`earlier` was given for the dataset's last version. It holds unless the file is plainly Unicode."""
    block = _telling_block(source)
    if not block:
        return earlier or "utf-8"
    words = b" ".join(dict.fromkeys(_TELLING_WORD.findall(block)))
    found = chardet.detect_all(
        words or block, ignore_threshold=True, include_encodings=_ENCODINGS, compat_names=False
    )
    chances = {each["encoding"]: each["confidence"] for each in found}
    best, western = found[0]["encoding"], chances.get(WESTERN, 0)
    if best in UNICODE or earlier:
        return str(best if best in UNICODE else earlier)
    if best is None:
        raise TableError("The file is not in a known format, nor text in a known encoding.", hint=_WAY_OUT)
    if not words and len(letters := set(_LONE_LETTER.findall(block))) > 1:
        labels = b" ".join(sorted(letters))
        cause = f"Labels of one letter tell no encoding. It may be {WESTERN} ({labels.decode(WESTERN)})"
        raise TableError(f"{cause} or another, such as cp1251 ({labels.decode('cp1251')}).", hint=_WAY_OUT)
    if not words or chances[best] <= _DOUBTFUL * western:
        return WESTERN
    ours, theirs = (words.decode(each, "replace") for each in (WESTERN, best))
    if chances[best] <= _CLEAR * western and ours != theirs:
        raise TableError(f"The text may be {WESTERN} ({ours:.60}) or {best} ({theirs:.60}).", hint=_WAY_OUT)
    return WESTERN if ours == theirs else best


def _telling_block(source: BinaryIO) -> bytes:
    """The first block that is more than ASCII, up to the end of a character."""
    while (block := source.read(_BLOCK)) and block.isascii():
        pass
    while block[-1:] >= b"\x80" and len(block) < 2 * _BLOCK and (more := source.read(2)):
        block += more
    return block
