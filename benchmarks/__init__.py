"""Speed and memory, against the simulator and a scripted model. `make benchmarks` runs them all."""
