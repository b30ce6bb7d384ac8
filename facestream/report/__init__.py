"""The HTML reports of a track CSV and of a skin JSON Lines file."""
