"""Reads the final ranking for doubts, and concludes the study."""
