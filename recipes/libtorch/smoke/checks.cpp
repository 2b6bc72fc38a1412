// An outside program that uses libtorch. `checks NAME EXPECTED.pt` runs one check.
#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/script.h>
#include <torch/torch.h>

#include <cmath>
#include <iostream>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#define NOMINMAX 1
#include <windows.h>
// after windows.h, whose types it uses
#include <tlhelp32.h>

#define EXPECT(condition) \
  if (!(condition)) throw std::runtime_error("not true: " #condition)

namespace {

torch::jit::Module official;  // a model and tensors that official torch saved

torch::Tensor given(const std::string& name) {
  return official.attr(name).toTensor();
}

bool agrees(const torch::Tensor& ours, const std::string& name, double tolerance = 1e-4) {
  return ours.sizes() == given(name).sizes() && ours.allclose(given(name), 1e-4, tolerance);
}

template <class... Arguments>
c10::IValue call(const char* name, const char* overload, Arguments... arguments) {
  torch::jit::Stack stack{c10::IValue(arguments)...};
  c10::Dispatcher::singleton().findSchemaOrThrow(name, overload).callBoxed(&stack);
  return stack.at(0);
}

void matmul() {
  EXPECT(agrees(given("a").matmul(given("b")), "product"));
  EXPECT(agrees(given("a").to(torch::kDouble).mm(given("b").to(torch::kDouble)).to(torch::kFloat), "product"));
  auto z = torch::complex(given("a")[0], given("a")[1]);
  EXPECT(agrees(torch::view_as_real(z.vdot(z.flip(0))), "complex_dot"));
}

// Large enough to be shared among threads, in every layout. Small whole numbers make them exact.
void large_products() {
  at::set_num_threads(2);
  for (int rows : {261, 70}) {
    auto a = torch::randint(-4, 5, {rows, 250}, torch::kLong), b = torch::randint(-4, 5, {250, 331 - rows}, torch::kLong);
    auto product = a.mm(b);
    for (auto type : {torch::kFloat, torch::kDouble}) {
      for (auto left : {a.to(type), a.to(type).t().contiguous().t()}) {
        for (auto right : {b.to(type), b.to(type).t().contiguous().t()}) {
          EXPECT(product.to(type).addmm(left, right, 2, 3).equal(5 * product.to(type)));
          EXPECT(torch::full(product.sizes(), NAN, type).addmm_(left, right, 0).equal(product.to(type)));
        }
      }
    }
  }
}

// Vectors cross a call into SLEEF, where compilers can disagree on how to pass them. Each result is
// compared with the C library's. The length leaves a remainder for every width of vector.
void vectors() {
  using Tensor = torch::Tensor;
  const std::pair<Tensor (*)(const Tensor&), double (*)(double)> functions[]{
      {[](const Tensor& x) { return x.sinh(); }, [](double x) { return std::sinh(x); }},
      {[](const Tensor& x) { return x.log1p(); }, [](double x) { return std::log1p(x); }},
      {[](const Tensor& x) { return x.lgamma(); }, [](double x) { return std::lgamma(x); }},
      {[](const Tensor& x) { return x.pow(1.5); }, [](double x) { return std::pow(x, 1.5); }},
      {[](const Tensor& x) { return x.atan2(x + 1); }, [](double x) { return std::atan2(x, x + 1); }},
      {[](const Tensor& x) { return x.sigmoid(); }, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {[](const Tensor& x) { return torch::silu(x); }, [](double x) { return x / (1 + std::exp(-x)); }},
  };
  const std::pair<torch::Dtype, double> tolerances[]{
      {torch::kDouble, 1e-12}, {torch::kFloat, 1e-5}, {torch::kHalf, 2e-3}, {torch::kBFloat16, 2e-2}};
  const auto x = torch::arange(1, 132, torch::kDouble) / 32;  // exact in all four types
  for (auto [ours, reference] : functions) {
    auto expected = x.clone();
    for (int i = 0; i < x.numel(); ++i) expected[i] = reference(x[i].item<double>());
    for (auto [type, tolerance] : tolerances) {
      EXPECT(ours(x.to(type)).to(torch::kDouble).allclose(expected, tolerance, tolerance));
    }
  }
  EXPECT(x.to(torch::kFloat).softmax(0).to(torch::kDouble).allclose(x.exp() / x.exp().sum()));
  EXPECT(torch::arange(131, torch::kInt).square().sum().item<int64_t>() == 130 * 131 * 261 / 6);
}

void conv() {
  EXPECT(agrees(torch::conv2d(given("image"), given("kernel"), given("bias"), 1, 1), "convolved"));
}

void autograd() {
  auto a = given("a").clone().requires_grad_();
  (a.matmul(given("b")).tanh().sum() + a.sin().exp().sum()).backward();
  EXPECT(agrees(a.grad(), "gradient"));
  torch::NoGradGuard guard;  // thread-local state inside c10
  EXPECT(!(a * 2).requires_grad());
}

void training() {
  torch::nn::Linear layer(16, 8);
  layer->weight.set_data(given("b").t().clone());
  layer->bias.set_data(torch::zeros({8}));
  torch::optim::SGD optimizer(layer->parameters(), 0.1);
  for (int step = 0; step < 20; ++step) {
    optimizer.zero_grad();
    torch::mse_loss(layer(given("a")), torch::ones({12, 8})).backward();
    optimizer.step();
  }
  torch::nn::Sequential model(layer, torch::nn::Dropout(0.5));
  model->eval();
  EXPECT(!layer->is_training());
  EXPECT(agrees(model->forward(given("a")), "trained"));
}

void custom_operator() {
  auto a = given("a").clone().requires_grad_();
  auto result = call("smoke::twice", "", a).toTensor();
  EXPECT(result.equal(2 * a));
  EXPECT(!result.requires_grad());  // its autograd kernel is a fallthrough, known by its address
}

void exception() {
  try {
    torch::ones({2}).size(5);
  } catch (const c10::IndexError& error) {
    EXPECT(std::string(error.what()).find("Dimension out of range") != std::string::npos);
    return;
  }
  EXPECT(!"an exception was thrown");
}

void threads() {
  at::set_num_threads(2);
  std::mutex mutex;
  std::set<std::thread::id> seen;
  at::parallel_for(0, 1000, 1, [&](int64_t, int64_t) {
    std::lock_guard<std::mutex> lock(mutex);
    seen.insert(std::this_thread::get_id());
  });
  EXPECT(seen.size() == 2);
  bool right = false;
  std::thread([&] { right = agrees(given("a").matmul(given("b")), "product"); }).join();
  EXPECT(right && torch::ones({1 << 20}).sum().item<float>() == 1 << 20);
}

void save_and_load() {
  torch::Tensor loaded;
  torch::save(given("a"), "saved.pt");
  torch::load(loaded, "saved.pt");
  EXPECT(loaded.equal(given("a")));
}

void torchscript() {
  for (int run = 0; run < 4; ++run) {  // the executor optimises the graph after a few runs
    EXPECT(agrees(official.forward({given("image")}).toTensor(), "logits"));
  }
}

void quantized() {
  auto input = [](const char* name) { return torch::quantize_per_tensor(given(name), 0.02, 64, torch::kQUInt8); };
  auto weight = [](torch::Tensor w) { return torch::quantize_per_tensor(w, 0.01, 0, torch::kQInt8); };
  const double step = 0.05;  // engines may round the last bit differently
  const int64_t zero = 128;
  auto linear = call("quantized::linear_prepack", "", weight(given("b").t().contiguous()), c10::IValue());
  EXPECT(agrees(call("quantized::linear", "", input("a"), linear, step, zero).toTensor().dequantize(),
                "quantized_linear", 1.01 * step));
  std::vector<int64_t> ones{1, 1};
  auto filter = call("quantized::conv2d_prepack", "", weight(given("kernel")), given("bias"), ones, ones, ones, int64_t(1));
  EXPECT(agrees(call("quantized::conv2d", "new", input("image"), filter, step, zero).toTensor().dequantize(),
                "quantized_conv", 1.01 * step));

  // Wide layers have kernels of their own. Small whole numbers make them exact.
  auto x = torch::randint(-2, 3, {2, 33, 9, 9}, torch::kFloat), w = torch::randint(-1, 2, {70, 33, 3, 3}, torch::kFloat);
  auto whole = [](torch::Tensor t) { return torch::quantize_per_tensor(t.contiguous(), 1.0, 0, torch::kQInt8); };
  auto qx = torch::quantize_per_tensor(x, 1.0, 2, torch::kQUInt8);
  filter = call("quantized::conv2d_prepack", "", whole(w), c10::IValue(), ones, ones, ones, int64_t(1));
  EXPECT(call("quantized::conv2d", "new", qx, filter, 1.0, zero).toTensor().dequantize().equal(
      torch::conv2d(x, w, {}, 1, 1).clamp(-128, 127)));
  linear = call("quantized::linear_prepack", "", whole(w.flatten(1)), c10::IValue());
  EXPECT(call("quantized::linear", "", qx.reshape({18, 297}), linear, 1.0, zero).toTensor().dequantize().equal(
      torch::linear(x.reshape({18, 297}), w.flatten(1)).clamp(-128, 127)));
}

// The engine that PyTorch's tutorial selects. The recipe stops a build that drops it.
void qnnpack() {
  const auto& engines = at::globalContext().supportedQEngines();
  if (std::count(engines.begin(), engines.end(), at::kQNNPACK)) {
    at::globalContext().setQEngine(at::kQNNPACK);
    quantized();
  } else {
    std::cout << "not built\n";
  }
}

void intel_libraries() {
  EXPECT(at::hasMKL() && at::hasOpenMP() && at::hasMKLDNN());
  auto square = given("a").t().mm(given("a")) + torch::eye(16);
  EXPECT(square.inverse().mm(square).allclose(torch::eye(16), 1e-4, 1e-3));
  auto rows = torch::nn::init::orthogonal_(torch::empty({4, 9}));
  EXPECT(rows.mm(rows.t()).allclose(torch::eye(4), 1e-4, 1e-4));
  EXPECT(torch::fft::irfft(torch::fft::rfft(given("a"))).allclose(given("a"), 1e-4, 1e-4));
  auto image = given("image").to_mkldnn();
  EXPECT(agrees(torch::conv2d(image, given("kernel"), given("bias"), 1, 1).to_dense(), "convolved"));
}

int threads_of_this_process() {
  HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
  THREADENTRY32 thread{sizeof thread};
  int count = 0;
  for (bool more = Thread32First(snapshot, &thread); more; more = Thread32Next(snapshot, &thread)) {
    count += thread.th32OwnerProcessID == GetCurrentProcessId();
  }
  CloseHandle(snapshot);
  return count;
}

// ATen, MKL, oneDNN and QNNPACK. Windows' loader may have threads too, which can only end.
void one_pool() {
  const int before = threads_of_this_process();
  large_products();
  intel_libraries();
  quantized();
  qnnpack();
  EXPECT(threads_of_this_process() <= before + at::get_num_threads() - 1);
}

// Lists them, for test_program.py to compare with the headers.
void operators() {
  auto& dispatcher = c10::Dispatcher::singleton();
  EXPECT(dispatcher.findDanglingImpls().empty());
  for (const auto& name : dispatcher.getAllOpNames()) {
    const bool has_kernel = dispatcher.findOp(name)->hasComputedKernelForDispatchKey(c10::DispatchKey::CPU);
    std::cout << name << (has_kernel ? " runs\n" : "\n");
  }
}

void cuda() {
  // Nothing here names a function of that DLL, so a linker would leave it out.
  EXPECT(GetModuleHandleW(L"torch_cuda.dll") && at::detail::getCUDAHooks().hasCUDART());
  if (torch::cuda::is_available()) {
    EXPECT(agrees(given("a").cuda().matmul(given("b").cuda()).cpu(), "product", 1e-2));
    std::cout << "ran on a GPU\n";
  }
}

}  // namespace

TORCH_LIBRARY(smoke, library) {
  library.def("twice(Tensor x) -> Tensor");
  library.impl("twice", c10::DispatchKey::CPU, [](const torch::Tensor& x) { return x.detach() * 2; });
  library.impl("twice", c10::DispatchKey::Autograd, torch::CppFunction::makeFallthrough());
}

int main(int count, char** words) {
  const std::map<std::string, void (*)()> checks{
      {"matmul", matmul},       {"conv", conv},         {"autograd", autograd},
      {"training", training},   {"threads", threads},   {"custom_operator", custom_operator},
      {"exception", exception}, {"cuda", cuda},         {"save_and_load", save_and_load},
      {"quantized", quantized}, {"torchscript", torchscript}, {"large_products", large_products},
      {"qnnpack", qnnpack},     {"one_pool", one_pool}, {"intel_libraries", intel_libraries},
      {"vectors", vectors},     {"operators", operators},
  };
  try {
    EXPECT(count == 3);
    official = torch::jit::load(words[2]);
    checks.at(words[1])();
  } catch (const std::exception& error) {
    std::cout << error.what() << std::endl;
    return 1;
  }
  std::cout << "passed with " << at::get_cpu_capability() << " kernels" << std::endl;
}
