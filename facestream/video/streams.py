"""Selects the streams of a container that are tracked, or copied to an output."""

import av
from av.container import InputContainer
from av.stream import Disposition

# FFmpeg decodes a text file as a video with these codecs.
_TEXT_ART_CODECS = {"ansi", "bintext", "idf", "xbin"}
_IMAGE_CODECS = {"mjpeg", "png", "bmp", "webp"}
# FFmpeg's MOV muxer knows one code for each language, and drops the tag if it is given the other ISO 639-2 code.
_MOV_LANGUAGE_CODES = {
    **{"sqi": "alb", "hye": "arm", "eus": "baq", "mya": "bur", "zho": "chi", "cze": "ces", "nld": "dut", "fre": "fra"},
    **{"kat": "geo", "deu": "ger", "ell": "gre", "isl": "ice", "mkd": "mac", "msa": "may", "fas": "per", "rum": "ron"},
    **{"slo": "slk", "bod": "tib", "cym": "wel", "swe": "sve"},
}


def select_video_stream(container: InputContainer) -> av.VideoStream | None:
    """Return the default video stream, or else the first. Cover art, which is not always flagged, ranks last."""
    candidates = [
        stream
        for stream in container.streams.video
        if stream.codec_context
        and stream.codec_context.name not in _TEXT_ART_CODECS
        and not stream.disposition & Disposition.attached_pic
    ]
    return min(
        candidates,
        key=lambda stream: (stream.codec_context.name in _IMAGE_CODECS, not stream.disposition & Disposition.default),
        default=None,
    )


def select_audio_streams(container: InputContainer) -> list[av.AudioStream]:
    """Return the audio streams that have a decoder, a sample rate and channels."""
    streams = container.streams.audio
    return [stream for stream in streams if (codec := stream.codec_context) and codec.sample_rate and codec.channels]


def get_stream_tags(stream: av.stream.Stream) -> dict[str, str]:
    """Return the tags that a player's track menu shows. Others, such as the duration, would be stale."""
    return {key: value for key, value in stream.metadata.items() if key.lower() in ("language", "title", "name")}


def set_stream_tags(stream: av.stream.Stream, tags: dict[str, str]) -> None:
    """Set `tags` on an output stream, with the language code that its muxer accepts."""
    stream.metadata.update(tags)
    if stream.container.format.name == "mov" and (language := _MOV_LANGUAGE_CODES.get(tags.get("language", ""))):
        stream.metadata["language"] = language
