"""A local OTLP/HTTP receiver, which decodes the protobuf."""

import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.tab import eventually


def _value(value):
    kind = value.WhichOneof("value")
    return (
        [_value(each) for each in value.array_value.values] if kind == "array_value" else getattr(value, kind)
    )


def _attributes(holder):
    return {pair.key: _value(pair.value) for pair in holder.attributes}


def _spans(body):
    for group in ExportTraceServiceRequest.FromString(body).resource_spans:
        for span in (span for scope in group.scope_spans for span in scope.spans):
            yield SimpleNamespace(
                name=span.name,
                id=span.span_id,
                trace=span.trace_id,
                parent=span.parent_span_id,
                start=span.start_time_unix_nano,
                end=span.end_time_unix_nano,
                has_failed=span.status.code == span.status.STATUS_CODE_ERROR,
                message=span.status.message,
                attributes=_attributes(span),
                events=[_attributes(event) for event in span.events],
                resource=_attributes(group.resource),
            )


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        collector, body = self.server, self.rfile.read(int(self.headers["content-length"]))
        body = gzip.decompress(body) if self.headers["content-encoding"] == "gzip" else body
        assert self.headers["content-type"] == "application/x-protobuf"
        status = collector.status
        collector.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        collector.may_answer.wait()
        if status == 200:
            collector.spans.extend(list(_spans(body)))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.spans, self.status = [], [], 200
        self.may_answer = threading.Event()
        self.may_answer.set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.may_answer.set()
        self.shutdown()
        self.server_close()

    def trace(self, count):
        """Wait for `count` spans, which must be one tree with none doubled. They come by their start."""
        eventually(lambda: len(self.spans) >= count)
        ids = {span.id for span in self.spans}
        assert len(ids) == len(self.spans) == count, [span.name for span in self.spans]
        assert len({span.trace for span in self.spans}) == 1
        assert [span.parent for span in self.spans if span.parent not in ids] == [b""]
        return sorted(self.spans, key=lambda span: (span.start, -span.end))
