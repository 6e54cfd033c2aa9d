version: 1
# The name that the card's first drivers gave it, which bellperson looks up in a table.
device: {like: rtx-3090, api_name: GeForce RTX 3090}
each:
  step: [fft, multiexp]
run: [bellperson, "{{step}}", "26"]
on: dry
