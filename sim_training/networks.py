"""A learner's actor in the form that export takes: no exploration noise, and its memory passed in and out."""

import torch
from torch import Tensor, nn


class Network(nn.Module):
    """Features and memory in; action and next memory out."""

    memory_size = 0

    def __init__(self, layers: nn.Module) -> None:
        super().__init__()
        self.layers = layers

    def forward(self, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        return self.layers(features), memory


class FirstFeatures(nn.Module):
    """Leaves out a gait's `hidden_features`."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self._count = count

    def forward(self, features: Tensor) -> Tensor:
        return features[:, : self._count]


class LstmNetwork(Network):
    """One LSTM layer in front of `layers`. Its memory is the hidden state, then the cell state."""

    def __init__(self, lstm: nn.LSTM, layers: nn.Module) -> None:
        super().__init__(layers)
        self.memory_size = 2 * lstm.hidden_size
        # A cell exports as plain arithmetic, which every runtime has.
        self.cell = nn.LSTMCell(lstm.input_size, lstm.hidden_size, device="meta")
        for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"):
            setattr(self.cell, name, getattr(lstm, f"{name}_l0"))

    def forward(self, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        hidden, cell = self.cell(features, memory.chunk(2, dim=1))
        return self.layers(hidden), torch.cat([hidden, cell], dim=1)


@torch.no_grad()
def widen(narrow: Network, wide: Network) -> None:
    """Make a fresh network with wider hidden layers act as `narrow` does. Nothing reads its new units yet."""
    columns: Tensor | None = None
    for old, new in zip(narrow.modules(), wide.modules(), strict=True):
        if isinstance(old, nn.Linear) and isinstance(new, nn.Linear):
            # Half of the new units follow each half of the old, as a symmetric network pairs its halves.
            rows = torch.arange(old.out_features)
            rows[old.out_features // 2 :] += (new.out_features - old.out_features) // 2
            columns = torch.arange(old.in_features) if columns is None else columns
            new.weight[rows] = 0
            new.weight[rows[:, None], columns], new.bias[rows], columns = old.weight, old.bias, rows
