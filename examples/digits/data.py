"""scikit-learn's 8x8 handwritten digits."""

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split


def standardize(images):
    """Give each image zero mean and unit variance."""
    mean = images.mean(axis=1, keepdims=True)
    std = images.std(axis=1, keepdims=True)
    return (images - mean) / std


def load():
    images, labels = load_digits(return_X_y=True)
    images = standardize(images.astype(np.float32))
    split = train_test_split(images, labels, test_size=0.5, stratify=labels, random_state=0)
    return [torch.from_numpy(part) for part in split]
