"""What the admin's pages share."""

import contextlib
import re
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.contrib import admin, messages
from django.contrib.admin.utils import build_q_object_from_lookup_parameters
from django.contrib.admin.widgets import FilteredSelectMultiple
from django.core.exceptions import FieldError
from django.db.models import F, QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from chatapp import users
from chatapp.db.transactions import writing
from chatapp.models import AccessRecord, Conversation, DeletedModelCall
from chatapp.models.deleted import KEPT_IN
from chatapp.render.guard import outside_transactions
from chatapp.render.http import admin_log_of, admin_site, public_url
from chatapp.render.transcript import trace
from chatapp.render.usage import TOTALS, Total, count

if TYPE_CHECKING:
    _DjangosAdmin = admin.ModelAdmin[Any]
else:
    _DjangosAdmin = admin.ModelAdmin

site = admin_site()


class ModelAdmin(_DjangosAdmin):
    """Its pages begin their own transactions, whatever the site has configured."""

    @property
    def urls(self) -> list[URLPattern]:
        urls = self.get_urls()
        for each in urls:
            outside_transactions(each.callback)
        return urls

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        with writing() if request.method == "POST" else contextlib.nullcontext():
            return super().changeform_view(request, *args, **kwargs)

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        with writing() if request.method == "POST" else contextlib.nullcontext():
            return super().delete_view(request, *args, **kwargs)


class ChoosingAdmin(ModelAdmin):
    def formfield_for_manytomany(self, db_field: Any, request: Any, **kwargs: Any) -> Any:
        """`filter_horizontal` would put the field's label in its buttons: "Choose all only these tools"."""
        widget = FilteredSelectMultiple(db_field.related_model._meta.verbose_name_plural, is_stacked=False)
        return super().formfield_for_manytomany(db_field, request, widget=widget, **kwargs)


class LogAdmin(ModelAdmin):
    """Logs can be read, with the permission for it, and never edited. Most can't be deleted either."""

    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    list_per_page = 50
    view_on_site = False
    # The path from a row to its user, such as "conversation__owner". With it, a search or a look-up
    # that the filters don't offer leaves an access record under each user whose rows it found.
    owner_path = ""
    # Whether the list itself shows what people wrote. Each view of it is then recorded.
    lists_content = False
    view_permissions: tuple[str, ...] = ()  # If it has none of its own.
    is_list_only = False  # Its rows open elsewhere.

    def get_urls(self) -> list[URLPattern]:
        urls = super().get_urls()
        if self.is_list_only:
            return [each for each in urls if str(each.name).endswith("_changelist")]
        return urls

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        offered = {name for each in changelist.filter_specs for name in each.expected_parameters()}
        # `error_of` is SameErrorFilter's, which looks into messages.
        is_search = changelist.query or changelist.get_filters_params().keys() - (offered - {"error_of"})
        is_export = request.path.endswith("/csv/")
        if self.owner_path and (self.lists_content or is_search or is_export):
            found = changelist.queryset.order_by().values_list(users.name_lookup(self.owner_path), flat=True)
            # A search that finds nothing also tells the reader something, so it is recorded with no owner.
            AccessRecord.record_owners(request, list(found.distinct()) or [""])
        if self.model in KEPT_IN and not (changelist.query or is_export):
            _mention_deleted(request, changelist)
        return changelist

    def has_view_permission(self, request: HttpRequest, obj: object = None) -> bool:
        if self.view_permissions:
            return request.user.has_perms(self.view_permissions)
        return super().has_view_permission(request, obj)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False


class CallsAdmin(LogAdmin):
    """A list of model calls or of tool calls, whose rows have `seconds`."""

    ordering = ("-pk",)
    actions = None

    @admin.display(description=gettext_lazy("duration"), ordering=F("seconds").asc(nulls_first=True))
    def duration(self, call: Any) -> str | None:
        return None if call.seconds is None else trace.duration(call.seconds)


def admin_page(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    return TemplateResponse(request, template, site.each_context(request) | context)


def link_to_log(conversation: Conversation, place: str) -> str:
    """`place` is from chatapp.render.transcript.links."""
    return format_html('<a href="{}{}">{}</a>', admin_log_of(conversation.pk), place, conversation)


def _mention_deleted(request: HttpRequest, changelist: Any) -> None:
    """Say why a list is shorter than the Overview's figure that led to it."""
    with contextlib.suppress(FieldError):  # A filter asks for something that isn't kept.
        rows = KEPT_IN[changelist.model].objects.all()
        for each in changelist.filter_specs:
            rows = each.queryset(request, rows)
        rows = rows.filter(build_q_object_from_lookup_parameters(changelist.get_filters(request)[2]))
        words = _("Counted in the Overview but not listed, as their conversations were deleted: %s")
        if rows.model is DeletedModelCall:
            of_trials = _("Counted in the Overview but not listed, as trials made them: %s")
            _mention(request, of_trials, rows.filter(assistant=DeletedModelCall.TRIAL))
            rows = rows.exclude(assistant=DeletedModelCall.TRIAL)
        _mention(request, words, rows)


def _mention(request: HttpRequest, words: str, rows: QuerySet[Any]) -> None:
    number = rows.count()
    if not number:
        return
    amount = count(number)
    if rows.model is DeletedModelCall:
        amount += f" · {Total(**rows.aggregate(**TOTALS)).cost}"
    messages.info(request, words % amount)


def without_hidden(rows: QuerySet[Any]) -> QuerySet[Any]:
    """Less the rows of conversations that are half imported or half deleted."""
    # There are seldom any, and a join would make each count of 200,000 calls take half a second.
    hidden = list(Conversation.with_hidden.exclude(erase_at=None).values_list("pk", flat=True))
    return rows.exclude(conversation__in=hidden)


def conversation_ids(text: str) -> list[UUID]:
    """People paste an id alone, or an address that holds it."""
    return [UUID(each) for each in re.findall(r"(?i)\b[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b", text)]


def untitled(conversation_id: UUID) -> Conversation:
    """For the admin's history, which would keep a title after its conversation was deleted."""
    return Conversation(pk=conversation_id, title=str(conversation_id))


def preformatted(text: str) -> str:
    return format_html('<pre class="value" tabindex="0">\n{}</pre>', text)


def show_link(request: HttpRequest, words: object, path: str) -> None:
    url = public_url(request, path)
    messages.success(request, format_html('{} <code class="secret-link">{}</code>', words, url))
