"""The plugin contract: what each role implements, what it receives, and what it may add."""
