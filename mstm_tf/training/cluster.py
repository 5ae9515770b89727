"""The devices and workers that train together, from one CPU up to a Slurm job."""

import os
from collections.abc import Sequence
from functools import cache

import numpy as np
import psutil

from mstm_tf.core.errors import InputError
from mstm_tf.core.startup import IS_COMMAND_LINE
from mstm_tf.framework import tf
from mstm_tf.training.gpus import configure_gpus, has_slurm_gpu_binding
from mstm_tf.training.workers import Workers, find_workers, wait_until_started


class Cluster:
    """A `tf.distribute` strategy, and this process's role in it. Worker 0 is the chief.

    Attributes:
        replica_count: The replicas on all workers.
        local_replicas: The indices of this worker's replicas.
    """

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self.strategy = strategy
        self.replica_count = strategy.num_replicas_in_sync
        # TensorFlow gives the worker's index only to an input function.
        contexts = []

        def record_context(context: tf.distribute.InputContext) -> tf.data.Dataset:
            contexts.append(context)
            return tf.data.Dataset.range(0)

        strategy.distribute_datasets_from_function(record_context)
        self.worker_index = contexts[0].input_pipeline_id
        self.worker_count = contexts[0].num_input_pipelines
        local_count = self.replica_count // self.worker_count
        first_replica = self.worker_index * local_count
        self.local_replicas = range(first_replica, first_replica + local_count)
        self._sum_over_workers = tf.function(
            lambda values: strategy.reduce("SUM", strategy.run(lambda: values / local_count), None),
            autograph=False,
        )

    @property
    def is_chief(self) -> bool:
        """Whether this worker writes the run directory."""
        return self.worker_index == 0

    def get_rows_per_replica(self, batch_size: int) -> int:
        """Return each replica's rows of a batch. The last replicas' rows may be padding."""
        return -(-batch_size // self.replica_count)

    def all_reduce_sum(self, values: Sequence[float]) -> np.ndarray:
        """Return `values` summed over the workers, which must all call it together."""
        if self.worker_count == 1:
            return np.array(values, np.float64)
        return self._sum_over_workers(tf.constant(values, tf.float64)).numpy()

    def wait_for_workers(self) -> None:
        """Block until every worker has called it."""
        self.all_reduce_sum([0])

    def get_available_memory(self) -> float:
        """Return the bytes that one replica can use."""
        if tf.config.list_logical_devices("GPU"):
            from tensorflow.python.client import device_lib

            devices = device_lib.list_local_devices()
            return min(device.memory_limit for device in devices if device.device_type == "GPU")
        return psutil.virtual_memory().available / len(self.local_replicas)


def limit_op_threads() -> None:
    """Give each op half of the cores, so that small ops run side by side and synchronize less.

    It must precede the first op. The limit lasts for the process, so only a command sets it.
    """
    if IS_COMMAND_LINE.get():
        thread_count = max((os.process_cpu_count() or 1) // 2, 1)
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(thread_count))


@cache
def find_cluster(use_slurm: bool = False, connect_timeout: float = 300) -> Cluster:
    """Return the workers of `TF_CONFIG` or of a Slurm step, or else all local devices.

    Args:
        use_slurm: Whether the tasks of a Slurm step train together.
        connect_timeout: The seconds to wait for the other workers to start.

    Raises:
        InputError: The environment describes an invalid cluster.
        ServerError: A worker did not start in time.
    """
    if workers := find_workers(use_slurm):
        wait_until_started(workers, connect_timeout)
        return Cluster(_create_multi_worker_strategy(workers))
    if configure_gpus(local_index=0, local_count=1):
        return Cluster(tf.distribute.MirroredStrategy(tf.config.list_logical_devices("GPU")))
    cpus = tf.config.list_logical_devices("CPU")
    if len(cpus) > 1:
        return Cluster(tf.distribute.MirroredStrategy(cpus, tf.distribute.ReductionToOneDevice()))
    return Cluster(tf.distribute.get_strategy())


def get_communication_options(
    gpu_count: int, is_gpu_shared: bool
) -> tf.distribute.experimental.CommunicationOptions:
    """Return NCCL for workers that have GPUs of their own, and otherwise gRPC ring reduction."""
    implementations = tf.distribute.experimental.CommunicationImplementation
    uses_nccl = gpu_count and not is_gpu_shared
    implementation = implementations.NCCL if uses_nccl else implementations.RING
    return tf.distribute.experimental.CommunicationOptions(implementation=implementation)


def _create_multi_worker_strategy(workers: Workers) -> tf.distribute.Strategy:
    local_count = len(workers.local_addresses)
    is_gpu_shared = (
        len(tf.config.get_visible_devices("GPU")) < local_count and not has_slurm_gpu_binding()
    )
    gpu_count = configure_gpus(workers.local_addresses.index(workers.address), local_count)
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
        tf.train.ClusterSpec(workers.addresses),
        task_type=workers.task_type,
        task_id=workers.task_index,
        num_accelerators={"GPU": gpu_count},
        rpc_layer="grpc",
    )
    options = get_communication_options(gpu_count, is_gpu_shared)
    try:
        return tf.distribute.MultiWorkerMirroredStrategy(resolver, options)
    except ValueError as error:
        raise InputError(f"TF_CONFIG describes no valid cluster: {error}") from error
