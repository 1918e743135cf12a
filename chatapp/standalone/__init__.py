"""The standalone server: accounts, single sign-on, Daphne, and the commands that run and back it up.

Only `chatapp.settings` installs this app, and only that module and `chatapp.cli` import it.
"""
