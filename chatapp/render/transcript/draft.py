"""The response in flight as a list of parts. Each render costs only as much as what is new."""

from collections import defaultdict
from typing import assert_never

from chatapp.claude.stream import Response, StreamedBlock
from chatapp.models import ToolCall
from chatapp.render.markdown.growing import GrowingMarkdown
from chatapp.render.transcript import groups, links, messages, sources, timing, trace
from chatapp.render.transcript.entries import Entry
from chatapp.render.viewer import Viewer
from tools.text import clean


class Draft:
    def __init__(self, entry: Entry, viewer: Viewer) -> None:
        self.message_id = entry.message.pk
        self._message = entry.message
        self._lead = messages.lead(entry, viewer)
        self.viewer = viewer
        self._segments: list[messages.Segment] = []
        self._read: dict[int, int] = defaultdict(int)  # How many of each block's deltas were taken.
        self._texts: dict[int, GrowingMarkdown] = defaultdict(GrowingMarkdown)
        self._ended: set[int] = set()  # The blocks that were taken to their end.
        self._marks = sources.Marks()
        self._marks_in: dict[int, list[sources.Mark]] = defaultdict(list)  # By segment.
        self._sources: dict[int, list[str]] = {}  # By segment. One that has got a mark is taken out.
        self._held: dict[int, str] = {}  # By block: the end of its text so far, which a mark may come before.
        self._heads: dict[int, str] = defaultdict(str)  # Thinking so far, or the start of an input.
        self._html: dict[int, str] = {}  # By block, for all but text.
        self._parts: dict[int, list[str]] = {}  # By segment. One that has grown is taken out.
        self._calls: dict[int, ToolCall] = {}  # By block: those that have started early.
        self._rows: dict[int, trace.Row] = {}  # Their rows.
        self._row_html: dict[tuple[int, bool], str] = {}  # By block, and by whether the call is alone.

    def show_calls(self, entry: Entry) -> None:
        """Take the calls from a newer revision of the message."""
        self._calls = entry.calls
        for index, call in entry.calls.items():
            block = entry.message.blocks[index]
            self._rows[index] = trace.stored_row(block, call, self.viewer, is_in_history=False)
        self._row_html.clear()
        for segment in self._segments:
            if segment.kind == "calls":
                self._parts.pop(segment.indexes[0], None)

    def catch_up(self, response: Response) -> None:
        """Take what is new. Call on the event loop, which is where `response` grows."""
        blocks = [self._visible(block) for block in response.blocks]
        self._segments = messages.segments(
            [block.fields for block in blocks], lambda index: not any(map(str.strip, blocks[index].parts))
        )
        for segment in self._segments:
            first = segment.indexes[0]
            for index in segment.indexes:
                block = blocks[index]
                has_ended = block.closed or index < len(blocks) - 1
                has_grown = index not in self._read or self._read[index] < len(block.parts)
                ends_now = segment.kind == "text" and has_ended and index not in self._ended
                if not (has_grown or ends_now):
                    continue
                new = clean("".join(block.parts[self._read[index] :]))
                self._read[index] = len(block.parts)
                self._parts.pop(first, None)
                if ends_now:
                    new = self._with_marks(first, index, block, new)
                elif block.fields.get("citations") and not has_ended:
                    new, self._held[index] = sources.split_end(self._held.get(index, "") + new)
                self._add(segment, index, block, new)

    def _with_marks(self, first: int, index: int, block: StreamedBlock, new: str) -> str:
        """The last of a text block."""
        self._ended.add(index)
        earlier = len(self._marks.all)
        marks = self._marks.add(self.viewer.block({**block.fields, "text": block.text}))
        if added := self._marks.all[earlier:]:
            self._marks_in[first] += added
            self._sources.pop(first, None)
        return sources.with_marks(self._held.pop(index, "") + new, marks)

    def _add(self, segment: messages.Segment, index: int, block: StreamedBlock, new: str) -> None:
        match segment.kind:
            case "text":
                self._texts[segment.indexes[0]].add(new)
            case "calls":
                head = self._heads[index] = (self._heads[index] + new)[: trace.CLIP]
                row = trace.streaming_row(self.message_id, index, block.fields, head, block.size)
                self._html[index] = trace.render_row(row, self.viewer)
            case "thinking":
                self._heads[index] += new
                self._html[index] = messages.thinking(
                    self.message_id, index, block.fields, self._heads[index]
                )
            case "unknown":
                self._html[index] = messages.unknown(self.message_id, index, block.fields)
            case _:
                assert_never(segment.kind)

    def _visible(self, block: StreamedBlock) -> StreamedBlock:
        if self.viewer.sees_details or block.type == "text":
            return block
        return StreamedBlock(self.viewer.block(block.fields))

    @property
    def is_slow(self) -> bool:
        return any(text.is_slow for first, text in self._texts.items() if first not in self._parts)

    def render(self) -> list[str]:
        parts = list(self._lead)
        for segment in self._segments:
            first = segment.indexes[0]
            if first not in self._parts:
                self._parts[first] = self._render(segment)
            parts += self._parts[first]
        return parts

    def _render(self, segment: messages.Segment) -> list[str]:
        if segment.kind == "text":
            first = segment.indexes[0]
            if first not in self._sources:
                self._sources[first] = sources.render(self._marks_in[first], self._message, self.viewer, {})
            prose = sources.in_prose(self._texts[first].render(), self._marks, self.message_id)
            return prose + self._sources[first]
        if segment.kind != "calls":
            return [self._html[index] for index in segment.indexes]
        calls = [self._calls[index] for index in segment.indexes if index in self._calls]
        is_alone = len(segment.indexes) == 1
        axis = timing.axis_of(calls, len(segment.indexes))
        for index in segment.indexes:
            if index in self._rows and (index, is_alone) not in self._row_html:
                self._row_html[index, is_alone] = trace.render_row(self._rows[index], self.viewer, axis)
        html = [self._row_html.get((index, is_alone)) or self._html[index] for index in segment.indexes]
        id_ = links.group_id(self.message_id, segment.indexes[0])
        return [groups.render(id_, html, calls, self.viewer, is_writing=True)]
