"""A torch workload of known cost: about a millisecond on one thread for `work=1.0`."""

import torch


def mlp(work):
    generator = torch.Generator().manual_seed(0)
    batch, weight = torch.rand(2, 128, 128, generator=generator)
    layers = round(20 * work)

    def run():
        for _ in range(layers):
            hidden = torch.relu(batch @ weight)
        return hidden

    return run
