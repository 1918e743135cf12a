"""Markdown that is still being written. Finished blocks are frozen, and only the tail is parsed again.

This is an approximation: later text can change earlier blocks. The stored message is rendered whole.
"""

import re

from chatapp.render import markdown

# A block longer than this is frozen piece by piece, so that a 2,000-line table costs no more per
# update than a short one, on the server or in the browser.
LONGEST_TAIL = 3_000
# A tail with no good place for a cut, such as one endless line, is frozen as it stands at this length.
LONGEST_UNCUT = 4 * LONGEST_TAIL
# After this many characters, a line can no longer turn out to belong to the block before it.
_SETTLED_LINE = 20
_FENCE = re.compile(r" {0,3}(?:```|~~~).{0,200}\n")
_ITEM = re.compile(r"^(?:[-*+]|\d{1,9}[.)]) ", re.MULTILINE)


class GrowingMarkdown:
    def __init__(self) -> None:
        self._frozen: list[str] = []
        self._tail = ""
        self._tail_is_a_piece = False
        self._code_pieces: list[str] = []  # The source of the open code block's frozen pieces.

    def add(self, text: str) -> None:
        self._tail += text.replace("\r\n", "\n").replace("\r", "\n")

    @property
    def is_slow(self) -> bool:
        """Whether the next render may draw code or maths, or catch up, and so belongs off the event loop."""
        tail = self._tail
        has_much_maths = tail.count("$") + tail.count("\\") > 40
        return len(tail) > 2 * LONGEST_TAIL or "```" in tail or "~~~" in tail or has_much_maths

    def render(self) -> list[str]:
        if self._code_pieces and _is_closed(self._tail):
            self._join_code()
        blocks = self._freeze_finished(markdown.parse(self._tail))
        cut = None
        if len(blocks) == 1 and len(self._tail) > LONGEST_TAIL:
            cut = _cut(self._tail, blocks[0].tag)
        if cut:
            piece, self._tail = cut
            self._remember_if_code(piece)
            self._freeze_piece(markdown.parse(piece))
            self._tail_is_a_piece = True
            blocks = markdown.parse(self._tail)
        is_settling = len(blocks) > 1 and blocks[-1].line
        if len(self._tail) > LONGEST_UNCUT and not is_settling:
            self._remember_if_code(self._tail)
            self._freeze_piece(blocks)
            self._tail = _open_fence(self._tail)
            self._tail_is_a_piece = True
            blocks = []
        return self._frozen + self._html(blocks, is_whole=False)

    def _freeze_piece(self, blocks: list[markdown.Block]) -> None:
        """Copy would give only this piece, so it is hidden. markdown.css hides Download with it."""
        parts = self._html(blocks, is_whole=False)
        self._frozen += [part.replace(" data-copy>", " data-copy hidden>") for part in parts]

    def _remember_if_code(self, piece: str) -> None:
        fence = _open_fence(piece)
        if not fence:
            self._code_pieces = []
            return
        source = piece.lstrip("\n")
        if self._code_pieces:  # The first piece has the fence already.
            source = source.removeprefix(fence)
        self._code_pieces.append(source)

    def _join_code(self) -> None:
        """Put a code block that has ended in the place of its pieces, so that Copy gives all of it."""
        source = "".join(self._code_pieces) + self._tail.partition("\n")[2]
        del self._frozen[-len(self._code_pieces) :]
        code, *rest = markdown.parse(source)
        self._frozen.append(markdown.finish(code))
        if rest:
            self._tail = "\n".join(source.split("\n")[(rest[0].line or 1) - 1 :])
        else:
            self._tail = ""
        self._code_pieces = []
        self._tail_is_a_piece = False

    def _freeze_finished(self, blocks: list[markdown.Block]) -> list[markdown.Block]:
        if len(blocks) < 2:
            return blocks
        lines = self._tail.split("\n")
        settled = len(lines) if len(lines[-1]) >= _SETTLED_LINE else len(lines) - 1
        for index in range(len(blocks) - 1, 0, -1):
            line = blocks[index].line
            if line and line <= settled:
                self._frozen += self._html(blocks[:index], is_whole=True)
                self._tail = "\n".join(lines[line - 1 :])
                self._tail_is_a_piece = False
                return blocks[index:]
        return blocks

    def _html(self, blocks: list[markdown.Block], is_whole: bool) -> list[str]:
        if not (blocks and self._tail_is_a_piece):
            return [markdown.finish(block, is_whole) for block in blocks]
        piece = f'<div class="piece">{markdown.finish(blocks[0], is_whole=False)}</div>'
        return [piece, *(markdown.finish(block, is_whole) for block in blocks[1:])]


def _open_fence(source: str) -> str:
    """The line that opened a code block, if the source is one and hasn't closed it."""
    fence = _FENCE.match(source.lstrip("\n"))
    if fence and len(markdown.parse(source + "\nmore")) == 1:
        return fence[0]
    return ""


def _is_closed(code: str) -> bool:
    """Whether a complete line closes the fence that `code` starts with."""
    lines = code[: code.rfind("\n") + 1]
    return code.lstrip()[:3] in lines.partition("\n")[2] and not _open_fence(lines)


def _cut(source: str, tag: str) -> tuple[str, str] | None:
    """Split one long block in two, repeating whatever the second piece needs to be of the same kind."""
    source = source.lstrip("\n")
    lines = source.split("\n", 2)
    at = source.rfind("\n") + 1
    repeated = ""
    if tag == "pre" and lines[0].lstrip().startswith(("```", "~~~")):
        repeated = lines[0] + "\n"
    elif tag == "table":
        repeated = f"{lines[0]}\n{lines[1]}\n"
    elif tag in ("ul", "ol"):
        at = max((item.start() for item in _ITEM.finditer(source)), default=0)
    elif tag == "p" and at < len(source) // 2:
        at = source.rfind(" ") + 1
    if at <= len(repeated):
        return None
    if repeated and len(markdown.parse(source[:at] + "more")) > 1:  # It has ended, and freezes as a whole.
        return None
    return source[:at], repeated + source[at:]
