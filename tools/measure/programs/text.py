"""Four training steps of a language model with random weights, with the set-up of xMem's measured runs.

usage: text.py CONFIG_FOLDER OPTIMIZER BATCH ZERO_GRAD

ZERO_GRAD 0 clears the gradients before the forward pass, 1 after it, and 2 after the optimizer's step.
"""

import sys

import torch
import transformers

WIDTH = 128
IGNORED_LABEL = -100

folder, optimizer_name, batch, clears = sys.argv[1:]
config = transformers.AutoConfig.from_pretrained(folder)
kind = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
model = kind.from_config(config, torch_dtype=torch.float32).train()

# Real lines differ in length, and a batch with no padding would take a cheaper kind of attention.
mask = torch.ones(int(batch), WIDTH, dtype=torch.long)
mask[1:, WIDTH // 2 :] = 0
lines = {"input_ids": mask * 5, "attention_mask": mask, "labels": torch.where(mask == 1, 5, IGNORED_LABEL)}

torch.cuda.set_per_process_memory_fraction(1.0)
free, total = torch.cuda.mem_get_info()
print("used_at_start", total - free)
weights = model.cuda().parameters()
if optimizer_name == "Adafactor":
    optimizer = transformers.Adafactor(weights, lr=1e-3, relative_step=False)
else:
    optimizer = getattr(torch.optim, optimizer_name)(weights, lr=1e-3)
for _ in range(4):
    if clears == "0":
        optimizer.zero_grad()
    # As in the measured loop, the last step's outputs live until this forward pass has ended.
    outputs = model(**{name: tensor.cuda() for name, tensor in lines.items()})
    if clears == "1":
        optimizer.zero_grad()
    outputs.loss.backward()
    optimizer.step()
    if clears == "2":
        optimizer.zero_grad()
