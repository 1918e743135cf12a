"""Small values that every process must see alike. A site's cache may be one for each process, or none."""

from datetime import timedelta
from typing import Any

from django.db import models
from django.utils import timezone

from chatapp.models.fields import JSONTextField


class SharedValue(models.Model):
    key = models.CharField(max_length=200, primary_key=True)
    value = JSONTextField()
    expires_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.key

    @classmethod
    def get(cls, key: str, default: Any) -> Any:
        found = cls.objects.filter(key=key).exclude(expires_at__lt=timezone.now()).first()
        return found.value if found else default

    @classmethod
    def put(cls, key: str, value: Any) -> None:
        """For good, in place of any other."""
        SharedValue.objects.bulk_create(
            [SharedValue(key, value)], update_conflicts=True, unique_fields=["key"], update_fields=["value"]
        )

    @classmethod
    def add(cls, key: str, value: Any, seconds: int) -> bool:
        """Returns False if the key has a value already."""
        cls.objects.filter(expires_at__lt=timezone.now()).delete()
        fields = {"value": value, "expires_at": timezone.now() + timedelta(seconds=seconds)}
        return cls.objects.get_or_create(key=key, defaults=fields)[1]
