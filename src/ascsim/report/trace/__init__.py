"""The trace page: one HTML file with a recording in it, and the scripts that show it."""
