version: 1
report: https://example.org/report
assumed: [everything]
device:
  - {like: card.device.yaml, memory: 2 GiB, without: [vmm]}
  - card.device.yaml
held: 100 MiB
neighbours:
  - {name: desktop, holds: 50 MiB, device: 0, arrives: {call: clCreateContext, nth: 2}, leaves: {kernel: add}}
frames:
  add: {bytes: 4096, source: made up for this test}
services:
  - {run: [cl, take=200, say=up, wait], env: {ROLE: agent}, cwd: ., ready: {output: up}}
  - {run: [cl, take=100, release=0], ready: {paused_at: {call: clEnqueueWriteBuffer}}}
  - {run: touch $TMPDIR/up, ready: {file: $TMPDIR/up}}
  - {run: [sleep, "100"], ready: {command: ["true"]}}
exclusive: stored formats
env: {ROLE: client}
cwd: .
timeout: 5m
on: [dry, {trace: ../both-apis.trace}]
each:
  size: [10, 2000]
run: [cl, "take={{size}}", "launch=0,0"]
built_by: cargo test
expect: {verdict: fits, stdout: "launch=0,0 0"}
except:
  - when: {size: 2000}
    expect: {verdict: out-of-memory, call: clEnqueueWriteBuffer, code: -4}
pin: all
