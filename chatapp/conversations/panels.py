"""What a page's panel is for. It travels as a ticket that is signed for the user who was shown that page."""

from dataclasses import dataclass

from django.core import signing
from django.db.models import Q

from chatapp.models import About, Assistant, Conversation
from chatapp.users import User


@dataclass(frozen=True)
class Panel:
    about: About | None  # Without its name.
    assistant: str  # A name. Blank is the default one.

    def ticket_for(self, user: User) -> str:
        """Always the same, so that a draft, which is kept by its address, outlasts a reload."""
        model, key = self._model_and_key
        return _signer(user).sign_object([model, key, self.assistant])

    @classmethod
    def redeem(cls, user: User, ticket: str) -> "Panel":
        """Raises signing.BadSignature for a ticket that isn't this user's."""
        model, key, assistant = _signer(user).unsign_object(ticket)
        return cls(About(model, key) if model else None, assistant)

    def shows(self, conversation: Conversation) -> bool:
        is_about_it = (conversation.about_model, conversation.about_key) == self._model_and_key
        return is_about_it and not conversation.parent_id

    def last_chat_of(self, user: User) -> Conversation | None:
        model, key = self._model_and_key
        chats = Conversation.objects.filter(owner=user, about_model=model, about_key=key)
        chats = chats.filter(parent=None).exclude(leaf=None)
        if self.assistant and not self.about:  # Then only the assistant tells its chats from all others.
            named = Assistant.objects.filter(name=self.assistant).values("pk")
            chats = chats.filter(Q(leaf__assistant__in=named) | Q(leaf__assistant=None))
        return chats.order_by("updated_at").last()

    @property
    def _model_and_key(self) -> tuple[str, str]:
        if self.about:
            return self.about.model, self.about.key
        return "", ""


def _signer(user: User) -> signing.Signer:
    return signing.Signer(salt=f"tooltrail panel of {user.pk}")
