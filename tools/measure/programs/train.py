"""A few training steps of a small transformer. usage: train.py BATCH [mask|large-mask|conv|compile]"""

import sys

import torch

extra = sys.argv[2:]
layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 4).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for precision in (torch.float32, torch.bfloat16):
    batch = torch.randn(int(sys.argv[1]), 256, 1024, device="cuda")
    with torch.autocast("cuda", precision, enabled=precision != torch.float32):
        loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
if extra == ["mask"]:
    print(batch[batch > 0].shape)
elif extra == ["conv"]:
    torch.nn.Sequential(torch.nn.Conv1d(256, 8, 3), torch.nn.BatchNorm1d(8)).cuda()(batch).sum().backward()
elif extra == ["large-mask"]:
    print((torch.randn(1000, 1000, 1000, device="cuda") > 3).nonzero().shape)
elif extra == ["compile"]:
    torch.compile(lambda x: x.sin() + x.cos())(batch)
