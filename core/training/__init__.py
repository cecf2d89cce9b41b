"""Datasets, augmentation, optimization, pretraining and fine-tuning."""
