"""The operations that the shipped fixes touch, each as a Torch reference and a Triton kernel with one signature.

Only the modules named `kernel` or `chunked` import Triton.
"""
