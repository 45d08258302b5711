"""XML through Expat, which names the line of a fault, limits entities and fetches nothing."""

import re
from pathlib import Path
from typing import NoReturn
from xml.parsers import expat

from dist_ea.errors import InputError, quoted
from dist_ea.formats.inputs import Input, decoded

_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.:-]+)""")
_DECLARATION = re.compile(r"\s*(<\?xml\s[^>]*>)?")
# Otherwise Expat drops, without a word, an entity that an external DTD might have defined.
_STANDALONE = '<?xml version="1.0" standalone="yes"?>'


def read(file: Input) -> str:
    raw = file.read_bytes()
    declared = _ENCODING.match(raw)
    return decoded(raw, file.path, declared[1].decode() if declared else file.settings.encoding)


def local_name(name: str) -> str:
    return name.rpartition(":")[2]


class Walker:
    """A subclass is told of each element and text, with the entities expanded."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self.start
        self._parser.EndElementHandler = self.end
        self._parser.CharacterDataHandler = self.text
        self._parser.ExternalEntityRefHandler = self._refuse_external

    def start(self, name: str, attributes: dict[str, str]) -> None:
        raise NotImplementedError

    def end(self, name: str) -> None:
        raise NotImplementedError

    def text(self, text: str) -> None:
        raise NotImplementedError

    @property
    def line(self) -> int:
        return self._parser.CurrentLineNumber

    def walk(self, document: str) -> None:
        document = _DECLARATION.sub(
            lambda old: _STANDALONE + "\n" * old[0].count("\n"), document, count=1
        )
        try:
            self._parser.Parse(document, True)
        except expat.ExpatError as error:
            cause = expat.ErrorString(error.code)
            if cause == expat.errors.XML_ERROR_NO_ELEMENTS:
                cause = "the file ends too early"
            raise InputError.at(self.path, error.lineno, f"bad XML: {cause}") from None

    def _refuse_external(
        self, context: str, base: str | None, system_id: str | None, public_id: str | None
    ) -> NoReturn:
        cause = f"external entities are not read: {quoted(system_id or '')}"
        raise InputError.at(self.path, self.line, cause)
