"""Decides which patch and seed to run next, and when to stop."""
