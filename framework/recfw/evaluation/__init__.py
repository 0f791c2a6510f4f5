"""Splits, and the measurement of fitted models on what they held out."""
