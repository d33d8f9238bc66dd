"""banditfit's default hierarchical posterior, written as a NumPyro or nutpie user would write it.

A sequence is the trials between two state resets. Computation is vectorised over sequences, which
are sorted by decreasing length. `posterior.stan` computes the same density from the same arrays.
"""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from banditfit.data.trials import MISSED, Floats, Integers, Trials
from banditfit.models.population import LOGISTIC_SLOPE, Populations, constrain

type Columns = dict[str, Floats]
type Step = Callable[[Floats, tuple, Columns], tuple[tuple, Floats]]

# The link function for each parameter range: identity, log or logit.
_LINK_INDICES = {(-np.inf, np.inf): 0, (0, np.inf): 1, (0, 1): 2}


def _step_gonogo(theta: Floats, values: tuple, trial: Columns) -> tuple[tuple, Floats]:
    alpha, rho, bias, pavlovian, xi = theta
    go, nogo, cue = values
    probability = jax.nn.sigmoid(trial["sign"] * (rho * (go - nogo + pavlovian * cue) + bias))
    go += alpha * trial["update_first"] * (trial["reward"] - go)
    nogo += alpha * trial["update_second"] * (trial["reward"] - nogo)
    cue += alpha * (trial["update_first"] + trial["update_second"]) * (trial["reward"] - cue)
    return (go, nogo, cue), jnp.abs(trial["sign"]) * jnp.log((1 - xi) * probability + xi / 2)


def _compute_choice_log_prob(sign: Floats, log_odds: Floats) -> Floats:
    """`sign` is 1 for the first option, -1 for the second, and 0 for no choice, which scores 0."""
    return jnp.abs(sign) * jax.nn.log_sigmoid(sign * log_odds)


def _step_perseveration(theta: Floats, values: tuple, trial: Columns) -> tuple[tuple, Floats]:
    alpha, beta, kappa = theta
    q_first, q_second = values
    log_odds = beta * (q_first - q_second) + kappa * trial["previous_sign"]
    log_prob = _compute_choice_log_prob(trial["sign"], log_odds)
    q_first += alpha * trial["update_first"] * (trial["reward"] - q_first)
    q_second += alpha * trial["update_second"] * (trial["reward"] - q_second)
    return (q_first, q_second), log_prob


def _step_two_step(theta: Floats, values: tuple, trial: Columns) -> tuple[tuple, Floats]:
    alpha, alpha2, beta, beta2, w, trace, kappa = theta
    q_first, q_second, *q2 = values
    chosen2 = [trial[f"chosen2_{k}"] for k in range(4)]  # one-hot over (state, choice2)
    state_value_difference = jnp.maximum(q2[0], q2[1]) - jnp.maximum(q2[2], q2[3])
    model_based = trial["transition_contrast"] * state_value_difference
    value_difference = w * model_based + (1 - w) * (q_first - q_second)
    log_odds = beta * value_difference + kappa * trial["previous_sign"]
    log_prob = _compute_choice_log_prob(trial["sign"], log_odds)
    log_odds2 = beta2 * jnp.where(chosen2[0] + chosen2[1], q2[0] - q2[1], q2[2] - q2[3])
    log_prob += _compute_choice_log_prob(trial["sign2"], log_odds2)

    chosen_value2 = sum(mask * value for mask, value in zip(chosen2, q2, strict=True))
    prediction_error = trial["reward"] - chosen_value2
    target = chosen_value2 + trace * prediction_error
    increment = alpha2 * prediction_error
    q_first += alpha * trial["update_first"] * (target - q_first)
    q_second += alpha * trial["update_second"] * (target - q_second)
    q2 = [value + mask * increment for mask, value in zip(chosen2, q2, strict=True)]
    return (q_first, q_second, *q2), log_prob


# Each model's step function, and the number of values in its state.
MODELS: dict[str, tuple[Step, int]] = {
    "gonogo": (_step_gonogo, 3),
    "delta+perseveration": (_step_perseveration, 2),
    "two_step": (_step_two_step, 6),
}
_SEQUENCE_KEYS = ["subject", "block", "context"]


def _encode_trials(trials: Trials) -> pd.DataFrame:
    """Return the inputs of the step functions, with a row for each trial that has a choice."""
    has_reward = ~np.isnan(trials.reward)
    table = pd.DataFrame({name: getattr(trials, name) for name in _SEQUENCE_KEYS})
    table["sign"] = 1.0 - 2 * trials.choice
    table["reward"] = np.nan_to_num(trials.reward)
    table["update_first"] = has_reward & (trials.choice == 0)
    table["update_second"] = has_reward & (trials.choice == 1)
    all_missed = np.full(len(table), MISSED)
    state = trials.columns.get("state", all_missed)
    choice2 = trials.columns.get("choice2", all_missed)
    table["sign2"] = np.where(choice2 == MISSED, 0, 1 - 2 * choice2)
    table["transition_contrast"] = 2 * trials.columns.get("first_to_first", 0.5) - 1
    for k in range(4):
        table[f"chosen2_{k}"] = 2 * state + choice2 == k
    return table[trials.choice != MISSED]


def _build_sequences(trials: Trials) -> tuple[Columns, Integers, Integers]:
    """Return zero-padded (trials, sequences) columns, and each sequence's subject and length."""
    table = _encode_trials(trials)
    grouped = table.groupby(_SEQUENCE_KEYS)
    table = table.assign(previous_sign=grouped["sign"].shift(fill_value=0), t=grouped.cumcount())
    lengths = grouped.size().sort_values(ascending=False, kind="stable")
    table = table.set_index([*_SEQUENCE_KEYS, "t"]).astype(float)
    wide = table.unstack(fill_value=0).loc[lengths.index]
    columns = {name: wide[name].to_numpy().T for name in wide.columns.unique(0)}
    return columns, lengths.index.get_level_values("subject").to_numpy(), lengths.to_numpy()


def _split_into_buckets(lengths: Integers) -> list[Integers]:
    """Group the sequence indices by similar length, to reduce padding. `lengths` is sorted."""
    bucket_count = 4 if lengths.mean() < 0.8 * lengths.max() else 1
    return np.array_split(np.arange(len(lengths)), bucket_count)


@dataclass(frozen=True)
class Posterior:
    """The posterior density of an unconstrained vector `x`.

    `x` concatenates the groups' μ, the groups' log σ, and the subjects' coordinates, each in
    parameter-major order. The coordinates are latent values if `centred`, and z-scores otherwise.
    """

    model: str
    populations: Populations
    trials: Trials
    group_indices: Integers  # one per subject
    centred: bool

    @property
    def _initial_values(self) -> Floats:
        value = self.trials.initial_value
        return np.broadcast_to(0.0 if value is None else value, len(self.group_indices))

    def _get_hyperprior_arguments(self) -> Floats:
        """Return three rows: the prior mean of μ, the prior SD of μ, and the prior scale of σ."""
        return np.transpose([(*p.mu.arguments, *p.sigma.arguments) for p in self.populations])

    def _unpack_point(self, x: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Return μ, σ, and the subjects' latent values and z-scores."""
        parameter_count = len(self.populations)
        mu_size = parameter_count * (self.group_indices.max() + 1)
        parts = jnp.split(x, [mu_size, 2 * mu_size])
        mu, log_sigma, coordinates = (part.reshape(parameter_count, -1) for part in parts)
        sigma = jnp.exp(log_sigma)
        mean = mu[:, self.group_indices]
        sd = sigma[:, self.group_indices]
        if self.centred:
            return mu, sigma, coordinates, (coordinates - mean) / sd
        return mu, sigma, mean + sd * coordinates, coordinates

    def unconstrain_point(self, mu: Floats, sigma: Floats, theta: Floats) -> Floats:
        """Return the vector `x` for these hyperparameters and subject parameters."""
        links = [lambda x: x, np.log, lambda x: np.log(x / (1 - x)) / LOGISTIC_SLOPE]
        coordinates = np.array(
            [links[_LINK_INDICES[p.range]](x) for p, x in zip(self.populations, theta, strict=True)]
        )
        if not self.centred:
            coordinates = (coordinates - mu[:, self.group_indices]) / sigma[:, self.group_indices]
        return np.concatenate([mu, np.log(sigma), coordinates], axis=None)

    def constrain_point(self, x: Floats) -> Floats:
        """Return μ, σ and the subjects' parameters on their natural scale, as one vector."""
        mu, sigma, latent, _ = self._unpack_point(x)
        return jnp.concatenate([mu, sigma, constrain(self.populations, latent)], axis=None)

    def compute_log_likelihood(self, theta: Floats) -> Floats:
        step, state_size = MODELS[self.model]
        columns, subjects, lengths = _build_sequences(self.trials)
        total = 0.0
        for bucket in _split_into_buckets(lengths):
            max_length = lengths[bucket[0]]
            inputs = {name: column[:max_length, bucket] for name, column in columns.items()}
            initial_state = (self._initial_values[subjects[bucket]],) * state_size
            bucket_step = jax.tree_util.Partial(step, tuple(theta[:, subjects[bucket]]))
            _, log_probs = jax.lax.scan(bucket_step, initial_state, inputs)
            total += log_probs.sum()
        return total

    def compute_log_density(self, x: Floats) -> Floats:
        mu, sigma, latent, z = self._unpack_point(x)
        mu_mean, mu_sd, sigma_scale = self._get_hyperprior_arguments()[..., None]
        squares = jnp.concatenate([(mu - mu_mean) / mu_sd, sigma / sigma_scale, z], axis=None) ** 2
        log_jacobian = jnp.log(sigma).sum()
        if self.centred:
            log_jacobian -= jnp.log(sigma)[:, self.group_indices].sum()
        theta = constrain(self.populations, latent)
        return self.compute_log_likelihood(theta) + log_jacobian - squares.sum() / 2

    def build_stan_data(self) -> dict[str, object]:
        columns, subjects, lengths = _build_sequences(self.trials)
        chosen2 = [columns.pop(f"chosen2_{k}") for k in range(4)]
        mu_mean, mu_sd, sigma_scale = self._get_hyperprior_arguments()
        buckets = _split_into_buckets(lengths)
        return {
            **columns,
            "mu_mean": mu_mean,
            "mu_sd": mu_sd,
            "sigma_scale": sigma_scale,
            "chosen2": np.array(chosen2),
            "model_index": list(MODELS).index(self.model) + 1,
            "centred": int(self.centred),
            "P": len(self.populations),
            "G": self.group_indices.max() + 1,
            "N": len(self.group_indices),
            "S": len(subjects),
            "T": lengths.max(),
            "link": [_LINK_INDICES[p.range] for p in self.populations],
            "slope": LOGISTIC_SLOPE,
            "group": self.group_indices + 1,
            "subject": subjects + 1,
            "lengths": lengths,
            "B": len(buckets),
            "bucket_ends": [0, *(bucket[-1] + 1 for bucket in buckets)],
            "initial_value": self._initial_values[subjects],
        }
