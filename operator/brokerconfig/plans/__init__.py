"""What an edit will do, as one typed plan for the webhook and the command line. Nothing here does I/O."""
