"""The values that plugins receive, and the way from a source to them."""
