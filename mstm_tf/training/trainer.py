"""One optimizer step under any strategy, and all the state that the next step depends on."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mstm_tf.analysis.coarse_runs import PairedRuns
from mstm_tf.data.dataset import Dataset
from mstm_tf.framework import keras, tf
from mstm_tf.models.card import Card
from mstm_tf.models.migrations import get_weight_average_key
from mstm_tf.models.surrogate import Surrogate
from mstm_tf.models.weights import enumerate_arrays, iterate_arrays
from mstm_tf.training.cluster import Cluster
from mstm_tf.training.input_pipeline import Batch, build_input_pipeline
from mstm_tf.training.methods import Carry, create_training_method
from mstm_tf.training.optimizer import Optimizer, WeightAverage

_OPTIMIZER_KEY = "optimiser"
"""The prefix of the optimizer's arrays in a checkpoint."""


class Trainer:
    """A surrogate in training. Its steps and batches do not depend on the number of replicas.

    Args:
        initial_weights: Replace the random initialization.
        coarse: The coarse runs, for a corrector.

    Attributes:
        step_count: The optimizer steps taken so far.
        method: The loss, the order of the windows and the schedules.
    """

    def __init__(
        self,
        card: Card,
        dataset: Dataset,
        cluster: Cluster,
        initial_weights: Sequence[np.ndarray] | None = None,
        coarse: PairedRuns | None = None,
    ) -> None:
        self.cluster = cluster
        self.step_count = 0
        self._coarse = coarse
        self._config = card.provenance.training
        self.method = create_training_method(card)
        self.select_dataset(dataset)

        keras.utils.set_random_seed(self._config.seed)
        previous_policy = keras.config.dtype_policy()
        keras.config.set_dtype_policy(
            "mixed_bfloat16" if self._config.mixed_precision else "float32"
        )
        try:
            with cluster.strategy.scope():
                self.surrogate = Surrogate(card, initial_weights)
                weights = self.surrogate.network.weights
                self._variables = [variable.value for variable in weights]
                uses_muon = list(map(self.method.uses_muon, weights))
                self._optimizer = Optimizer(self._variables, uses_muon, self._config.clip)
                fraction = self.method.average_fraction
                self.average = WeightAverage(self._variables if fraction else [], fraction)
        finally:
            keras.config.set_dtype_policy(previous_policy)
        carry = self.method.create_carry(self.surrogate, self._config.batch_size)
        self._carry = self._distribute_state(carry)
        self._compiled_step = tf.function(self._run_distributed_step, autograph=False)

    def select_dataset(self, dataset: Dataset) -> None:
        """Take the next batches from the training runs of `dataset`, without tracing again."""
        self._dataset = dataset
        self._runs = dataset.manifest.get_runs("train")
        self.sampler = self.method.create_sampler([run.frame_count for run in self._runs])
        self._batches: Iterator[Batch] | None = None

    def assign_weights(self, weights: Sequence[np.ndarray]) -> None:
        """Replace the weights, and their moving average."""
        for variables in (self._variables, self.average.state):
            for variable, values in zip(variables, weights):
                variable.assign(values)

    def train_step(self, progress: float) -> tuple[float, float]:
        """Train on the next batch.

        Args:
            progress: The fraction of the budget that is used.

        Returns:
            The loss and the learning rate.
        """
        self._batches = self._batches or self._create_iterator()
        learning_rate = self.method.get_learning_rate(self.step_count, progress)
        self.step_count += 1
        loss, self._carry = self._compiled_step(
            self._batches,
            self._carry,
            tf.constant(learning_rate, tf.float32),
            tf.constant(self.step_count, tf.float32),
        )
        return float(loss), learning_rate

    def iterate_weights(self) -> Iterator[np.ndarray]:
        """Yield a copy of each weight array."""
        return (variable.numpy() for variable in self._variables)

    def has_finite_weights(self) -> bool:
        """Return whether no weight is NaN or infinite."""
        return all(np.isfinite(tf.reduce_sum(variable)) for variable in self._variables)

    def get_state(self) -> list[tuple[str, Any]]:
        """Return the named arrays that `restore_state` needs. All workers must call it together."""
        carry = list(map(self._gather_rows, tf.nest.flatten(self._carry)))
        return [
            ("steps", self.step_count),
            *enumerate_arrays("weights", self._variables),
            *enumerate_arrays(_OPTIMIZER_KEY, self._optimizer.state),
            *enumerate_arrays("average", self.average.state),
            *enumerate_arrays("carry", carry),
        ]

    def restore_state(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Resume from the arrays of `get_state`, which may be from another number of replicas."""
        for key, variables in (
            ("weights", self._variables),
            (_OPTIMIZER_KEY, self._optimizer.state),
        ):
            for variable, values in zip(variables, iterate_arrays(key, arrays), strict=True):
                variable.assign(values)
        averages = iterate_arrays(get_weight_average_key(arrays), arrays)
        for variable, values in zip(self.average.state, averages):
            variable.assign(values)
        carry = tf.nest.pack_sequence_as(self._carry, list(iterate_arrays("carry", arrays)))
        self._carry = self._distribute_state(carry)
        self.step_count = int(arrays["steps"])
        self._batches = None

    def _gather_rows(self, tensor: Any) -> tf.Tensor:
        """Return the rows of a distributed `tensor` from all replicas, without the padding."""
        strategy = self.cluster.strategy
        row_shape = strategy.experimental_local_results(tensor)[0].shape[1:]
        # Workers cannot gather an empty tensor, such as a design without hidden parameters.
        if not row_shape.num_elements():
            return tf.zeros([self._config.batch_size, *row_shape])
        return strategy.gather(tensor, 0)[: self._config.batch_size]

    def _create_iterator(self) -> Iterator[Batch]:
        card = self.surrogate.card
        pipeline = build_input_pipeline(
            self._dataset,
            self._runs,
            self.sampler,
            card.fields,
            card.design,
            self.step_count,
            self.cluster.replica_count,
            self.cluster.local_replicas,
            self._coarse,
        )
        return iter(self.cluster.strategy.distribute_datasets_from_function(lambda _: pipeline))

    def _run_distributed_step(
        self, batches: Iterator[Batch], carry: Carry, learning_rate: tf.Tensor, step: tf.Tensor
    ) -> tuple[tf.Tensor, Carry]:
        strategy = self.cluster.strategy
        loss, carry = strategy.run(
            self._run_replica_step, (next(batches), carry, learning_rate, step)
        )
        return strategy.reduce("SUM", loss, None), carry

    def _run_replica_step(
        self, batch: Batch, carry: Carry, learning_rate: tf.Tensor, step: tf.Tensor
    ) -> tuple[tf.Tensor, Carry]:
        with tf.GradientTape() as tape:
            loss, carry = self.method.compute_loss(self.surrogate, batch, carry)
        gradients = tape.gradient(loss, self._variables, unconnected_gradients="zero")
        self._optimizer.apply_gradients(gradients, learning_rate, step)
        self.average.update_average(step)
        return loss, carry

    def _distribute_state(self, carry: Carry) -> Carry:
        """Give each replica its rows of `carry`. Padding rows repeat the last row."""
        row_count = self.cluster.get_rows_per_replica(self._config.batch_size)

        def distribute_array(array: np.ndarray) -> Any:
            def get_rows(context: tf.distribute.experimental.ValueContext) -> tf.Tensor:
                rows = context.replica_id_in_sync_group * row_count + np.arange(row_count)
                return tf.constant(np.take(array, rows, axis=0, mode="clip"))

            return self.cluster.strategy.experimental_distribute_values_from_function(get_rows)

        return tf.nest.map_structure(lambda tensor: distribute_array(np.asarray(tensor)), carry)
