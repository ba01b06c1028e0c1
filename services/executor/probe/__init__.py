"""Runs inside the target's environment: standard library only, Python 3.6 and later."""
