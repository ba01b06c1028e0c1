"""Metrics as people name and print them. The executor reads runs with this, and the planner claims."""
