"""The sampler's settings."""

from dataclasses import dataclass, replace

from banditfit.support.errors import InputError


@dataclass(frozen=True)
class SamplerConfig:
    """Iterations are per chain. `retries` limits continuations and restarts."""

    chains: int = 4
    warmup: int = 200
    draws: int = 1000
    target_accept: float = 0.8
    step_size: float = 1.0
    max_tree_depth: int = 10
    retries: int = 6

    def __post_init__(self) -> None:
        limits = {
            "chains": (2, 64),
            "warmup": (20, 100_000),
            "draws": (10, 1_000_000),
            "target_accept": (0.1, 0.99999),
            "step_size": (1e-9, 100),
            "max_tree_depth": (1, 30),
            "retries": (0, 8),
        }
        for name, (low, high) in limits.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(
                    f"The sampler's {name} must be from {low} to {high}, not {getattr(self, name)}."
                )

    def increase_target_accept(self, increase_depth: bool) -> SamplerConfig:
        """Return settings with smaller steps and, if `increase_depth`, longer trajectories."""
        return replace(
            self,
            target_accept=min(1 - (1 - self.target_accept) / 4, 0.99999),
            max_tree_depth=min(self.max_tree_depth + (2 if increase_depth else 0), 30),
        )

    def increase_draws(self, multiplier: float, max_factor: float) -> SamplerConfig:
        """Return settings with a little over `multiplier` times the draws, up to `max_factor`."""
        factor = min(max(1.1 * multiplier, 1.3), max_factor) if multiplier > 1 else 1
        return replace(self, draws=min(round(factor * self.draws), 1_000_000))
