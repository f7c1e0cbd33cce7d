"""Real inputs for the benchmark's models: photographs, prose and a sound."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

PHOTOGRAPHS = ["chelsea", "astronaut", "coffee", "rocket", "hubble_deep_field", "retina"]
SENTENCES = [
    "The ferry left the harbour an hour late because of the fog.",
    "A mortise and tenon joint holds two pieces of wood together without nails.",
    "She planted tomatoes along the south wall, where the frost rarely reaches.",
    "Interest rates rose for the third time this year, and house prices fell.",
    "Our cat sleeps on the windowsill all afternoon and hunts moths at night.",
    "The orchestra tuned quietly while the last of the audience found their seats.",
    "Light from the nearest star takes a little over four years to reach us.",
    "Add the flour gradually and knead the dough until it is smooth.",
    "After the storm, volunteers cleared fallen branches from the village road.",
]
# The first sentence, as it is spoken.
SPOKEN = "ðə fˈɛɹi lˈɛft ðə hˈɑːɹbɚɹ ɐn ˈaʊɚ lˈeɪt bɪkˈʌz ʌvðə fˈɑːɡ."  # noqa: RUF001
SAMPLE_RATE = 16_000


def without_objects(array: NDArray[Any]) -> NDArray[Any]:
    """Strings as NumPy's own, which a file can hold, in place of Python's."""
    return array.astype(str) if array.dtype == object else array


def photograph(name: str, size: int) -> NDArray[Any]:
    """The central square of a scikit-image photograph, from 0 to 1: [size, size, 3]."""
    import skimage

    pixels = getattr(skimage.data, name)()
    side = min(pixels.shape[:2])
    top, left = ((extent - side) // 2 for extent in pixels.shape[:2])
    square = pixels[top : top + side, left : left + side]
    return np.asarray(skimage.transform.resize(square, (size, size)))


def pictures(batch: int = 1, size: int = 224) -> Arrays:
    """Photographs normalised as for ImageNet. The first is of a cat; repeats are mirrored."""
    squares = [photograph(name, size) for name in PHOTOGRAPHS[:batch]]
    squares += [square[:, ::-1] for square in squares]
    normal = (np.stack(squares[:batch]) - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return {"input": np.ascontiguousarray(normal.transpose(0, 3, 1, 2), dtype=np.float32)}


def clips(batch: int = 1, frames: int = 8, size: int = 56) -> Arrays:
    """Pans across photographs: [batch, 3, frames, size, size]."""
    wide = pictures(batch, size + frames)["input"]
    return {"input": np.stack([wide[..., :size, t : t + size] for t in range(frames)], axis=2)}


def sounds(batch: int = 1, seconds: int = 2) -> Arrays:
    """Sung notes with vibrato over a little noise, from a seed: [batch, 1, samples]."""
    random = np.random.default_rng(0)
    time = np.arange(seconds * SAMPLE_RATE) / SAMPLE_RATE
    notes = np.repeat(random.uniform(110, 330, (batch, 1, 4 * seconds)), SAMPLE_RATE // 4, axis=2)
    phase = 2 * np.pi * np.cumsum(notes * (1 + 0.02 * np.sin(35 * time)), axis=2) / SAMPLE_RATE
    voice = sum(np.sin(n * phase) / n for n in range(1, 12)) * np.sin(4 * np.pi * time) ** 2
    return {"input": (0.3 * voice + random.normal(0, 0.01, phase.shape)).astype(np.float32)}


def spectrogram(repository: str) -> Arrays:
    """Thirty seconds of sound, through a speech model's own feature extractor."""
    from transformers import AutoFeatureExtractor

    extract = AutoFeatureExtractor.from_pretrained(repository)
    sound = sounds(seconds=30)["input"][0, 0]
    features = extract(sound, sampling_rate=SAMPLE_RATE, return_tensors="np")
    return {"input_features": features["input_features"]}


def pixel_values(repository: str) -> Arrays:
    """The cat, through a vision model's own image processor."""
    from transformers import AutoImageProcessor

    process = AutoImageProcessor.from_pretrained(repository)
    pixels = np.round(255 * photograph("chelsea", 224)).astype(np.uint8)
    return {"pixel_values": process(pixels, return_tensors="pt")["pixel_values"].numpy()}


def text_inputs(repository: str, batch: int = 1, length: int = 128) -> Arrays:
    """Tokenised prose. Row 0 fills `length`; each later row is shorter, and padded."""
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.enable_padding(length=length)
    rows = []
    for row in range(batch):
        tokenizer.enable_truncation(max(3, length - row * length // batch))
        text = " ".join(SENTENCES[(row + i) % len(SENTENCES)] for i in range(length))
        rows.append(tokenizer.encode(text))
    return {
        "input_ids": np.array([row.ids for row in rows], np.int64),
        "attention_mask": np.array([row.attention_mask for row in rows], np.int64),
        "token_type_ids": np.array([row.type_ids for row in rows], np.int64),
    }


def phonemes(repository: str, voice: str, spoken: str = SPOKEN) -> Arrays:
    """What a voice of Piper takes to say something. Without noise, its results are repeatable."""
    from huggingface_hub import hf_hub_download

    settings = json.loads(Path(hf_hub_download(repository, f"{voice}.json")).read_bytes())
    ids = [settings["phoneme_id_map"][sign][0] for sign in "_".join(f"^{spoken}$")]
    return {
        "input": np.array([ids]),
        "input_lengths": np.array([len(ids)]),
        "scales": np.array([0, 1, 0], np.float32),  # noise, length, and the noise of lengths
    }
