"""Segmenting many stacks: a project for each in one output directory, with one table and a contact sheet."""
