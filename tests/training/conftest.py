import pytest

from tests.training.runner import SHORT_RUN_OPTIONS, train_weights


@pytest.fixture
def train_on_one_device(create_shared_directory, data):
    """`train_on_one_device(model)` returns an uninterrupted run with `SHORT_RUN_OPTIONS[model]`."""

    def get_run_directory(model):
        options = SHORT_RUN_OPTIONS[model]
        return create_shared_directory(
            f"one-device-{model}", lambda path: train_weights(data, path, **options)
        )

    return get_run_directory
