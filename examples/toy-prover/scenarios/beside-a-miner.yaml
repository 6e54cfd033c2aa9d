version: 1
each:
  device: [rtx-3060, rtx-4090]
held: 8 GiB
run: [toy-prover, "28"]
on: dry
except:
  - when: {device: rtx-3060}
    expect: {verdict: out-of-memory, kernel: square}
