// The work in torch_speed.py's PROGRAM, for libtorch.
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/torch.h>

#include <chrono>
#include <cstdio>

static c10::IValue call(const char* name, torch::jit::Stack stack, const char* overload = "") {
  c10::Dispatcher::singleton().findSchemaOrThrow(name, overload).callBoxed(&stack);
  return stack.at(0);
}

static double shortest(const std::function<void()>& work) {
  double least = 1e9;
  for (double total = 0; total < 2;) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    least = std::min(least, taken.count());
    total += taken.count();
  }
  return least;
}

int main() {
  namespace nn = torch::nn;
  torch::NoGradGuard guard;
  auto a = torch::randn({1024, 1024}), images = torch::randn({8, 3, 64, 64});
  nn::Sequential net;
  for (auto [in, out] : {std::pair{3, 32}, {32, 64}, {64, 128}}) {
    net->extend(*nn::Sequential(nn::Conv2d(nn::Conv2dOptions(in, out, 3).padding(1)), nn::ReLU(), nn::MaxPool2d(2)));
  }
  net->extend(*nn::Sequential(nn::Flatten(), nn::Linear(8192, 10)));
  auto packed = call("quantized::linear_prepack", {torch::quantize_per_tensor(a, 0.05, 0, torch::kQInt8), a[0]});
  auto batch = torch::quantize_per_tensor(a.slice(0, 0, 64), 0.05, 64, torch::kQUInt8);
  auto kernel = torch::quantize_per_tensor(torch::randn({64, 64, 3, 3}), 0.05, 0, torch::kQInt8);
  const std::vector<int64_t> ones{1, 1};
  auto filter = call("quantized::conv2d_prepack", {kernel, a[0].slice(0, 0, 64), ones, ones, ones, 1});
  auto image = torch::quantize_per_tensor(torch::randn({1, 56, 56, 64}), 0.05, 64, torch::kQUInt8).permute({0, 3, 1, 2});

  std::printf("times {\"matmul\": %g, ", shortest([&] { a.mm(a); }));
  std::printf("\"conv net\": %g, ", shortest([&] { net->forward(images); }));
  std::printf("\"quantized linear\": %g, ", shortest([&] { call("quantized::linear", {batch, packed, 1.0, 0}); }));
  std::printf("\"quantized conv\": %g}\n", shortest([&] { call("quantized::conv2d", {image, filter, 1.0, 0}, "new"); }));
}
