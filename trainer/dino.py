"""The first blocks of DINOv2-small, frozen, in a form that compiles with no graph break."""

import math
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn import functional

from inpaint_gui.engine.downloads import DINOV2
from inpaint_gui.engine.networks.transformer_layers import convert_to_feature_map, convert_to_tokens
from inpaint_gui.engine.vgg import normalised
from inpaint_gui.errors import InpaintError

WIDTH = 384
HEAD_COUNT = 6
PATCH_SIDE_PX = 14
OUTPUT_BLOCK_INDICES = (3, 7)
# The published name of each module of a block.
BLOCK_MODULE_NAMES = {
    "norm1": "norm1",
    "query": "attention.attention.query",
    "key": "attention.attention.key",
    "value": "attention.attention.value",
    "proj": "attention.output.dense",
    "norm2": "norm2",
    "fc1": "mlp.fc1",
    "fc2": "mlp.fc2",
}


class DinoBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(WIDTH, 1e-6)
        self.query = nn.Linear(WIDTH, WIDTH)
        self.key = nn.Linear(WIDTH, WIDTH)
        self.value = nn.Linear(WIDTH, WIDTH)
        self.proj = nn.Linear(WIDTH, WIDTH)
        self.scale1 = nn.Parameter(torch.empty(WIDTH))
        self.norm2 = nn.LayerNorm(WIDTH, 1e-6)
        self.fc1 = nn.Linear(WIDTH, 4 * WIDTH)
        self.fc2 = nn.Linear(4 * WIDTH, WIDTH)
        self.scale2 = nn.Parameter(torch.empty(WIDTH))

    def forward(self, tokens: Tensor) -> Tensor:
        normalized = self.norm1(tokens)
        query, key, value = (
            layer(normalized).unflatten(2, (HEAD_COUNT, -1)).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        tokens = tokens + self.scale1 * self.proj(attended)
        return tokens + self.scale2 * self.fc2(functional.gelu(self.fc1(self.norm2(tokens))))


class Dino(nn.Module):
    """Maps B×3×side×side sRGB in [0, 1] to two feature maps. Pixels past the last whole patch are ignored."""

    def __init__(self, path: Path, side: int) -> None:
        super().__init__()
        self.grid_side = side // PATCH_SIDE_PX
        with torch.device("meta"):
            self.patch_embedding = nn.Linear(3 * PATCH_SIDE_PX**2, WIDTH)
            self.class_token = nn.Parameter(torch.empty(1, 1, WIDTH))
            self.positions = nn.Parameter(torch.empty(1, self.grid_side**2, WIDTH))
            self.blocks = nn.ModuleList(DinoBlock() for _ in range(max(OUTPUT_BLOCK_INDICES) + 1))
        try:
            self.load_state_dict(self._read_weights(path), assign=True)
        except (OSError, RuntimeError, SafetensorError) as error:
            raise InpaintError(
                f"{path} does not hold {DINOV2.name}: put the file from {DINOV2.repository} there."
            ) from error
        self.requires_grad_(False)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        extent = self.grid_side * PATCH_SIDE_PX
        patches = convert_to_tokens(
            functional.pixel_unshuffle(normalised(pixels)[..., :extent, :extent], PATCH_SIDE_PX)
        )
        tokens = self.patch_embedding(patches) + self.positions
        tokens = torch.cat([self.class_token.expand(len(tokens), -1, -1), tokens], 1)
        features = []
        for index, block in enumerate(self.blocks):
            tokens = block(tokens)
            if index in OUTPUT_BLOCK_INDICES:
                features.append(convert_to_feature_map(tokens[:, 1:], self.grid_side))
        return features

    def _read_weights(self, path: Path) -> dict[str, Tensor]:
        with safe_open(path, "pt") as file:
            positions = file.get_tensor("embeddings.position_embeddings")
            position_map = convert_to_feature_map(positions[:, 1:], math.isqrt(positions.shape[1] - 1))
            weights = {
                "patch_embedding.weight": file.get_tensor("embeddings.patch_embeddings.projection.weight").flatten(1),
                "patch_embedding.bias": file.get_tensor("embeddings.patch_embeddings.projection.bias"),
                "class_token": file.get_tensor("embeddings.cls_token") + positions[:, :1],
                "positions": convert_to_tokens(functional.interpolate(position_map, self.grid_side, mode="bicubic")),
            }
            published_names = {"scale1": "layer_scale1.lambda1", "scale2": "layer_scale2.lambda1"}
            for name, published_name in BLOCK_MODULE_NAMES.items():
                published_names |= {f"{name}.{suffix}": f"{published_name}.{suffix}" for suffix in ("weight", "bias")}
            for index in range(len(self.blocks)):
                for name, published_name in published_names.items():
                    weights[f"blocks.{index}.{name}"] = file.get_tensor(f"encoder.layer.{index}.{published_name}")
            return {name: tensor.clone() for name, tensor in weights.items()}
