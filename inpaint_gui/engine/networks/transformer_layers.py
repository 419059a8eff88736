"""The layers of the 256 px networks. Feature maps are B×C×H×W, and tokens are B×HW×C in row-major order."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from inpaint_gui.engine.networks.shift import HOLE_COVERAGE

HEAD_DIM = 64
ROTARY_DIM = 32  # the channels of a query or key that encode its position
ATTENTION_WAVELENGTHS_CELLS = (3.0, 96.0)
SHIFT_WAVELENGTHS_PX = (96.0, 1536.0)
INITIAL_SHIFT_SCALE = 30.0  # the inverse temperature of the shift's softmax
MAX_SHIFT_SCALE = 100.0
MASKED_KEY_LOGIT = -256.0


def normalize_rms(values: Tensor, dim: int = 1) -> Tensor:
    """Return `values` with a root mean square of 1 along `dim`."""
    return (values * torch.rsqrt(values.float().square().mean(dim, keepdim=True) + 1e-4)).to(values.dtype)


def convert_to_tokens(features: Tensor) -> Tensor:
    return features.permute(0, 2, 3, 1).flatten(1, 2)


def convert_to_feature_map(tokens: Tensor, height: int) -> Tensor:
    return tokens.unflatten(1, (height, -1)).permute(0, 3, 1, 2)


def apply_rotary_embedding(tokens: Tensor, height: int, width: int, wavelengths: tuple[float, float]) -> Tensor:
    """Rotate the first `ROTARY_DIM` channels of …×HW×C `tokens` by their row and column. `wavelengths` are in cells."""
    shortest, longest = wavelengths
    exponents = torch.arange(ROTARY_DIM // 4, device=tokens.device) / (ROTARY_DIM // 4 - 1)
    frequencies = 2 * math.pi / shortest * (shortest / longest) ** exponents
    index = torch.arange(height * width, device=tokens.device)[:, None]
    angles = torch.cat([index // width * frequencies, index % width * frequencies], 1)
    cos = angles.cos()
    sin = angles.sin()
    real = tokens[..., : ROTARY_DIM // 2]
    imaginary = tokens[..., ROTARY_DIM // 2 : ROTARY_DIM]
    rotated = torch.cat([real * cos - imaginary * sin, real * sin + imaginary * cos], -1)
    return torch.cat([rotated.to(tokens.dtype), tokens[..., ROTARY_DIM:]], -1)


@torch.no_grad()
def scale_initial_weights[Layer: (nn.Conv2d, nn.Linear)](layer: Layer, gain: float) -> Layer:
    """Multiply the initial weights of `layer` by `gain`, and zero its bias."""
    assert layer.bias is not None
    layer.weight.mul_(gain)
    layer.bias.zero_()
    return layer


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(width, width, 3, padding=1)
        self.conv2 = scale_initial_weights(nn.Conv2d(width, width, 3, padding=1), 0.3)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.conv2(functional.silu(self.conv1(normalize_rms(features))))


class TransformerBlock(nn.Module):
    """Global mixing at the bottleneck, in the role of the context encoder's fully connected layer."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.depthwise = scale_initial_weights(nn.Conv2d(width, width, 3, padding=1, groups=width), 0.3)
        self.qkv = nn.Linear(width, 3 * width)
        self.projection = scale_initial_weights(nn.Linear(width, width), 0.3)
        self.expand = nn.Linear(width, 4 * width)
        self.contract = scale_initial_weights(nn.Linear(4 * width, width), 0.3)

    def forward(self, features: Tensor) -> Tensor:
        height, width = features.shape[2:]
        tokens = convert_to_tokens(features + self.depthwise(normalize_rms(features)))
        qkv = self.qkv(normalize_rms(tokens, -1)).unflatten(2, (3, -1, HEAD_DIM)).permute(2, 0, 3, 1, 4)
        query, key = apply_rotary_embedding(normalize_rms(qkv[:2], -1), height, width, ATTENTION_WAVELENGTHS_CELLS)
        attended = functional.scaled_dot_product_attention(query, key, qkv[2], scale=2 * HEAD_DIM**-0.5)
        tokens = tokens + self.projection(attended.transpose(1, 2).flatten(2))
        tokens = tokens + self.contract(functional.gelu(self.expand(normalize_rms(tokens, -1))))
        return convert_to_feature_map(tokens, height)


class Upsample(nn.Module):
    """A sub-pixel convolution that starts as nearest-neighbor upsampling (ICNR), which avoids checkerboards."""

    def __init__(self, in_channels: int, out_channels: int, kernel_size: int = 1, gain: float = 1.0) -> None:
        super().__init__()
        conv = nn.Conv2d(in_channels, 4 * out_channels, kernel_size, padding=kernel_size // 2)
        self.conv = scale_initial_weights(conv, gain)
        with torch.no_grad():
            conv.weight.unflatten(0, (out_channels, 4)).copy_(conv.weight[:out_channels, None].clone())

    def forward(self, features: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.conv(features), 2).contiguous(memory_format=torch.channels_last)


class SoftShift(nn.Module):
    """Shift-Net Eqs. 4 and 5, with a softmax over learned cosine similarities in place of the argmax."""

    def __init__(self, width: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.query = nn.Conv2d(width, width, 1)
        self.key = nn.Conv2d(width, width, 1)
        self.key.load_state_dict(self.query.state_dict())
        self.log_scale = nn.Parameter(torch.full((1,), math.log(INITIAL_SHIFT_SCALE)))
        self.merge = scale_initial_weights(nn.Conv2d(3 * width, width, 1), 0.1)
        with torch.no_grad():
            self.merge.weight[:, 2 * width :, 0, 0].diagonal().add_(0.5)

    def forward(self, decoded: Tensor, encoded: Tensor, hole: Tensor) -> Tensor:
        shifted = self.shift_features(decoded, encoded, convert_to_tokens(functional.avg_pool2d(hole, self.stride)))
        return decoded + self.merge(torch.cat([decoded, encoded, convert_to_feature_map(shifted, decoded.shape[2])], 1))

    def shift_features(self, decoded: Tensor, encoded: Tensor, coverage: Tensor) -> Tensor:
        """Return tokens: known features of `encoded` where the B×HW×1 hole `coverage` is positive, and 0 elsewhere."""
        value = convert_to_tokens(encoded)
        query = self._embed_features(self.query, decoded) * self.log_scale.exp().clamp_max(MAX_SHIFT_SCALE)
        query = torch.cat([query, torch.ones_like(coverage)], -1).to(value.dtype)
        # The last channel masks the keys without an attention mask, which flash attention lacks.
        key_bias = MASKED_KEY_LOGIT * (coverage > HOLE_COVERAGE)
        key = torch.cat([self._embed_features(self.key, decoded), key_bias], -1).to(value.dtype)
        if self.training:
            return _attend(query, key, value) * (coverage > 0)
        # Training needs static shapes. Inference skips the queries and the keys that no sample uses.
        is_query = (coverage > 0).any(0)[:, 0]
        is_key = (key_bias == key_bias.amax(1, keepdim=True)).any(0)[:, 0]
        shifted = torch.zeros_like(value)
        shifted[:, is_query] = _attend(query[:, is_query], key[:, is_key], value[:, is_key])
        return shifted * (coverage > 0)

    def _embed_features(self, layer: nn.Conv2d, features: Tensor) -> Tensor:
        """Return unit vectors of one channel fewer than `features`: the last channel is reserved for the key mask."""
        tokens = convert_to_tokens(layer(normalize_rms(features)))[..., :-1].float()
        shortest, longest = SHIFT_WAVELENGTHS_PX
        wavelengths = (shortest / self.stride, longest / self.stride)
        height, width = features.shape[2:]
        return apply_rotary_embedding(functional.normalize(tokens, dim=-1, eps=1e-4), height, width, wavelengths)


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(query[:, None], key[:, None], value[:, None], scale=1)[:, 0]
