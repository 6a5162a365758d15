"""The user's samples, which are read one at a time so that their number costs no memory."""

import os
import pickle
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from glassine import _native
from glassine._arguments import Feeds, native_path
from glassine._errors import Error, InputError, RunError
from glassine._session import InferenceSession

#: With fewer, the held-out quarter could not show how much the error varies.
LEAST_SAMPLES = 8

Samples = str | os.PathLike[str] | Iterable[Feeds]


@dataclass(frozen=True)
class Sample:
    name: str
    read: Callable[[], Feeds]


def _in_folder(folder: Path, session: InferenceSession) -> Iterator[Sample]:
    try:
        files = [x for x in folder.iterdir() if x.suffix.lower() == ".npz" and x.name[0] != "."]
    except OSError as error:
        raise InputError(f"cannot read the samples in '{folder}': {error.strerror}") from None
    if not files and (inner := sorted(folder.glob("*/*.npz"))):
        raise InputError(f"'{folder}' has no .npz files\n  hint: did you mean '{inner[0].parent}'?")

    def counting(file: Path) -> str:
        return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), file.name)

    for file in sorted(files, key=counting):
        yield Sample(f"'{file}'", partial(_native.read_feeds, session._sess, native_path(file)))


def _spooled(
    samples: Iterable[Feeds], session: InferenceSession, scratch: Path
) -> Iterator[Sample]:
    """An iterator gives its samples only once, and may reuse their arrays."""

    def read(file: Path) -> Feeds:
        feeds: dict[str, Any] = pickle.loads(file.read_bytes())
        return feeds

    for number, feeds in enumerate(samples):
        if not isinstance(feeds, Mapping):
            kind = type(feeds).__name__
            raise InputError(f"sample {number} is a {kind}, and not a dict of inputs by name")
        file = scratch / f"sample-{number}.pickle"
        file.write_bytes(pickle.dumps({name: _portable(value) for name, value in feeds.items()}))
        yield Sample(str(number), partial(read, file))


def _portable(value: object) -> object:
    return np.asarray(value) if hasattr(value, "__array__") else value


def gather(samples: Samples, session: InferenceSession, scratch: Path) -> list[Sample]:
    """Lists the samples, once the model has accepted each."""
    if isinstance(samples, Mapping):
        raise InputError("the samples are a list of dicts of inputs, and not one such dict")
    if isinstance(samples, str | os.PathLike):
        found = list(_in_folder(Path(samples), session))
    else:
        found = list(_spooled(samples, session, scratch))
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
