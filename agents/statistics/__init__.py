"""What the runs show. The sampler and the ranker read the same evidence. See docs/statistics.md."""
