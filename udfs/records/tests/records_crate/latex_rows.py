"""Random arguments, a row and its files for each operator of LaTeX."""

import bz2
import gzip
import io
import lzma
import tarfile
import warnings
import zipfile
from random import choice, random

from agent_rows import several, some

LABELS = ["a", "a", "b", "ab", " a ", "a,b", "a , b", ",", "图", "", " ", "\x1ca", "x{a"]
NOISE = ["{", "}", "[", "]", "\\{", "% ", "\n", " ", "\x1c", "\u00a0", "é图", "\\end{figure}"]
NOISE += ["\\begin{figure}", "\\begin{subfigure}", "\\end{minipage}", "\\subfloat[", "\\ref{"]


def environment(names, body):
    name = choice(names)
    arguments = "".join(several(lambda: choice(["[t]", "{3cm}", "{3cm}", "[", "{"]), 2))
    return f"\\begin{{{name}}}{arguments}{body}\\end{{{name}}}"


def caption():
    name = choice(["caption"] * 4 + ["caption*", "subcaption", "subcaption*", "captionof{figure}"])
    name = "captionof{table}" if random() < 0.1 else name
    words = choice([" Côte ", "A \\b{c {d}}", "", "50\\}", "Tide", "{"])
    return f"\\{name}{choice(['', '', '[s]'])}{{{words}}}"


def image():
    return f"\\includegraphics{choice(['', '[w=1]'])}{{{choice(['a.png', ' b ', 'c', ''])}}}"


def label():
    return f"\\label{{{choice(LABELS)}}}"


def inside(depth):
    def command():
        name = choice(["subfigure", "subfloat"]) + choice(["", "[ é ]", "[]"])
        return f"\\{name}{choice(['', '', ' ', chr(0x1C), chr(0xA0)])}{{{inside(depth - 1)}}}"

    def subfigure():
        return environment(["subfigure"], inside(depth - 1))

    def pages():
        return "".join(several(lambda: environment(["minipage"], inside(0)), 3))

    makers = [caption, image, label, lambda: choice(NOISE)]
    makers += [command, subfigure, pages] * (depth > 0)
    usual = [make() for make in (image, caption, label) if random() < 0.6]
    return "".join(several(lambda: choice(makers)(), 2) + usual)


def reference():
    labels = choice([",", ", ", " ,\x1c"]).join(
        [choice(LABELS), *several(lambda: choice(LABELS), 2)]
    )
    return f"\\{choice(['ref', 'ref', 'cref', 'Cref', 'autoref', 'see', ''])}{{{labels}}}"


def figures():
    def figure():
        return environment(["figure", "figure", "figure*", "wrapfigure"], inside(2))

    def display():
        return environment(["table*", "align", "itemize", "verbatim"], reference())

    makers = [figure, display, lambda: choice(NOISE), *[reference, lambda: "\n\n"] * 4]
    before, after = ("".join(several(lambda: choice(makers)(), 8)) for _ in range(2))
    arguments = some(
        0.2,
        citation_commands=[[], ["\\\\see", "ref"]],
        paragraph_separator=["\n", " "],
        image_key=["paths"],
    )
    return arguments, {"text": before + figure() + after if random() < 0.98 else None}, {}


def tar(members):
    out, style = io.BytesIO(), choice([tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
    with tarfile.open(fileobj=out, mode="w", format=style) as archive:
        for name, content in members:
            entry = tarfile.TarInfo(name)
            entry.type = choice([tarfile.REGTYPE] * 6 + [tarfile.SYMTYPE, tarfile.CONTTYPE])
            entry.size = len(content) if entry.isfile() else 0
            archive.addfile(entry, io.BytesIO(content))
    compress = choice([lambda data: gzip.compress(data, mtime=0), bz2.compress, lzma.compress])
    return compress(out.getvalue())


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive, warnings.catch_warnings(action="ignore"):
        for name, content in members:
            method = choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return out.getvalue()


def merge():
    names = ["a.tex", "a.tex", "b/图.tex", "c.TEX", "d.bib", "long/" * 21 + "e.tex"]
    contents = [b"", b"one\r\n", b"\xef\xbb\xbftwo", b"\xe9 \xf0\x9f\x98 \xed\xa0\x80", b"x" * 30]
    members = several(lambda: (choice(names), choice(contents)), 4)
    path = choice(["p.zip", "p.ZIP", "p.tar", "p.tar.gz", "p.tgz", "p.tar.bz2"])
    archive = zipped(members) if path.lower().endswith(".zip") else tar(members)
    sizes = [None, 0, 5, 11, 30]
    arguments = some(0.4, max_file_size=sizes, max_total_size=sizes, separator=["", "%"])
    return arguments, {"compressed_file": path}, {path: archive}


MAKERS = {"latex_figure_context_extractor_mapper": figures, "latex_merge_tex_mapper": merge}
