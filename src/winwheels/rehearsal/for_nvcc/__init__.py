"""What the stand-in needs besides, for NVIDIA's own nvcc.

nvcc has cl preprocess a file, and its front end reads the result in Microsoft's dialect of C++.
libc++ is written in clang's. So `headers` makes a libc++ in plain C++, which goes before the
stand-in's own in that one step. `cl` serves nvcc's calls with clang-cl.
"""
