// QNNPACK's linear layer, by each kernel that this processor has, against plain arithmetic.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include <cpuinfo.h>
#include <pytorch_qnnpack.h>
#include <qnnpack_func.h>

static std::mt19937 random_bits(1);

static std::vector<uint8_t> bytes(size_t count) {
  std::vector<uint8_t> all(count);
  std::generate(all.begin(), all.end(), std::ref(random_bits));
  return all;
}

static bool is_exact(size_t rows, size_t depth, size_t channels, pthreadpool_t threads) {
  // QNNPACK asks for 8 bytes before its input, and for 8 more channels of parameters.
  const size_t in_stride = depth + 3, out_stride = channels + 5;
  const auto input = bytes(8 + rows * in_stride), weights = bytes(channels * depth);
  const auto zeros = bytes(channels + 8), some = bytes(4);
  const int in_zero = some[0], out_zero = some[1], least = some[2] % 20, most = 255 - some[3] % 20;
  std::vector<int32_t> bias(channels);
  std::vector<float> scales(channels + 8, 1);
  for (size_t n = 0; n < channels; n++) {
    bias[n] = int(random_bits() % 20001) - 10000;
    scales[n] = (1 + random_bits() % 100) / (5000.f * depth);
  }

  auto ours = bytes(rows * out_stride), right = ours;
  for (size_t m = 0; m < rows; m++) {
    for (size_t n = 0; n < channels; n++) {
      int32_t sum = bias[n];
      for (size_t k = 0; k < depth; k++) {
        sum += (input[8 + m * in_stride + k] - in_zero) * (weights[n * depth + k] - zeros[n]);
      }
      const int rounded = std::lrint(float(sum) * scales[n]) + out_zero;
      right[m * out_stride + n] = std::max(std::min(rounded, most), least);
    }
  }
  qnnpack::PackBMatrix packed(depth, channels, zeros.data(), scales.data(), weights.data(), bias.data());
  qnnpack::qnnpackLinear(rows, depth, channels, in_zero, zeros.data(), scales.data(), out_zero, least, most,
                         &input[8], in_stride, packed.getPackedWeights(), ours.data(), out_stride, threads);
  return ours == right;
}

static void try_shapes(const char* kernel, pthreadpool_t threads) {
  int exact = 0, all = 0;
  for (const size_t rows : {1, 3, 4, 5, 64, 67}) {
    for (const size_t depth : {1, 2, 7, 65, 256, 257, 530}) {
      for (const size_t channels : {1, 4, 7, 16, 19, 64, 85}) {
        exact += is_exact(rows, depth, channels, threads);
        all++;
      }
    }
  }
  std::printf("%s: %d of %d\n", kernel, exact, all);
}

int main() {
  pytorch_qnnp_initialize();
  const pthreadpool_t threads = pthreadpool_create(2);
  for (const auto [kernel, has] : {std::pair{"avx512_vnni", &cpuinfo_isa.avx512vnni}, {"avx2", &cpuinfo_isa.avx2}}) {
    if (*has) {
      try_shapes(kernel, threads);
      *has = false;
    }
  }
  try_shapes("sse2", threads);
  pthreadpool_destroy(threads);
}
