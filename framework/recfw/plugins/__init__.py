"""How plugins are declared, found and configured."""
