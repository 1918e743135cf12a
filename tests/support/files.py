import base64
import io
import json
import zipfile

import pillow_heif
from PIL import Image
from pypdf import PdfWriter

from chatapp.exchange.importing import import_file

pillow_heif.register_heif_opener()  # For writing them. The product reads them without it.


def picture(size=(4, 2), kind="PNG", **options):
    file = io.BytesIO()
    Image.new("RGB", size, "teal").save(file, kind, **options)
    return file.getvalue()


def pdf(pages=1, password=None, padding=0, **encryption):
    writer, file = PdfWriter(), io.BytesIO()
    for _ in range(pages):
        writer.add_blank_page(9, 9)
    if padding:
        writer.add_attachment("padding", bytes(padding))
    if password is not None:
        writer.encrypt(password, **encryption)
    writer.write(file)
    return file.getvalue()


def zipped(*names):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, "[]")
    return file.getvalue()


def upload(client, conversation, data, name="file", **query):
    url = f"/c/{conversation}/files/"
    return client.post(url, data, "application/octet-stream", query_params={"name": name, **query}).json()


def attach(client, tab, *contents):
    return [upload(client, tab.id, data)["ticket"] for data in contents]


def encoded(data):
    return base64.b64encode(data).decode()


def imported(client, content):
    """Import text, bytes or a JSON value that holds one conversation."""
    content = content if isinstance(content, str | bytes) else json.dumps(content)
    (bundle,) = import_file(
        io.BytesIO(content.encode() if isinstance(content, str) else content), client.user
    )
    bundle.conversation.refresh_from_db()
    return bundle
