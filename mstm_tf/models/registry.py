"""The architectures that `fit --model` and `model.json` can name."""

from typing import get_args

from mstm_tf.models.base import NetworkConfig
from mstm_tf.models.corrector import CorrectorConfig
from mstm_tf.models.paper import PaperConfig
from mstm_tf.models.residual import ResidualConfig

Architecture = ResidualConfig | CorrectorConfig | PaperConfig
"""To register a network, add its configuration class here. The first is the default."""

DEFAULT_CONFIGS: dict[str, NetworkConfig] = {
    config_class().name: config_class() for config_class in get_args(Architecture)
}
