"""Checks a study from its folder alone, and never writes there."""
