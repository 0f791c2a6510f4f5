"""From a source to a `Dataset`: loading, cleaning, filtering and appending."""
