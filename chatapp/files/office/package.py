"""An Office file's zip, whose XML parts can be changed before a converter reads them."""

import io
import posixpath
import shutil
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote
from xml.etree.ElementTree import Element, fromstring, iterparse, tostring
from zipfile import ZipFile

INDEX = "[Content_Types].xml"
_WITH_CAPITALS = {name.lower(): name for name in (INDEX, "xl/sharedStrings.xml")}


class Package:
    def __init__(self, data: bytes) -> None:
        self.archive = ZipFile(io.BytesIO(data))
        self._entries = {part_name(each.filename): each for each in self.archive.infolist()}
        self.names = [name for name in self._entries if not name.endswith("/")]
        self._data = data
        self._trees: dict[str, Element] = {}

    def read(self, name: str) -> bytes:
        return self.archive.read(self._entries[name])

    def tree(self, name: str) -> Element:
        """Changes to it are in `packed`. Bad XML raises an error, where a converter would pass over it."""
        if name not in self._trees:
            self._trees[name] = fromstring(self.read(name))
            _choose_alternatives(self._trees[name])
        return self._trees[name]

    def each(self, name: str, tag: str) -> Iterator[Element]:
        """A part's elements of one kind, without holding a large part in memory."""
        if name in self._trees:
            yield from self._trees[name].iterfind(f".//{{*}}{tag}")
            return
        ending = f"}}{tag}"
        for _event, element in iterparse(self.archive.open(self._entries[name])):
            if element.tag.endswith(ending):
                yield element
                element.clear()

    def targets(self, name: str) -> dict[str, str]:
        """All that a part refers to, web addresses too, by the id of each link."""
        folder, file = posixpath.split(name)
        listing = f"{folder}/_rels/{file}.rels"
        if listing not in self._entries:
            return {}
        return {link.get("Id", ""): link.get("Target", "") for link in fromstring(self.read(listing))}

    def links(self, name: str) -> dict[str, str]:
        """The targets that are parts of the file, by their full names."""
        found = {}
        for id_, target in self.targets(name).items():
            path = posixpath.join("/", posixpath.dirname(name), part_name(unquote(target)))
            found[id_] = posixpath.normpath(path)[1:]
        return {id_: part for id_, part in found.items() if part in self._entries}

    def packed(self) -> bytes:
        if not self._trees and all(name == each.orig_filename for name, each in self._entries.items()):
            return self._data
        file = io.BytesIO()
        with ZipFile(file, "w") as copy:
            for name in self.names:
                if name in self._trees:
                    copy.writestr(name, tostring(self._trees[name], "unicode"))
                else:
                    with self.archive.open(self._entries[name]) as source, copy.open(name, "w") as target:
                        shutil.copyfileobj(source, target)
        return file.getvalue()


def part_name(name: str) -> str:
    """Some programs on Windows write a zip's names with backslashes or in lower case. Office opens those."""
    name = name.replace("\\", "/")
    return _WITH_CAPITALS.get(name.lower(), name)


def tag_of(element: Element) -> str:
    """Without its namespace, which differs between the standard's two editions."""
    return element.tag.rpartition("}")[2]


def attribute(element: Element | None, name: str) -> str | None:
    """In any namespace."""
    if element is None:
        return None
    for key, value in element.items():
        if key.rpartition("}")[2] == name:
            return value
    return None


def namespace_of(element: Element) -> str:
    """With its braces. A search by a full name is many times quicker than one for any namespace."""
    return element.tag.removesuffix(tag_of(element))


def like(element: Element, tag: str, text: str | None = None) -> Element:
    """A new element in the same namespace."""
    new = Element(namespace_of(element) + tag)
    new.text = text
    return new


def parents_of(root: Element, tags: Container[str]) -> list[Element]:
    """The elements with a child of these kinds, the innermost first."""
    present = {each.tag for each in root.iter()}
    wanted = {tag for tag in present if tag.rpartition("}")[2] in tags}
    if not wanted:
        return []
    return [each for each in root.iter() if len(each) and any(child.tag in wanted for child in each)][::-1]


def _choose_alternatives(root: Element) -> None:
    """Office writes newer content twice, once for older programs. The copy with more text stays."""
    for parent in parents_of(root, {"AlternateContent"}):
        children: list[Element] = []
        for child in parent:
            if tag_of(child) == "AlternateContent":
                children += max(child, key=_text_length, default=[])
            else:
                children.append(child)
        parent[:] = children


def _text_length(element: Element) -> int:
    return sum(len((each.text or "").strip()) for each in element.iterfind(".//{*}t"))


@dataclass
class Converted:
    """What each format's converter gives."""

    text: str = ""
    hidden: set[str] = field(default_factory=set)  # Of "text", "sheets", "cells" and "slides".
    caveats: set[str] = field(default_factory=set)  # For Claude.
    unread: int = 0  # Embedded files that should have been text.
