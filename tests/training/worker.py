"""Train in a separate process, up to the last checkpoint.

    worker.py DEVICE_COUNT OPTIONS    on that many logical CPU devices
    worker.py slurm OPTIONS           on the two workers of a Slurm step
    worker.py tf_config OPTIONS       on two workers, which are killed once and restarted

OPTIONS are the arguments of `train_weights`, as JSON.
"""

import json
import multiprocessing
import os
import sys
import time
from pathlib import Path

from mstm_tf.core.startup import IS_COMMAND_LINE

# As in a command, TensorFlow then loads with the garbage collector off, which is faster.
with IS_COMMAND_LINE.set(True):
    from mstm_tf.framework import tf
    from tests.training.runner import train_weights


def create_environment(launcher, index):
    """Return the variables that `launcher` sets for worker `index` of 2, on loopback."""
    if launcher == "tf_config":
        cluster = {"worker": ["127.0.0.1:23451", "127.0.0.1:23452"]}
        task = {"type": "worker", "index": index}
        return {"TF_CONFIG": json.dumps({"cluster": cluster, "task": task})}
    step = {"STEP_NUM_TASKS": 2, "STEP_NODELIST": "127.0.0.1", "STEP_TASKS_PER_NODE": 2}
    task = step | {"PROCID": index, "LOCALID": index, "JOB_ID": 1}
    return {f"SLURM_{k}": str(v) for k, v in task.items()} | {"SLURMD_NODENAME": "127.0.0.1"}


def start_workers(launcher, options):
    # Forked before TensorFlow creates its devices, the workers need not import it again.
    context = multiprocessing.get_context("fork")
    workers = [
        context.Process(target=run_worker, args=(1, options, create_environment(launcher, index)))
        for index in (0, 1)
    ]
    for worker in workers:
        worker.start()
    return workers


def run_cluster(launcher, options):
    workers = []
    try:
        if launcher == "tf_config":
            workers = start_workers(launcher, options)
            while not Path(options["out"], "checkpoint.npz").exists():
                assert all(worker.is_alive() for worker in workers)
                time.sleep(0.005)
            for worker in reversed(workers):
                worker.kill()
                worker.join()
        workers = start_workers(launcher, options)
        for worker in workers:
            worker.join(240)
            assert worker.exitcode == 0
    finally:
        for worker in workers:
            worker.kill()


def run_worker(device_count, options, environment=()):
    os.environ.update(environment)
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(
        cpu, [tf.config.LogicalDeviceConfiguration()] * device_count
    )
    # Optimizing the residual network's step, once for each replica, takes longer than the rest.
    if options["model"] == "residual":
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    train_weights(**options)


if __name__ == "__main__":
    if sys.argv[1].isdecimal():
        run_worker(int(sys.argv[1]), json.loads(sys.argv[2]))
    else:
        run_cluster(sys.argv[1], json.loads(sys.argv[2]))
