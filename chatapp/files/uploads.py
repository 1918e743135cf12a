"""Attachments between their upload and their message. The page holds a signed ticket for each."""

from uuid import UUID

from django.core import signing
from django.db import connection
from django.utils.formats import number_format
from django.utils.translation import gettext as _

from chatapp.claude import media
from chatapp.claude.blocks import Json, to_json
from chatapp.conf import config
from chatapp.db import changes
from chatapp.files import cleanup, documents
from chatapp.models import Conversation, Message, stored_files
from chatapp.toolbox.options import model_named, provider
from chatapp.users import User
from tools.files import short_name
from tools.text import clean


class Unusable(Exception):
    """Claude can't take the file. The message tells the user why."""


def keep(
    user: User,
    conversation_id: UUID,
    data: bytes,
    name: str,
    model_id: str,
    encoding: str = "",
    language: str = "",
) -> Json:
    """Store an upload, and return its block.

    Raises Conversation.DoesNotExist for another user's conversation, and `Deleted` for a deleted one.
    """
    changes.check_not_deleted(conversation_id)
    if Conversation.objects.filter(pk=conversation_id).exclude(owner=user, parent=None).exists():
        raise Conversation.DoesNotExist
    connection.close()  # A conversion can take long, and other pages can use it meanwhile.
    try:
        file = documents.prepare(data, encoding, language)
    except media.Unusable as error:
        raise Unusable(explain(error.reason)) from None
    changes.check_not_deleted(conversation_id)  # Its user may have deleted it meanwhile.
    block = file.block(file_name(name))
    if block["type"] == "image" and block["source"]["name"]:
        block["source"]["caption"] = _caption(block["source"])
    Conversation.with_hidden.get_or_create(pk=conversation_id, defaults={"owner": user})
    conversation = Conversation.objects.get(pk=conversation_id, owner=user)
    if reason := why_not(conversation, [block], model_id or config().model):
        raise Unusable(reason)
    stored_files.keep(conversation_id, file)
    for hash in media.hashes_in([block]):
        cleanup.note_upload(conversation_id, hash)
    return block


def _caption(source: Json) -> str:
    """It is stored with the message, so that a request is rebuilt alike whatever changes here."""
    cut = ""
    if source.get("first_frame_only"):
        cut = ", of which this is only the first frame"
    return f"[Attached image {to_json(source['name'])}{cut}]"


def file_name(given: str) -> str:
    return short_name(" ".join(clean(given).split()))


def too_large() -> str:
    limit = number_format(config().max_attachment_bytes, force_grouping=True)
    return _("It is over %s bytes (TOOLTRAIL_MAX_ATTACHMENT_BYTES).") % limit


def ticket(conversation_id: UUID, block: Json) -> str:
    return signing.Signer(salt=f"upload {conversation_id}").sign_object(block)


def redeem(conversation_id: UUID, signed: str) -> Json:
    """Raises signing.BadSignature for a ticket that isn't this conversation's."""
    return dict(signing.Signer(salt=f"upload {conversation_id}").unsign_object(signed))


def why_not(conversation: Conversation, attached: list[Json], model_id: str) -> str | None:
    """Why the branch can't take these files too, and still fit one request to that model."""
    if not attached and not stored_files.may_have_any(conversation.pk):
        return None
    model = model_named(model_id)
    waiting = conversation.messages.filter(state=Message.State.PENDING)
    earlier = [
        m
        for messages in (conversation.branch().in_context(), waiting)
        for m in messages.filter(blocks__contains='"stored"')
    ]
    new = list(media.sources_in(attached))
    sources = [*(source for message in earlier for source in media.sources_in(message.sent_blocks)), *new]
    reason = media.excess(sources, provider(), model.most_pdf_pages)
    if reason == "too_many_pages":
        return _("%(model)s takes %(pages)d PDF pages at most in a conversation.") % {
            "model": model.name,
            "pages": model.most_pdf_pages,
        }
    text_size = sum(source["size"] for source in sources if source["media_type"] == media.TEXT)
    if new and text_size > model.context_tokens * 3:  # Few texts have under 3 bytes to a token.
        return _("That is more text than %s can read in a conversation.") % model.name
    return explain(reason) if reason and new else None


def explain(reason: str) -> str:
    """Why Claude can't take a file, from a code of chatapp.claude.media."""
    megabytes = media.most_bytes(provider()) // 1_000_000
    return {
        "empty": _("It is empty."),
        "unknown_type": _("Claude takes images, PDFs, text, DOCX, XLSX and PPTX, and this is none of them."),
        "unknown_encoding": _(
            "Tooltrail knows no encoding of that name. Use one that browsers know, such as windows-1250."
        ),
        "nul_bytes": _(
            "Its text holds NUL bytes, as padding or because it is UTF-16 with no byte order mark or UTF-32. "
            "Remove them, or save it as UTF-8 (in Excel, “CSV UTF-8”)."
        ),
        "office_file": _(
            "It is an office file of an older or another kind. Save it as DOCX, XLSX, PPTX or PDF."
        ),
        "encrypted_office": _("The file is encrypted. Save a copy without its password or protection."),
        "damaged_office": _(
            "The file is damaged, or in a form that Tooltrail can't read. "
            "Open it, and save it again as a standard DOCX, XLSX or PPTX."
        ),
        "office_without_text": _("It holds no text. If it holds pictures, save it as a PDF."),
        "office_unpacks_too_large": _("It unpacks to more than 300 MB. Attach only the part that matters."),
        "office_too_large": _("It is too large to convert to text. Attach a part, or a sheet as CSV."),
        "office_too_slow": _("Converting it to text took over a minute. Attach a part, or a sheet as CSV."),
        "converter_crashed": _(
            "The converter crashed on it, or ran out of memory. Save it as a PDF, or a sheet as CSV."
        ),
        "archive": _("It is a zip or another archive. Unpack it, and attach the files in it."),
        "not_an_image": _("It is not an image of a known type."),
        "damaged_image": _("The image is damaged or cut off."),
        "too_many_pixels": _("The image has more than 110 million pixels. Save a smaller copy."),
        "tiff_with_pages": _("The TIFF has several pages, and Claude would see only one. Save it as a PDF."),
        "encrypted_pdf": _("The PDF needs a password to open. Save a copy without one."),
        "damaged_pdf": _("The PDF is damaged. Download it again, or print it to a new PDF."),
        "too_many_pages": _("One request can't hold this many PDF pages. Attach only those that matter."),
        "too_many_images": _("One request can't hold more than 100 images. Start a new conversation."),
        "too_many_bytes": _(
            "A conversation's files can come to %d MB at most. "
            "Attach a smaller file, or start a new conversation."
        )
        % megabytes,
    }[reason]
