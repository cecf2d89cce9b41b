"""The window's actions and menus."""
