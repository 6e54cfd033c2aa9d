# The catalogue. Each document is a device file; docs/devices.md describes the keys.
# A document joins several machines and driver versions, so no difference of two figures is exact.
---
version: 1
name: gtx-1070
family: geforce
api_name: GeForce GTX 1070
vendor: nvidia
partition: whole
total: 8119 MiB
memory: 8510701568 B
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 2127675392 B
sm_count: 15
compute_capability: "6.1"
threads_per_sm: 2048
shared_memory: 48 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, sm_count, compute_capability], basis: measured, from: "public logs whose address is not known"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: gtx-1080-ti
family: geforce
api_name: GeForce GTX 1080 Ti
vendor: nvidia
partition: whole
total: 11170 MiB
memory: 11706630144 B
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 2926657536 B
sm_count: 28
compute_capability: "6.1"
threads_per_sm: 2048
shared_memory: 48 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, sm_count, compute_capability], basis: measured, from: "https://github.com/Polytonic/Chlorine/issues/32 https://github.com/filecoin-project/lotus/issues/2913"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: rtx-2080-super
family: geforce
api_name: NVIDIA GeForce RTX 2080 SUPER
vendor: nvidia
partition: whole
total: 8192 MiB
memory: 7792 MiB
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 1948 MiB
sm_count: 48
compute_capability: "7.5"
threads_per_sm: 1024
shared_memory: 64 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, sm_count, compute_capability], basis: measured, from: "https://github.com/utkuozdemir/nvidia_gpu_exporter/blob/e656cd81a180e7e0e7862b53c9acd4c2fb0f590b/internal/captures/linux-x86_64__nvidia-geforce-rtx-2080-super__610.57.04.txt https://github.com/xmrig/xmrig/issues/1693"}
  - {of: [memory], basis: estimated, from: "the total less the 400 MiB that driver 610 reserves on this model"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: rtx-2080-ti
family: geforce
api_name: NVIDIA GeForce RTX 2080 Ti
vendor: nvidia
partition: whole
total: 11019 MiB
memory: 11348672512 B
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 2837168128 B
sm_count: 68
compute_capability: "7.5"
threads_per_sm: 1024
shared_memory: 64 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, sm_count, compute_capability, vmm], basis: measured, from: "https://github.com/caps-tum/mt4g/tree/HEAD/sample_results https://github.com/ollama/ollama/issues/5239"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: rtx-3060
family: geforce
api_name: NVIDIA GeForce RTX 3060
vendor: nvidia
partition: whole
total: 12288 MiB
memory: 12629508096 B
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 3157377024 B
sm_count: 28
compute_capability: "8.6"
threads_per_sm: 1536
shared_memory: 99 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, sm_count, compute_capability], basis: measured, from: "https://github.com/influxdata/telegraf/blob/master/plugins/inputs/nvidia_smi/testdata/rtx-3060-v12.xml"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: rtx-3080
family: geforce
api_name: NVIDIA GeForce RTX 3080
vendor: nvidia
partition: whole
total: 10240 MiB
memory: 10504699904 B
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 2626174976 B
sm_count: 68
compute_capability: "8.6"
threads_per_sm: 1536
shared_memory: 99 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, largest_buffer, sm_count, compute_capability], basis: measured, from: "https://github.com/influxdata/telegraf/blob/master/plugins/inputs/nvidia_smi/testdata/rtx-3080-v13.xml https://github.com/hashcat/hashcat/issues/2813"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: rtx-3090
family: geforce
api_name: NVIDIA GeForce RTX 3090
vendor: nvidia
partition: whole
total: 24576 MiB
memory: 25286672384 B
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 6321668096 B
sm_count: 82
compute_capability: "8.6"
threads_per_sm: 1536
shared_memory: 99 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, sm_count, compute_capability], basis: measured, from: "https://github.com/influxdata/telegraf/blob/master/plugins/inputs/nvidia_smi/testdata/rtx-3090-v12.xml https://github.com/Jumperkables/cuda-benchmarking/blob/HEAD/00_deviceQuery/README.md"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: rtx-4060-ti-16gb
family: geforce
api_name: NVIDIA GeForce RTX 4060 Ti
vendor: nvidia
partition: whole
total: 16380 MiB
memory: 16722821120 B
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 4180705280 B
sm_count: 34
compute_capability: "8.9"
threads_per_sm: 1536
shared_memory: 99 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, sm_count, compute_capability], basis: measured, from: "public logs whose address is not known"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: rtx-4070
family: geforce
api_name: NVIDIA GeForce RTX 4070
vendor: nvidia
partition: whole
total: 12282 MiB
memory: 11887 MiB
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 3116105728 B
sm_count: 46
compute_capability: "8.9"
threads_per_sm: 1536
shared_memory: 99 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, sm_count, compute_capability], basis: measured, from: "public logs whose address is not known"}
  - {of: [memory], basis: estimated, from: "the total less the RTX 4080's reserve of 395 MiB"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: rtx-4080
family: geforce
api_name: NVIDIA GeForce RTX 4080
vendor: nvidia
partition: whole
total: 16376 MiB
memory: 15981 MiB
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 4189323264 B
sm_count: 76
compute_capability: "8.9"
threads_per_sm: 1536
shared_memory: 99 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, sm_count, compute_capability], basis: measured, from: "https://github.com/hashcat/hashcat/pull/4240"}
  - {of: [memory], basis: measured, from: "CUDA's total in whole MiB, in public logs whose address is not known"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: rtx-4090
family: geforce
api_name: NVIDIA GeForce RTX 4090
vendor: nvidia
partition: whole
total: 24564 MiB
memory: 25250627584 B
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 6312656896 B
sm_count: 128
compute_capability: "8.9"
threads_per_sm: 1536
shared_memory: 99 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, sm_count, compute_capability, vmm], basis: measured, from: "https://github.com/pc2/GPUInspector.jl/issues/11 https://github.com/ollama/ollama/issues/5239"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: rtx-5060-ti-16gb
family: geforce
api_name: NVIDIA GeForce RTX 5060 Ti
vendor: nvidia
partition: whole
total: 16311 MiB
memory: 16617897984 B
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 4154474496 B
sm_count: 36
compute_capability: "12.0"
threads_per_sm: 1536
shared_memory: 99 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, sm_count, compute_capability], basis: measured, from: "https://github.com/Jumperkables/cuda-benchmarking/blob/HEAD/00_deviceQuery/README.md"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: rtx-5070-ti
family: geforce
api_name: NVIDIA GeForce RTX 5070 Ti
vendor: nvidia
partition: whole
total: 16303 MiB
memory: 16628514816 B
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 4157128704 B
sm_count: 70
compute_capability: "12.0"
threads_per_sm: 1536
shared_memory: 99 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, sm_count, compute_capability], basis: measured, from: "public logs whose address is not known"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: rtx-5080
family: geforce
api_name: NVIDIA GeForce RTX 5080
vendor: nvidia
partition: whole
total: 16303 MiB
memory: 15880 MiB
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 3970 MiB
sm_count: 84
compute_capability: "12.0"
threads_per_sm: 1536
shared_memory: 99 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, sm_count, compute_capability], basis: measured, from: "https://github.com/boundless-xyz/boundless/issues/1646"}
  - {of: [memory], basis: measured, from: "CUDA's total in whole MiB, in public logs whose address is not known"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: rtx-5090
family: geforce
api_name: NVIDIA GeForce RTX 5090
vendor: nvidia
partition: whole
total: 32607 MiB
memory: 33680457728 B
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 8420114432 B
sm_count: 170
compute_capability: "12.0"
threads_per_sm: 1536
shared_memory: 99 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, sm_count, compute_capability], basis: measured, from: "https://github.com/NVIDIA/nccl/issues/1637"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: t4
family: datacenter
api_name: Tesla T4
vendor: nvidia
partition: whole
total: 15360 MiB
memory: 15843721216 B
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 3960930304 B
sm_count: 40
compute_capability: "7.5"
threads_per_sm: 1024
shared_memory: 64 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, sm_count, compute_capability, vmm], basis: measured, from: "https://github.com/SpareCores/sc-inspector-data/tree/804d3c71ddaec2fb0fe443c77b6719bd03a96072/data/alicloud/ecs.gn6i-c16g1.4xlarge https://chiemon.github.io/2024/12/25/%E6%98%BE%E5%8D%A1%E4%BF%A1%E6%81%AF.html"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: l4
family: datacenter
api_name: NVIDIA L4
vendor: nvidia
partition: whole
total: 23034 MiB
memory: 23612293120 B
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 5903073280 B
sm_count: 58
compute_capability: "8.9"
threads_per_sm: 1536
shared_memory: 99 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, sm_count, compute_capability, vmm], basis: measured, from: "https://github.com/SpareCores/sc-inspector-data/tree/804d3c71ddaec2fb0fe443c77b6719bd03a96072/data/aws/g6.12xlarge"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: a10g
family: datacenter
api_name: NVIDIA A10G
vendor: nvidia
partition: whole
total: 23028 MiB
memory: 22587 MiB
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 5921046528 B
sm_count: 80
compute_capability: "8.6"
threads_per_sm: 1536
shared_memory: 99 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, sm_count, compute_capability, managed, vmm], basis: measured, from: "https://github.com/SpareCores/sc-inspector-data/tree/804d3c71ddaec2fb0fe443c77b6719bd03a96072/data/aws/g5.12xlarge https://github.com/bottlerocket-os/bottlerocket/pull/3561"}
  - {of: [memory], basis: measured, from: "CUDA's total in whole MiB, in public logs whose address is not known"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: a100-40gb
family: datacenter
api_name: NVIDIA A100-SXM4-40GB
vendor: nvidia
partition: whole
total: 40960 MiB
memory: 42298834944 B
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 10574708736 B
sm_count: 108
compute_capability: "8.0"
threads_per_sm: 2048
shared_memory: 163 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, sm_count, compute_capability, managed, vmm], basis: measured, from: "https://github.com/SpareCores/sc-inspector-data/tree/804d3c71ddaec2fb0fe443c77b6719bd03a96072/data/aws/p4d.24xlarge https://github.com/bottlerocket-os/bottlerocket/pull/3873"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: a100-80gb
family: datacenter
api_name: NVIDIA A100-SXM4-80GB
vendor: nvidia
partition: whole
total: 81920 MiB
memory: 85100068864 B
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 21275017216 B
sm_count: 108
compute_capability: "8.0"
threads_per_sm: 2048
shared_memory: 163 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, sm_count, compute_capability, vmm], basis: measured, from: "https://github.com/SpareCores/sc-inspector-data/tree/804d3c71ddaec2fb0fe443c77b6719bd03a96072/data/gcp/a2-ultragpu-1g https://github.com/openxla/xla/blob/main/xla/backends/gpu/target_config/specs/a100_sxm_80.txtpb"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: h100
family: datacenter
api_name: NVIDIA H100 80GB HBM3
vendor: nvidia
partition: whole
total: 81559 MiB
memory: 84942979072 B
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 21235744768 B
sm_count: 132
compute_capability: "9.0"
threads_per_sm: 2048
shared_memory: 227 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, sm_count, compute_capability, vmm], basis: measured, from: "https://github.com/SpareCores/sc-inspector-data/tree/804d3c71ddaec2fb0fe443c77b6719bd03a96072/data/gcp/a3-edgegpu-8g-nolssd https://github.com/openxla/xla/blob/main/xla/backends/gpu/target_config/specs/h100_sxm.txtpb"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: h100-nvl
family: datacenter
api_name: NVIDIA H100 NVL
vendor: nvidia
partition: whole
total: 95830 MiB
memory: 95330 MiB
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 24990187520 B
sm_count: 132
compute_capability: "9.0"
threads_per_sm: 2048
shared_memory: 227 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, sm_count, compute_capability, vmm], basis: measured, from: "https://github.com/SpareCores/sc-inspector-data/tree/804d3c71ddaec2fb0fe443c77b6719bd03a96072/data/azure/Standard_NC40ads_H100_v5 https://github.com/caps-tum/mt4g/tree/HEAD/sample_results"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: h200
family: datacenter
api_name: NVIDIA H200
vendor: nvidia
partition: whole
total: 143771 MiB
memory: 150109880320 B
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 37527470080 B
sm_count: 132
compute_capability: "9.0"
threads_per_sm: 2048
shared_memory: 227 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, driver_use, unreachable, context, largest_buffer, sm_count, compute_capability, threads_per_sm, shared_memory, pools, managed, vmm], basis: measured, from: "the project's recording of an H200, driver 580.178.04"}
---
version: 1
name: a100-mig-1g.5gb
family: mig
api_name: NVIDIA A100-SXM4-40GB MIG 1g.5gb
vendor: nvidia
partition: mig
total: 4864 MiB
memory: 4864 MiB
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 1216 MiB
sm_count: 14
compute_capability: "8.0"
threads_per_sm: 2048
shared_memory: 163 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, sm_count], basis: measured, from: "https://github.com/IDSIA/sacred/issues/864"}
  - {of: [memory], basis: estimated, from: "the slice's size, which CUDA's total equals on other slices"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [compute_capability], basis: estimated, from: "the parent card's"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: a100-mig-1g.10gb
family: mig
api_name: NVIDIA A100-SXM4-80GB MIG 1g.10gb
vendor: nvidia
partition: mig
total: 9728 MiB
memory: 9728 MiB
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 2432 MiB
sm_count: 14
compute_capability: "8.0"
threads_per_sm: 2048
shared_memory: 163 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, sm_count], basis: measured, from: "public logs whose address is not known"}
  - {of: [memory], basis: estimated, from: "the slice's size, which CUDA's total equals on other slices"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [compute_capability], basis: estimated, from: "the parent card's"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: a100-mig-2g.20gb
family: mig
api_name: NVIDIA A100-SXM4-80GB MIG 2g.20gb
vendor: nvidia
partition: mig
total: 19968 MiB
memory: 19968 MiB
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 4992 MiB
sm_count: 28
compute_capability: "8.0"
threads_per_sm: 2048
shared_memory: 163 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, sm_count], basis: measured, from: "https://github.com/XuehaiPan/nvitop/pull/8"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [compute_capability], basis: estimated, from: "the parent card's"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: a100-mig-3g.40gb
family: mig
api_name: NVIDIA A100-SXM4-80GB MIG 3g.40gb
vendor: nvidia
partition: mig
total: 40192 MiB
memory: 40192 MiB
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 10048 MiB
sm_count: 42
compute_capability: "8.0"
threads_per_sm: 2048
shared_memory: 163 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, sm_count], basis: measured, from: "public logs whose address is not known"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [compute_capability], basis: estimated, from: "the parent card's"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: h100-mig-1g.10gb
family: mig
api_name: NVIDIA H100 80GB HBM3 MIG 1g.10gb
vendor: nvidia
partition: mig
total: 9984 MiB
memory: 9984 MiB
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 2496 MiB
sm_count: 16
compute_capability: "9.0"
threads_per_sm: 2048
shared_memory: 227 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, memory, sm_count], basis: measured, from: "https://github.com/utkuozdemir/nvidia_gpu_exporter/blob/e656cd81a180e7e0e7862b53c9acd4c2fb0f590b/internal/captures/linux-x86_64__nvidia-h100-mig__590.48.01.txt https://github.com/openxla/xla/blob/main/xla/backends/gpu/target_config/specs/h100_sxm_mig.txtpb"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [compute_capability], basis: estimated, from: "the parent card's"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: h100-mig-2g.20gb
family: mig
api_name: NVIDIA H100 80GB HBM3 MIG 2g.20gb
vendor: nvidia
partition: mig
total: 20096 MiB
memory: 20096 MiB
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 5024 MiB
sm_count: 32
compute_capability: "9.0"
threads_per_sm: 2048
shared_memory: 227 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, sm_count], basis: measured, from: "https://github.com/utkuozdemir/nvidia_gpu_exporter/blob/e656cd81a180e7e0e7862b53c9acd4c2fb0f590b/internal/captures/linux-x86_64__nvidia-h100-mig__590.48.01.txt"}
  - {of: [memory], basis: estimated, from: "the slice's size, which CUDA's total equals on other slices"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [compute_capability], basis: estimated, from: "the parent card's"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: h100-mig-3g.40gb
family: mig
api_name: NVIDIA H100 80GB HBM3 MIG 3g.40gb
vendor: nvidia
partition: mig
total: 40448 MiB
memory: 40448 MiB
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 10112 MiB
sm_count: 60
compute_capability: "9.0"
threads_per_sm: 2048
shared_memory: 227 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, sm_count], basis: measured, from: "https://github.com/utkuozdemir/nvidia_gpu_exporter/blob/e656cd81a180e7e0e7862b53c9acd4c2fb0f590b/internal/captures/linux-x86_64__nvidia-h100-mig__590.48.01.txt"}
  - {of: [memory], basis: estimated, from: "the slice's size, which CUDA's total equals on other slices"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [compute_capability], basis: estimated, from: "the parent card's"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: h100-nvl-mig-1g.12gb
family: mig
api_name: NVIDIA H100 NVL MIG 1g.12gb
vendor: nvidia
partition: mig
total: 11008 MiB
memory: 11008 MiB
driver_use: 3328 KiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 2752 MiB
sm_count: 16
compute_capability: "9.0"
threads_per_sm: 2048
shared_memory: 227 KiB
pools: true
managed: true
vmm: true
sources:
  - {of: [api_name, vendor, partition, total, sm_count], basis: measured, from: "https://github.com/NVIDIA/gpu-operator/pull/900"}
  - {of: [memory], basis: estimated, from: "the slice's size, which CUDA's total equals on other slices"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [compute_capability], basis: estimated, from: "the parent card's"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [pools, managed, vmm], basis: estimated, from: "usual outside vGPUs; not seen on this model"}
---
version: 1
name: h100l-1-12c
family: vgpu
api_name: NVIDIA H100L-1-12C MIG 1g.12gb
vendor: nvidia
partition: vgpu
total: 12288 MiB
memory: 12100 MiB
driver_use: 1535 MiB
unreachable: 3 MiB
context: 40 MiB
largest_buffer: 3025 MiB
sm_count: 16
compute_capability: "9.0"
threads_per_sm: 2048
shared_memory: 227 KiB
pools: false
managed: false
vmm: false
sources:
  - {of: [api_name, vendor, partition, total, memory, sm_count, compute_capability, pools], basis: measured, from: "https://github.com/cms-sw/cmssw/issues/47270"}
  - {of: [driver_use], basis: estimated, from: "CUDA's total of 12100 MiB less the slice's 10565, both in https://github.com/cms-sw/cmssw/issues/47270"}
  - {of: [unreachable], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [context], basis: estimated, from: "the slice's 10565 MiB less the 10475 free and 50 of stacks"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [managed, vmm], basis: estimated, from: "other vGPUs without unified memory lack it: https://github.com/ptal/turbo/issues/17 https://github.com/openxla/xla/issues/49252"}
---
version: 1
name: l4-3q
family: vgpu
api_name: NVIDIA L4-3Q
vendor: nvidia
partition: vgpu
total: 3072 MiB
memory: 3072 MiB
driver_use: 664 MiB
unreachable: 3 MiB
context: 112192 KiB
largest_buffer: 768 MiB
sm_count: 58
compute_capability: "8.9"
threads_per_sm: 1536
shared_memory: 99 KiB
pools: false
managed: false
vmm: false
sources:
  - {of: [api_name, vendor, partition, total, compute_capability, pools, vmm], basis: measured, from: "https://github.com/SpareCores/sc-inspector-data/tree/804d3c71ddaec2fb0fe443c77b6719bd03a96072/data/aws/g6f.large https://github.com/AcademySoftwareFoundation/openvdb/issues/2255"}
  - {of: [driver_use], basis: measured, from: "the reserve in `nvidia-smi -q` on this model, driver 580"}
  - {of: [memory], basis: estimated, from: "the whole profile, since a vGPU counts its reserve as used"}
  - {of: [unreachable, context], basis: estimated, from: "as on the project's recording of an H200, driver 580.178.04"}
  - {of: [largest_buffer], basis: estimated, from: "a quarter of memory, as in NVIDIA's recent listings"}
  - {of: [sm_count], basis: estimated, from: "the L4's, since a time-sliced vGPU runs on the whole chip"}
  - {of: [threads_per_sm, shared_memory], basis: estimated, from: "follows from the compute capability"}
  - {of: [managed], basis: estimated, from: "other vGPUs without unified memory lack it: https://github.com/ptal/turbo/issues/17 https://github.com/openxla/xla/issues/49252"}
---
version: 1
name: rx-6800-xt
family: amd
api_name: gfx1030
vendor: amd
partition: whole
total: 16368 MiB
memory: 16368 MiB
driver_use: 0 B
unreachable: 0 B
context: 0 B
largest_buffer: 14588628168 B
sm_count: 36
sources:
  - {of: [api_name, vendor, partition, memory, largest_buffer, sm_count], basis: measured, from: "public logs whose address is not known"}
  - {of: [total], basis: estimated, from: "the same as `memory`"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "not recorded on this vendor's driver, so nothing is charged"}
---
version: 1
name: rx-580
family: amd
api_name: Ellesmere
vendor: amd
partition: whole
total: 8192 MiB
memory: 8192 MiB
driver_use: 0 B
unreachable: 0 B
context: 0 B
largest_buffer: 4048 MiB
sm_count: 36
sources:
  - {of: [vendor, partition, largest_buffer, sm_count], basis: measured, from: "https://github.com/tugrul512bit/Cekirdekler/issues/51"}
  - {of: [api_name], basis: estimated, from: "the chip's name, which AMD's OpenCL reports in place of the product's"}
  - {of: [total], basis: estimated, from: "the same as `memory`"}
  - {of: [memory], basis: estimated, from: "the 8 GB model's nominal size; the report gives none"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "not recorded on this vendor's driver, so nothing is charged"}
---
version: 1
name: arc-a770
family: intel
api_name: Intel(R) Arc(TM) A770 Graphics
vendor: intel
partition: whole
total: 16225243136 B
memory: 16225243136 B
driver_use: 0 B
unreachable: 0 B
context: 0 B
largest_buffer: 4294959104 B
sm_count: 512
sources:
  - {of: [api_name, vendor, partition, memory, sm_count], basis: measured, from: "https://github.com/intel/compute-runtime/issues/627"}
  - {of: [total], basis: estimated, from: "the same as `memory`"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "not recorded on this vendor's driver, so nothing is charged"}
  - {of: [largest_buffer], basis: estimated, from: "4 GiB in its report; the exact bytes are the integrated chip's"}
---
version: 1
name: intel-0x46a6
family: intel
api_name: Intel(R) Graphics [0x46a6]
vendor: intel
partition: whole
total: 13062381568 B
memory: 13062381568 B
driver_use: 0 B
unreachable: 0 B
context: 0 B
largest_buffer: 4294959104 B
sm_count: 96
sources:
  - {of: [api_name, vendor, partition, memory, largest_buffer, sm_count], basis: measured, from: "public logs whose address is not known"}
  - {of: [total], basis: estimated, from: "the same as `memory`"}
  - {of: [driver_use, unreachable, context], basis: estimated, from: "not recorded on this vendor's driver, so nothing is charged"}
