"""Static checks of C, C++ and CUDA, without a compiler or a preprocessor."""
