version: 1
name: stored-card
family: geforce
api_name: A Stored Card
vendor: nvidia
partition: whole
total: 4096 MiB
memory: 3800 MiB
driver_use: 3328 KiB
unreachable: 3 MiB
context: 100 MiB
largest_buffer: 950 MiB
sm_count: 20
threads_per_sm: 1536
compute_capability: "8.6"
shared_memory: 99 KiB
pools: true
managed: false
vmm: true
nvml_memory: works
nvml_processes: no-permission
pinned_limit: 1024 MiB
address_space: 49152 MiB
sources:
  - {of: [total], basis: measured, from: made up for this test}
  - {of: [context], basis: estimated, from: made up for this test}
