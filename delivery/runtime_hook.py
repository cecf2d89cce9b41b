"""PyInstaller's runtime hook. Each process of the frozen app runs it before any other code."""

import logging
import os

# The app omits the libraries that a GPU needs, so torch must not detect a GPU.
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"

# hdf5plugin logs an error for each filter that `delivery.contents` excludes.
logging.getLogger("hdf5plugin").setLevel(logging.CRITICAL)
