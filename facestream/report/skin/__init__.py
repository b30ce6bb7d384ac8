"""The HTML report of a skin JSON Lines file."""
