"""Sampling, reslicing and filtering of image volumes."""
