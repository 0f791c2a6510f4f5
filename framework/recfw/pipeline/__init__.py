"""From a list of plugin names to a fitted model that answers in the user's own ids."""
