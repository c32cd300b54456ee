"""Describes the device that TensorFlow trains on."""

import logging
import os
from pathlib import Path

import tensorflow as tf

from kbtext.utils.threads import THREAD_COUNT

log = logging.getLogger(__name__)

_NVIDIA_DEVICE_DIRECTORY = Path("/dev")


def log_devices() -> None:
    """Log the device in use. Warn about an NVIDIA GPU that TensorFlow cannot use."""
    if gpus := tf.config.get_visible_devices("GPU"):
        details = tf.config.experimental.get_device_details(gpus[0])
        log.info("Training on the GPU: %s", details.get("device_name", gpus[0].name))
        return
    log.info("Training on the CPU, with %d core%s", THREAD_COUNT, "s" * (THREAD_COUNT > 1))
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    is_usable = bool(tf.config.list_physical_devices("GPU"))
    if not (is_hidden or is_usable) and any(_NVIDIA_DEVICE_DIRECTORY.glob("nvidia[0-9]*")):
        log.warning(
            "This machine has an NVIDIA GPU, but TensorFlow cannot use it. Install kbtext[gpu], "
            "which adds the CUDA libraries. TF_CPP_MIN_LOG_LEVEL=0 shows TensorFlow's reason"
        )


def get_gpu_memory() -> int | None:
    """Return the bytes that TensorFlow may allocate on the smallest GPU, or None without one."""
    if not tf.config.get_visible_devices("GPU"):
        return None
    with tf.compat.v1.Session() as session:  # The eager API reports only the memory in use.
        devices = session.list_devices()
    return min(x.memory_limit_bytes for x in devices if x.device_type == "GPU")
