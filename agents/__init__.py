"""Decisions. Each agent is a function from a study's state to the events that should follow."""
