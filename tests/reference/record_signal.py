"""Records what OpenCV, PySceneDetect and Data-Juicer make of synthetic pictures and sounds.

Run it with py-data-juicer, opencv-contrib-python, av, scenedetect and librosa installed. The inputs
are formulas, which udfs/signal/src/testing.rs repeats.
"""

import importlib
import logging
import random
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias
from unittest import mock

import av
import cv2
import librosa
import numpy as np
import scenedetect
import sklearn
from data_juicer.ops.filter.audio_nmf_snr_filter import compute_nmf_snr
from data_juicer.ops.filter.image_subplot_filter import ImageSubplotFilter
from data_juicer.ops.mapper.video_remove_watermark_mapper import VideoRemoveWatermarkMapper
from numpy.typing import NDArray
from recording import plain, write

Case = dict[str, Any]
Size = tuple[int, int]
Bytes: TypeAlias = NDArray[np.uint8]


def scramble(value: Any) -> Any:
    """A byte that looks random, for each number under 2³¹."""
    value = value * 1_103_515_245 % 2**32
    return (value ^ value >> 15) * 1_664_525 % 2**32 >> 24


def picture(size: Size, seed: int, shift: int = 0, gain: int = 256, pitch: int = 0) -> Bytes:
    """RGB clouds with grain, moved by `shift`, under a white grid that stays where it is."""
    y, x, channel = np.indices((size[1], size[0], 3))
    (column, right), (row, down) = divmod(x + 2 * shift, 8), divmod(y + shift, 8)

    def knot(column: Any, row: Any) -> Any:
        return scramble(seed * 100_003 + row * 1009 + column * 3 + channel)

    upper = knot(column, row) * (8 - right) + knot(column + 1, row) * right
    lower = knot(column, row + 1) * (8 - right) + knot(column + 1, row + 1) * right
    value = ((upper * (8 - down) + lower * down) // 74 + knot(x, y) // 8) * gain // 256
    if pitch:
        value[((x + y // 40) % pitch < 3) | (y % pitch < 3)] = 255
    return value.astype(np.uint8)


def bgr(image: Bytes) -> Bytes:
    return np.ascontiguousarray(image[..., ::-1])


def checksum(image: Any) -> int:
    return zlib.crc32(np.ascontiguousarray(image).tobytes())


def filter_cases() -> Iterator[Case]:
    for size in [(1, 1), (1, 9), (9, 1), (2, 2), (3, 5), (67, 41), (320, 200)]:
        image = picture(size, 1)
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        edges = cv2.Canny(grey, 150.5, 60)
        outputs = {
            "grey": grey,
            "hsv": cv2.split(cv2.cvtColor(bgr(image), cv2.COLOR_BGR2HSV)),
            "blur": cv2.GaussianBlur(grey, (5, 5), 0),
            "canny": edges,
            "dilate": cv2.dilate(edges, np.ones((7, 7), np.uint8)),
        }
        yield {"size": size} | {name: checksum(output) for name, output in outputs.items()}


def resize_cases() -> Iterator[Case]:
    targets = [(60, 45), (40, 30), (30, 45), (77, 51), (1, 1), (119, 90), (200, 31), (241, 181)]
    pairs = [((120, 90), to) for to in targets] + [((1, 1), (3, 2)), ((640, 360), (256, 144))]
    for size, to in pairs:
        area, linear = (
            checksum(cv2.resize(picture(size, 2), to, interpolation=method))
            for method in (cv2.INTER_AREA, cv2.INTER_LINEAR)
        )
        yield {"size": size, "to": to, "area": area, "linear": linear}


def motion_cases() -> Iterator[Case]:
    defaults = {"pyr_scale": 0.5, "levels": 3, "winsize": 15, "iterations": 3, "poly_n": 5}
    changes: list[Case] = [
        {},
        {"flags": cv2.OPTFLOW_FARNEBACK_GAUSSIAN},
        {"pyr_scale": 0.8, "levels": 9, "poly_n": 7, "poly_sigma": 1.5},
        {"levels": 0, "winsize": 4, "iterations": 1, "poly_sigma": 0},
        {"winsize": 1, "iterations": 1},
        {"winsize": 301},
        {"iterations": 0},
        {"poly_sigma": 0.05},
    ]
    runs: list[tuple[Size, Size | None, Case]] = [((161, 135), None, each) for each in changes]
    runs += [(size, None, {}) for size in [(1, 1), (1, 20), (7, 8), (12, 9), (320, 256)]]
    runs += [((160, 90), to, {}) for to in [(80, 45), (90, 160)]]
    for size, to, change in runs:
        settings = defaults | {"poly_sigma": 1.2, "flags": 0} | change
        frames = [bgr(picture(size, 3, shift)) for shift in (0, 1, 4, 4)]
        frames = [cv2.resize(frame, to or size, interpolation=cv2.INTER_AREA) for frame in frames]
        greys = [cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for frame in frames]
        flows = [
            cv2.calcOpticalFlowFarneback(*greys[at : at + 2], None, **settings) for at in range(3)
        ]
        means = [np.mean(cv2.cartToPolar(flow[..., 0], flow[..., 1])[0]) for flow in flows]
        yield {"size": size, "to": to, "settings": settings, "means": plain(means)}


def subplot_cases() -> Iterator[Case]:
    loose = {
        "hough_threshold": 20,
        "min_line_length": 14.5,
        "max_line_gap": 2,
        "angle_tolerance": 9,
    }
    runs: list[tuple[Size, int, Case]] = [
        ((400, 300), 0, {}),
        ((400, 300), 90, {}),
        ((400, 300), 290, {"min_vertical_lines": 20}),
        ((333, 251), 60, {"angle_tolerance": 0}),
        ((200, 150), 0, loose),
        ((200, 150), 45, loose | {"canny_threshold1": 90, "canny_threshold2": 20}),
        ((40, 30), 9, {"hough_threshold": 0, "min_line_length": 0, "max_line_gap": 0}),
        ((1, 50), 0, loose),
    ]
    names = ["min_horizontal_lines", "min_vertical_lines", "canny_threshold1", "canny_threshold2"]
    hough = cv2.HoughLinesP
    found: list[Any] = []

    def nested_hough(*arguments: Any, **named: Any) -> Any:
        """OpenCV 5 leaves out the middle axis of OpenCV 4, which Data-Juicer indexes."""
        lines = hough(*arguments, **named)
        found.append(np.zeros(0, np.int32) if lines is None else lines)
        return None if lines is None else lines.reshape(-1, 1, 4)

    for size, pitch, arguments in runs:
        operator = ImageSubplotFilter(**arguments)
        with mock.patch("data_juicer.ops.filter.image_subplot_filter.cv2", wraps=cv2) as patched:
            patched.HoughLinesP, patched.COLOR_RGB2GRAY = nested_hough, cv2.COLOR_RGB2GRAY
            grid = operator._detect_subplot(picture(size, 4, pitch=pitch))
        settings = {name: getattr(operator, name) for name in [*names, *loose]}
        segments = checksum(found.pop())
        yield {
            "size": size,
            "pitch": pitch,
            "settings": settings,
            "segments": segments,
            "grid": grid,
        }


def watermark_cases() -> Iterator[Case]:
    layouts: list[tuple[Size, list[list[int]]]] = [
        ((96, 64), [[5, 5, 60, 40]]),
        ((96, 64), [[0, 0, 30, 30], [20, 10, 50, 50], [70, 45, 200, 200]]),
        ((40, 31), [[0, 0, 40, 31]]),
        ((9, 8), [[4, 4, 5, 5]]),
        ((9, 8), []),
    ]
    for size, regions in layouts:
        images = [bgr(picture(size, seed, gain=160, pitch=19)) for seed in range(5)]
        frames = [av.VideoFrame.from_ndarray(image, format="bgr24") for image in images]
        for least in (None, 0, 2, 5):
            operator = VideoRemoveWatermarkMapper(min_frame_threshold=least)
            if least is None:
                found = operator._detect_watermark_via_pixel_diversity(frames, regions)
            else:
                found = operator._detect_watermark_via_pixel_value(frames, regions)
            mask = cv2.dilate(found, np.ones((5, 5), np.uint8))
            erased = cv2.inpaint(images[0], mask, 3, cv2.INPAINT_NS)
            outputs = {"mask": checksum(mask), "erased": checksum(erased[..., ::-1])}
            yield {"size": size, "regions": regions, "min_frames": least} | outputs


def shots(seed: int) -> list[tuple[int, int, int]]:
    """The seed, gain and length of each: some are flashes, some are dark, and so is the last."""
    draw = random.Random(seed)
    gains, lengths = [0, 20, 128, 256, 256, 256], [1, 1, 2, 3, 6, 11]
    return [(shot, draw.choice(gains), draw.choice(lengths)) for shot in range(16)] + [(0, 9, 7)]


def scene_cases() -> Iterator[Case]:
    runs: list[tuple[str, float, int, Case]] = [
        *(("Content", 27, length, {}) for length in (0, 3, 5)),
        ("Content", 0, 0, {}),
        ("Content", 35, 2, {"luma_only": True}),
        ("Content", 30, 0, {"weights": [1, 0.5, 1, 2]}),
        ("Content", 12, 1, {"weights": [0, 0, -0.1, 1], "kernel_size": 3}),
        ("Adaptive", 3, 4, {}),
        ("Adaptive", 1.5, 0, {"window_width": 1, "min_content_val": 40}),
        ("Threshold", 12, 4, {}),
        ("Threshold", 10.9, 0, {"fade_bias": -1, "add_final_scene": True}),
        ("Threshold", 100, 6, {"fade_bias": 0.5, "add_final_scene": True, "method": 1}),
    ]
    for seed, size in enumerate([(48, 32), (40, 40), (300, 70), (32, 512)]):
        cases = []
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder) / "lossless.avi")
            video = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"FFV1"), 25, size)
            for shot, gain, length in shots(seed):
                for at in range(length):
                    video.write(bgr(picture(size, shot, at // 4, gain)))
            video.release()
            for name, threshold, length, arguments in runs:
                kind = getattr(scenedetect.detectors, f"{name}Detector")
                if "weights" in arguments:
                    arguments["weights"] = kind.Components(*arguments["weights"])
                detector = kind(threshold, length, **arguments)
                scenes = scenedetect.detect(path, detector, start_in_scene=True)
                cuts = [start.frame_num for start, _ in scenes[1:]]
                cases.append([name, threshold, length, arguments, cuts])
        yield {"size": size, "shots": shots(seed), "runs": cases}


def noise_cases() -> Iterator[Case]:
    runs = [(20_000, 64, hiss, 500) for hiss in (0, 1, 16)] + [(70_000, 0, 8, 500)]
    runs += [(9000, 64, 4, iterations) for iterations in (1, 7)] + [(4000, 0, 0, 500)]
    runs += [(length, 64, 4, 500) for length in (0, 1, 511, 512, 1500)]
    for length, tone, hiss, iterations in runs:
        at = np.arange(length)
        bursts = (at * 7 % 256 - 128) * (at // 3000 % 3 != 1)
        samples = ((bursts * tone + (scramble(at) - 128) * hiss) / 16384).astype(np.float32)
        snr = float(compute_nmf_snr(samples, iterations))
        sound = {"length": length, "tone": tone, "hiss": hiss, "iterations": iterations}
        yield sound | {"snr": snr if snr > 1e300 else plain(snr)}


def main() -> None:
    logging.disable(logging.INFO)
    kinds = {
        "filter": filter_cases,
        "resize": resize_cases,
        "motion": motion_cases,
        "subplots": subplot_cases,
        "watermark": watermark_cases,
        "scenes": scene_cases,
        "noise": noise_cases,
    }
    cases = [{"kind": kind} | case for kind, record in kinds.items() for case in record()]
    modules = [importlib.import_module("data_juicer"), cv2, scenedetect, librosa, sklearn]
    write("signal.json", modules, cases)


if __name__ == "__main__":
    main()
