"""Two training steps of a small transformer. usage: train.py BATCH LENGTH"""

import sys

import torch

batch, length = int(sys.argv[1]), int(sys.argv[2])
layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True, device="cuda")
model = torch.nn.TransformerEncoder(layer, 6)
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(2):
    model(torch.randn(batch, length, 1024, device="cuda")).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
