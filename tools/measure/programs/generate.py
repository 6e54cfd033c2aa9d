"""Text generation by a model with no weights. usage: generate.py BATCH END_TOKEN [sample|beams] [narrow]"""

import sys

import torch
import transformers

batch, end = int(sys.argv[1]), int(sys.argv[2])
# A narrow model starts with a batch whose tokens are too many to compute.
width = 256 if "narrow" in sys.argv else 4096
sizes = {"vocab_size": 5000, "hidden_size": width, "intermediate_size": 256, "num_hidden_layers": 2}
with torch.device("cuda"):
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, eos_token_id=end, pad_token_id=end))
prompts = torch.randint(5, 900, (batch, 8)).cuda()
options = {"do_sample": "sample" in sys.argv, "num_beams": 4 if "beams" in sys.argv else 1}
texts = model.generate(prompts, attention_mask=torch.ones_like(prompts), max_new_tokens=100, **options)
print(texts.shape[1] - 8, "new tokens")
