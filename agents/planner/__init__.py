"""Decides how to run a repository, what to measure, and which components to test."""
