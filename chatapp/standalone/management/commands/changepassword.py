import getpass
from typing import Any

from django.contrib.auth.management.commands import changepassword
from django.contrib.auth.models import User

from chatapp.standalone import revocation


class Command(changepassword.Command):
    help = "Reset a user's password. That ends their sessions and API tokens, and disconnects single sign-on."

    def handle(self, *args: Any, **options: Any) -> str:
        done = super().handle(*args, **options)
        revocation.after_reset(User.objects.get(username=options["username"] or getpass.getuser()))
        return f"{done}. Their sessions and API tokens have ended, and single sign-on is disconnected."
