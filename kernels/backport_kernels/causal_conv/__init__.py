"""The depthwise causal convolution whose history is kept in a pool of state slots."""
