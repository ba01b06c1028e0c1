"""The commands that read a study: log, why, replay, diff and trace."""
