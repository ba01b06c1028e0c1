"""Frozen events and values. No logic."""
