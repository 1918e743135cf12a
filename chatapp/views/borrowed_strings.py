"""Strings that our pages show from libraries with no Vietnamese for them. This adds them to ours."""

from django.utils.translation import gettext_noop

gettext_noop("Username")
gettext_noop("Password")
gettext_noop("Current Password")
gettext_noop("New Password")
gettext_noop("New Password (again)")
gettext_noop("Password (again)")
gettext_noop("The username and/or password you specified are not correct.")
gettext_noop("Too many failed login attempts. Try again later.")
gettext_noop("Please type your current password.")
gettext_noop("You must type the same password each time.")
gettext_noop("This account is currently inactive.")
gettext_noop("Enter the same password as before, for verification.")
gettext_noop("Your password can’t be too similar to your other personal information.")
gettext_noop("Your password can’t be a commonly used password.")
gettext_noop("Your password can’t be entirely numeric.")
gettext_noop("The two password fields didn’t match.")
