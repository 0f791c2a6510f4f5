"""Asks fitted rankers for lists, pair scores, ratings and explanations, in the cheapest way."""
