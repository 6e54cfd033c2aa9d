device: rtx-3060
built_by: make
on: [dry, {trace: ../cuda-stacks.trace}]
held: 1 GiB
run: [prover, take=6000, pooled=100, physical=200, pin=10, launch=200000]
expect: {verdict: out-of-memory, call: cuLaunchKernel}
