"""Coverage-guided fuzzing of our parsers, the server core and the judge: `nox -s fuzz`."""

import sys

import atheris

with atheris.instrument_imports(include=["lockstep_checker", "lockstep_diff", "lockstep_servers"]):
    from tests.fuzz.targets import WORDS, exercise, seeds

if __name__ == "__main__":
    import tempfile
    from pathlib import Path

    with tempfile.TemporaryDirectory() as folder:
        corpus, words = Path(folder, "corpus"), Path(folder, "words")
        corpus.mkdir()
        for number, seed in enumerate(seeds()):
            (corpus / str(number)).write_bytes(seed)
        escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in WORDS)
        words.write_text("".join(f'"{word}"\n' for word in escaped))
        atheris.Setup([*sys.argv, f"-dict={words}", str(corpus)], exercise)
        atheris.Fuzz()
