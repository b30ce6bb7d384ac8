"""Baselines for the benchmarks. Does not import facestream, so that it runs in MediaPipe's own environment.

python baselines.py mediapipe CLIP [FACES]    prints milliseconds per frame: in total, and in `process` alone
python baselines.py decode CLIP               the same, with no tracker
python baselines.py encode CLIP OUT OPTIONS   OPTIONS are x264 options as JSON
"""

import json
import sys
import time

import av


def print_frame_times(clip: str, with_mediapipe: bool, max_faces: str = "1") -> None:
    if with_mediapipe:
        import mediapipe

        mesh = mediapipe.solutions.face_mesh.FaceMesh(max_num_faces=int(max_faces))
    process_durations = []
    with av.open(clip) as container:
        for frame in container.decode(video=0):
            image, call_start_time = frame.to_ndarray(format="rgb24") if with_mediapipe else None, time.perf_counter()
            if with_mediapipe:
                mesh.process(image)
            process_durations.append(time.perf_counter() - call_start_time)
            if len(process_durations) == 1:  # the first frame includes start-up, and is excluded
                start_time = time.perf_counter()
    total_seconds, frame_count = time.perf_counter() - start_time, len(process_durations) - 1
    print(1000 * total_seconds / frame_count, 1000 * sum(process_durations[1:]) / frame_count)


def encode_with_x264(clip: str, output_path: str, options: str) -> None:
    with av.open(clip) as source, av.open(output_path, "w") as output:
        video = source.streams.video[0]
        stream = output.add_stream("libx264", rate=video.guessed_rate, options=json.loads(options))
        stream.codec_context.width, stream.codec_context.height = video.codec_context.width, video.codec_context.height
        for frame in source.decode(video):
            frame.pict_type = 0  # otherwise the encoder copies the source's frame types
            output.mux(stream.encode(frame))
        output.mux(stream.encode())


if __name__ == "__main__":
    if sys.argv[1] == "encode":
        encode_with_x264(*sys.argv[2:])
    else:
        print_frame_times(sys.argv[2], sys.argv[1] == "mediapipe", *sys.argv[3:])
