"""Where code runs: compiled kernels, threads, devices, memory limits and clusters."""
