"""Two steps of training on several cards. usage: torchrun ... sharded.py ddp|fsdp|fsdp2 WIDTH"""

import os
import sys

import torch
import torch.distributed.fsdp

kind, width, rank = sys.argv[1], int(sys.argv[2]), int(os.environ["LOCAL_RANK"])
torch.cuda.set_device(rank)
torch.distributed.init_process_group("nccl")
names = [None] * torch.distributed.get_world_size()
torch.distributed.all_gather_object(names, f"rank {rank}")
assert names[1] == "rank 1"
model = torch.nn.Sequential(*(torch.nn.Linear(width, width, device="cuda") for _ in range(8)))
if kind == "ddp":
    model = torch.nn.parallel.DistributedDataParallel(model)
elif kind == "fsdp":
    policy = torch.distributed.fsdp.wrap.ModuleWrapPolicy({torch.nn.Linear})
    model = torch.distributed.fsdp.FullyShardedDataParallel(model, auto_wrap_policy=policy)
else:
    for part in [*model, model]:
        torch.distributed.fsdp.fully_shard(part)
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(2):
    model(torch.randn(16, width, device="cuda")).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
torch.distributed.destroy_process_group()
