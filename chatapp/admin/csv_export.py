"""A list in the admin as a CSV file that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import AsyncIterator
from typing import Any

from asgiref.sync import sync_to_async
from django.contrib.admin.options import IncorrectLookupParameters
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import QuerySet
from django.db.models.functions import Left
from django.http import HttpRequest, StreamingHttpResponse
from django.urls import URLPattern, path

from chatapp.admin.base import LogAdmin
from chatapp.files.spreadsheets import BOM, LONGEST_CELL, as_text

CSV_BATCH = 500


class ExportingAdmin(LogAdmin):
    csv_name: str
    csv_columns: dict[str, str]  # Lookups, by heading. One that ends in "_head" is a long field's start.

    def get_urls(self) -> list[URLPattern]:
        name = f"chatapp_{self.opts.model_name}_csv"
        return [path("csv/", self.admin_site.admin_view(self.csv), name=name), *super().get_urls()]

    def csv(self, request: HttpRequest) -> StreamingHttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        try:
            rows = self.get_changelist_instance(request).queryset
        except IncorrectLookupParameters as error:
            raise BadRequest from error
        headers = {"Content-Disposition": f'attachment; filename="{self.csv_name}"'}
        return StreamingHttpResponse(
            _lines(rows, self.csv_columns), "text/csv; charset=utf-8", headers=headers
        )


async def _lines(listed: QuerySet[Any], columns: dict[str, str]) -> AsyncIterator[str]:
    long_fields = [name for name in columns.values() if name.endswith("_head")]
    heads = {name: Left(name.removesuffix("_head"), LONGEST_CELL + 1) for name in long_fields}
    rows = listed.annotate(**heads).order_by("pk").values_list("pk", *columns.values())

    def batch_after(last_id: int) -> tuple[int, str]:
        file = io.StringIO()
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        for row_id, *values in rows.filter(pk__gt=last_id)[:CSV_BATCH]:
            writer.writerow(map(as_text, values))
            last_id = row_id
        return last_id, file.getvalue()

    yield BOM + ",".join(columns) + "\r\n"
    last_id, text = await sync_to_async(batch_after)(0)
    while text:
        yield text
        last_id, text = await sync_to_async(batch_after)(last_id)
