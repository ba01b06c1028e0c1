"""A small graph network with one of each kind of component, and of each trap."""

import argparse
import json

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import nn


def no_norm(graph):
    return sp.coo_matrix(graph)


def normalise(graph):
    graph = graph + sp.eye(graph.shape[0])
    return sp.diags(1 / np.asarray(graph.sum(1)).ravel()) @ graph


def standardise(values):
    return (values - values.mean(0)) / values.std(0)


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(8, 8) / 3)

    def forward(self, hidden, graph, start, alpha=0.2, beta=0.5):
        mixed = (1 - alpha) * torch.mm(graph, hidden) + alpha * start
        return beta * torch.mm(mixed, self.weight) + (1 - beta) * mixed


class Spare(nn.Module):
    def forward(self, hidden):
        return hidden.relu()


class Network(nn.Module):
    def __init__(self, use_centering):
        super().__init__()
        self.use_centering = use_centering
        self.encode = nn.Linear(5, 8)
        self.layers = nn.ModuleList(Layer() for _ in range(3))
        self.gate = nn.Linear(8, 1)
        self.head = nn.Sequential(nn.Linear(8, 6), nn.Tanh(), nn.Linear(6, 3))
        self.decoder = nn.Linear(8, 5)

    def forward(self, features, graph):
        hidden = start = F.relu(self.encode(F.dropout(features, 0.1, self.training)))
        for layer in self.layers:
            hidden = F.relu(layer(hidden, graph, start))
        if self.use_centering:
            hidden = hidden - hidden.mean()
        hidden = hidden * torch.sigmoid(self.gate(hidden))
        return F.log_softmax(self.head(hidden) + 1e-9, dim=1), hidden


parser = argparse.ArgumentParser()
parser.add_argument("--keep-edges", type=float, default=1.0)
parser.add_argument("--verbose", default=True)
parser.add_argument("--use-nothing", default=True)
args = parser.parse_args()
with open("model.json") as file:
    settings = json.load(file)

torch.manual_seed(0)
np.random.seed(0)
links = no_norm((np.random.rand(20, 20) < 0.4 * args.keep_edges).astype(float))
graph = torch.tensor(normalise(links).toarray()).float()
raw = np.cumsum(np.array([[(3 * i + j) % 7 for j in range(5)] for i in range(20)], float), 0)
raw = raw + 0.1 * np.random.randn(20, 5)
features, labels = torch.tensor(standardise(raw)).float(), torch.arange(20) % 3
model = Network(**settings)
optimiser = torch.optim.SGD([{"params": model.parameters(), "weight_decay": 0.01}], lr=0.1, momentum=0.9)
schedule = torch.optim.lr_scheduler.StepLR(optimiser, 1, 0.5)
for _epoch in range(10**9):
    output, hidden = model(features, graph)
    direction = torch.sign(hidden).mean()
    loss = 0.1 * hidden.abs().mean() + F.nll_loss(output, labels) + direction
    optimiser.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 0.01)
    optimiser.step()
    schedule.step()
model.eval()
output = F.relu(model(features, graph)[0] + 9) + model(features, graph)[0]
if args.verbose:
    print(output.double().square().sum().item())
