"""An error stores its options as data, and each interface formats them."""

import pickle
import threading

import pytest

from keyphrase.model.errors import DeviceError, InputError, KeyphraseError, Option, format_message
from keyphrase.service.cli.output import format_flag


@pytest.mark.parametrize("create_error", [DeviceError, lambda text: InputError("code", text)])
def test_options_survive_wrapping_and_pickling(create_error):
    cause = KeyphraseError(t"set {Option('gpu_memory')} or {Option('device', 'cpu')}")
    error = create_error(t"line {1200:,} of {'--a'!r}: {cause}")
    restored = pickle.loads(pickle.dumps(error))
    assert (type(restored), vars(restored)) == (type(error), vars(error))
    assert str(restored) == "line 1,200 of '--a': set gpu_memory or device='cpu'"
    expected = "line 1,200 of '--a': set --gpu-memory or --device cpu"
    assert format_message(restored, format_flag) == expected


def test_an_error_pickles_when_an_interpolated_value_does_not():
    lock = threading.Lock()
    assert str(pickle.loads(pickle.dumps(KeyphraseError(t"{lock}")))) == str(lock)
