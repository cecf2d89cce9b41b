"""Building and checking the frozen app, and generating the manual's screenshots and command reference."""
