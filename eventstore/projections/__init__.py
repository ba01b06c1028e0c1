"""State, as folds over the log. Live services, resuming and reading all use these."""
