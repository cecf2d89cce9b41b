"""Network architectures and inference."""
