"""The subcommands of `manage.py tooltrail`. The standalone server also has each under its own name."""
