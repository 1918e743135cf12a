"""Strings that our pages show from libraries with no Vietnamese for them. This adds them to ours."""

from django.utils.translation import gettext_noop, ngettext_lazy

gettext_noop("Username")
gettext_noop("Current Password")
gettext_noop("New Password")
gettext_noop("New Password (again)")
gettext_noop("The username and/or password you specified are not correct.")
gettext_noop("Too many failed login attempts. Try again later.")
gettext_noop("Please type your current password.")
gettext_noop("You must type the same password each time.")
gettext_noop("This account is currently inactive.")
gettext_noop("Null characters are not allowed.")
gettext_noop("Enter a valid JSON.")
ngettext_lazy(
    "This password is too short. It must contain at least %d character.",
    "This password is too short. It must contain at least %d characters.",
)

# On a user's page in the admin.
gettext_noop("Reset password")
gettext_noop("Set password")
gettext_noop("Raw passwords are not stored, so there is no way to see the user’s password.")
gettext_noop("Enable password-based authentication for this user by setting a password.")
gettext_noop("Password-based authentication")
gettext_noop(
    "Whether the user will be able to authenticate using a password or not. If disabled, they may still be "
    "able to authenticate using other backends, such as Single Sign-On or LDAP."
)
gettext_noop("Enabled")
gettext_noop("Disabled")
