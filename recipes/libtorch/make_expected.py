"""Writes smoke/expected.pt with official torch: inputs, right results, and a TorchScript model.

Run it on Linux, where official torch has QNNPACK: `pip install '.[torch]'`, then this file.
"""

import zipfile
from pathlib import Path

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU())
        self.head = nn.Linear(4, 5)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.head(self.features(image).mean([2, 3])).log_softmax(1)


def trained(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    layer = nn.Linear(16, 8)
    layer.weight.data, layer.bias.data = b.t().clone(), torch.zeros(8)
    optimizer = torch.optim.SGD(layer.parameters(), 0.1)
    for _ in range(20):
        optimizer.zero_grad()
        nn.functional.mse_loss(layer(a), torch.ones(12, 8)).backward()
        optimizer.step()
    return layer(a)


def quantized(given: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    torch.backends.quantized.engine = "qnnpack"
    a, image = (torch.quantize_per_tensor(given[n], 0.02, 64, torch.quint8) for n in ("a", "image"))
    weights = (given["b"].t().contiguous(), given["kernel"])
    b, kernel = (torch.quantize_per_tensor(weight, 0.01, 0, torch.qint8) for weight in weights)
    ops, ones = torch.ops.quantized, [1, 1]
    packed = ops.conv2d_prepack(kernel, given["bias"], ones, ones, ones, 1)
    return {
        "quantized_linear": ops.linear(a, ops.linear_prepack(b, None), 0.05, 128).dequantize(),
        "quantized_conv": ops.conv2d(image, packed, 0.05, 128).dequantize(),
    }


def main() -> None:
    torch.manual_seed(0)
    shapes = {
        "a": (12, 16),
        "b": (16, 8),
        "image": (2, 3, 8, 8),
        "kernel": (4, 3, 3, 3),
        "bias": (4,),
    }
    given = {name: 2 * torch.rand(shape) - 1 for name, shape in shapes.items()}
    a, b, model = given["a"].clone().requires_grad_(), given["b"], Model().eval()
    ((a @ b).tanh().sum() + a.sin().exp().sum()).backward()
    z = torch.complex(given["a"][0], given["a"][1])
    results = {
        "product": a @ b,
        "complex_dot": torch.view_as_real(z.vdot(z.flip(0))),
        "convolved": torch.conv2d(given["image"], given["kernel"], given["bias"], 1, 1),
        "gradient": a.grad,
        "trained": trained(given["a"], b),
        "logits": model(given["image"]),
    }
    for name, tensor in (given | results | quantized(given)).items():
        model.register_buffer(name, tensor.detach().contiguous().clone())
    target = Path(__file__).parent / "smoke" / "expected.pt"
    torch.jit.script(model).save(str(target))
    without_source_paths(target)


def without_source_paths(archive: Path) -> None:
    """The .debug_pkl members hold the paths of this machine, and nothing that running needs."""
    with zipfile.ZipFile(archive) as saved:
        members = {n: saved.read(n) for n in saved.namelist() if not n.endswith(".debug_pkl")}
    with zipfile.ZipFile(archive, "w") as cleaned:
        for name, data in members.items():
            cleaned.writestr(zipfile.ZipInfo(name), data)


if __name__ == "__main__":
    main()
