"""The set of tracks in a video: which faces hold the slots, and which person each one shows."""

import math
from collections.abc import Sequence

from facestream.detection.alignment import is_same_face
from facestream.detection.descriptor import compute_descriptor
from facestream.detection.landmarks import LandmarkPrediction, LandmarkPredictor
from facestream.detection.verification import MIN_PLAUSIBILITY, MIN_VIDEO_PLAUSIBILITY
from facestream.geometry import Points
from facestream.imaging.luma import LumaImage
from facestream.timing import Stopwatch
from facestream.tracking.confirmation import ConfirmationQueue
from facestream.tracking.identities import (
    CONTINUITY_TIMEOUT,
    MIN_CERTAIN_SIMILARITY,
    MIN_CONTINUITY_SIMILARITY,
    IdentityRegistry,
    Observation,
    Person,
)
from facestream.tracking.scene_cuts import SceneCutDetector
from facestream.tracking.search import FaceCollector, FaceSearch
from facestream.tracking.track import MIN_TRACKING_SCORE, Track

TAKEOVER_SIZE_RATIO = 1.35  # a new face takes the slot of one that is this many times smaller
MISMATCH_TIMEOUT = 0.15  # seconds
MAX_INSTANT_CHANGE_TIME = 0.07  # seconds; no real face changes its shape as fast
INSTANT_CHANGE_MARGIN = 0.05  # the additional similarity that such a change needs
RECOVERY_TIME = 0.5  # seconds for which the last position of a lost face is checked in every frame
MIN_RECOVERY_SIZE_RATIO = 0.6  # of a lost face's size; smaller faces are searched in later frames
MIN_CUT_INTERVAL = 1.0  # seconds; more frequent possible cuts are a fast pan or flicker, and need no full scan


def observe_identity(luma: LumaImage, track: Track, with_flip: bool = True) -> Observation:
    """Return a track's descriptor. Its quality falls with rotation, an open mouth, landmark error and darkness."""
    (yaw, pitch), (landmarks, transform, jaw_errors, _) = track.pose, track.prediction
    descriptor, contrast = compute_descriptor(luma, transform, with_flip)
    lip_gap = abs(landmarks[62] - landmarks[66]) / transform.scale
    quality = min(
        (75 - abs(yaw)) / 50,
        (50 - abs(pitch)) / 30,
        (0.9 - lip_gap) / 0.7,
        (0.055 - jaw_errors.mean()) / 0.025,
        (contrast - 1) / 3,
    )
    return Observation(descriptor, min(max(float(quality), 0.0), 1.0))


class Scene:
    """Follows, loses, finds and identifies the faces of one video.

    Attributes
    ----------
    people : dict of Track to Person
        The faces of the last frame, in order of id.
    """

    def __init__(self, predictor: LandmarkPredictor, max_faces: int, independent: bool) -> None:
        self._predictor, self._max_faces, self._independent = predictor, max_faces, independent
        self.people: dict[Track, Person] = {}
        self._registry, self._cut_detector = IdentityRegistry(), SceneCutDetector()
        self._search: FaceSearch | None = None
        self._lost_tracks: list[Track] = []
        self._unconfirmed_faces = ConfirmationQueue()
        self._possible_cut_time = -math.inf

    def update_tracks(
        self, luma: LumaImage, time: float, elapsed: float, stopwatch: Stopwatch, user_anchors: Sequence[Points]
    ) -> dict[Track, Points]:
        """Advance to a frame that is `elapsed` seconds after the last. Return the track of each of `user_anchors`."""
        search, is_possible_cut = self._search, self._cut_detector.detect_possible_cut(luma)
        is_restart = self._independent or elapsed < 0
        if search is None or (search.geometry is not luma.geometry and search.geometry != luma.geometry):
            search = self._search = FaceSearch(luma.geometry)
            is_restart = True
        if is_restart:
            self.people, self._lost_tracks, self._unconfirmed_faces = {}, [], ConfirmationQueue()
            self._registry.forget_positions(())

        previous_tracks = list(self.people)
        has_lost_track = self._follow_tracks(luma, time, is_possible_cut)
        anchors = self._apply_anchors(luma, time, user_anchors) if user_anchors else {}
        stopwatch.record_lap("locate")

        full_scan_size = None  # the face size from which the whole of this frame is scanned
        if is_restart or (is_possible_cut and (has_lost_track or time - self._possible_cut_time > MIN_CUT_INTERVAL)):
            full_scan_size = 0.0
        elif has_lost_track:
            lost_sizes = (track.transform.scale for track in previous_tracks if track not in self.people)
            full_scan_size = MIN_RECOVERY_SIZE_RATIO * min(lost_sizes)
        if is_possible_cut:
            self._possible_cut_time = time
        has_work = (
            full_scan_size is not None or self._lost_tracks or self._unconfirmed_faces or not search.is_idle(time)
        )
        if has_work and len(anchors) < self._max_faces:
            collector = self._create_collector(luma, is_restart)
            if full_scan_size is None:
                self._recover_lost_tracks(collector, time)
                self._unconfirmed_faces.verify_due_faces(collector, time)
                confirmed_faces = list(collector.new_faces)
                search.scan_changed_regions(collector, time, elapsed)
                self._unconfirmed_faces.defer_uncertain_faces(collector, confirmed_faces, time, elapsed)
            else:
                search.scan_all_tiles(collector, self._max_faces, time, full_scan_size)
            if collector.new_faces:
                self._add_faces(luma, time, collector.new_faces, anchors)
        stopwatch.record_lap("detect")
        return anchors

    def _follow_tracks(self, luma: LumaImage, time: float, is_possible_cut: bool) -> bool:
        """Move every track to this frame, and check its identity on reference frames. Return whether one was lost."""
        track_count, replaced = len(self.people), []
        for track, person in list(self.people.items()):
            if not track.update_landmarks(luma, time):
                self._remove_track(track)
            elif track.reference_time != time or self._confirm_identity(luma, track, is_possible_cut):
                person.transform, person.time = track.transform, time
            else:
                replaced.append(track)
                del self.people[track]
        if len(self.people) > 1:
            self._remove_duplicates(luma)
        is_flicker = time - self._possible_cut_time <= MIN_CUT_INTERVAL and not replaced
        if is_possible_cut and not is_flicker and len(self.people) < track_count:
            self._registry.forget_positions(self.people.values())
        if replaced:
            collector = FaceCollector(
                self._predictor, luma, [track.prediction for track in self.people], 0.0, -math.inf
            )
            for track in replaced:
                collector.add_face(track.transform)
            self._add_faces(luma, time, collector.new_faces, {})
        return len(self.people) < track_count

    def _confirm_identity(self, luma: LumaImage, track: Track, is_possible_cut: bool) -> bool:
        """Return whether a track still shows its person.

        A mismatch counts at once if the landmarks have jumped. Otherwise it must last, since light can cause one.
        """
        is_in_doubt = track.needs_reference or track.has_jumped
        person, observation = self.people[track], observe_identity(luma, track, with_flip=is_in_doubt)
        similarity = person.compute_similarity(observation)
        track.needs_reference = similarity < MIN_CERTAIN_SIMILARITY
        if track.has_jumped and is_possible_cut and similarity < MIN_CONTINUITY_SIMILARITY:
            return False
        is_instant = track.has_jumped and track.time - person.time < MAX_INSTANT_CHANGE_TIME
        margin = person.compute_continuity_margin(observation)
        if is_instant and margin < INSTANT_CHANGE_MARGIN:
            person.time -= CONTINUITY_TIMEOUT  # so that the new face does not get this id for its position
            return False
        if margin > 0:
            person.add_observation(observation)
            person.mismatch_time = math.inf
            return True
        person.mismatch_time = min(person.mismatch_time, track.time)
        return not track.has_jumped and track.time - person.mismatch_time < MISMATCH_TIMEOUT

    def _remove_duplicates(self, luma: LumaImage) -> None:
        """Where two tracks have converged on one face, keep the one whose person it resembles more."""
        tracks = list(self.people)
        for index, first in enumerate(tracks):
            for second in tracks[:index]:
                if is_same_face(first.transform, second.transform) and first in self.people and second in self.people:
                    similarities = {
                        track: self.people[track].compute_similarity(observe_identity(luma, track))
                        for track in (first, second)
                    }
                    self._remove_track(min(similarities, key=similarities.__getitem__))

    def _remove_track(self, track: Track) -> None:
        del self.people[track]
        self._lost_tracks.append(track)

    def _create_collector(self, luma: LumaImage, is_restart: bool) -> FaceCollector:
        """Return a collector for the faces that are entitled to a slot."""
        faces = [track.prediction for track in self.people]
        is_full = len(faces) >= self._max_faces
        min_size = TAKEOVER_SIZE_RATIO * min(face.transform.scale for face in faces) if is_full else 0.0
        return FaceCollector(
            self._predictor, luma, faces, min_size, MIN_PLAUSIBILITY if is_restart else MIN_VIDEO_PLAUSIBILITY
        )

    def _recover_lost_tracks(self, collector: FaceCollector, time: float) -> None:
        """Check the last position of each face that was lost within RECOVERY_TIME."""
        self._lost_tracks = [track for track in self._lost_tracks if time - track.time < RECOVERY_TIME]
        for track in self._lost_tracks:
            if not collector.is_occupied(track.transform):
                face = self._predictor.narrow.refine_landmarks(collector.luma, track.transform)
                if face.probability >= MIN_TRACKING_SCORE:
                    collector.add_face(face.transform)

    def _add_faces(
        self, luma: LumaImage, time: float, faces: list[LandmarkPrediction], anchors: dict[Track, Points]
    ) -> None:
        """Start tracks on new `faces`. Each replaces a track that it overlaps, unless that has anchors."""
        faces = [face for face in faces if not any(is_same_face(face.transform, track.transform) for track in anchors)]
        self.people = {
            track: person
            for track, person in self.people.items()
            if not any(is_same_face(face.transform, track.transform) for face in faces)
        }
        self._add_tracks(luma, time, [Track(self._predictor, luma, face, time) for face in faces], anchors)

    def _add_tracks(self, luma: LumaImage, time: float, new_tracks: list[Track], anchors: dict[Track, Points]) -> None:
        """Give the slots to tracks with anchors and then to the largest, and identify the new ones among them."""

        def compute_priority(track: Track) -> tuple[bool, float]:
            return track in anchors, track.transform.scale * (TAKEOVER_SIZE_RATIO if track in self.people else 1)

        selected = sorted([*self.people, *new_tracks], key=compute_priority, reverse=True)
        selected = selected[: max(self._max_faces, len(anchors))]
        # A displaced person is still in view, so no new face is theirs.
        present, people = list(self.people.values()), {track: self.people.get(track) for track in selected}
        observations = {track: observe_identity(luma, track) for track in selected if track not in self.people}
        if not self._independent:
            people |= self._registry.match_people(
                {track: (observation, track.transform) for track, observation in observations.items()}, time, present
            )
        identified = {}
        for track, person in people.items():
            identified[track] = person = person or self._registry.create_person(observations[track], track.transform)
            person.transform, person.time = track.transform, time
        self.people = dict(sorted(identified.items(), key=lambda item: item[1].id))

    def _apply_anchors(self, luma: LumaImage, time: float, user_anchors: Sequence[Points]) -> dict[Track, Points]:
        """Match or create a track for each set of anchors, which are in display pixels."""
        track_anchors: dict[Track, Points] = {}
        for anchors in user_anchors:
            square_anchors = luma.geometry.display_to_square(anchors)
            transform = self._predictor.fit_anchor_transform(square_anchors)
            unmatched = (track for track in self.people if track not in track_anchors)
            nearest = track = next((track for track in unmatched if is_same_face(track.transform, transform)), None)
            if not track or not self._predictor.matches_anchors(track.prediction, square_anchors):
                track = Track(self._predictor, luma, self._predictor.predict_from_anchors(luma, square_anchors), time)
                if nearest:
                    self.people[track] = self.people.pop(nearest)
            track_anchors[track] = anchors
        self._add_tracks(luma, time, [track for track in track_anchors if track not in self.people], track_anchors)
        return track_anchors
