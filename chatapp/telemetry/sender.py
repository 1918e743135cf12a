"""Sending each ended run to the collector, on a thread that no run and no shutdown waits for."""

import asyncio
import logging
import threading
from datetime import datetime, timedelta

from django.db import connections
from django.utils import timezone
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace.export import SpanExportResult

from chatapp.models import TelemetryRecord
from chatapp.telemetry.recorder import Recorder
from chatapp.telemetry.spans import record

logger = logging.getLogger(__name__)

POLL_SECONDS = 1.0
SHUTDOWN_SECONDS = 1.0
RETRY_AFTER = timedelta(seconds=30)
CLAIM_FOR = timedelta(minutes=5)  # If a node dies while it sends, another sends after this long.
GIVE_UP_AFTER = timedelta(days=1)


def _hide_header(entry: logging.LogRecord) -> bool:
    """The SDK's warning of a malformed OTEL_EXPORTER_OTLP_HEADERS quotes it, and it usually holds a key."""
    entry.args = tuple("…" for _ in entry.args or ())
    return True


async def run() -> None:
    logging.getLogger("opentelemetry.util.re").addFilter(_hide_header)
    stop = threading.Event()
    thread = threading.Thread(target=_keep_sending, args=[stop], name="traces", daemon=True)
    thread.start()
    try:
        await asyncio.Future()
    finally:
        stop.set()
        await asyncio.to_thread(thread.join, SHUTDOWN_SECONDS)


def _keep_sending(stop: threading.Event) -> None:
    try:
        # Both read the OTEL_* variables.
        recorder = Recorder()
        exporter = OTLPSpanExporter()
    except (ValueError, RuntimeError) as error:
        logger.error("No traces are sent, because an OTEL_* variable is wrong: %s", error)
        return
    is_last_round = False
    while not is_last_round:
        is_last_round = stop.wait(POLL_SECONDS)
        try:
            while ending := _claim():
                if not _send(ending, recorder, exporter):
                    break
        except Exception:
            logger.exception("Traces can't be sent for now")
            stop.wait(RETRY_AFTER.total_seconds())
        finally:
            connections.close_all()
    exporter.shutdown()  # type: ignore[no-untyped-call]


def _claim() -> TelemetryRecord | None:
    """The ending that has been due for longest. Of several nodes, only one gets it."""
    due = TelemetryRecord.objects.filter(send_at__lte=timezone.now(), run__conversation__erase_at=None)
    while ending := due.select_related("run__conversation").order_by("send_at").first():
        if ending.ended_at >= timezone.now() - GIVE_UP_AFTER:
            if _reschedule(ending, timezone.now() + CLAIM_FOR):
                return ending
        elif _reschedule(ending, None):
            logger.warning("run=%s is left out of the traces: it couldn't be sent for a day", ending.run_id)
    return None


def _send(ending: TelemetryRecord, recorder: Recorder, exporter: OTLPSpanExporter) -> bool:
    spans = record(ending, recorder)  # There are none if the sampler passes over this run.
    connections.close_all()  # A slow collector must not keep one from the pool.
    if spans and exporter.export(spans) != SpanExportResult.SUCCESS:
        _reschedule(ending, timezone.now() + RETRY_AFTER)
        return False
    _reschedule(ending, None)
    return True


def _reschedule(ending: TelemetryRecord, send_at: datetime | None) -> bool:
    """False if another node has changed it first."""
    unchanged = TelemetryRecord.objects.filter(pk=ending.pk, send_at=ending.send_at)
    ending.send_at = send_at
    return bool(unchanged.update(send_at=send_at))
