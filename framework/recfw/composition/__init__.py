"""From a list of plugins to the tree of stages that is fitted."""
