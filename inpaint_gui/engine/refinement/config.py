"""The stages of `patch`. The quality benchmark switches each one off to measure what it earns."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class PatchConfig:
    use_residual_transfer: bool = True
    use_repeats: bool = True
    use_flat_color: bool = True
    use_lines: bool = True
    use_texture_channel: bool = True
    use_boundary_weights: bool = True
    use_grain: bool = True
    use_tone_steps: bool = True
    use_tone_prior: bool = True


DEFAULT_PATCH_CONFIG = PatchConfig()
