"""Read-only links to a conversation."""

from django.db import models
from django.urls import reverse
from django.utils import timezone

from chatapp.models.conversations import Branch, Conversation, Message
from chatapp.models.fields import JSONTextField
from chatapp.models.people import new_token


class Share(models.Model):
    """A read-only link to one branch, as it stood. Deleting the row revokes it."""

    token = models.CharField(max_length=64, unique=True, default=new_token)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="shares")
    leaf = models.ForeignKey(Message, models.CASCADE, related_name="+")
    compared = JSONTextField(default=list)  # Ids of the messages that Present plays beside the branch.
    title = models.CharField(max_length=200)
    is_public = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("tooltrail:shared", args=[self.token])

    @property
    def branch(self) -> Branch:
        return Branch(self.conversation, self.leaf_id)
