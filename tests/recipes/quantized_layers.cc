// QNNPACK's linear and convolution layers, by each kernel that this processor has, against plain arithmetic.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include <cpuinfo.h>
#include <pytorch_qnnpack.h>
#include <qnnpack_func.h>

static std::mt19937 random_bits(1);
static pthreadpool_t threads;

static std::vector<uint8_t> bytes(size_t count) {
  std::vector<uint8_t> all(count);
  std::generate(all.begin(), all.end(), std::ref(random_bits));
  return all;
}

// QNNPACK asks for 8 more channels of parameters, and for 8 bytes before its input.
struct Layer {
  const size_t depth;
  const std::vector<uint8_t> weights, zeros;
  const int in_zero = random_bits() % 256, out_zero = random_bits() % 256;
  const int least = random_bits() % 20, most = 255 - random_bits() % 20;
  std::vector<int32_t> bias;
  std::vector<float> scales;

  Layer(size_t depth, size_t channels) : depth(depth), weights(bytes(channels * depth)), zeros(bytes(channels + 8)) {
    for (size_t n = 0; n < channels + 8; n++) {
      bias.push_back(int(random_bits() % 20001) - 10000);
      scales.push_back((1 + random_bits() % 100) / (5000.f * depth));
    }
  }

  template <class Input>
  uint8_t output(size_t n, Input input) const {
    int32_t sum = bias[n];
    for (size_t k = 0; k < depth; k++) {
      sum += (input(k) - in_zero) * (weights[n * depth + k] - zeros[n]);
    }
    return std::max(std::min(int(std::lrint(float(sum) * scales[n])) + out_zero, most), least);
  }
};

static bool linear_is_exact(size_t rows, size_t depth, size_t channels) {
  const Layer l(depth, channels);
  const size_t in_stride = depth + 3, out_stride = channels + 5;
  const auto input = bytes(8 + rows * in_stride);
  auto ours = bytes(rows * out_stride), right = ours;
  for (size_t m = 0; m < rows; m++) {
    for (size_t n = 0; n < channels; n++) {
      right[m * out_stride + n] = l.output(n, [&](size_t k) { return input[8 + m * in_stride + k]; });
    }
  }
  qnnpack::PackBMatrix packed(depth, channels, l.zeros.data(), l.scales.data(), l.weights.data(), l.bias.data());
  qnnpack::qnnpackLinear(rows, depth, channels, l.in_zero, l.zeros.data(), l.scales.data(), l.out_zero, l.least, l.most,
                         &input[8], in_stride, packed.getPackedWeights(), ours.data(), out_stride, threads);
  return ours == right;
}

// On three images of 5 by 7, padded so that a step of 1 keeps their size.
static bool conv_is_exact(size_t side, size_t step, size_t groups, size_t depth, size_t channels) {
  const Layer l(side * side * depth, groups * channels);
  const size_t images = 3, height = 5, width = 7, pad = side / 2;
  const auto input = bytes(8 + images * height * width * groups * depth);
  std::vector<uint8_t> right;
  for (size_t image = 0; image < images; image++) {
    for (size_t top = 0; top < height; top += step) {
      for (size_t left = 0; left < width; left += step) {
        for (size_t n = 0; n < groups * channels; n++) {
          right.push_back(l.output(n, [&](size_t k) {
            const size_t y = top + k / depth / side - pad, x = left + k / depth % side - pad;
            const size_t run = ((image * height + y) * width + x) * groups + n / channels;
            return y < height && x < width ? input[8 + run * depth + k % depth] : l.in_zero;
          }));
        }
      }
    }
  }
  auto ours = bytes(right.size());
  pytorch_qnnp_operator_t conv;
  pytorch_qnnp_create_convolution2d_nhwc_q8(pad, pad, side, side, step, step, 1, 1, groups, depth, channels, l.in_zero,
                                            l.zeros.data(), l.weights.data(), l.bias.data(), l.out_zero, l.least,
                                            l.most, 0, l.scales.data(), true, &conv);
  qnnpack::PrePackConvWeights packed(conv, l.zeros.data(), l.weights.data(), l.bias.data());
  qnnpack::qnnpackConv(conv, packed.getPackedWeights(), images, 1, height, width, l.in_zero, &input[8], l.zeros.data(),
                       l.scales.data(), l.out_zero, l.least, l.most, ours.data(), threads);
  pytorch_qnnp_delete_operator(conv);
  return ours == right;
}

static void try_shapes(const char* kernel) {
  int linear = 0, conv = 0;
  for (const size_t channels : {7, 16, 19, 64, 85}) {
    for (const size_t depth : {7, 16, 18, 65, 256, 257}) {
      for (const size_t rows : {1, 3, 4, 5, 64, 67}) {
        linear += linear_is_exact(rows, depth, channels);
      }
      conv += conv_is_exact(1, 1, 1, depth, channels) + conv_is_exact(1, 1, 2, depth, channels);
      conv += conv_is_exact(3, 1, 1, depth, channels) + conv_is_exact(3, 2, 2, depth, channels);
    }
  }
  std::printf("%s: %d of 180 linear, %d of 120 conv\n", kernel, linear, conv);
}

int main() {
  pytorch_qnnp_initialize();
  threads = pthreadpool_create(2);
  for (const auto [kernel, has] : {std::pair{"avx512_vnni", &cpuinfo_isa.avx512vnni}, {"avx2", &cpuinfo_isa.avx2}}) {
    if (*has) {
      try_shapes(kernel);
      *has = false;
    }
  }
  try_shapes("sse2");
  pthreadpool_destroy(threads);
}
