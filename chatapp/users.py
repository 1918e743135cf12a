"""Tooltrail's view of a user, whose model is the site's."""

from typing import TYPE_CHECKING, Any

from django.contrib.auth import get_backends, get_user_model
from django.contrib.auth.models import AnonymousUser

from chatapp.conf import is_standalone

if TYPE_CHECKING:  # The checker knows only the standalone server's.
    from django.contrib.auth.models import User as User
else:
    from django.contrib.auth.base_user import AbstractBaseUser as User

UserId = Any  # A number, a UUID, or whatever else that model has for a key.


def may_chat(user: User | AnonymousUser) -> bool:
    """A site's users may be its customers. The standalone server's have all been invited."""
    return user.is_active and (is_standalone() or user.has_perm("chatapp.use_chat"))


def find(user_id: UserId) -> User | None:
    return get_user_model()._default_manager.filter(pk=user_id).first()


def groups_of(user: User) -> Any:
    """A site's model may have none."""
    return user.groups.all() if hasattr(user, "groups") else []


def holding(group: int | None, permission: str) -> list[User]:
    """The active users who are in the group, if one is given, and have the permission, if one is."""
    from django.contrib.auth.backends import ModelBackend  # It needs the user model, which may import ours.

    model = get_user_model()
    found: Any
    if not hasattr(model, "groups"):
        found = [] if group else model._default_manager.all()
    elif group:
        found = model._default_manager.filter(groups=group)
    else:
        found = ModelBackend().with_perm(permission, is_active=None)  # type: ignore[arg-type]
        has_other_backends = not all(isinstance(each, ModelBackend) for each in get_backends())
        # Another backend can't say who holds a permission, and a site may have too many users to ask of each.
        if has_other_backends and any(each.name == "is_staff" for each in model._meta.fields):
            found = {*found, *model._default_manager.filter(is_staff=True)}
    return [each for each in found if each.is_active and (not permission or each.has_perm(permission))]


def names(user_ids: Any) -> dict[UserId, str]:
    """By id, for a list of ids or a query that gives them."""
    model = get_user_model()
    found = model._base_manager.filter(pk__in=user_ids).values_list("pk", model.USERNAME_FIELD)
    return {pk: str(name) for pk, name in found}


def name_lookup(path: str) -> str:
    """The lookup of a user's name, from a `path` to the user such as "conversation__owner"."""
    return f"{path}__{get_user_model().USERNAME_FIELD}"


def full_name(user: User) -> str:
    """A site's model may have none, or leave it blank."""
    given = user.get_full_name() if hasattr(user, "get_full_name") else ""
    return str(given or user.get_username())


def name_for_a_record(user: User | AnonymousUser) -> str:
    """Cut to the 150 characters that a record has for it."""
    return str(user.get_username())[:150]
