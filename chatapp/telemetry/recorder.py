"""Making spans after the fact, with ids that are the same on any node and at any attempt."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime
from importlib.metadata import version
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator


@dataclass
class Span:
    key: str  # Its id is made from this, and so is its trace's if it has no parent.
    name: str
    start: datetime
    end: datetime
    attributes: dict[str, Any]  # Those that are None or "" are left out.
    error_type: str = ""
    kind: trace.SpanKind = trace.SpanKind.INTERNAL
    # The rest is content, and leaves only with the opt-in.
    content: dict[str, str] = field(default_factory=dict)
    error_message: str = ""
    traceback: str = ""


class Recorder(IdGenerator, SpanProcessor):
    """Its provider is never the global one, so the anthropic and mcp SDKs add no spans of their own."""

    def __init__(self) -> None:
        self._key = ""
        self._ended: list[ReadableSpan] = []
        ours = Resource.create({"service.name": "tooltrail", "service.version": version("tooltrail")})
        resource = ours.merge(OTELResourceDetector().detect())
        provider = TracerProvider(resource=resource, id_generator=self, shutdown_on_exit=False)
        provider.add_span_processor(self)
        self._tracer = provider.get_tracer("tooltrail", version("tooltrail"))

    def record(
        self, above: list[Span], agent: Span, calls: list[Span], with_content: bool
    ) -> list[ReadableSpan]:
        """`calls` go under `agent`, and that under the spans `above`, which are sent at another time."""
        self._ended = []
        outer = None
        for span in above:
            outer = self._start(span, outer)
        parent = self._start(agent, outer)
        for call in calls:
            self._end(self._start(call, parent), call, with_content)
        self._end(parent, agent, with_content)
        return self._ended

    def _start(self, span: Span, parent: trace.Span | None) -> trace.Span:
        self._key = span.key
        context = trace.set_span_in_context(parent) if parent else Context()
        given = {**span.attributes, "error.type": span.error_type}
        attributes = {name: value for name, value in given.items() if value not in (None, "")}
        return self._tracer.start_span(span.name, context, span.kind, attributes, start_time=_ns(span.start))

    def _end(self, started: trace.Span, span: Span, with_content: bool) -> None:
        end = _ns(max(span.start, span.end))  # Two nodes' clocks may differ.
        if span.error_type:
            started.set_status(trace.StatusCode.ERROR, span.error_message if with_content else None)
        if with_content:
            started.set_attributes({name: value for name, value in span.content.items() if value})
        if with_content and span.traceback:
            thrown = {"exception.message": span.error_message, "exception.stacktrace": span.traceback}
            started.add_event("exception", thrown, end)
        started.end(end)

    def on_end(self, span: ReadableSpan) -> None:
        self._ended.append(span)

    def generate_trace_id(self) -> int:
        return int.from_bytes(hashlib.sha256(self._key.encode()).digest()[:16])

    def generate_span_id(self) -> int:
        return int.from_bytes(hashlib.sha256(self._key.encode()).digest()[-8:])


def _ns(moment: datetime) -> int:
    return round(moment.timestamp() * 1_000_000) * 1000
