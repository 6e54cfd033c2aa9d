"""Write a llama model of zeros, with no vocabulary. usage: blank_model.py FILE"""

import sys

import gguf
import numpy

WIDTH, LAYERS, WORDS = 1024, 4, 256

writer = gguf.GGUFWriter(sys.argv[1], "llama")
writer.add_context_length(1 << 20)
writer.add_embedding_length(WIDTH)
writer.add_block_count(LAYERS)
writer.add_feed_forward_length(WIDTH)
writer.add_head_count(8)
writer.add_layer_norm_rms_eps(1e-5)
writer.add_vocab_size(WORDS)
writer.add_tokenizer_model("none")
writer.add_tensor("token_embd.weight", numpy.zeros((WORDS, WIDTH), numpy.float16))
writer.add_tensor("output_norm.weight", numpy.zeros(WIDTH, numpy.float32))
for layer in range(LAYERS):
    for name in ("attn_norm", "ffn_norm"):
        writer.add_tensor(f"blk.{layer}.{name}.weight", numpy.zeros(WIDTH, numpy.float32))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        writer.add_tensor(f"blk.{layer}.{name}.weight", numpy.zeros((WIDTH, WIDTH), numpy.float16))
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
