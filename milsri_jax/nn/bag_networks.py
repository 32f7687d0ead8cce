"""The two neural baselines. Each maps padded videos to scores, and has its own loss."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

_DROPOUT = 0.25


class AttentionMIL(nn.Module):
    """Gated attention (Ilse et al., 2018), with one attention map for each event."""

    hidden: int
    events: int

    @nn.compact
    def __call__(
        self, x: jax.Array, mask: jax.Array, training: bool = False
    ) -> tuple[jax.Array, jax.Array]:
        """[B, S, D] and [B, S] -> video logits [B, E], and shot scores [B, S, E].

        A shot scores its video's logit plus the log of its share of the highest attention.
        """
        h = nn.relu(nn.Dense(self.hidden, name="embed")(x))
        h = nn.Dropout(_DROPOUT, deterministic=not training)(h)
        content, gate = jnp.split(nn.Dense(2 * self.hidden, name="gate")(h), 2, -1)
        salience = nn.Dense(self.events, False, name="attend")(jnp.tanh(content) * nn.sigmoid(gate))
        salience = jnp.where(mask[..., None], salience, -1e30)
        logits = jnp.sum(nn.softmax(salience, 1) * nn.Dense(self.events, name="classify")(h), 1)
        return logits, logits[:, None] + salience - jnp.max(salience, 1, keepdims=True)

    @staticmethod
    def loss(logits: jax.Array, signs: jax.Array, balance: jax.Array) -> jax.Array:  # [B]
        """`balance`, [E], is the weight of a positive video."""
        weights = jnp.where(signs > 0, balance, signs != 0)
        return jnp.sum(weights * optax.sigmoid_binary_cross_entropy(logits, signs > 0), 1)


class LSTMClassifier(nn.Module):
    """An LSTM whose outputs are averaged over time, and a softmax over events and background."""

    hidden: int
    events: int

    @nn.compact
    def __call__(
        self, x: jax.Array, mask: jax.Array, training: bool = False
    ) -> tuple[jax.Array, jax.Array]:
        """[B, S, D], padded at the end -> logits [B, E + 1], and shot scores [B, S, E].

        A shot scores its step's log odds, shifted so that their mean is the video's log odds.
        """
        # One product serves all steps, which is several times faster than one for each.
        inputs = nn.Dense(4 * self.hidden, name="input")(x)
        shape = self.hidden, 4 * self.hidden
        recurrent = self.param("recurrent", nn.initializers.lecun_normal(), shape)

        def step(state: tuple[jax.Array, jax.Array], drive: jax.Array) -> tuple[object, jax.Array]:
            c, h = lstm_step(state[0], drive + state[1] @ recurrent)
            return (c, h), h

        zero = jnp.zeros((len(x), self.hidden), inputs.dtype)
        outputs = jax.lax.scan(step, (zero, zero), inputs.swapaxes(0, 1))[1]  # type: ignore[arg-type]
        by_step = nn.Dense(self.events + 1, name="classify")(outputs.swapaxes(0, 1))
        share = (mask / jnp.maximum(jnp.sum(mask, 1, keepdims=True), 1))[..., None]
        logits, odds = jnp.sum(share * by_step, 1), _log_odds(by_step)
        return logits, odds + (_log_odds(logits) - jnp.sum(share * odds, 1))[:, None]

    @staticmethod
    def loss(logits: jax.Array, signs: jax.Array, balance: jax.Array) -> jax.Array:  # [B]
        """A video with no event is background; one with several shares its target among them."""
        shown = signs > 0
        classes = jnp.column_stack([shown, ~shown.any(1) & (signs < 0).any(1)])
        unknown = jnp.pad((signs == 0) & classes[:, -1:], ((0, 0), (0, 1)))
        targets = classes / jnp.maximum(jnp.sum(classes, 1, keepdims=True), 1)
        return optax.softmax_cross_entropy(jnp.where(unknown, -1e30, logits), targets)


def lstm_step(c: jax.Array, gates: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The next cell and output. The forget gate starts with a bias of 1."""
    write, forget, content, show = jnp.split(gates, 4, -1)
    c = nn.sigmoid(forget + 1) * c + nn.sigmoid(write) * jnp.tanh(content)
    return c, nn.sigmoid(show) * jnp.tanh(c)


def _log_odds(logits: jax.Array) -> jax.Array:  # [..., E + 1] -> [..., E]
    others = ~jnp.eye(logits.shape[-1], dtype=bool)[:-1]
    return logits[..., :-1] - nn.logsumexp(logits[..., None, :], -1, where=others)


NETWORKS: dict[str, type[AttentionMIL | LSTMClassifier]] = {
    "attention": AttentionMIL,
    "lstm": LSTMClassifier,
}
