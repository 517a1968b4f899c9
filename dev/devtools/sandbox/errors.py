class SandboxError(Exception):
    """A failure whose message tells the user what to do, so it needs no traceback."""
