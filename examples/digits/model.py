"""A small mixer that reads a digit as a sequence of eight rows."""

import torch
import torch.nn.functional as F
from torch import nn


class RowMixer(nn.Module):
    def __init__(self, width=64, classes=10, dropout=0.05):
        super().__init__()
        self.embed = nn.Linear(8, width)
        self.position = nn.Parameter(torch.randn(8, width))
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, 2 * width)
        self.project = nn.Linear(2 * width, width)
        self.dropout = nn.Dropout(dropout)
        self.classifier = nn.Linear(width, classes)
        self.decoder = nn.Linear(width, 64)

    def feed_forward(self, rows):
        return self.project(F.relu(self.expand(rows)))

    def forward(self, images):
        rows = self.embed(images.view(-1, 8, 8)) + self.position
        rows = rows + self.feed_forward(self.norm(rows))
        pooled = self.dropout(rows.mean(dim=1))
        return F.log_softmax(self.classifier(pooled), dim=1)
