version: 1
device: card.device.yaml
on: dry
run: cl try take=1 launch=0,0 >&2
fault: {call: clEnqueueNDRangeKernel, kernel: add, nth: 1, from_then_on: true}
expect: {verdict: recovered, kernel: add, stderr: "launch=0,0 -4"}
pin: call
