"""Blocks of scores, and the top-k search over them."""
