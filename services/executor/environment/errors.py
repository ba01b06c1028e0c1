class EnvironmentFailed(Exception):
    """The message is one line that names the cause; `output` is what the installer printed."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output
