"""Saved models: JSON and plain arrays, never pickle."""
