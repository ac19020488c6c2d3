"""Fuzz one reader: `python tests/fuzz/run.py {svmlight,vw,cache,model} [libFuzzer's options]`.

The parsers need Clang with its runtime libraries, and the others atheris. The corpus and any
findings stay in build/fuzz/TARGET. To replay a finding, give its path as the option. CFLAGS
chooses the instruction set of the parsers, such as -mavx2, in place of the best for this CPU.
"""

import gc
import os
import runpy
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from types import FunctionType

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
ODD_LINES = {
    "svmlight": ["1,2 qid:-7 9:1e-05 3:nan 4294967296:-inf # remark\r\n", "+.5e3 1:1.7976931e308"],
    "vw": ["0.1 2 -3 'tag|a:2 7 :4 x:1e-3 x |b y z|\r\n# remark", "1234567890123456789.5e-30 t| a"],
}


def parser_seeds(target):
    usual = runpy.run_path(HERE.parent / "models-v1" / "make.py")[target.upper()]
    run = " ".join(f"{7**k % 99991}:{(-3.7) ** (k - 9):.{1 + k % 9}g}" for k in range(20))
    long = f"1 | {run} |w {run.replace(':', 'x')}" if target == "vw" else f"1 {run}"
    texts = ["\n".join(usual[:3]), "\n".join(usual), long, *ODD_LINES[target]]
    return [bytes([flags, 81, 0]) + text.encode() for text in texts for flags in (0, 15, 241)]


def parser_command(target):
    """To compile the harness with, but for the compiler and what calls the harness."""
    sources = [HERE / "parsers.c", *sorted(ROOT.glob("csrc/text/*.c"))]
    names = [f"-DVW={target == 'vw':d}", "-DHL_ISA=fuzzed"]
    return [*names, f"-I{ROOT / 'csrc'}", "-ffp-contract=off", *sources, "-lm"]


def arguments(folder, seeds, options):
    (corpus := folder / "corpus").mkdir(exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    inputs = [] if any(option[0] != "-" for option in options) else [str(corpus)]
    usual = ["-max_total_time=600", "-timeout=60", "-print_final_stats=1"]
    return [*usual, f"-artifact_prefix={folder}/", *options, *inputs]


def main(target, *options):
    (folder := ROOT / "build" / "fuzz" / target).mkdir(parents=True, exist_ok=True)
    if target in ODD_LINES:
        checks = [
            "-fsanitize=fuzzer,address,undefined",
            "-fno-sanitize-recover=all",
            "-DHL_SANITIZE",
        ]
        program = folder / "fuzzer"
        cpu = os.environ.get("CFLAGS", "-march=native").split()
        command = ["clang", "-g1", "-O1", *cpu, *checks, *parser_command(target), "-o", program]
        subprocess.run(command, check=True)
        os.execv(program, [program, *arguments(folder, parser_seeds(target), options)])

    import atheris

    harness = import_module(f"fuzz_{target}")
    for seed in (seeds := harness.seeds()):
        harness.run(seed)  # which imports all that is imported late
    # Not by atheris's import hook, which silently misses an editable install.
    for item in gc.get_objects():
        if type(item) is FunctionType and str(item.__module__).startswith("hingeline."):
            atheris.instrument_func(item)
    lengths = "-len_control=0", f"-max_len={import_module('edits').LONGEST}"
    atheris.Setup([__file__, *arguments(folder, seeds, (*lengths, *options))], harness.run)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
