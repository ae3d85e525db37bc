"""Find the cues of an SRT or a WebVTT file, and the lines that hold their text.

The subtitle libraries rewrite a file's times and markup, and do not say where a cue was. So cues
are found here as players find them: by their lines of times.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from tamis.errors import UserError

# The groups are the hours, the minutes, the seconds and their fraction.
_TIME = r"(?:(\d{1,4}):)?(\d{1,2}):(\d{1,2})(?:[,.:](\d{1,9}))?"
_TIMES = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}")
# A line like this is meant as a line of times, even if it cannot be read.
_DAMAGED_TIMES = re.compile(r"\s*-?\d[\d:,. ]*-+ ?>\s*-?\d+:")
_WEBVTT_BLOCK = re.compile(r"(NOTE|STYLE|REGION)\b")


class Cue(NamedTuple):
    """A cue is a text that is on the screen from `start` to `end`, in seconds."""

    start: float
    end: float
    first_line: int  # the index of its first line of text in the file
    lines: list[str]  # without their line ends


def is_webvtt(lines: Sequence[str]) -> bool:
    """Say whether a file starts as WebVTT does. A file's extension is often wrong."""
    return next((line for line in lines if line.strip()), "").lstrip().startswith("WEBVTT")


def find_cues(lines: Sequence[str], name: str) -> list[Cue]:
    """Return the cues in a file's lines, which have no line ends. Refuse text that has no times."""
    is_vtt = is_webvtt(lines)
    times = {index: match for index, line in enumerate(lines) if (match := _TIMES.match(line))}
    for index, line in enumerate(lines):
        if index not in times and _DAMAGED_TIMES.match(line):
            raise _without_times(name, index)
    if not is_vtt:
        for index in range(next(iter(times), len(lines))):
            if lines[index].strip() and not _is_number(lines[index]):
                raise _without_times(name, index)

    cues = []
    for index, next_index in pairwise([*times, len(lines)]):
        following = list(lines[index + 1 : next_index])
        if next_index in times and _ends_in_identifier(following, is_vtt):
            following.pop()
        length = _text_length(following, is_vtt, name, index + 1)
        fields = times[index].groups("0")
        cues.append(Cue(_seconds(fields[:4]), _seconds(fields[4:]), index + 1, following[:length]))
    return cues


def _ends_in_identifier(lines: Sequence[str], is_vtt: bool) -> bool:
    """Say whether the last of the lines between two lines of times names the second cue."""
    if len(lines) > 1 and not lines[-2].strip() and is_vtt:
        return True
    return bool(lines) and not is_vtt and _is_number(lines[-1])


def _text_length(lines: Sequence[str], is_vtt: bool, name: str, first_line: int) -> int:
    """Return how many of the lines after a cue's times are its text.

    An empty line ends the text in WebVTT. SRT's players let the text go on after it.
    """
    length = 0
    has_ended = False
    for index, line in enumerate(lines):
        if not line.strip():
            has_ended = has_ended or (is_vtt and not line)
            continue
        if index and not lines[index - 1].strip():
            if is_vtt and _WEBVTT_BLOCK.match(line):
                break
            is_numbered_text = _is_number(line) and "".join(lines[index + 1 : index + 2]).strip()
            if has_ended or is_numbered_text:
                raise _without_times(name, first_line + index)
        length = index + 1
    return length


def _is_number(line: str) -> bool:
    return line.strip().isdecimal()


def _seconds(fields: Sequence[str]) -> float:
    hours, minutes, seconds, fraction = fields
    return 3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}")


def _without_times(name: str, index: int) -> UserError:
    return UserError(
        f"{name}, line {index + 1}: a subtitle needs its times, such as "
        "00:00:01,000 --> 00:00:03,500, with its text right below them. Mend the file there."
    )
