"""Turns results into effects, intervals and verdicts."""
