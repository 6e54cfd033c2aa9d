name: A program runs out of memory on my GPU
description: With these three answers, the failure can be reproduced without your GPU.
body:
  - type: textarea
    id: listing
    attributes:
      label: Your GPU
      description: >-
        Paste the whole output of `nvidia-smi`, or of `clinfo` for AMD and Intel, from the machine that failed.
        Take it just before the program starts, so that it shows what other programs hold.
        If it shows no memory size, add the output of `clinfo`.
      render: text
    validations:
      required: true
  - type: input
    id: gpu
    attributes:
      label: Which one, if it lists several
      description: The number in the `GPU` column. For a MIG slice, add a colon and its `MIG Dev` number.
      placeholder: "0"
  - type: textarea
    id: command
    attributes:
      label: The command
      description: The exact command line, any variables that you set, and the program's version.
      render: shell
    validations:
      required: true
  - type: textarea
    id: output
    attributes:
      label: What it printed
      description: The error and the lines before it. Remove anything private.
      render: text
    validations:
      required: true
