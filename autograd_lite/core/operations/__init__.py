"""What an operation is, what it runs on, and the operations beyond those in `core.rules`."""
