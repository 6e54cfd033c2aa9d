<driver_version>535.54.03</driver_version>
<gpu id="00000000:07:00.0">
	<product_name>NVIDIA A30</product_name>
	<mig_devices>
	<mig_device>
		<index>0</index>
		<multiprocessor_count>14</multiprocessor_count>
		<fb_memory_usage>
			<total>5952 MiB</total>
			<used>12 MiB</used>
		</fb_memory_usage>
		<bar1_memory_usage>
			<total>8191 MiB</total>
		</bar1_memory_usage>
	</mig_device>
	</mig_devices>
	<fb_memory_usage>
		<total>24576 MiB</total>
	</fb_memory_usage>
</gpu>
