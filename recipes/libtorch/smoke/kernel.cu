// An outside program with a kernel of its own, which runs on libtorch's memory and stream.
// With an argument, it tries that even if there is no GPU.
#include <ATen/ops/arange.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/cuda.h>

#include <iostream>

__global__ void twice(float* values) {
  values[threadIdx.x] *= 2;
}

int main(int count, char**) {
  if (count == 1 && !torch::cuda::is_available()) {
    std::cout << "no GPU";
    return 0;
  }
  const at::Tensor numbers = at::arange(32, at::kFloat);
  try {
    const at::Tensor on_gpu = numbers.cuda();
    twice<<<1, 32, 0, c10::cuda::getCurrentCUDAStream()>>>(on_gpu.data_ptr<float>());
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    std::cout << (on_gpu.cpu().equal(numbers.add(numbers)) ? "ran on a GPU" : "wrong result");
  } catch (const c10::Error& error) {
    std::cout << "refused: " << error.what_without_backtrace();
  }
}
