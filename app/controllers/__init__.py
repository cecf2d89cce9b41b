"""The operations that the window offers, a controller per topic."""
