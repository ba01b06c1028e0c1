"""Effects: the service runtime, the recorder and the executor."""
