// Learns y = 3x + 1.
#include <torch/torch.h>

#include <cstdio>

int main() {
  auto x = torch::linspace(-1, 1, 64).unsqueeze(1);
  torch::nn::Linear line(1, 1);
  torch::optim::SGD optimizer(line->parameters(), 0.3);
  for (int step = 0; step < 100; ++step) {
    optimizer.zero_grad();
    torch::mse_loss(line(x), 3 * x + 1).backward();
    optimizer.step();
  }
  line->eval();
  std::printf("y = %.2fx + %.2f\n", line->weight.item<float>(), line->bias.item<float>());
}
