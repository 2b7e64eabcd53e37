"""Datasets, and the loader that serves them in batches."""

from minitorch.utils.data.collate import default_collate
from minitorch.utils.data.datasets import Dataset, TensorDataset
from minitorch.utils.data.loader import DataLoader

__all__ = ["DataLoader", "Dataset", "TensorDataset", "default_collate"]
