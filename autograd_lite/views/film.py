"""A stream of steps as pictures: one layout, and a scene for the start and for each step."""

import itertools
from pathlib import Path
from typing import Any

from ..chain import captions
from ..chain.steps import Stream
from .drawing import TIMEOUT, Drawing, make_picture, warnings
from .files import PathLike, write_whole
from .layout import render
from .picture import Picture, Scene, dead_and_undefined, link_id


def film(stream: Stream, **options: Any) -> tuple[Picture, list[Scene]]:
    graph, write = stream.graph, stream.write
    picture = make_picture(graph, wrt=stream.wrt, digits=write.digits, **options)
    changed = warnings(graph)
    scenes = [Scene({graph.root: "1"}, [*captions.opening(stream), *changed])]
    room = {node: ["1"] for node in graph.nodes}
    dead, undefined = dead_and_undefined(list(graph.flows()))
    for step in stream:
        last = scenes[-1]
        grads = {
            node: write.number(transfer.total) + " + …" * (transfer.waiting > 0)
            for node, transfer in step.results().items()
        }
        for node, grad in grads.items():
            room[node].append(grad)
        lit = {link_id(transfer.link) for transfer in step.transfers}
        scenes.append(
            Scene(
                {**last.grads, **grads},
                [*step.lines(), *changed],
                lit,
                {*last.dead, *(lit & dead)},
                {*last.undefined, *(lit & undefined)},
                step.number,
            )
        )
    picture.grad_room, picture.caption_room = room, [scene.caption for scene in scenes]
    return picture, scenes


def still(
    stream: Stream, position: int, timeout: float | None = TIMEOUT, **options: Any
) -> Drawing:
    """The pass after `position` steps."""
    picture, scenes = film(stream, **options)
    return Drawing(picture.dot(scenes[position]), picture.summary(), timeout)


def save_frames(stream: Stream, folder: PathLike, format: str, **options: Any) -> list[Path]:
    if format not in ("svg", "png", "pdf"):
        raise ValueError(f"format must be 'svg', 'png' or 'pdf', not {format!r}.")
    picture, scenes = film(stream, **options)
    frames = render([picture.dot(scene) for scene in scenes], format, TIMEOUT)
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = (Path(folder, f"step_{number:03}.{format}") for number in itertools.count())
    earlier = list(itertools.takewhile(Path.exists, paths))
    written = [Path(folder, f"step_{number:03}.{format}") for number in range(len(frames))]
    for path, frame in zip(written, frames, strict=True):
        write_whole(path, frame)
    for leftover in earlier[len(written) :]:  # of a longer pass
        leftover.unlink()
    return written
