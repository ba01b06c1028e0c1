"""What a command runs, read without running it: its steps, their Python files, and those files' flags."""
