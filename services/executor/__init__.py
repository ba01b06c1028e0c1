"""Runs a recipe in its own worktree and sandbox, and reads what it measured."""
