"""A mixture of experts that skips each expert with no token. usage: experts.py EXPERTS TOKENS [infer]

Each expert has 128 MiB of weights. Its gradients and AdamW's state take three times that, once it has a token.
"""

import sys

import torch

count, tokens, trains = int(sys.argv[1]), int(sys.argv[2]), "infer" not in sys.argv
with torch.device("cuda"):
    router = torch.nn.Linear(2048, count)
    experts = [torch.nn.Sequential(torch.nn.Linear(2048, 8192), torch.nn.Linear(8192, 2048)) for _ in range(count)]
    inputs = torch.randn(tokens, 2048)
optimizer = torch.optim.AdamW(torch.nn.ModuleList([router, *experts]).parameters())
for _ in range(2):
    with torch.set_grad_enabled(trains):
        weights, chosen = router(inputs).softmax(-1).topk(2)
        outputs = torch.zeros_like(inputs)
        for number, expert in enumerate(experts):
            rows, ranks = torch.where(chosen == number)
            if len(rows) > 0:
                outputs.index_add_(0, rows, expert(inputs[rows]) * weights[rows, ranks, None])
    if trains:
        outputs.sum().backward()
        optimizer.step()
        optimizer.zero_grad()
