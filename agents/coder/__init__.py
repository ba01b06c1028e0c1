"""Writes commits: repairs and ablations."""
