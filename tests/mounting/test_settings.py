"""What a site chooses: where files go, and which key encrypts."""

import base64
import uuid

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import Storage
from django.utils import timezone

from chatapp.files import cleanup
from chatapp.models import Conversation, Secret
from chatapp.toolbox import credentials
from tests.support.files import picture


class ObjectStore(Storage):
    """Like S3: keys, with no folders and no paths."""

    objects = {}

    def _open(self, name, mode):
        if name not in self.objects:
            raise FileNotFoundError(name)
        return ContentFile(self.objects[name])

    def _save(self, name, content):
        self.objects[name] = content.read()
        return name

    def exists(self, name):
        return name in self.objects

    def delete(self, name):
        self.objects.pop(name, None)

    def size(self, name):
        return len(self.objects[name])

    def listdir(self, path):
        keys = [key.split("/") for key in self.objects]
        if path:
            return [], [name for folder, name in keys if folder == path]
        return sorted({folder for folder, _name in keys}), []

    def get_modified_time(self, name):
        return timezone.now() - 2 * cleanup.KEPT_FOR


def test_files_go_to_the_sites_storage(api, tab, owner, settings):
    settings.STORAGES = settings.STORAGES | {"tooltrail": {"BACKEND": f"{__name__}.ObjectStore"}}
    image = picture()
    ticket = owner.post(f"/c/{tab.id}/files/?name=a.png", image, "image/png").json()["ticket"]
    owner.post(f"/c/{uuid.uuid4()}/files/?name=unsent.txt", b"Hi", "text/plain")
    tab.ask(attachments=[ticket])
    assert base64.b64encode(image).decode() in api.raw[-1].decode()
    assert not (settings.MEDIA_ROOT / str(tab.id)).exists()
    cleanup.sweep()
    assert list(ObjectStore.objects.values()) == [image]
    owner.post(f"/c/{tab.id}/delete/")
    assert (ObjectStore.objects, Conversation.objects.filter(pk=tab.id).exists()) == ({}, False)


@pytest.mark.parametrize("own_key", ["", "a key of its own"])
def test_secrets_outlast_a_new_secret_key(owner, settings, own_key):
    settings.TOOLTRAIL_CREDENTIALS_KEY, settings.SECRET_KEY = "", "old"
    credentials.keep_secret(owner.user, "CRM", "a long value")
    settings.TOOLTRAIL_CREDENTIALS_KEY, settings.SECRET_KEY = own_key, "new"
    assert Secret.objects.get().value is None
    settings.SECRET_KEY_FALLBACKS = ["old"]
    assert Secret.objects.get().value == "a long value"
    credentials.encrypt_again()
    settings.SECRET_KEY_FALLBACKS = []
    assert Secret.objects.get().value == "a long value"
