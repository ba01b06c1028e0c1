"""A forecaster's idioms: padding and running totals are no components, and a decomposition is one."""

import os
import subprocess
from pathlib import Path

SOURCE = b"""
import torch
from torch import nn

class Forecaster(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.conv, self.out = nn.Linear(2, 4), nn.Conv1d(4, 4, 1), nn.Linear(4, 1)

    def forward(self, x):
        x = self.embed(x)
        padded = torch.cat([x[:, :1].repeat(1, 2, 1), x], dim=1)
        trend = nn.functional.avg_pool1d(padded.transpose(1, 2), 3, 1).transpose(1, 2)
        x = x - trend
        total = torch.zeros_like(x)
        for lag in (1, 2):
            total = total + torch.roll(x, lag, 1)
        return self.out(total + self.conv(total.transpose(1, 2)).transpose(1, 2))

model, loader = Forecaster(), torch.utils.data.DataLoader(torch.randn(100, 6, 2), batch_size=2)
before = sum(1 for _ in loader)
optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
for batch in loader:
    model(batch).square().mean().backward()
    optimiser.step()
print(before, sum(1 for _ in enumerate(loader)))
"""


def test_a_forecaster(torch_python, tmp_path, ablate):
    (tmp_path / "train.py").write_bytes(SOURCE)
    command = [torch_python, Path(__file__).with_name("each_folder.py"), tmp_path]
    subprocess.run(command, check=True, env={**os.environ, "OMP_NUM_THREADS": "1"})
    _, trees = ablate({"train.py": SOURCE}, (tmp_path / "trace").read_bytes())
    assert set(trees) == {"trend-subtraction", "convolution-branch", "convolution-residual-connection"}
    assert (tmp_path / "output").read_text() == "50 4\n"
