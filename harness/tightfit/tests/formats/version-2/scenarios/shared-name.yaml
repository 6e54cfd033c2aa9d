device: NVIDIA GeForce RTX 4060 Ti
on: dry
run: [cu, take=100]
expect: fits
