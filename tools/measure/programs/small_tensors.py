"""Checks that small tensors on a dry card have the values that the CPU gives. It fails on a difference."""

import threading
from collections.abc import Callable
from typing import Any

import torch

CASES: list[Callable[[Any], Any]] = [
    lambda x: (x * 3 + 1) % 5,
    lambda x: (x & 6) // 2 - x / 4,
    lambda x: torch.cat([x, x.new_ones(2, 6)]).cumsum(1)[:, -1],
    lambda x: x[x > 7],
    lambda x: x.nonzero(),
    lambda x: torch.stack((x % 5).unique(return_counts=True)),
    lambda x: torch.isin(x, torch.arange(200, device=x.device) * 3),
    lambda x: torch.nn.functional.one_hot(x % 7),
    lambda x: x.t().float(),
    lambda x: x.clone().masked_fill_(x < 3, 9).index_put_((x > 20,), x[0, 1]),
    lambda x: x.flatten().repeat_interleave(x.flatten() % 3),
    lambda x: torch.bincount(x.flatten() % 4),
    lambda x: torch.where(x > 4, x, 0).max(1).indices,
    lambda x: torch.nn.functional.pad(x, (1, 2), value=5).repeat(2, 1).sort(descending=True).values,
    lambda x: torch.tensor([1.5, 2.5], device=x.device).sum() + torch.full((), 2, device=x.device),
    lambda x: torch.randperm(9, device=x.device).sort().values,
    lambda x: x.unique(dim=0)[:, 1:3] + torch.eye(4, 2, device=x.device),
    lambda x: 2**x + 10000.0 ** (x / 64),
    lambda x: 1e6 ** x.half(),
    lambda x: torch.bucketize(2.5, x[0]) + torch.searchsorted(x[1], 8.5, right=True),
    lambda x: torch.isin(7, x),
]


def check() -> None:
    host = torch.arange(24).view(4, 6)
    card = host.cuda()
    for number, case in enumerate(CASES):
        wanted, found = case(host), case(card).cpu()
        assert wanted.dtype == found.dtype and torch.equal(wanted, found), (number, wanted, found)
    passed.append(True)


passed: list[bool] = []
check()
with torch.inference_mode():
    check()
thread = threading.Thread(target=check)
thread.start()
thread.join()
assert len(passed) == 3
print("all are equal")
