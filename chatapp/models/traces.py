"""What is to be sent to an OpenTelemetry collector. See chatapp.telemetry."""

from django.db import models

from chatapp.models.runs import Run


class TelemetryRecord(models.Model):
    """How a run ended while tracing was on. After Retry or Continue it ends again, and gets another."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="telemetry_records")
    state = models.CharField(max_length=16, choices=Run.State)
    reason = models.CharField(max_length=40, blank=True)
    detail = models.TextField(blank=True)
    ended_at = models.DateTimeField()
    send_at = models.DateTimeField(null=True, db_index=True)  # None once it is sent, or given up.

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"telemetry record {self.pk} of run {self.run_id}"
