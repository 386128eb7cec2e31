"""Reads the frames that are to be scored, one at a time, from arrays or from a trajectory."""

import os
from collections.abc import Iterable, Iterator

from numpy.typing import ArrayLike

from . import _engine
from .arrays import FileName
from .state import State


def read_frames(
    frames: FileName | Iterable[ArrayLike], boxes: Iterable[ArrayLike] | None, like: State
) -> Iterator[tuple[ArrayLike, ArrayLike | None]]:
    """Yields positions, and a box or None. `like` is any state of the system."""
    if not isinstance(frames, str | os.PathLike):
        yield from ((frame, None) for frame in frames) if boxes is None else zip(frames, boxes, strict=True)
        return
    if boxes is not None:
        raise _engine.Error("boxes: a trajectory has its own; leave them out")
    angles = [90.0] * 3 if like.box is None else like.box[3:].tolist()
    reader = _engine.FrameReader(os.fsencode(frames), len(like.positions), angles)
    for frame in map(State, iter(lambda: reader.next(like.box is not None), None)):
        if like.box is not None and frame.box is None:
            raise _engine.Error(f"{os.fspath(frames)}: has no box, which this system needs")
        yield frame.positions, None if like.box is None else frame.box
