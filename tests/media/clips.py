"""The videos and sounds that the comparison runs on, and what is compared of a file.

clips.py FOLDER      makes those that FOLDER does not have yet
"""

import json
import math
import struct
import subprocess
import sys
from pathlib import Path

# Waves that drift, and a corner whose brightness tells each frame from its neighbours.
WAVES = "128+50*sin((X+N)/7)*cos((Y+N/2)/5)+30*sin((X+Y+N)/17)"
PICTURE = f"if(gt(X,W*3/4)*gt(Y,H*3/4),40+mod(N*37,170),{WAVES})"
# Three scenes of different colours.
SCENES = "geq=lum='60+60*floor(N/20)+20*sin((X+N)/9)':cb='90+mod(floor(N/20),2)*80':cr=140"
LOGO = "drawbox=x=6:y=5:w=14:h=8:color=white:t=fill"
TONE = "aevalsrc='0.4*sin(2*PI*440*t)*gt(mod(t,0.5),0.2)+0.03*(random(0)-0.5)"


def video(size="160x120", seconds=3, rate="25", more=""):
    source = f"nullsrc=s={size}:r={rate}:d={seconds},format=yuv420p"
    return ["-f", "lavfi", "-i", f"{source},geq=lum='{PICTURE}':cb='128+20*sin(X/20)':cr=120{more}"]


def sound(seconds=3, rate=22050, second_channel=""):
    return ["-f", "lavfi", "-i", f"{TONE}{second_channel}':d={seconds}:s={rate}"]


H264 = ["-c:v", "libx264", "-g", "20", "-sc_threshold", "0"]
BT709 = ["-colorspace", "bt709", "-color_primaries", "bt709", "-color_trc", "bt709"]
UNEVEN = ",select='lt(n,30)+not(mod(n,3))'"
H265 = ["-c:v", "libx265", "-x265-params", "keyint=30:scenecut=0:open-gop=0:log-level=none"]

VIDEOS = {
    "h264.mp4": [*video(), *sound(), *H264, *BT709],
    "silent.mp4": ["-i", "h264.mp4", "-an", "-c", "copy"],
    "rotated.mp4": ["-display_rotation", "90", "-i", "h264.mp4", "-c", "copy"],
    "trimmed.mp4": ["-ss", "0.5", "-i", "h264.mp4", "-t", "2", "-c", "copy"],
    "variable.mp4": [*video(more=UNEVEN), "-fps_mode", "vfr", *H264],
    "fragmented.mp4": [*video("128x72"), *H264, "-bf", "0", "-movflags", "frag_keyframe"],
    "hevc.mp4": [*video("120x160", rate="30000/1001"), *H265],
    "av1.mp4": [*video("192x64", 2), "-c:v", "libaom-av1", "-cpu-used", "8", "-g", "20"],
    "vp9.webm": [*video(seconds=2), *sound(2, 48000), "-cpu-used", "5", "-g", "20"],
    "h264.mkv": [*video("64x192"), *H264],
    "mpeg4.avi": [*video(rate="10"), "-c:v", "mpeg4", "-q:v", "3"],
    "mjpeg.mov": [*video(seconds=1, rate="5"), "-c:v", "mjpeg", "-q:v", "3"],
    "long.mp4": [*video("64x48", 70, "5"), *H264],
    "one.mp4": [*video(), "-frames:v", "1", *H264],
    "scenes.mp4": ["-f", "lavfi", "-i", f"nullsrc=s=320x240:r=25:d=2.4,{SCENES}", *H264],
    "logo.mp4": [*video(more=f",eq=contrast=0.3,{LOGO}"), *H264],
}
SOUNDS = {
    "mono.wav": sound(),
    "stereo.flac": sound(2.5, 44100, "|0.2*sin(2*PI*900*t)"),
    "lame.mp3": sound(2, 32000),
    "vorbis.ogg": sound(1.7, 16000),
    "aac.m4a": sound(2, 24000),
}


def ffmpeg(*arguments, folder=None):
    command = ["ffmpeg", "-nostdin", "-v", "error", "-y", *arguments]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout


def make(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, arguments in (VIDEOS | SOUNDS).items():
        if not (folder / name).exists():
            ffmpeg(*arguments, "-threads", "1", f"new-{name}", folder=folder)
            (folder / f"new-{name}").rename(folder / name)


def look(path, crop=""):
    """The first picture in 4 x 4 greys, as it is stored."""
    scale = ["-vf", f"{crop}scale=4:4:flags=area,format=gray", "-frames:v", "1"]
    return list(ffmpeg("-noautorotate", "-i", path, *scale, "-f", "rawvideo", "-"))


def probe(path, stream, entries):
    command = ["ffprobe", "-v", "error", "-count_frames", "-select_streams", stream, "-of", "json"]
    answer = subprocess.check_output([*command, "-show_entries", f"stream={entries}", path])
    return json.loads(answer)["streams"][0]


def describe(path):
    """What is compared of a file that an operator has made, or has left as it was."""
    name = Path(path).name
    if name in VIDEOS or name in SOUNDS:
        return name
    if name.endswith(".jpg"):
        return {"look": look(path)}
    if Path(path).suffix in {Path(name).suffix for name in SOUNDS}:
        raw = ffmpeg("-i", path, "-f", "f32le", "-")
        samples = struct.unpack(f"<{len(raw) // 4}f", raw)
        stream = probe(path, "a:0", "sample_rate,channels")
        seconds = len(samples) / stream["channels"] / int(stream["sample_rate"])
        level = math.sqrt(sum(sample * sample for sample in samples) / len(samples))
        return {**stream, "sound_seconds": round(seconds, 4), "level": round(level, 4)}
    stream = probe(path, "v:0", "width,height,nb_read_frames")
    size = [stream["width"], stream["height"]]
    found = {"size": size, "frames": int(stream["nb_read_frames"]), "look": look(path)}
    return found | ({"corner": look(path, "crop=24:16:0:0,")} if "logo" in name else {})


if __name__ == "__main__":
    make(Path(sys.argv[1]))
