# The machine that the surveys were recorded on.
name: h200
like: h200
cuda_version: "13.0"
