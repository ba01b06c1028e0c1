"""The bus, the log and the projections over it."""
