"""What a person touches: the command line, progress, results and telemetry set-up."""
