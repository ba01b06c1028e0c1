"""Follows the final ranking up, reads it for doubts, and concludes the study."""
