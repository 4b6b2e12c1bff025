"""Turns a file's bytes into blocks of whole lines of UTF-8."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain, repeat

from sumsq.messages import Message, SumsqError
from sumsq.sources.on_disk.origin import Origin
from sumsq.sources.options import LONGEST_LINE, option

# The encodings that need no option, with the likelier first. EUC-KR is the part of cp949 in daily use.
ENCODINGS = ["utf_8", "euc_kr", "cp1252", "cp949"]
UNLIKELY = {"cp949": 0.55}  # added to the chaos of a reading with rare syllables, as °C of cp1252 makes one
WITH_NULS = ["utf_16", "utf_16_le", "utf_16_be"]
OFFERED = ("cp949", "gbk", "cp932", "big5", "cp1252", "cp1251", "cp1250")  # in errors
FIRST_BLOCK_BYTES = 256 << 10  # bytes in the first block, from which the layout is learnt
BLOCK_BYTES = 8 << 20
TAIL_BYTES = 32 << 10  # bytes kept for the last block, so that it holds any totals and footnotes
TELLING = re.compile(rb"[^\x01-\x7f]")  # bytes on which the encodings disagree


class Text:
    """A file as text. Its encoding stays None for as long as it makes no difference."""

    def __init__(self, origin: Origin, encoding: str | None) -> None:
        self.origin, self.encoding = origin, encoding

    def blocks(self) -> Iterator[tuple[bytes, bool]]:
        """Each block, and whether it is the last. All others end at a line end."""
        held = b""
        for data in self._utf8():
            if len(data) < FIRST_BLOCK_BYTES // 2:
                held += data
                continue
            cut = (data.rfind(b"\n", 0, -TAIL_BYTES) + 1) or (data.rfind(b"\r", 0, -TAIL_BYTES - 1) + 1)
            if len(held) > LONGEST_LINE:
                raise SumsqError.of("text.long_line", file=self.origin.name, limit=LONGEST_LINE >> 20)
            if cut:
                yield held + memoryview(data)[:cut], False
                held = b""
            held += data[cut:]
        yield held, True

    def _utf8(self) -> Iterator[bytes]:
        """The file's bytes as UTF-8, in pieces that may end anywhere."""
        decoder, before = None, 0
        with self.origin.reading() as stream:
            for size in chain([FIRST_BLOCK_BYTES], repeat(BLOCK_BYTES)):
                data = stream.read(size)
                if not self.encoding and not (data.isascii() and b"\0" not in data):
                    data += stream.read(4096)  # the telling byte may be the very last one
                    self.encoding = self._detect(data)
                if self.encoding:
                    decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                    try:
                        text = decoder.decode(data, final=not data)
                        yield (text if before else text.removeprefix("\ufeff")).encode()
                    except UnicodeError as error:
                        raise self._undecodable(before + getattr(error, "start", 0)) from None
                else:
                    yield data
                if not data:
                    return
                before += len(data)

    def _detect(self, data: bytes) -> str:
        """The likeliest encoding of the lines on which the encodings disagree."""
        import charset_normalizer

        sample = b"".join(filter(TELLING.search, data.splitlines(keepends=True)))
        names, most_chaos = (WITH_NULS, 0.6) if b"\0" in sample else (ENCODINGS, 100)
        matches = charset_normalizer.from_bytes(
            sample, cp_isolation=names, threshold=most_chaos, enable_fallback=False
        )
        ranked = [
            (name != names[0], match.chaos + UNLIKELY.get(name, 0), names.index(name))
            for match in matches
            for name in match.could_be_from_charset
        ]
        if not ranked:
            raise not_a_table(self.origin.name)
        return codecs.lookup(names[min(ranked)[-1]].replace("euc_kr", "cp949")).name

    def hint(self, name: str) -> Message | None:
        """The encoding in which the file has a name that it seems to lack."""
        start = self.origin.start(FIRST_BLOCK_BYTES)
        spelt = (
            (encoding, name.encode(encoding, "replace")) for encoding in OFFERED if encoding != self.encoding
        )
        fitting = next(
            (encoding for encoding, raw in spelt if not name.isascii() and b"?" not in raw and raw in start),
            None,
        )
        return Message("text.other_encoding", option=option("encoding", fitting)) if fitting else None

    def _undecodable(self, byte: int) -> SumsqError:
        offers = tuple(Message(f"text.offer_{encoding}") for encoding in OFFERED if encoding != self.encoding)
        return SumsqError.of(
            "text.undecodable", file=self.origin.name, encoding=str(self.encoding), byte=byte, offers=offers
        )


def not_a_table(name: str) -> SumsqError:
    return SumsqError.of("text.not_a_table", file=name)
