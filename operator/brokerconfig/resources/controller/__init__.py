"""The controller that syncs the resources of any `ResourceKind`. It imports no kind."""
