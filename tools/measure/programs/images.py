"""Three training steps of a torchvision model, with the set-up of xMem's measured runs.

usage: images.py MODEL OPTIMIZER BATCH ZERO_GRAD     0 clears before the forward pass, 1 after it
"""

import sys

import torch
import torchvision

SIDE = 86

name, optimizer_name, batch, clears = sys.argv[1:]
by_name = {it.replace("_", ""): it for it in torchvision.models.list_models()}
model = torchvision.models.get_model(by_name[name.lower()])
free, total = torch.cuda.mem_get_info()
print("used_at_start", total - free)
optimizer = getattr(torch.optim, optimizer_name)(model.cuda().parameters(), lr=1e-3)
for _ in range(3):
    if clears == "0":
        optimizer.zero_grad()
    images = torch.zeros(int(batch), 3, SIDE, SIDE).cuda()
    labels = torch.zeros(int(batch), dtype=torch.long).cuda()
    guesses = model(images)
    loss = torch.nn.functional.cross_entropy(guesses, labels)
    if clears == "1":
        optimizer.zero_grad()
    loss.backward()
    optimizer.step()
