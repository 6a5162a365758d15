"""The user's samples, which are read one at a time so that their number costs no memory."""

import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from glassine import _native
from glassine._arguments import Feeds, Samples, each_sample, native_path
from glassine._errors import Error, InputError, RunError
from glassine._session import InferenceSession

#: With fewer, the held-out quarter could not show how much the error varies.
LEAST_SAMPLES = 8


@dataclass(frozen=True)
class Sample:
    name: str
    read: Callable[[], Feeds]


def _in_folder(folder: Path, session: InferenceSession) -> Iterator[Sample]:
    for file in _native.list_samples(native_path(folder)):
        read = partial(_native.read_sample, file, session._sess.signature)
        yield Sample(f"'{os.fsdecode(file)}'", read)


def _spooled(samples: Iterable[Feeds], scratch: Path) -> Iterator[Sample]:
    """An iterator gives its samples only once, and may reuse their arrays."""

    def read(file: Path) -> Feeds:
        feeds: dict[str, Any] = pickle.loads(file.read_bytes())
        return feeds

    for number, feeds in enumerate(each_sample(samples)):
        file = scratch / f"sample-{number}.pickle"
        file.write_bytes(pickle.dumps({name: _portable(value) for name, value in feeds.items()}))
        yield Sample(str(number), partial(read, file))


def _portable(value: object) -> object:
    return np.asarray(value) if hasattr(value, "__array__") else value


def gather(samples: Samples, session: InferenceSession, scratch: Path) -> list[Sample]:
    """Lists the samples, once the model has accepted each."""
    if isinstance(samples, str | os.PathLike):
        found = list(_in_folder(Path(samples), session))
    else:
        found = list(_spooled(samples, scratch))
    if len(found) < LEAST_SAMPLES:
        raise Error(
            f"too few samples: there are {len(found)}, and quantising needs at least "
            f"{LEAST_SAMPLES}\n  hint: about 100 is best; 'glassine exec --record' saves real ones"
        )
    for sample in found:
        try:
            session.run(None, sample.read())
        except (InputError, RunError) as error:
            raise type(error)(f"sample {sample.name} does not fit the model: {error}") from None
    return found


def split(samples: list[Sample]) -> tuple[list[Sample], list[Sample]]:
    """Three quarters to calibrate on, and a quarter to confirm on.

    The order is shuffled, since a recording's may follow a pattern, but is the same each time.
    """
    order = np.random.default_rng(0).permutation(len(samples))
    shuffled, held_out = [samples[number] for number in order], len(samples) // 4
    return shuffled[held_out:], shuffled[:held_out]
