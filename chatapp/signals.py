"""Signals with which a site reacts to runs. docs/from-code.md has their arguments."""

from django.dispatch import Signal

run_ended = Signal()
call_waiting = Signal()
