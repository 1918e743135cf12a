#!/usr/bin/env python
"""Django's command line."""

from chatapp.cli import manage

if __name__ == "__main__":
    manage()
